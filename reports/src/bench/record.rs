//! The contents of `bench.json`.

use std::iter::repeat;
use std::path::Path;

use chrono::{DateTime, Utc};
use ggml_harness_vocabulary::timing::{Change, Comparison, Measured, Timing};
use ggml_harness_vocabulary::{Failure, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::file::{in_folder, load, parse_record};
use crate::run::{Conclusion, Source};

pub const RECORD_FILE: &str = "bench.json";

/// A field may be added, with a default, without changing it.
const FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BenchRecord {
    pub tool_version: String,
    /// How a command starts: `cargo xtask` or `ggml-harness`.
    pub program: String,
    pub started: DateTime<Utc>,
    /// Without the builds.
    pub duration_ms: u64,
    pub base: Source,
    pub candidate: Source,
    pub matrix_argument: Option<String>,
    pub variants: Vec<Compared>,
}

/// One variant, built from both sources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub name: String,
    /// With its driver, if it has one.
    pub device: String,
    pub isa: String,
    /// With the flags that were added to ggml's own.
    pub compiler: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl Compared {
    /// All that, besides the source, sets a benchmark's speed.
    pub fn machine(&self) -> String {
        format!("{}, {}, {}", self.device, self.isa, self.compiler)
    }

    /// The benchmarks that were timed.
    pub fn timings(&self) -> impl Iterator<Item = (&Measured, &Timing)> {
        self.comparison.benchmarks.iter().filter_map(|it| Some((it, it.timing()?)))
    }
}

impl BenchRecord {
    pub fn benchmarks(&self) -> impl Iterator<Item = (&Compared, &Measured)> {
        self.variants.iter().flat_map(|variant| repeat(variant).zip(&variant.comparison.benchmarks))
    }

    pub fn outcome(&self) -> Conclusion {
        let counts = |variant: &Compared| !variant.comparison.is_void() && variant.timings().next().is_some();
        if self.benchmarks().any(|(_, it)| it.has_failed() || it.is(Change::Slower)) {
            Conclusion::Findings
        } else if !self.variants.is_empty() && self.variants.iter().all(counts) {
            Conclusion::Passed
        } else {
            Conclusion::NothingRan
        }
    }

    pub fn to_json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Stored<'a> {
            format: u64,
            outcome: Conclusion,
            #[serde(flatten)]
            record: &'a BenchRecord,
        }
        let stored = Stored { format: FORMAT, outcome: self.outcome(), record: self };
        Ok(serde_json::to_string(&stored).map_err(Failure::internal)? + "\n")
    }

    /// Reads a `bench.json`, or the one in a folder.
    pub fn load(path: &Path) -> Result<Self> {
        load(&in_folder(path, RECORD_FILE), |bytes| {
            let record: Self = parse_record(bytes, "benchmark record", FORMAT, "base")?;
            for timing in record.benchmarks().filter_map(|(_, it)| it.timing()) {
                let estimate = timing.estimate;
                let figures = [estimate.low, estimate.ratio, estimate.high, timing.nanoseconds[1]];
                let are_positive = figures.iter().all(|&it| it > 0.0);
                ensure!(are_positive, Usage, "the record is damaged: a time is not positive");
            }
            Ok(record)
        })
    }
}
