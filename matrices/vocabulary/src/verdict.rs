//! The verdicts. docs/conformance.md explains each.

use serde::{Deserialize, Serialize};

/// What became of one case on one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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
    /// No reference covers a traced node, and it is close to what ggml's CPU backend gives.
    AgreesWithCpu,
    /// No reference covers a traced node, and it is far from what ggml's CPU backend gives.
    DiffersFromCpu,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// It was computed, and nothing is wrong with it.
    pub fn is_right(self) -> bool {
        matches!(self, Self::Pass | Self::Inconclusive | Self::AgreesWithCpu)
    }

    /// The backend was never asked to compute.
    pub fn is_skip(self) -> bool {
        matches!(self, Self::Declined | Self::Refused | Self::Absent)
    }

    /// For sorting, the most harmful first. A fault that nobody notices does more harm than one that stops the program.
    pub fn mildness(self) -> u8 {
        match self {
            Self::OutOfBounds => 0,
            Self::Wrong | Self::DiffersFromCpu | Self::Nondeterministic => 1,
            Self::Crash | Self::Hang => 2,
            Self::Abort | Self::Error => 3,
            Self::Dropped | Self::LessAccurate | Self::Unguarded => 4,
            _ => 5,
        }
    }

    pub fn is_finding(self) -> bool {
        !self.is_skip() && !self.is_right()
    }
}
