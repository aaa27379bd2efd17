//! A variant after inheritance and axes have been applied, and the values that it is made of.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
            precision: backend.name().to_owned(),
            gates: true,
            guard: None,
        }
    }

    /// Whether the two differ only in how they are run and judged.
    pub fn builds_like(&self, other: &Self) -> bool {
        fn build(v: &Variant) -> impl PartialEq {
            (
                v.backend,
                v.platform,
                v.isa,
                (&v.targets, v.local_targets),
                &v.edits,
                &v.options,
                &v.flags,
                &v.guard,
            )
        }
        build(self) == build(other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cpu,
    Cuda,
    Hip,
    Sycl,
    Vulkan,
    Metal,
    Opencl,
    Rpc,
}

impl Backend {
    pub const ALL: [Self; 8] =
        [Self::Cpu, Self::Cuda, Self::Hip, Self::Sycl, Self::Vulkan, Self::Metal, Self::Opencl, Self::Rpc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Sycl => "sycl",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Opencl => "opencl",
            Self::Rpc => "rpc",
        }
    }
}

/// An operating system and a kind of processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    LinuxX64,
    LinuxAarch64,
    WindowsX64,
    MacosAarch64,
}

impl Platform {
    /// This machine, unless it is none of them.
    pub fn host() -> Option<Self> {
        let all = [Self::LinuxX64, Self::LinuxAarch64, Self::WindowsX64, Self::MacosAarch64];
        all.into_iter().find(|one| (one.os(), one.arch()) == (std::env::consts::OS, std::env::consts::ARCH))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LinuxX64 => "linux-x64",
            Self::LinuxAarch64 => "linux-aarch64",
            Self::WindowsX64 => "windows-x64",
            Self::MacosAarch64 => "macos-aarch64",
        }
    }

    /// As in `std::env::consts::OS`.
    pub fn os(self) -> &'static str {
        match self {
            Self::LinuxX64 | Self::LinuxAarch64 => "linux",
            Self::WindowsX64 => "windows",
            Self::MacosAarch64 => "macos",
        }
    }

    /// As in `std::env::consts::ARCH`.
    pub fn arch(self) -> &'static str {
        match self {
            Self::LinuxX64 | Self::WindowsX64 => "x86_64",
            Self::LinuxAarch64 | Self::MacosAarch64 => "aarch64",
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    /// 16-bit values in buffers.
    Storage16,
    F16,
    IntegerDot,
    Coopmat,
    Coopmat2,
    /// Subgroups of either 32 or 64 lanes.
    #[serde(rename = "wave-32-and-64")]
    Wave32And64,
}

impl Feature {
    pub fn name(self) -> &'static str {
        match self {
            Self::Storage16 => "storage16",
            Self::F16 => "f16",
            Self::IntegerDot => "integer-dot",
            Self::Coopmat => "coopmat",
            Self::Coopmat2 => "coopmat2",
            Self::Wave32And64 => "wave-32-and-64",
        }
    }
}

/// The instructions that ggml's CPU code may use. The x86 levels have ggml's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    Neon,
    Dotprod,
    I8mm,
    Sve,
}

impl Isa {
    /// Every value that an x86 machine builds, with its name. A later x86 level is preferred to an earlier one.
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

    /// The Arm levels. Each has all that the one before it has.
    pub const ARM: [(Self, &'static str); 4] =
        [(Self::Neon, "neon"), (Self::Dotprod, "dotprod"), (Self::I8mm, "i8mm"), (Self::Sve, "sve")];

    pub(crate) fn named() -> impl Iterator<Item = (Self, &'static str)> {
        Self::ALL.into_iter().chain(Self::ARM)
    }

    pub fn name(self) -> &'static str {
        Self::named().nth(self as usize).expect("every level has a name").1
    }

    /// The processor that the level belongs to, as in `std::env::consts::ARCH`.
    pub fn arch(self) -> Option<&'static str> {
        match self {
            Self::Best | Self::Native => None,
            Self::Neon | Self::Dotprod | Self::I8mm | Self::Sve => Some("aarch64"),
            _ => Some("x86_64"),
        }
    }
}

/// Where a profile's random cases come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seed {
    Fixed(u64),
    /// A new seed for each run.
    Fresh,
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
        for (isa, name) in Isa::named() {
            assert_eq!(isa.name(), name);
            assert_eq!(serde_json::json!(isa), name);
        }
    }
}
