//! The IQ codebooks. They are data with no formula, so they come from ggml's header, and a
//! recorded hash keeps a damaged table from becoming the reference.

use regex::regex;
use sha2::{Digest, Sha256};

use super::Type;

/// Each table's name in the header, and its number of points.
const TABLES: [(&str, usize); 6] = [
    ("iq1s_grid", 2048),
    ("iq2xxs_grid", 256),
    ("iq2xs_grid", 512),
    ("iq2s_grid", 1024),
    ("iq3xxs_grid", 256),
    ("iq3s_grid", 512),
];

/// Of every point in the order of [`TABLES`], as eight little-endian bytes.
const SHA256: &str = "6d8f33272a303943ad192a32bf9245f94961126732b0b0bd77b685cef475d0cb";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodebookError {
    #[error("ggml-common.h has no table `{name}` of {len} points")]
    Missing { name: &'static str, len: usize },
    #[error("the IQ codebooks are damaged: their SHA-256 is {found}, not {SHA256}")]
    Damaged { found: String },
}

/// The points of every IQ grid. The default is empty, and decodes all the other types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Codebooks {
    points: Vec<u64>,
}

impl Codebooks {
    /// Extracts the tables from the text of `src/ggml-common.h`.
    pub fn from_header(header: &str) -> Result<Codebooks, CodebookError> {
        let mut points = Vec::new();
        for (name, len) in TABLES {
            let table = header
                .split("GGML_TABLE_BEGIN(")
                .filter_map(|rest| rest.split_once("GGML_TABLE_END"))
                .find(|(table, _)| table.split(',').nth(1).map(str::trim) == Some(name))
                .map(|(table, _)| hex_numbers(table))
                .filter(|table| table.len() == len);
            points.extend(table.ok_or(CodebookError::Missing { name, len })?);
        }
        Codebooks::checked(points)
    }

    fn checked(points: Vec<u64>) -> Result<Codebooks, CodebookError> {
        let bytes: Vec<u8> = points.iter().flat_map(|p| p.to_le_bytes()).collect();
        match format!("{:x}", Sha256::digest(bytes)) {
            found if found == SHA256 => Ok(Codebooks { points }),
            found => Err(CodebookError::Damaged { found }),
        }
    }

    pub(super) fn of(&self, ty: Type) -> &[u64] {
        assert!(!self.points.is_empty(), "{ty} needs the IQ codebooks");
        let table = match ty {
            Type::IQ1S | Type::IQ1M => 0,
            Type::IQ2XXS => 1,
            Type::IQ2XS => 2,
            Type::IQ2S => 3,
            Type::IQ3XXS => 4,
            Type::IQ3S => 5,
            _ => unreachable!("{ty} has no codebook"),
        };
        let start: usize = TABLES[..table].iter().map(|(_, len)| len).sum();
        &self.points[start..][..TABLES[table].1]
    }
}

fn hex_numbers(text: &str) -> Vec<u64> {
    let digits = regex!("0x[0-9a-fA-F]+").find_iter(text).map(|found| &found.as_str()[2..]);
    digits.filter_map(|digits| u64::from_str_radix(digits, 16).ok()).collect()
}
