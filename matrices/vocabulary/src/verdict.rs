//! The verdicts. docs/conformance.md explains each.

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
    /// A constructor asserted on types or layouts that are outside ggml's contract.
    Refused,
    /// This ggml lacks the constructor, the type or the buffer type.
    Absent,
    /// A value or a shape is not what the reference allows.
    Wrong,
    /// A guard, a gap of a view or an input was overwritten.
    OutOfBounds,
    /// The same inputs gave different bits.
    Nondeterministic,
    /// ggml asserted on a valid case.
    Abort,
    /// The worker died with no message from ggml.
    Crash,
    Hang,
    /// Allocation or compute returned a failure status.
    Error,
    /// The base or the baseline computed it, and now it is skipped.
    Dropped,
    /// The witness of an expectation passed, or a case that fails on the base no longer does.
    Fixed,
    /// A build that a guard must refuse had another outcome.
    Unguarded,
    /// Within its bound, and clearly worse than the base on the same bytes.
    LessAccurate,
    /// ggml has an op or a type that no case exercises.
    Uncovered,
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
            Self::LessAccurate => "less_accurate",
            Self::Uncovered => "uncovered",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name)).ok()
    }

    /// It was computed, and nothing is wrong with it.
    pub fn is_right(self) -> bool {
        matches!(self, Self::Pass | Self::Inconclusive)
    }

    /// The backend was never asked to compute.
    pub fn is_skip(self) -> bool {
        matches!(self, Self::Declined | Self::Refused | Self::Absent)
    }

    pub fn is_finding(self) -> bool {
        !self.is_skip() && !self.is_right()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
