//! Why a command could not do its work. Every error has one of these kinds, which decides the exit status.

use std::fmt::Display;
use std::path::PathBuf;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Bad usage or configuration, or a damaged file that the user gave.
    #[error("{0}")]
    Usage(String),
    /// A toolchain, an SDK or a download is missing or unfit.
    #[error("{0}")]
    Toolchain(String),
    #[error(transparent)]
    Job(#[from] JobFailed),
    /// The disk, the network, git or a server failed.
    #[error("{0}")]
    Machine(String),
    /// Nothing ran, or a required device is missing.
    #[error("{0}")]
    NothingRan(String),
    #[error("interrupted")]
    Interrupted,
    /// A mistake in this program.
    #[error("{0}\nThis is a bug in ggml-harness, and not in ggml.")]
    Internal(String),
}

/// A build tool ran and failed.
#[derive(Debug, thiserror::Error)]
#[error("{label} failed:\n{}\nThe full log is {}", self.first_error(), log.display())]
pub struct JobFailed {
    pub label: String,
    /// The errors that the tool printed, in order. Never empty.
    pub errors: Vec<String>,
    pub log: PathBuf,
}

impl JobFailed {
    pub fn first_error(&self) -> &str {
        &self.errors[0]
    }
}

impl Failure {
    /// These four give another library's error a kind, as in `.map_err(Failure::machine)`.
    pub fn usage(cause: impl Display) -> Self {
        Self::Usage(format!("{cause:#}"))
    }

    pub fn toolchain(cause: impl Display) -> Self {
        Self::Toolchain(format!("{cause:#}"))
    }

    pub fn machine(cause: impl Display) -> Self {
        Self::Machine(format!("{cause:#}"))
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::Internal(format!("{cause:#}"))
    }

    /// Puts what was being done before the message, and keeps the kind.
    pub fn during(mut self, what: impl Display) -> Self {
        match &mut self {
            Self::Usage(text)
            | Self::Toolchain(text)
            | Self::Job(JobFailed { label: text, .. })
            | Self::Machine(text)
            | Self::NothingRan(text)
            | Self::Internal(text) => *text = format!("{what}: {text}"),
            Self::Interrupted => {}
        }
        self
    }

    /// The same message, for a step that only fails when the user's input is at fault.
    pub fn into_usage(self) -> Self {
        match self {
            Self::Interrupted | Self::Internal(_) => self,
            other => Self::Usage(other.to_string()),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Machine(error.to_string())
    }
}

/// [`Failure::during`] on a result.
pub trait During<T> {
    fn during<W: Display>(self, what: impl FnOnce() -> W) -> Result<T>;
}

impl<T, E: Into<Failure>> During<T> for Result<T, E> {
    fn during<W: Display>(self, what: impl FnOnce() -> W) -> Result<T> {
        self.map_err(|error| error.into().during(what()))
    }
}

/// Returns a failure of a kind: `bail!(Usage, "{n} is too few")`.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Failure::$kind(format!($($message)+)).into())
    };
}

/// [`bail!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($failure:tt)+) => {
        if !$condition {
            $crate::bail!($($failure)+);
        }
    };
}
