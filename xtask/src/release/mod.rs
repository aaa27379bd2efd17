//! What `package`, `audit` and `publish` are made of.

pub mod assemble;
pub mod checks;
pub mod contents;
pub mod draft;
pub mod execute;
pub mod history;
mod licences;
pub mod notes;
pub mod pack;
pub mod plan;
mod portability;
pub mod sbom;
pub mod shipment;
mod smoke;
pub mod unpack;

use ggml_harness_vocabulary::failure::Failure;

pub const DEFAULT_FOLDER: &str = "target/dist";

/// Blames the user's input.
pub fn usage(error: anyhow::Error) -> Failure {
    Failure::Usage(format!("{error:#}"))
}
