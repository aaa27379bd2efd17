//! The contents of `bench.json`.

use std::path::Path;

use chrono::{DateTime, Utc};
use ggml_harness_vocabulary::timing::{Change, Comparison, Measured};
use ggml_harness_vocabulary::{Failure, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::file::{load, parse_record};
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
}

impl BenchRecord {
    pub fn benchmarks(&self) -> impl Iterator<Item = (&Compared, &Measured)> {
        self.variants
            .iter()
            .flat_map(|variant| variant.comparison.benchmarks.iter().map(move |it| (variant, it)))
    }

    pub fn outcome(&self) -> Conclusion {
        let counts = |variant: &Compared| {
            !variant.comparison.is_void()
                && variant.comparison.benchmarks.iter().any(|it| it.timing().is_some())
        };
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
        let file = if path.is_dir() { path.join(RECORD_FILE) } else { path.to_owned() };
        load(&file, |bytes| {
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
