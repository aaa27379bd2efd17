//! How a request fails, which decides whether its step is tried again.

use ggml_harness_vocabulary::Failure;
use http::StatusCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request may or may not have had its effect.
    #[error("{0}")]
    Unclear(String),
    /// The server turned the request down, and would again.
    #[error("{1}")]
    Refused(StatusCode, Failure),
    #[error(transparent)]
    Failed(#[from] Failure),
}

impl Error {
    pub(crate) fn of_request(self, request: &str) -> Self {
        match self {
            Self::Unclear(why) => Self::Unclear(format!("{request}: {why}")),
            Self::Refused(..) => self,
            Self::Failed(failure) => Self::Failed(failure.during(request)),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unclear(why) => Self::Machine(why),
            Error::Refused(_, failure) | Error::Failed(failure) => failure,
        }
    }
}
