//! The files that a session can leave beside its reports: baselines, and a case as a C program.

use std::path::{Path, PathBuf};

use ggml_harness_backends::source::Source;
use ggml_harness_conformance::known::{Baseline, Survey};
use ggml_harness_conformance::runner::CaseFilter;
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_oracle::standalone::{self, Setting};
use ggml_harness_reports::file::{read_given, write_atomically};
use ggml_harness_vocabulary::{Failure, Finding, Result};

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

    /// The case as it runs on the finding's subject, or else on the first.
    pub fn standalone_program(&self, prepared: &Prepared, finding: Option<&Finding>) -> Result<String> {
        let mut subjects = self.subjects.iter().map(|loaded| &loaded.subject);
        let subject = subjects.find(|subject| finding.is_none_or(|it| it.variant == subject.variant));
        let subject = subject.ok_or_else(|| Failure::internal("a verdict has no subject"))?;
        let source =
            self.source.as_ref().ok_or_else(|| Failure::usage("--emit-c needs the source's ggml.h"))?;
        let setting = Setting {
            device_name: &subject.device.name,
            device_description: &subject.device.description,
            version: subject.source.release(),
            precision: Precision::named(&subject.precision).map_err(Failure::Usage)?,
            header: &header_of(source)?,
        };
        standalone::program(prepared, &setting, finding).map_err(Failure::usage)
    }
}
