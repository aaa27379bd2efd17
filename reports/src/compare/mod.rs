//! What an update of ggml does to a project, and the page that shows it. Every `[T; 2]` has the
//! base first.

mod page;

use ggml_harness_vocabulary::Verdict;
use serde::{Deserialize, Serialize};

use crate::bench::BenchRecord;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompareRecord {
    pub format: u32,
    pub sources: [String; 2],
    pub seed: u64,
    /// `-o`, if not every op was run.
    pub ops: Option<String>,
    pub api: Vec<ApiChange>,
    pub variants: Vec<VariantChanges>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<BenchRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiChange {
    pub name: String,
    pub kind: ApiKind,
    pub change: Change,
    /// What differs, for one that changed.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApiKind {
    Function,
    Callback,
    Struct,
    Enum,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Removed,
    Changed,
    Deprecated,
    Added,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct VariantChanges {
    pub name: String,
    pub device: String,
    /// How many cases each side computed.
    pub executed: [u64; 2],
    pub ops: Difference,
    pub types: Difference,
    /// The combinations of op, types and layout that the backend computes.
    pub cells: Difference,
    /// Ops and types of the update that no case exercises.
    pub unjudged: Vec<String>,
    pub defects: Vec<DefectChange>,
    pub memory: Vec<Memory>,
}

/// The compute buffers that ggml plans for one whole-graph case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub graph: String,
    pub bytes: [u64; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

/// One case, as it ran on both sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefectChange {
    pub fate: Fate,
    pub op: String,
    pub case: String,
    pub verdicts: [Verdict; 2],
    /// The id of the known defect that the case shows.
    pub known_as: Option<String>,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Introduced,
    Fixed,
    /// It failed, and the update no longer takes the case.
    Withdrawn,
    /// It passes and fails on one source, so the update's effect is not known.
    Intermittent,
    Remains,
}

impl CompareRecord {
    pub fn defects(&self, fate: Fate) -> impl Iterator<Item = (&VariantChanges, &DefectChange)> {
        let all =
            self.variants.iter().flat_map(|variant| variant.defects.iter().map(move |it| (variant, it)));
        all.filter(move |(_, defect)| defect.fate == fate)
    }
}
