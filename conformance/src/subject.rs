//! What is judged: one device of one build.

use ggml_harness_backends::worker::{Device, Hello, Launch};
use semver::Version;

use crate::formats::Type;
use crate::op::BUFFERS;
use crate::ops;

/// Op codes that compute nothing, call the user's code, stand for a family, or cannot be constructed.
const NOT_COMPUTATIONS: [&str; 13] = [
    "NONE",
    "VIEW",
    "RESHAPE",
    "PERMUTE",
    "TRANSPOSE",
    "SLEEP",
    "MAP_CUSTOM1",
    "MAP_CUSTOM2",
    "MAP_CUSTOM3",
    "CUSTOM",
    "UNARY",
    "GLU",
    "FLASH_ATTN_BACK",
];

#[derive(Clone, Debug)]
pub struct Subject {
    /// Its name in reports.
    pub variant: String,
    pub backend: String,
    pub isa: String,
    /// As `isa`, with `native` replaced by the level whose kernels that gives.
    pub level: String,
    /// The first line of its compiler's banner, if that is known.
    pub compiler: String,
    pub checks_undefined_behaviour: bool,
    /// The name of its precision profile.
    pub precision: String,
    /// The profile of the CPU beside it, which computes the nodes of a graph that it declines.
    pub cpu_precision: String,
    /// A tree too old to have a version has none.
    pub version: Option<Version>,
    /// Built from the pinned source, on which every expectation must hold.
    pub pinned: bool,
    /// Multiplies the time limit of a case, as under an emulator.
    pub slowdown: u32,
    /// It takes only the first of the random cases: their number divided by this.
    pub case_divisor: u32,
    /// The variant switches none of the device's features off.
    pub has_every_feature: bool,
    pub launch: Launch,
    pub hello: Hello,
    pub device: Device,
}

impl Subject {
    /// The version without a suffix such as `-dev`, which no plain version range would match.
    pub(crate) fn release(&self) -> Version {
        self.version.as_ref().map_or(Version::new(0, 0, 0), |version| {
            Version::new(version.major, version.minor, version.patch)
        })
    }

    /// The computations that this ggml has and no record covers.
    pub fn uncovered_ops(&self) -> Vec<String> {
        let is_covered =
            |name: &str| NOT_COMPUTATIONS.contains(&name) || ops::all().iter().any(|op| op.name == name);
        self.hello.ops.iter().filter(|name| !is_covered(name)).cloned().collect()
    }

    /// The tensor types and extra buffer types that this ggml has and no case uses.
    pub fn uncovered_types(&self) -> Vec<String> {
        let types = self.hello.types.iter().filter(|name| Type::from_name(name).is_none());
        let buffers = self.device.extra_buffer_types.iter().filter(|name| !BUFFERS.contains(&name.as_str()));
        types.chain(buffers).cloned().collect()
    }
}
