//! The baselines that a session can leave beside its reports.

use std::path::{Path, PathBuf};

use ggml_harness_backends::source::Source;
use ggml_harness_conformance::known::{Baseline, Survey};
use ggml_harness_conformance::runner::CaseFilter;
use ggml_harness_reports::file::{read_given, write_atomically};
use ggml_harness_vocabulary::Result;

use crate::Session;

/// The text of its `ggml.h`.
pub(crate) fn header_of(source: &Source) -> Result<String> {
    read_given(&source.root.join("include/ggml.h"))
}

impl Session {
    /// Puts what a run found of the filter's ops into the baselines in `folder`, and gives the files.
    pub fn update_baselines(
        &self,
        folder: &Path,
        surveys: &[Survey],
        filter: &CaseFilter,
    ) -> Result<Vec<PathBuf>> {
        let found: Vec<_> = self.subjects.iter().map(|loaded| &loaded.subject).zip(surveys).collect();
        let write = |(name, baseline): (String, Baseline)| {
            let path = folder.join(name);
            write_atomically(&path, baseline.to_string()).map(|()| path)
        };
        Baseline::updated(folder, &found, |op| filter.has_op(op))?.into_iter().map(write).collect()
    }
}
