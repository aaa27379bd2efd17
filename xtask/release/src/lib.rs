//! Release archives: making them, auditing them and publishing them.
//!
//! [`Packager`] builds archives and writes their manifest. [`Auditor`] checks an archive, ours or
//! anyone's. [`Shipment`] gathers what was packaged, and [`Publisher`] makes its GitHub release.

mod android;
mod assemble;
mod audit;
mod checks;
mod draft;
mod execute;
mod history;
mod licences;
mod miscompiled;
mod modes;
mod notes;
mod pack;
mod package;
mod plan;
mod portability;
mod sbom;
mod shipment;
mod smoke;
mod wheel;

use ggml_harness_backends::{contents, unpack};

pub use audit::{AuditOptions, Auditor};
pub use checks::check_floor;
pub use draft::{Publisher, make_tag};
pub use notes::ReleaseNotes;
pub use package::{PackageOptions, Packager, Wanted};
pub use shipment::{Shipment, last_manifest};

/// Where `package` writes and `publish` reads, unless the user says.
pub const DEFAULT_FOLDER: &str = "target/dist";
