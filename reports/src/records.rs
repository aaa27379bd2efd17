//! Reads the records that a user names, of whichever kind each is.

use std::path::PathBuf;

use ggml_harness_vocabulary::Result;

use crate::bench::{self, BenchRecord};
use crate::run::{self, RunRecord};

pub struct Records {
    /// All the runs, merged.
    pub run: Option<RunRecord>,
    pub comparisons: Vec<BenchRecord>,
}

impl Records {
    /// A folder may hold a record of each kind.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut runs, mut comparisons) = (Vec::new(), Vec::new());
        for path in paths {
            let is_comparison = path.ends_with(bench::RECORD_FILE) || path.join(bench::RECORD_FILE).exists();
            if is_comparison {
                comparisons.push(BenchRecord::load(path)?);
            }
            if !is_comparison || path.join(run::RECORD_FILE).exists() {
                match run::load(path) {
                    Ok(run) => runs.push(run),
                    // A comparison's file may have been renamed.
                    Err(error) => comparisons
                        .push(BenchRecord::load(path).ok().filter(|_| !is_comparison).ok_or(error)?),
                }
            }
        }
        Ok(Self { run: (!runs.is_empty()).then(|| run::merge(&runs)).transpose()?, comparisons })
    }
}
