//! Release archives: making them, auditing them and publishing them.
//!
//! [`Packager`] builds archives and writes their manifest. [`Auditor`] checks an archive, ours or
//! anyone's. [`Shipment`] gathers what was packaged, and [`Publisher`] makes its GitHub release.

mod assemble;
mod audit;
mod checks;
mod draft;
mod execute;
mod history;
mod licences;
mod notes;
mod pack;
mod package;
mod plan;
mod portability;
mod sbom;
mod shipment;
mod smoke;

use ggml_harness_backends::{contents, unpack};

pub use audit::{AuditOptions, Auditor};
pub use checks::check_floor;
pub use draft::Publisher;
pub use notes::ReleaseNotes;
pub use package::{PackageOptions, Packager};
pub use shipment::Shipment;

/// Where `package` writes and `publish` reads, unless the user says.
pub const DEFAULT_FOLDER: &str = "target/dist";
