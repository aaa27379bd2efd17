//! The exit statuses, and which error gives which.

use std::process::ExitCode;

use ggml_harness_matrices as matrices;
use ggml_harness_vocabulary::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Passed = 0,
    Findings = 1,
    /// Bad usage or configuration. clap exits with the same number.
    Usage = 2,
    /// A build or a toolchain failed.
    Toolchain = 3,
    /// Nothing ran, or a required device is missing.
    NothingRan = 4,
    /// A bug in this program. A panic exits with the same number.
    Internal = 101,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    /// An error that is not marked as anything else is the machine's: a tool, a disk, a download.
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<Failure>() {
            Some(Failure::Usage(_)) => Self::Usage,
            Some(Failure::NothingRan(_)) => Self::NothingRan,
            Some(Failure::Interrupted) => Self::Interrupted,
            None if error.is::<matrices::Error>() || error.is::<ggml_harness_vocabulary::yaml::Error>() => {
                Self::Usage
            }
            Some(Failure::Internal(_)) => Self::Internal,
            Some(Failure::Toolchain(_) | Failure::Job(_) | Failure::Machine(_)) | None => Self::Toolchain,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
