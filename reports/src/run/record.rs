//! The contents of `run.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use chrono::{DateTime, Utc};
use ggml_harness_vocabulary::{Failure, Finding, GraphFacts, LayerErrors, Result, Shard, Verdict};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{ChangedLine, Conclusion, Counts, Digest};
use crate::escape::shell_word;

/// The version of `run.json`. A field may be added, with a default, without changing it.
pub const FORMAT: u64 = 1;

/// One run, or several merged. Every report is computed from this alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub header: Header,
    pub started: DateTime<Utc>,
    /// In a merged record, the sum over its parts.
    pub duration_ms: u64,
    pub interrupted: bool,
    pub findings: Vec<Finding>,
    pub variants: Vec<VariantRecord>,
    /// The code that differs from the base, in the order of files and lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_lines: Vec<ChangedLine>,
}

/// What was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub tool_version: String,
    /// How a replay command starts: `cargo xtask` or `ggml-harness`.
    pub program: String,
    pub seed: u64,
    pub profile: String,
    pub source: Source,
    /// With one, only what is worse than on it is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Source>,
    /// The value of `--matrix`.
    pub matrix_argument: Option<String>,
    pub filters: Filters,
    /// False under `--no-expectations`.
    pub expectations: bool,
    pub shard: Option<Shard>,
    /// A record has none if no suite was run, or if an earlier release wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    /// The name of the program whose nodes take the place of cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<String>,
}

/// How many cases were drawn, and what could excuse a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Random cases for each variant.
    pub cases: u64,
    /// A variant's `slowdown` divides them, as it does unless `--cases` is given.
    pub spares_slow_variants: bool,
    pub budget_ms: Option<u64>,
    /// Of their contents, since paths differ from machine to machine.
    pub expectations: Digest,
    pub baseline: Digest,
}

/// A ggml tree that was judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub description: String,
    pub version: String,
    pub content_hash: String,
    pub pinned: bool,
    /// The value of `--source` or `--base`.
    pub argument: Option<String>,
}

/// Its description, with the version in front.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = format!("ggml {}", self.version);
        match self.description.starts_with(&named) {
            true => f.write_str(&self.description),
            false => write!(f, "{named} ({})", self.description),
        }
    }
}

/// The values of `-o`, `-b`, `-p` and `--test-file`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    pub ops: Option<String>,
    pub backend: Option<String>,
    pub params: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_file: Option<String>,
}

/// As they were typed. Empty if there are none.
impl fmt::Display for Filters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [
            ("-o", &self.ops),
            ("-b", &self.backend),
            ("-p", &self.params),
            ("--test-file", &self.test_file),
        ];
        let typed =
            |&(flag, value): &(_, &Option<String>)| Some(format!("{flag} {}", shell_word(value.as_ref()?)));
        f.write_str(&flags.iter().filter_map(typed).join(" "))
    }
}

/// One build of ggml and what became of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VariantRecord {
    pub name: String,
    pub backend: String,
    /// Its new findings fail the run.
    pub gating: bool,
    /// It was asked for by name, so the run fails unless it executes a case or its guard
    /// refuses it.
    pub required: bool,
    /// The name of its precision profile.
    pub precision: String,
    pub compiler: Option<String>,
    pub device: Option<String>,
    /// A GPU's model, or `CPU`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_class: Option<String>,
    /// Of its options, flags, edits and environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Digest>,
    #[serde(flatten)]
    pub state: State,
    /// The build came from the cache.
    pub cached: bool,
    /// Edits to the source, shims and the like.
    pub notes: Vec<String>,
    pub uncovered_ops: BTreeSet<String>,
    pub uncovered_types: BTreeSet<String>,
    pub digest: Digest,
    /// In a merged record, the header of this variant's own run, if it is not the record's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Header>,
    /// By op, then by tensor type.
    pub ops: BTreeMap<String, BTreeMap<String, Counts>>,
    /// By the name of a whole-graph case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub graphs: BTreeMap<String, GraphFacts>,
    /// In a trace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<LayerErrors>,
}

/// How far a variant got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "state", rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    #[default]
    Planned,
    Built,
    Loaded,
    Executed,
    /// ggml's guard refused to compile it, as the matrix says that it must.
    #[strum(to_string = "refused as expected")]
    Refused {
        message: String,
    },
    #[strum(to_string = "build failed")]
    BuildFailed {
        error: String,
        log: Option<String>,
    },
    Skipped {
        reason: String,
    },
    #[strum(to_string = "device missing")]
    DeviceMissing {
        reason: String,
    },
}

impl State {
    pub fn label(&self) -> &'static str {
        self.into()
    }
}

/// The label, and why the variant stopped there.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label())?;
        match self {
            Self::Planned | Self::Built | Self::Loaded | Self::Executed => Ok(()),
            // The path comes first, so that it survives when a long error is clipped.
            Self::BuildFailed { error, log: Some(log) } => write!(f, " (log: {log}): {error}"),
            Self::BuildFailed { error: why, log: None }
            | Self::Refused { message: why }
            | Self::Skipped { reason: why }
            | Self::DeviceMissing { reason: why } => write!(f, ": {why}"),
        }
    }
}

impl VariantRecord {
    /// A planned variant that gates the run.
    pub fn new(name: impl Into<String>, backend: impl Into<String>) -> Self {
        Self { name: name.into(), backend: backend.into(), gating: true, ..Self::default() }
    }

    /// The sum over its ops and types.
    pub fn counts(&self) -> Counts {
        self.ops.values().flat_map(BTreeMap::values).sum()
    }
}

impl RunRecord {
    pub fn variant(&self, name: &str) -> Option<&VariantRecord> {
        self.variants.iter().find(|variant| variant.name == name)
    }

    /// The header of the run that `variant` was part of.
    pub fn header_of(&self, variant: &str) -> &Header {
        let origin = self.variant(variant).and_then(|found| found.origin.as_ref());
        origin.unwrap_or(&self.header)
    }

    /// The sum over its variants.
    pub fn counts(&self) -> Counts {
        self.variants.iter().flat_map(|variant| variant.ops.values()).flat_map(BTreeMap::values).sum()
    }

    /// Cases by verdict, known ones included. `pass` is always there.
    pub fn totals(&self) -> BTreeMap<Verdict, u64> {
        let Counts { verdicts, known, .. } = self.counts();
        let all = verdicts.into_iter().chain(known).chain([(Verdict::Pass, 0)]);
        all.into_grouping_map().sum().into_iter().collect()
    }

    /// The text of `run.json`.
    pub fn to_json(&self) -> Result<String> {
        /// The derived fields are for scripts. Loading computes them afresh.
        #[derive(Serialize)]
        struct Stored<'a> {
            format: u64,
            outcome: Conclusion,
            totals: BTreeMap<Verdict, u64>,
            #[serde(flatten)]
            record: &'a RunRecord,
        }
        let stored = Stored { format: FORMAT, outcome: self.outcome(), totals: self.totals(), record: self };
        Ok(serde_json::to_string_pretty(&stored).map_err(Failure::internal)? + "\n")
    }
}
