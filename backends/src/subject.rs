//! The subject: one device of one build, described by all that decides how it is judged.

use ggml_harness_matrices::{Backend, Isa, Variant};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::build::release::is_on;
use crate::worker::{Device, Hello};
use crate::{backend, cpu, platform, source};

/// A recording's header stores it, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subject {
    /// Its name in reports.
    pub variant: String,
    pub backend: Backend,
    /// The name of its precision profile.
    pub precision: String,
    pub device: Device,
    /// The first line of its compiler's banner, if that is known.
    pub compiler: String,
    pub source: Revision,
    #[serde(default)]
    pub kernels: CpuKernels,
    #[serde(default)]
    pub checks_undefined_behaviour: bool,
    /// The variables by which the variant switches features of the device off.
    #[serde(default)]
    pub switched_off: Vec<String>,
    /// The user built it, with options that need not be the baseline's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_prebuilt: bool,
    /// How many times slower it is than hardware, as under an emulator.
    #[serde(default = "full_speed")]
    pub slowdown: u32,
    /// The ops and the tensor types that its ggml has.
    #[serde(default)]
    pub ops: Vec<String>,
    #[serde(default)]
    pub types: Vec<String>,
}

fn full_speed() -> u32 {
    1
}

/// Which ggml was built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// A tree too old to have a version has none.
    pub version: Option<Version>,
    pub content_hash: String,
}

impl Revision {
    /// The version without a suffix such as `-dev`, which no plain version range would match.
    pub fn release(&self) -> Version {
        self.version.as_ref().map_or(Version::new(0, 0, 0), |it| Version::new(it.major, it.minor, it.patch))
    }

    /// Every expectation must hold on the pinned source.
    pub fn is_pinned(&self) -> bool {
        self.content_hash == source::PINNED_HASH
    }
}

/// The CPU code of a build: the subject's own, or that which computes the nodes that it declines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CpuKernels {
    /// What the build asked for.
    pub isa: Isa,
    /// As `isa`, with `native` replaced by the level whose kernels that gives.
    pub level: Isa,
    pub precision: String,
}

impl Default for CpuKernels {
    fn default() -> Self {
        Self::new(Isa::X64, Isa::X64, false)
    }
}

impl CpuKernels {
    /// With SVE, f16 products are widened before they are summed.
    pub fn new(isa: Isa, level: Isa, has_half_arithmetic: bool) -> Self {
        let precision = if has_half_arithmetic && level != Isa::Sve { "cpu-f16-sums" } else { "cpu" };
        Self { isa, level, precision: precision.to_owned() }
    }

    /// Those of the variant when it is built here.
    pub fn of(variant: &Variant) -> Self {
        cpu::Host::detect().kernels(backend::isa(variant))
    }

    /// The one precision rule: a variant's profile `cpu` stands for that of its kernels.
    pub fn precision_of<'a>(&'a self, variant: &'a Variant) -> &'a str {
        if variant.precision == "cpu" { &self.precision } else { &variant.precision }
    }
}

/// What is known of a build before its worker starts.
pub struct BuildFacts<'a> {
    pub variant: &'a Variant,
    pub kernels: CpuKernels,
    pub compiler: String,
    pub source: Revision,
}

impl Subject {
    /// `device` is one of those in `hello`.
    pub fn new(build: &BuildFacts, hello: &Hello, device: &Device) -> Self {
        let variant = build.variant;
        let sanitizer = variant.options.get("GGML_SANITIZE_UNDEFINED");
        let switches_off = |name: &&String| name.starts_with("GGML_") && name.contains("DISABLE");
        let mut gpus = backend::gpus(variant).into_iter().flatten().flatten();
        let driver = gpus.find(|gpu| gpu.name == device.description).and_then(|gpu| gpu.driver);
        // A software device describes the processor that it is on.
        let software = backend::software_device(variant).map(str::to_owned);
        let description = software.unwrap_or_else(|| steady_description(variant, device));
        Self {
            variant: variant.name.clone(),
            backend: variant.backend,
            precision: build.kernels.precision_of(variant).to_owned(),
            device: Device { description, driver, ..device.clone() },
            compiler: build.compiler.clone(),
            source: build.source.clone(),
            kernels: build.kernels.clone(),
            checks_undefined_behaviour: sanitizer.is_some_and(|value| is_on(value)),
            switched_off: variant.env.keys().filter(switches_off).cloned().collect(),
            is_prebuilt: false,
            slowdown: variant.slowdown,
            ops: hello.ops.clone(),
            types: hello.types.clone(),
        }
    }

    /// The backend whose code computes. An RPC server computes with its CPU.
    pub fn computing_backend(&self) -> Backend {
        if self.backend == Backend::Rpc { Backend::Cpu } else { self.backend }
    }

    /// Devices of one class take the same cases. All CPUs are one class, since hosted runners come with
    /// whichever processor is free.
    pub fn device_class(&self) -> &str {
        if self.computing_backend() == Backend::Cpu { "CPU" } else { &self.device.description }
    }

    /// The CPU beside the device, which computes the nodes of a graph that the device declines.
    pub fn host(&self) -> Self {
        match self.computing_backend() {
            Backend::Cpu => self.clone(),
            _ => Self { backend: Backend::Cpu, precision: self.kernels.precision.clone(), ..self.clone() },
        }
    }
}

/// ggml's description of a device, unless that would differ from run to run or hide an emulator.
pub fn steady_description(variant: &Variant, device: &Device) -> String {
    match variant.backend {
        Backend::Rpc => "loopback".to_owned(),
        _ => platform::emulated_processor(variant).unwrap_or_else(|| device.description.clone()),
    }
}
