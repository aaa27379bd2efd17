//! The arguments that decide which cases are run, and how they are judged.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use ggml_harness_backends::source;
use ggml_harness_conformance::formats::Codebooks;
use ggml_harness_conformance::known::Expectations;
use ggml_harness_conformance::runner::{Excuses, Judging, Selection, Shard};
use ggml_harness_vocabulary::failure::Failure;
use regex::Regex;

use crate::app::App;

#[derive(Debug, clap::Args)]
pub struct CaseFilter {
    /// Only these ops, or whole cases, with commas between them
    #[arg(short, long, value_name = "OPS")]
    pub ops: Option<String>,
    /// Only cases whose key=value list matches this regular expression
    #[arg(short, long, value_name = "REGEX")]
    pub params: Option<Regex>,
}

impl CaseFilter {
    pub fn selection(&self, shard: Option<Shard>) -> Result<Selection, Failure> {
        Selection::new(self.ops.as_deref(), self.params.clone(), shard)
            .map_err(|cause| Failure::Usage(format!("in -o: {cause}")))
    }
}

#[derive(Debug, clap::Args)]
pub struct JudgingArgs {
    /// Only this backend or device, such as cpu or CUDA0
    #[arg(short, long, value_name = "NAME")]
    pub backend: Option<String>,
    /// Excuse nothing: known defects and the baseline's aborts are findings like any other
    #[arg(long)]
    pub no_expectations: bool,
    /// A YAML file of further known defects (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "no_expectations")]
    expectations: Vec<PathBuf>,
    /// A folder of baselines, which replace the built-in ones of the same version
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// How long one case may take before it is a hang
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    timeout: Duration,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be more than zero".to_owned()),
        other => other.map_err(|error| error.to_string()),
    }
}

impl JudgingArgs {
    /// Separate from [`Self::judging`], so that a bad file is reported before any download.
    pub fn read_expectations(&self) -> Result<Expectations> {
        let mut expectations = Expectations::built_in();
        for path in &self.expectations {
            let unreadable = |error| Failure::Usage(format!("cannot read {}: {error}", path.display()));
            expectations
                .add(&path.display().to_string(), &std::fs::read_to_string(path).map_err(unreadable)?)?;
        }
        Ok(expectations)
    }

    pub fn judging(&self, app: &App, expectations: Expectations) -> Result<Judging> {
        Ok(Judging {
            codebooks: codebooks(app)?,
            expectations,
            baseline_folder: self.baseline.clone(),
            excuses: if self.no_expectations { Excuses::None } else { Excuses::Known },
            timeout: self.timeout,
        })
    }
}

/// Always from the pinned source: taken from the tree under test, a damaged table would judge itself.
pub fn codebooks(app: &App) -> Result<Codebooks> {
    let path = source::codebook_header(&app.context)?;
    let header = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Codebooks::from_header(&header)?)
}
