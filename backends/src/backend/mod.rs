//! What a variant means on this machine. Each backend's own file answers for it.

mod cuda;
mod hip;
mod metal;
mod opencl;
mod rpc;
mod sycl;
mod vulkan;

use std::collections::{BTreeMap, BTreeSet};
use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::path::Path;

use ggml_harness_matrices::{Backend, Isa, Variant};
use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;

use crate::cache::Cache;
use crate::context::Context;
use crate::devices::{self, Api, Gpu};
use crate::sdk::{Packages, Sdk, Search};
use crate::source::Tree;
use crate::subject::CpuKernels;
use crate::{cpu, platform, prerequisites};

pub(crate) use self::vulkan::validation_layer;

pub(crate) type Options = Vec<(&'static str, String)>;

/// All that is particular to one backend.
pub(crate) struct BackendFacts {
    /// What ggml calls it at run time.
    pub registry: &'static str,
    /// The one operating system that has it, as in `std::env::consts::OS` and in words.
    pub only_on: Option<(&'static str, &'static str)>,
    /// Its CMake options for these GPU targets.
    pub options: fn(&[String]) -> Options,
    pub sdk: Option<Search>,
    /// Refuses an SDK that cannot build these targets of this tree.
    pub check: fn(&Sdk, &[String], &Tree) -> Result<(), String>,
    pub gpu_query: Option<GpuQuery>,
    pub software: Option<Software>,
}

/// How to learn, without asking ggml, which GPUs a backend should find.
pub(crate) struct GpuQuery {
    pub api: Api,
    pub is_usable: fn(&Gpu) -> bool,
    /// What is looked for, as in "no ...".
    pub wanted: &'static str,
}

/// A device that runs on the CPU. It is always the pinned one, so that expectations hold everywhere.
pub(crate) struct Software {
    /// Its name in expectations and baselines.
    pub name: &'static str,
    /// The built-in variant that uses it.
    pub variant: &'static str,
    pub packages: &'static Packages,
    /// The worker's variables, given the packages' folder and one for compiled kernels.
    pub env: fn(&Path, &Path) -> Vec<(&'static str, OsString)>,
}

const CPU: BackendFacts = BackendFacts {
    registry: "CPU",
    only_on: None,
    options: |_| Vec::new(),
    sdk: None,
    check: |_, _, _| Ok(()),
    gpu_query: None,
    software: None,
};

pub(crate) fn facts(backend: Backend) -> &'static BackendFacts {
    match backend {
        // Of these facts, a declared backend has only its own name and switch.
        Backend::Cpu | Backend::Declared(_) => &CPU,
        Backend::Cuda => &cuda::CUDA,
        Backend::Hip => &hip::HIP,
        Backend::Sycl => &sycl::SYCL,
        Backend::Vulkan => &vulkan::VULKAN,
        Backend::Metal => &metal::METAL,
        Backend::Opencl => &opencl::OPENCL,
        Backend::Rpc => &rpc::RPC,
    }
}

fn switches(on: &[&'static str], off: &[&'static str]) -> Options {
    let set_to = |value: &'static str| move |&name| (name, value.to_owned());
    on.iter().map(set_to("ON")).chain(off.iter().map(set_to("OFF"))).collect()
}

pub(crate) fn software(variant: &Variant) -> Option<&'static Software> {
    facts(variant.backend).software.as_ref().filter(|_| variant.software)
}

/// The name of the variant's software device, which is the same on every machine.
pub fn software_device(variant: &Variant) -> Option<&'static str> {
    software(variant).map(|software| software.name)
}

/// The name of the backend that ggml gives with each of its devices.
pub fn registry(backend: Backend) -> &'static str {
    if let Backend::Declared(declared) = backend { &declared.registry } else { facts(backend).registry }
}

/// Whether `name` is the backend's in the matrix or in ggml, in any case.
pub fn is_called(backend: Backend, name: &str) -> bool {
    name.eq_ignore_ascii_case(backend.name()) || name.eq_ignore_ascii_case(registry(backend))
}

/// The variant's ISA level, with `best` replaced by what it is here.
pub fn isa(variant: &Variant) -> Isa {
    match (variant.isa, platform::arch(variant)) {
        (Isa::Best, "aarch64") if ARCH != "aarch64" => Isa::I8mm,
        (Isa::Best, "x86_64") if ARCH != "x86_64" => Isa::Haswell,
        (Isa::Best, arch) if arch != ARCH => Isa::levels(arch).next_back().unwrap_or(Isa::Native),
        (Isa::Best, _) if crate::toolchain::is_msvc(variant) => {
            cpu::for_msvc(cpu::Host::detect().resolve(Isa::Best))
        }
        (isa, _) => cpu::Host::detect().resolve(isa),
    }
}

/// The name of the variant's precision profile here.
pub fn precision(variant: &Variant) -> String {
    CpuKernels::of(variant).precision_of(variant).to_owned()
}

/// The GPUs that the variant should run on, by the word of their driver. `None` if it needs none.
pub fn gpus(variant: &Variant) -> Option<Result<Vec<Gpu>, String>> {
    let facts = facts(variant.backend);
    let gpu_query = facts.gpu_query.as_ref().filter(|_| !variant.software)?;
    let hint = facts.software.as_ref().map(|one| format!("; `{}` runs without one", one.variant));

    let usable = devices::survey(gpu_query.api, &variant.env).and_then(|seen| {
        let (usable, others): (Vec<_>, Vec<_>) =
            seen.into_iter().partition(|gpu| !gpu.software && (gpu_query.is_usable)(gpu));
        let others = others.iter().map(|gpu| &gpu.name).join(", ");
        if usable.is_empty() { Err(format!("only {others}")) } else { Ok(usable) }
    });
    Some(usable.map_err(|why| format!("no {} ({why}){}", gpu_query.wanted, hint.unwrap_or_default())))
}

/// The GPU targets that the variant is built for here.
pub fn targets(variant: &Variant) -> Vec<String> {
    let local = variant.local_targets.then(|| gpus(variant)).flatten().into_iter().flatten().flatten();
    let local: BTreeSet<_> = local.filter_map(|gpu| gpu.target).collect();
    if local.is_empty() { variant.targets.clone() } else { Vec::from_iter(local) }
}

/// Why this machine cannot run the variant, if it cannot. Nothing is installed or built to find out.
pub fn obstacle(variant: &Variant) -> Option<String> {
    build_obstacle(variant).or_else(|| run_obstacle(variant))
}

/// Why this machine cannot run a finished build of the variant, if it cannot.
pub fn run_obstacle(variant: &Variant) -> Option<String> {
    let lacks_feature = |gpus: Vec<Gpu>| {
        let lacking = variant.needs.iter().find(|need| !gpus.iter().any(|gpu| gpu.features.contains(need)));
        lacking.map(|need| format!("no GPU here has {need}"))
    };
    platform::run_obstacle(variant)
        .or_else(|| prerequisites::missing_tool(variant))
        .or_else(|| vulkan::validation_layer(variant)?.obstacle())
        .or_else(|| software(variant)?.packages.obstacle())
        .or_else(|| gpus(variant)?.map_or_else(Some, lacks_feature))
}

/// Why this machine cannot even build the variant, whatever is installed.
pub fn build_obstacle(variant: &Variant) -> Option<String> {
    let facts = facts(variant.backend);
    let other_system = facts.only_on.filter(|(os, _)| *os != OS);
    let is_cross_gpu = facts.sdk.is_some() && platform::cross(variant).is_some();
    other_system
        .map(|(_, system)| format!("it needs {system}"))
        .or_else(|| is_cross_gpu.then(|| format!("{} cannot be cross-compiled", variant.backend.name())))
        .or_else(|| platform::build_obstacle(variant))
}

/// What must be installed before the variant can be built and run, and the command that does it.
pub fn lack(cache: &Cache, variant: &Variant) -> Option<String> {
    let on_demand = |what: &str| {
        format!("{what} is not installed; `ggml-harness build --variant {}` downloads it", variant.name)
    };
    let sdk = facts(variant.backend).sdk.as_ref().filter(|search| search.find(cache).is_none());
    let software = software(variant).filter(|software| software.packages.peek(cache).is_none());
    let layer = vulkan::validation_layer(variant).filter(|layer| layer.peek(cache).is_none());
    prerequisites::missing_for_build(variant)
        .or_else(|| sdk.map(|search| search.cannot_provide().unwrap_or_else(|| on_demand(search.name))))
        .or_else(|| software.map(|it| it.packages.missing_installer().unwrap_or_else(|| on_demand(it.name))))
        .or_else(|| {
            layer.map(|it| format!("{} is not installed; naming the variant in a run downloads it", it.name))
        })
}

/// The SDK that the backend would be built with, if it needs one and one is installed.
pub fn sdk(cache: &Cache, backend: Backend) -> Option<Sdk> {
    facts(backend).sdk.as_ref()?.find(cache)
}

/// The SDK that builds this tree for the variant's targets, installed first if need be.
pub(crate) fn provide_sdk(context: &Context, variant: &Variant, tree: &Tree) -> Result<Option<Sdk>> {
    let facts = facts(variant.backend);
    let Some(search) = &facts.sdk else { return Ok(None) };
    let sdk = search.provide(context)?;
    (facts.check)(&sdk, &variant.targets, tree)
        .map_err(|cause| Failure::Toolchain(format!("{sdk} cannot build `{}`: {cause}", variant.name)))?;
    Ok(Some(sdk))
}

/// The CMake options of the variant's build, apart from the SDK's paths.
///
/// Every backend but the CPU is built alone, as a plug-in, the way that ggml's releases build it.
pub fn options(variant: &Variant) -> BTreeMap<String, String> {
    // Metal and BLAS are on by default on macOS.
    let common = switches(&["BUILD_SHARED_LIBS"], &["GGML_METAL", "GGML_BLAS"]);
    let alone = switches(&["GGML_BACKEND_DL"], &["GGML_CPU", "GGML_NATIVE"]);
    let of_cpu = if variant.backend == Backend::Cpu { cpu::options(isa(variant)) } else { owned(alone) };
    let of_backend = (facts(variant.backend).options)(&targets(variant));
    let release = vec![("CMAKE_BUILD_TYPE", "Release".to_owned())];
    let defaults = owned([release, common, of_backend, platform::options(variant)].concat());
    let declared = match variant.backend {
        Backend::Declared(declared) => Some((declared.switch.clone(), "ON".to_owned())),
        _ => None,
    };
    defaults.into_iter().chain(of_cpu).chain(declared).chain(variant.options.clone()).collect()
}

pub(crate) fn owned(options: impl IntoIterator<Item = (&'static str, String)>) -> Vec<(String, String)> {
    options.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
