//! What every command is given.

use std::io::{self, Write};
use std::sync::Arc;

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::context::Context;
use ggml_harness_vocabulary::{Failure, Result};

use crate::Exit;
use crate::progress::{self, Progress};

pub struct App {
    /// The cache, the Ctrl-C flag, and `progress` as an observer.
    pub context: Context,
    pub progress: Arc<Progress>,
    prints_to_stderr: bool,
}

impl App {
    /// From here on, Ctrl-C and SIGTERM only ask for a stop, so that children are ended and
    /// results are written.
    pub fn start() -> Result<Self> {
        let cancel = Cancel::default();
        let in_handler = cancel.clone();
        ctrlc::set_handler(move || in_handler.request()).map_err(Failure::machine)?;
        let progress = Arc::new(Progress::default());
        let context = Context { cache: Cache::from_env()?, cancel, observer: progress.clone() };
        Ok(Self { context, progress, prints_to_stderr: false })
    }

    /// For a command whose stdout is another program's.
    pub fn printing_to_stderr(&self) -> Self {
        self.progress.keep_off_stdout();
        Self { context: self.context.clone(), progress: self.progress.clone(), prints_to_stderr: true }
    }

    /// Prints the whole result of a command that only tells something, such as a plan.
    pub fn tell(&self, text: impl std::fmt::Display) -> Result<Exit> {
        self.print(text).map(|()| Exit::Passed)
    }

    /// Writes a result and a newline to stdout. A reader that has left, as `head` does, is no error.
    pub fn print(&self, text: impl std::fmt::Display) -> Result<()> {
        self.progress.clear();
        if self.prints_to_stderr {
            progress::line(&text.to_string());
            return Ok(());
        }
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}
