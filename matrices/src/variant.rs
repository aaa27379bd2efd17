//! A variant after inheritance and axes have been applied, and the values that it is made of.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::Backend;

/// One way to build and run ggml.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub backend: Backend,
    /// The system that it is for. `None` is whichever this machine is.
    pub platform: Option<Platform>,
    /// Beside another backend, this is the level of the CPU plug-in.
    pub isa: Isa,
    /// CUDA architectures or AMD gfx targets.
    pub targets: Vec<String>,
    /// On a machine with GPUs of this backend, their targets replace `targets`.
    pub local_targets: bool,
    /// Changes made to a copy of the source.
    pub edits: Vec<Edit>,
    /// It may be packaged although it has edits.
    pub package_edits: bool,
    /// It runs on the backend's pinned software device, not on a GPU.
    pub software: bool,
    /// What a GPU must have for the variant to mean anything.
    pub needs: Vec<Feature>,
    /// Its random cases are divided by this, and its time limit is multiplied.
    pub slowdown: u32,
    /// CMake cache variables.
    pub options: BTreeMap<String, String>,
    /// C and C++ compiler flags, in order.
    pub flags: Vec<String>,
    /// The worker's environment. It has no part in the build.
    pub env: BTreeMap<String, String>,
    /// A tool and its arguments, which the worker runs under.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub under: Vec<String>,
    /// A case fails if the worker prints this text while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fails_on: Option<String>,
    /// The programs and headers that its build needs, each with the Debian package that has it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requires: BTreeMap<String, String>,
    /// The name of the precision profile that it is judged under.
    pub precision: String,
    /// Its findings fail the run.
    pub gates: bool,
    /// The build must fail with an error that contains this text.
    pub guard: Option<String>,
}

impl Variant {
    /// A backend with every default.
    pub fn new(name: &str, backend: Backend) -> Self {
        Self {
            name: name.to_owned(),
            backend,
            platform: None,
            isa: Isa::Best,
            targets: Vec::new(),
            local_targets: false,
            edits: Vec::new(),
            package_edits: false,
            software: false,
            needs: Vec::new(),
            slowdown: 1,
            options: BTreeMap::new(),
            flags: Vec::new(),
            env: BTreeMap::new(),
            under: Vec::new(),
            fails_on: None,
            requires: BTreeMap::new(),
            precision: backend.name().to_owned(),
            gates: true,
            guard: None,
        }
    }

    /// Whether the two differ only in how they are run and judged.
    pub fn builds_like(&self, other: &Self) -> bool {
        fn build(v: &Variant) -> impl PartialEq {
            let code = (v.backend, v.platform, v.isa, &v.targets, v.local_targets);
            (code, &v.edits, &v.options, &v.flags, &v.guard)
        }
        build(self) == build(other)
    }
}

/// An operating system and a kind of processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumIter, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Platform {
    LinuxX64,
    LinuxAarch64,
    LinuxRiscv64,
    LinuxS390x,
    LinuxPpc64le,
    WindowsX64,
    MacosAarch64,
}

impl Platform {
    /// This machine, unless it is none of them.
    pub fn host() -> Option<Self> {
        Self::iter().find(|one| (one.os(), one.arch()) == (std::env::consts::OS, std::env::consts::ARCH))
    }

    /// As in `std::env::consts::OS`.
    pub fn os(self) -> &'static str {
        match self {
            Self::LinuxX64
            | Self::LinuxAarch64
            | Self::LinuxRiscv64
            | Self::LinuxS390x
            | Self::LinuxPpc64le => "linux",
            Self::WindowsX64 => "windows",
            Self::MacosAarch64 => "macos",
        }
    }

    /// As in `std::env::consts::ARCH`.
    pub fn arch(self) -> &'static str {
        match self {
            Self::LinuxX64 | Self::WindowsX64 => "x86_64",
            Self::LinuxAarch64 | Self::MacosAarch64 => "aarch64",
            Self::LinuxRiscv64 => "riscv64",
            Self::LinuxS390x => "s390x",
            Self::LinuxPpc64le => "powerpc64",
        }
    }
}

/// A change to the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// A path in the ggml tree, such as `src/ggml.c`. With a `*` at its end, each file that starts so and
    /// holds the text, which may be none.
    pub file: String,
    /// Literal text, which is replaced wherever it is. A file that is named in full must hold it.
    pub find: String,
    pub replace: String,
    /// Why the edit is needed. Reports show it.
    pub reason: String,
}

impl Edit {
    /// The start of the paths that it may change, if it needs no file in particular.
    pub fn start_of_files(&self) -> Option<&str> {
        self.file.strip_suffix('*')
    }
}

/// Something that only some GPUs have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    /// 16-bit values in buffers.
    Storage16,
    F16,
    IntegerDot,
    Coopmat,
    Coopmat2,
    /// Subgroups of either 32 or 64 lanes.
    #[serde(rename = "wave-32-and-64")]
    #[strum(to_string = "wave-32-and-64")]
    Wave32And64,
}

/// The instructions that ggml's CPU code may use. The x86 levels have ggml's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumIter, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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
    Neon,
    Dotprod,
    I8mm,
    Sve,
    /// RISC-V with vectors.
    Rvv,
    /// With its vector facility.
    Z15,
    Power9,
}

impl Isa {
    /// The levels of one processor. A later one is preferred, and each Arm level has all that the last has.
    pub fn levels(arch: &str) -> impl DoubleEndedIterator<Item = Self> {
        Self::iter().filter(move |level| level.arch() == Some(arch))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The processor that the level belongs to, as in `std::env::consts::ARCH`.
    pub fn arch(self) -> Option<&'static str> {
        match self {
            Self::Best | Self::Native => None,
            Self::Neon | Self::Dotprod | Self::I8mm | Self::Sve => Some("aarch64"),
            Self::Rvv => Some("riscv64"),
            Self::Z15 => Some("s390x"),
            Self::Power9 => Some("powerpc64"),
            _ => Some("x86_64"),
        }
    }
}

/// Where a profile's random cases come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Seed {
    /// A new seed for each run.
    #[display("fresh")]
    Fresh,
    #[serde(untagged)]
    Fixed(u64),
}

impl Seed {
    /// The number to run with. A fresh one is short enough to type, and to pass through JSON unchanged.
    pub fn draw(self) -> u64 {
        match self {
            Self::Fixed(seed) => seed,
            Self::Fresh => RandomState::new().hash_one(()) >> 32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_names_are_the_serialised_ones() {
        use Feature::*;
        for feature in [Storage16, F16, IntegerDot, Coopmat, Coopmat2, Wave32And64] {
            assert_eq!(serde_json::json!(feature), feature.to_string());
        }
        for platform in Platform::iter() {
            assert_eq!(serde_json::json!(platform), platform.to_string());
        }
        for backend in Backend::ALL {
            assert_eq!(serde_json::json!(backend), backend.name());
        }
        let seeds = [Seed::Fresh, Seed::Fixed(7)];
        assert_eq!(serde_json::json!(seeds), serde_json::json!(["fresh", 7]));
        assert_eq!(seeds.map(|seed| seed.to_string()), ["fresh", "7"]);
    }

    #[test]
    fn isa_names_are_the_serialised_ones() {
        for isa in Isa::iter() {
            assert_eq!(isa.name().parse(), Ok(isa));
            assert_eq!(serde_json::json!(isa), isa.name());
        }
    }
}
