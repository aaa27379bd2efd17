//! What every slow step needs: somewhere to keep its result, to report to, and a way to be stopped.

use std::sync::Arc;

use ggml_harness_vocabulary::Failure;

use crate::cache::Cache;
use crate::cancel::Cancel;

/// Hears about slow steps. This crate never prints.
pub trait Observer: Send + Sync {
    /// Progress, or something that the user should know, such as a download.
    fn note(&self, text: &str);
    /// A line of the command's own result.
    fn report(&self, line: &str) {
        self.note(line);
    }
    /// `done` of `total` units of the step `label` are finished.
    fn advance(&self, label: &str, done: u64, total: u64);
}

#[derive(Clone)]
pub struct Context {
    pub cache: Cache,
    pub cancel: Cancel,
    pub observer: Arc<dyn Observer>,
}

impl Context {
    pub fn stop_if_cancelled(&self) -> Result<(), Failure> {
        if self.cancel.is_requested() { Err(Failure::Interrupted) } else { Ok(()) }
    }
}
