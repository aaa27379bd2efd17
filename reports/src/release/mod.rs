//! The records of a release: what an archive claims, what its audit found, and the manifest.

mod audit;
mod claims;
mod manifest;

use ggml_harness_vocabulary::{Failure, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use audit::{Audit, Check, Checked, Facts, Problem, State};
pub use claims::{Claims, Provider};
pub use manifest::{Archive, Asset, Build, Manifest, Source};

pub const FORMAT: u32 = 1;

/// Reads a manifest or claims.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    /// Read first, so that a newer format is named as such and not by its first odd field.
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Ok(text) = str::from_utf8(bytes) else { bail!(Usage, "it is not UTF-8 text") };
    let Versioned { format } = serde_json::from_str(text).map_err(Failure::usage)?;
    ensure!(format == FORMAT, Usage, "it has format {format}, and this ggml-harness reads format {FORMAT}");
    serde_json::from_str(text).map_err(Failure::usage)
}

/// Indented, with a last newline.
pub fn to_json(record: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(record).expect("a record is plain data") + "\n"
}
