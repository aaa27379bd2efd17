//! A variant after inheritance and axes have been applied, and the values that it is made of.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One way to build and run ggml.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Variant {
    pub name: String,
    pub backend: Backend,
    pub isa: Isa,
    /// CMake cache variables.
    pub options: BTreeMap<String, String>,
    /// C and C++ compiler flags, in order.
    pub flags: Vec<String>,
    /// The worker's environment. It has no part in the build.
    pub env: BTreeMap<String, String>,
    /// The name of the precision profile that it is judged under.
    pub precision: String,
    /// Its findings fail the run.
    pub gates: bool,
    /// The build must fail with an error that contains this text.
    pub guard: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cpu,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
        }
    }
}

/// The instructions that ggml's CPU code may use. The x86 levels have ggml's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Isa {
    /// The highest x86 level that the host runs; `Native` on other processors.
    Best,
    /// Whatever the compiler finds on the host.
    Native,
    X64,
    Sse42,
    Sandybridge,
    Ivybridge,
    Piledriver,
    Haswell,
    Alderlake,
    Skylakex,
    Cannonlake,
    Cascadelake,
    Icelake,
    Cooperlake,
    Zen4,
    Sapphirerapids,
}

impl Isa {
    /// Every value with its name. A later x86 level is preferred to an earlier one.
    pub const ALL: [(Self, &'static str); 16] = [
        (Self::Best, "best"),
        (Self::Native, "native"),
        (Self::X64, "x64"),
        (Self::Sse42, "sse42"),
        (Self::Sandybridge, "sandybridge"),
        (Self::Ivybridge, "ivybridge"),
        (Self::Piledriver, "piledriver"),
        (Self::Haswell, "haswell"),
        (Self::Alderlake, "alderlake"),
        (Self::Skylakex, "skylakex"),
        (Self::Cannonlake, "cannonlake"),
        (Self::Cascadelake, "cascadelake"),
        (Self::Icelake, "icelake"),
        (Self::Cooperlake, "cooperlake"),
        (Self::Zen4, "zen4"),
        (Self::Sapphirerapids, "sapphirerapids"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Where a profile's random cases come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seed {
    Fixed(u64),
    /// A new seed for each run.
    Fresh,
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(seed) => seed.fmt(f),
            Self::Fresh => f.write_str("fresh"),
        }
    }
}

impl Serialize for Seed {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed(seed) => out.serialize_u64(*seed),
            Self::Fresh => out.collect_str(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isa_names_are_the_serialised_ones() {
        for (isa, name) in Isa::ALL {
            assert_eq!(isa.name(), name);
            assert_eq!(serde_json::json!(isa), name);
        }
    }
}
