//! What the runner tells its caller. Reports are made from these alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::traced::LayerErrors;
use crate::verdict::Verdict;

/// One case on one subject.
#[derive(Clone, Debug)]
pub struct CaseVerdict {
    pub variant: String,
    pub op: &'static str,
    /// The type of the case's first operand.
    pub tensor_type: &'static str,
    pub case: String,
    pub verdict: Verdict,
    pub known: bool,
    /// In a run against a base, the verdicts on the base and on the candidate alone.
    pub sides: Option<[Verdict; 2]>,
    /// Why it was skipped, or what went wrong.
    pub message: String,
    /// The largest error as a share of its bound; 0 where nothing was compared.
    pub bound_used: f64,
}

/// What a whole-graph case needed, and where it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphFacts {
    /// The compute buffer that ggml planned on each device.
    pub compute_bytes: BTreeMap<String, u64>,
    /// For each pass, the nodes by device, as in `CPU: 0-2+9; Vulkan0: 3-8`.
    pub ran_on: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// `done` of `total` units of a stage are finished.
    Progress {
        stage: &'static str,
        done: u64,
        total: u64,
    },
    /// A traced program has begun to compute on another device.
    Met {
        variant: String,
        backend: String,
        precision: String,
        description: String,
    },
    Judged(CaseVerdict),
    /// Follows the `Judged` of a graph that was started. `listing` shows its nodes.
    Graph {
        variant: String,
        case: String,
        facts: GraphFacts,
        listing: String,
    },
    /// Sent once for each device of a trace, in the order of the layers.
    Layers {
        variant: String,
        layers: Vec<LayerErrors>,
    },
    /// Sent after the last `Judged`, in a stable order.
    Finding(Box<Finding>),
    /// Something that a reader of the variant's results must know.
    Remark {
        variant: String,
        text: String,
    },
    /// Ops and types that the subject's ggml has and no definition covers.
    Uncovered {
        variant: String,
        ops: Vec<String>,
        types: Vec<String>,
    },
}
