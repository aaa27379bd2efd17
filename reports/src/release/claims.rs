//! What an archive promises. Ours carry this as a file; for anyone else's it comes from the command line.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Claims {
    pub format: u32,
    /// The variant that it was packaged from.
    pub variant: Option<String>,
    /// The content hash of its ggml source.
    pub source: Option<String>,
    pub version: Option<String>,
    /// By backend, the compiler and SDK that built it, as in the manifest's `toolchain`.
    pub compilers: BTreeMap<String, String>,
    /// The oldest system, such as `glibc: 2.28`.
    pub floor: BTreeMap<String, String>,
    /// The level of each binary that has none in its name.
    pub isa: Option<String>,
    /// As in `sm_86`, `compute_75` or `gfx1030`.
    pub gpu_targets: BTreeSet<String>,
    /// Who supplies each library that is not inside. A `*` in a name matches any text.
    pub outside: BTreeMap<String, Provider>,
    pub required: BTreeSet<String>,
}

/// Who supplies a library that is not in the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    Os,
    /// A compiler's library, which the system offers and a minimal installation lacks.
    Runtime,
    Driver,
    Toolkit,
    Companion,
}

impl Provider {
    pub fn parse(name: &str) -> Result<Self, String> {
        name.parse().map_err(|_| format!("`{name}` is not one of {}", Self::VARIANTS.join(", ")))
    }
}

impl Claims {
    /// Its name at the top of an archive.
    pub const FILE: &str = "ggml-archive.json";
}
