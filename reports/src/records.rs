//! Reads the records that a user names, of whichever kind each is.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::Result;

use crate::bench::{self, BenchRecord};
use crate::file::in_folder;
use crate::run::{self, RunRecord};

pub struct Records {
    /// All the runs, merged.
    pub run: Option<RunRecord>,
    pub run_count: usize,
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
                    Err(error) if !is_comparison => comparisons.push(BenchRecord::load(path).or(Err(error))?),
                    Err(error) => return Err(error),
                }
            }
        }
        let run = (!runs.is_empty()).then(|| run::merge(&runs)).transpose()?;
        Ok(Self { run, run_count: runs.len(), comparisons })
    }

    /// Whether the `run.json` in `folder` is among `paths`, under whatever name.
    pub fn include_run_in(paths: &[PathBuf], folder: &Path) -> bool {
        let real = |path: &Path| in_folder(path, run::RECORD_FILE).canonicalize().ok();
        let own = real(&folder.join(run::RECORD_FILE));
        own.is_some() && paths.iter().any(|path| real(path) == own)
    }
}
