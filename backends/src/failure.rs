//! The failures that have an exit status of their own. They travel inside `anyhow::Error`.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Bad usage or configuration.
    #[error("{0}")]
    Usage(String),
    /// A build, a download or a toolchain failed.
    #[error("{0}")]
    Toolchain(String),
    /// Nothing ran, or a required device is missing.
    #[error("{0}")]
    NothingRan(String),
    #[error("interrupted")]
    Interrupted,
}
