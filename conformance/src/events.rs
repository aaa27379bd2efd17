//! What the runner tells its caller. Reports are made from these alone.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// What became of one case on one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    /// Within its bound, but the bound is too wide to prove anything.
    Inconclusive,
    /// `supports_op` said no.
    Declined,
    /// A constructor asserted, so the input is outside ggml's contract.
    Refused,
    /// This ggml lacks the constructor, the type or the buffer type.
    Absent,
    /// A value or a shape is not what the reference allows.
    Wrong,
    /// A guard, a gap of a view or an input was overwritten.
    OutOfBounds,
    /// The same inputs gave different bits.
    Nondeterministic,
    /// ggml asserted after `supports_op` said yes.
    Abort,
    /// The worker died with no message from ggml.
    Crash,
    Hang,
    /// Allocation or compute returned a failure status.
    Error,
    /// The baseline says that this ran, and now it is declined or refused.
    Dropped,
    /// The witness of an expectation passed.
    Fixed,
    /// A build that a guard must refuse had another outcome.
    Unguarded,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Declined => "declined",
            Self::Refused => "refused",
            Self::Absent => "absent",
            Self::Wrong => "wrong",
            Self::OutOfBounds => "out_of_bounds",
            Self::Nondeterministic => "nondeterministic",
            Self::Abort => "abort",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::Error => "error",
            Self::Dropped => "dropped",
            Self::Fixed => "fixed",
            Self::Unguarded => "unguarded",
        }
    }

    /// The backend was never asked to compute.
    pub fn is_skip(self) -> bool {
        matches!(self, Self::Declined | Self::Refused | Self::Absent)
    }

    pub fn is_finding(self) -> bool {
        !self.is_skip() && !matches!(self, Self::Pass | Self::Inconclusive)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The worst element of a wrong output. Numbers are text, since JSON has no NaN or infinity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub element: [usize; 4],
    pub got: String,
    pub want: String,
    pub bound: String,
    pub shape: [usize; 4],
    pub wrong_elements: usize,
    /// Rows of `.` right, `+` partly wrong, `#` wrong and `X` worst. Empty if a check judged the whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub map: Vec<String>,
}

/// All the failures of one subject that share a signature or an expectation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub variant: String,
    pub op: String,
    /// The smallest case that fails this way. `mismatch` and `message` describe it.
    pub case: String,
    pub verdict: Verdict,
    /// An expectation or the baseline covers it.
    pub known: bool,
    /// The generated case that `case` was shrunk from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
    /// How many cases failed this way.
    pub count: u64,
    /// What the worker was doing when it died: `construct`, `prepare`, `compute` or `read`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Mismatch>,
    /// The id of the expectation, or `baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expectation: Option<String>,
    /// Why it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The case passes alone and failed after these. `replay` takes them in order, then `case`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

/// One case on one subject.
#[derive(Clone, Debug)]
pub struct Judged {
    pub variant: String,
    pub op: &'static str,
    /// The type of the case's first operand.
    pub tensor_type: &'static str,
    pub case: String,
    pub verdict: Verdict,
    pub known: bool,
    /// Why it was skipped, or what went wrong.
    pub message: String,
    /// The largest error as a share of its bound; 0 where nothing was compared.
    pub bound_used: f64,
}

/// What a whole-graph case needed, and where it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphRecord {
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
    Judged(Judged),
    /// Follows the `Judged` of a graph that was started. `listing` shows its nodes.
    Graph {
        variant: String,
        case: String,
        record: GraphRecord,
        listing: String,
    },
    /// Sent after the last `Judged`, in a stable order.
    Finding(Box<Finding>),
    /// Ops and types that the subject's ggml has and no record covers.
    Uncovered {
        variant: String,
        ops: Vec<String>,
        types: Vec<String>,
    },
}
