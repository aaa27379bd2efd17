//! The jobs of a GitHub Actions matrix. They depend on the plan, not on the machine that makes it.

mod release;

use std::collections::BTreeMap;
use std::path::Path;

use ggml_harness_backends::platform::{self, Cross};
use ggml_harness_backends::source::Origin;
use ggml_harness_matrices::{Backend, Isa, Platform, Variant};
use ggml_harness_vocabulary::git::{Git, Repository};
use ggml_harness_vocabulary::{Result, bail, ensure, suggest};
use itertools::Itertools;
use serde::Serialize;

pub use self::release::release_legs;
use crate::{Input, Plan, Purpose};

/// GitHub's limit for one matrix.
const MOST_JOBS: usize = 256;
/// No registry that the tool installs from has a whole ROCm. The image is pulled before any step can free
/// disk, so it is not the `-complete` one: ggml needs only two of its libraries.
const ROCM_IMAGE: &str = "rocm/dev-ubuntu-24.04:7.2.4";
const ROCM_PACKAGES: [&str; 2] = ["hipblas-dev", "rocblas-dev"];
/// What a hosted machine has and an image may lack.
const IMAGE_PACKAGES: [&str; 6] =
    ["build-essential", "bzip2", "ca-certificates", "curl", "git", "python3-pip"];
/// A pull request is checked out merged into its target, which is the first parent.
const TARGET_OF_MERGE: &str = "HEAD^1";
/// The workflow keeps its own files in this folder, apart from the caller's.
const REPORT: &str = "--out=.ggml-harness/report";
const BUNDLE: &str = "--bundle=.ggml-harness/bundle";
/// Where a GPU machine has the base that the hosted leg built.
const BUNDLED_BASE: &str = "--base=bundle/base";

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
    container: String,
    /// Debian packages, between spaces.
    packages: String,
    /// It installs a pinned SDK or software device.
    conda: bool,
    /// The legs that share it share a cache, and a bundle if they have one.
    build: String,
    /// A hosted leg leaves a bundle, and a GPU leg runs it.
    bundle: bool,
    /// The value of `--base` in a test, and in a release the leg whose archive it adds to. Or nothing.
    base: String,
    /// The project's own script, which runs before the command.
    before: String,
    /// The command and its arguments, apart from the source, the base, the matrix and the profile.
    arguments: Vec<String>,
}

impl Leg {
    /// `container` goes over the one that the backends need.
    fn set_up(backends: &[Backend], container: Option<&str>, packages: &[&str]) -> Self {
        let has_hip = backends.contains(&Backend::Hip);
        let of_rocm = if has_hip && container.is_none() { &ROCM_PACKAGES[..] } else { &[] };
        let container = container.unwrap_or(if has_hip { ROCM_IMAGE } else { "" });
        let of_image = if container.is_empty() { &[][..] } else { &IMAGE_PACKAGES };
        let is_pinned =
            |it: &Backend| matches!(it, Backend::Cuda | Backend::Sycl | Backend::Vulkan | Backend::Opencl);
        let (packages, conda) =
            ([of_image, of_rocm, packages].concat().join(" "), backends.iter().any(is_pinned));
        Self { container: container.to_owned(), packages, conda, ..Self::default() }
    }
}

/// The commit before this one, as a base. There is none if the source is not the repository's, or is new to it.
pub fn parent_as_base(plan: &Plan) -> Result<Option<&'static str>> {
    let Input::Source(Origin::Folder(root)) = &plan.input else { return Ok(None) };
    let repository = Repository::given_or_current(None)?;
    let top = dunce::canonicalize(&repository.root)?;
    let Ok(inner) = root.strip_prefix(&top) else { return Ok(None) };
    if !repository.shallow && repository.find_commit(TARGET_OF_MERGE)?.is_none() {
        return Ok(None);
    }
    let Err(error) = plan.choice.base(Path::new(TARGET_OF_MERGE)).plan(Purpose::Distribute) else {
        return Ok(Some(TARGET_OF_MERGE));
    };
    // A submodule has one entry, which may lead to ggml.
    let entries = Git::new(&top, ["ls-tree", "-r", "-z", "--name-only", TARGET_OF_MERGE]).fields()?;
    let had_it = entries.iter().any(|path| inner.join("include/ggml.h").starts_with(path));
    if had_it { Err(error) } else { Ok(None) }
}

/// A fork may have removed a backend that the profile has.
fn is_in_tree(plan: &Plan, variant: &Variant) -> bool {
    let Input::Source(Origin::Folder(root)) = &plan.input else { return true };
    let folder = root.join("src").join(format!("ggml-{}", variant.backend.name()));
    variant.backend == Backend::Cpu || plan.choice.requires(&variant.name) || folder.is_dir()
}

/// For a build that nothing runs, the first and the last target show most of what all would, in far less time.
fn few_targets(variant: &Variant) -> Option<String> {
    let [first, _, .., last] = &variant.targets[..] else { return None };
    Some(format!("--targets={first},{last}"))
}

pub struct Legs {
    pub hosted: Vec<Leg>,
    /// They run on self-hosted machines, after the hosted ones.
    pub gpu: Vec<Leg>,
}

/// Each leg that judges is told the seed, so that shards agree on a fresh one.
pub fn legs(plan: &Plan, shards: u32, runners: &GpuRunners, base: Option<&str>) -> Result<Legs> {
    let seed = plan.profile.seed.draw();
    let mut groups: Vec<Vec<&Variant>> = Vec::new();
    for variant in plan.variants.iter().filter(|variant| is_in_tree(plan, variant)) {
        match groups.iter_mut().find(|group| share_a_leg(group[0], variant)) {
            Some(group) => group.push(variant),
            None => groups.push(vec![variant]),
        }
    }
    ensure!(!groups.is_empty(), NothingRan, "this ggml has none of the profile's backends");
    let mut legs = Legs { hosted: Vec::new(), gpu: Vec::new() };
    for group in groups {
        let first = group[0];
        let packages = Vec::from_iter(group.iter().flat_map(|variant| packages(variant)).unique());
        let leg = Leg {
            name: first.name.clone(),
            runner: vec![hosted_runner(first).to_owned()],
            build: first.name.clone(),
            base: base.unwrap_or_default().to_owned(),
            ..Leg::set_up(&[first.backend], None, &packages)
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
            None => {
                let mut leg = building(&Leg { base: String::new(), ..leg }, &["build", REPORT]);
                leg.arguments.extend(few_targets(first));
                legs.hosted.push(leg);
            }
            Some(labels) => {
                let leg = Leg { bundle: true, ..leg };
                legs.hosted.push(building(&leg, &["build", BUNDLE]));
                // The GPU machine has the bundle, but not the matrix with its profiles.
                let cases = format!("--cases={}", plan.profile.cases / u64::from(first.slowdown));
                let (name, build) = (leg.name, leg.build);
                let leg = Leg { name, build, runner: labels.clone(), bundle: true, ..Leg::default() };
                let command = ["conform", REPORT, &cases].into_iter().chain(base.map(|_| BUNDLED_BASE));
                legs.gpu.extend(judging(&leg, &Vec::from_iter(command)));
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
    packages
}

/// No hosted machine has a GPU. The Metal device of a macOS one is virtual, and ggml declines most ops on it.
fn needs_own_gpu(variant: &Variant) -> bool {
    !variant.software && !variant.backend.is_on_cpu()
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
