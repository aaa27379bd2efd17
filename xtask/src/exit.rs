//! The exit statuses, and which outcome or failure gives which.

use ggml_harness_reports::run::Conclusion;
use ggml_harness_vocabulary::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Passed = 0,
    Findings = 1,
    /// Bad usage or configuration. clap exits with the same number.
    Usage = 2,
    /// A build, a toolchain or the machine failed.
    Toolchain = 3,
    /// Nothing ran, or a required device is missing.
    NothingRan = 4,
    /// A bug in this program. A panic exits with the same number.
    Internal = 101,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    pub fn of(failure: &Failure) -> Self {
        match failure {
            Failure::Usage(_) => Self::Usage,
            Failure::Toolchain(_) | Failure::Job(_) | Failure::Machine(_) => Self::Toolchain,
            Failure::NothingRan(_) => Self::NothingRan,
            Failure::Internal(_) => Self::Internal,
            Failure::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Conclusion> for Exit {
    fn from(outcome: Conclusion) -> Self {
        match outcome {
            Conclusion::Passed => Self::Passed,
            Conclusion::NothingRan => Self::NothingRan,
            Conclusion::Findings => Self::Findings,
            Conclusion::BuildFailed => Self::Toolchain,
            Conclusion::Interrupted => Self::Interrupted,
        }
    }
}
