//! The jobs of a GitHub Actions matrix. They depend on the plan, not on the machine that makes it.

use std::collections::BTreeMap;

use ggml_harness_backends::platform::{self, Cross};
use ggml_harness_matrices::{Backend, Isa, Platform, Variant};
use ggml_harness_vocabulary::{Result, bail, suggest};
use itertools::Itertools;
use serde::Serialize;

use crate::Plan;

/// GitHub's limit for one matrix.
const MOST_JOBS: usize = 256;
/// No registry that the tool installs from has a whole ROCm.
const ROCM_IMAGE: &str = "rocm/dev-ubuntu-24.04:7.2.4-complete";
/// The workflow keeps its own files in this folder, apart from the caller's.
const REPORT: &str = "--out=.ggml-harness/report";
const BUNDLE: &str = "--bundle=.ggml-harness/bundle";

/// Each backend's self-hosted labels.
#[derive(Clone, Debug, Default)]
pub struct GpuRunners(BTreeMap<&'static str, Vec<String>>);

impl GpuRunners {
    /// Reads `cuda=self-hosted,nvidia vulkan=self-hosted,amd`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let names = Backend::ALL.map(Backend::name);
        let mut runners = Self::default();
        for item in text.split_whitespace() {
            let parts =
                item.split_once('=').filter(|(_, labels)| labels.split(',').all(|one| !one.is_empty()));
            let (backend, labels) =
                parts.ok_or_else(|| format!("write BACKEND=LABEL,LABEL, not `{item}`"))?;
            let known = names.into_iter().find(|name| *name == backend);
            let known =
                known.ok_or_else(|| format!("no backend `{backend}`{}", suggest::hint(backend, names)))?;
            runners.0.insert(known, labels.split(',').map(str::to_owned).collect());
        }
        Ok(runners)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Leg {
    name: String,
    runner: Vec<String>,
    /// An image to run in, or nothing.
    container: &'static str,
    /// Debian packages, between spaces.
    packages: String,
    /// It installs a pinned SDK or software device.
    conda: bool,
    /// The legs that share it share a cache, and a bundle if they have one.
    build: String,
    /// A hosted leg leaves a bundle, and a GPU leg runs it.
    bundle: bool,
    /// The command and its arguments, apart from the source, the matrix and the profile.
    arguments: Vec<String>,
}

pub struct Legs {
    pub hosted: Vec<Leg>,
    /// They run on self-hosted machines, after the hosted ones.
    pub gpu: Vec<Leg>,
}

/// Each leg that judges is told the seed, so that shards agree on a fresh one.
pub fn legs(plan: &Plan, shards: u32, runners: &GpuRunners) -> Result<Legs> {
    let seed = plan.profile.seed.draw();
    let mut groups: Vec<Vec<&Variant>> = Vec::new();
    for variant in &plan.variants {
        match groups.iter_mut().find(|group| share_a_leg(group[0], variant)) {
            Some(group) => group.push(variant),
            None => groups.push(vec![variant]),
        }
    }
    let mut legs = Legs { hosted: Vec::new(), gpu: Vec::new() };
    for group in groups {
        let first = group[0];
        let leg = Leg {
            name: first.name.clone(),
            runner: vec![hosted_runner(first).to_owned()],
            container: if first.backend == Backend::Hip { ROCM_IMAGE } else { "" },
            packages: group.iter().flat_map(|variant| packages(variant)).unique().join(" "),
            conda: matches!(first.backend, Backend::Cuda | Backend::Sycl | Backend::Vulkan | Backend::Opencl),
            build: first.name.clone(),
            ..Leg::default()
        };
        let with = |leg: &Leg, command: &[&str], name: fn(&Variant) -> String| {
            let variants = group.iter().map(|variant| format!("--variant={}", name(variant)));
            let arguments = command.iter().map(|&word| word.to_owned()).chain(variants).collect();
            Leg { arguments, ..leg.clone() }
        };
        let judging = |leg: &Leg, command: &[&str]| sharded(with(leg, command, named_if_sure), seed, shards);
        let building = |leg: &Leg, command: &[&str]| with(leg, command, |variant| variant.name.clone());
        match runners.0.get(first.backend.name()) {
            _ if !needs_own_gpu(first) => legs.hosted.extend(judging(&leg, &["ci", REPORT])),
            None => legs.hosted.push(building(&leg, &["build", REPORT])),
            Some(labels) => {
                let leg = Leg { bundle: true, ..leg };
                legs.hosted.push(building(&leg, &["build", BUNDLE]));
                // The GPU machine has the bundle, but not the matrix with its profiles.
                let cases = format!("--cases={}", plan.profile.cases / u64::from(first.slowdown));
                let leg = Leg {
                    runner: labels.clone(),
                    container: "",
                    packages: String::new(),
                    conda: false,
                    ..leg
                };
                legs.gpu.extend(judging(&leg, &["conform", REPORT, &cases]));
            }
        }
    }
    let most = legs.hosted.len().max(legs.gpu.len());
    if most > MOST_JOBS {
        bail!(Usage, "that makes {most} jobs, and GitHub runs at most {MOST_JOBS} in a matrix");
    }
    Ok(legs)
}

/// CPU builds are quick, so one job takes all of a platform's. Any other build gets its own.
fn share_a_leg(one: &Variant, other: &Variant) -> bool {
    let is_quick = |variant: &Variant| variant.backend.is_on_cpu() && emulated(variant).is_none();
    if is_quick(one) && is_quick(other) {
        return hosted_runner(one) == hosted_runner(other);
    }
    one.builds_like(other) && one.software == other.software
}

/// For a platform that GitHub has no machine of.
fn emulated(variant: &Variant) -> Option<&'static Cross> {
    platform::from_linux_x64(variant.platform.filter(|_| hosted_runner(variant) == "ubuntu-24.04")?)
}

fn packages(variant: &Variant) -> Vec<&str> {
    let mut packages = Vec::from_iter(variant.requires.values().map(String::as_str));
    packages.retain(|_| hosted_runner(variant).starts_with("ubuntu"));
    packages.extend(emulated(variant).into_iter().flat_map(|cross| cross.packages));
    packages.extend(variant.env.contains_key("QEMU_CPU").then_some("qemu-user"));
    packages.extend((variant.backend == Backend::Hip).then_some("build-essential curl git python3-pip"));
    packages
}

/// Hosted macOS machines have a Metal device. No other hosted machine has a GPU.
fn needs_own_gpu(variant: &Variant) -> bool {
    !variant.software && !variant.backend.is_on_cpu() && variant.backend != Backend::Metal
}

fn hosted_runner(variant: &Variant) -> &'static str {
    match (variant.platform, variant.backend) {
        (Some(Platform::MacosAarch64), _) | (_, Backend::Metal) => "macos-26",
        (Some(Platform::WindowsX64), _) => "windows-2025",
        (Some(Platform::LinuxAarch64), _) => "ubuntu-24.04-arm",
        (None, _) if variant.isa.arch() == Some("aarch64") => "ubuntu-24.04-arm",
        (
            Some(Platform::LinuxX64 | Platform::LinuxRiscv64 | Platform::LinuxS390x | Platform::LinuxPpc64le)
            | None,
            _,
        ) => "ubuntu-24.04",
    }
}

/// Which processor or GPU a job gets is chance, so a variant that asks much of it may be skipped.
fn named_if_sure(variant: &Variant) -> String {
    let is_beyond_avx2 = variant.isa.arch() == Some("x86_64") && variant.isa as u8 > Isa::Haswell as u8;
    format!(
        "{}{}",
        variant.name,
        if is_beyond_avx2 || !variant.needs.is_empty() || !variant.under.is_empty() { "?" } else { "" }
    )
}

fn sharded(mut leg: Leg, seed: u64, shards: u32) -> Vec<Leg> {
    leg.arguments.push(format!("--seed={seed}"));
    if shards == 1 {
        return vec![leg];
    }
    let shard = |index| {
        let arguments = [&leg.arguments[..], &[format!("--shard={index}/{shards}")]].concat();
        Leg { name: format!("{} {index} of {shards}", leg.name), arguments, ..leg.clone() }
    };
    (1..=shards).map(shard).collect()
}
