//! The jobs that package a release.

use ggml_harness_matrices::{Backend, Matrix, Release, ReleaseLeg, ReleasePlatform};
use ggml_harness_vocabulary::Result;

use super::Leg;

/// The legs that need no other, and then those that add a plug-in to one of their archives.
pub fn release_legs(release: &Release, matrix: &Matrix, tag: &str) -> Result<[Vec<Leg>; 2]> {
    let legs = release.legs.iter().map(|(name, leg)| job(release, matrix, name, leg, tag));
    let (first, second) = legs.collect::<Result<Vec<_>>>()?.into_iter().partition(|leg| leg.base.is_empty());
    Ok([first, second])
}

/// The hosted runner, the image, and the floor that the two give. An image sets the floor on Linux, since
/// the runners' own systems move on.
fn machine(
    platform: ReleasePlatform,
) -> (&'static str, Option<&'static str>, Option<(&'static str, &'static str)>) {
    use ReleasePlatform::*;
    match platform {
        LinuxX64 => ("ubuntu-24.04", Some("ubuntu:22.04"), Some(("glibc", "2.35"))),
        LinuxAarch64 => ("ubuntu-24.04-arm", Some("ubuntu:24.04"), Some(("glibc", "2.39"))),
        LinuxS390x => ("ubuntu-24.04-s390x", None, None),
        WindowsX64 => ("windows-2025", None, Some(("windows", "10"))),
        WindowsAarch64 => ("windows-11-arm", None, Some(("windows", "10"))),
        MacosAarch64 => ("macos-26", None, Some(("macos", "13.3"))),
        MacosX64 => ("macos-15-intel", None, Some(("macos", "13.3"))),
        AndroidAarch64 => ("ubuntu-24.04", None, None),
    }
}

fn job(release: &Release, matrix: &Matrix, name: &str, leg: &ReleaseLeg, tag: &str) -> Result<Leg> {
    let archive = release.archive(matrix, leg)?;
    let variants = archive.plugins.iter().chain([&leg.variant]).map(|name| matrix.variant(name));
    let mut backends: Vec<_> = variants.map(|variant| Ok(variant?.backend)).collect::<Result<_>>()?;
    let base = release.base(matrix, leg)?.and_then(|(name, _)| name);
    let (runner, image, mut floor) = machine(leg.platform);
    let is_linux = runner.starts_with("ubuntu");
    if !is_linux || !leg.runner.is_empty() {
        // ROCm's image is for a hosted Linux machine.
        backends.retain(|backend| *backend != Backend::Hip);
    }
    let image = image.filter(|_| leg.runner.is_empty() && !backends.contains(&Backend::Hip));
    if is_linux && (image.is_none() || leg.container.is_some()) {
        floor = (leg.container.is_none() && backends.contains(&Backend::Hip)).then_some(("glibc", "2.39"));
    }

    let builds_project = base.is_none();
    let packages = release.packages.iter().filter(|_| builds_project).chain(&leg.packages);
    let packages: Vec<_> = packages.filter(|_| is_linux).map(String::as_str).collect();
    let scripts = release.before.iter().filter(|_| builds_project).chain(&leg.before);
    let arguments = [
        Some(format!("package --leg={name} --tag={tag} --out=.ggml-harness/dist/{name}")),
        base.map(|base| format!("--cpu-from=.ggml-harness/base/{base}")),
        floor.filter(|(of, _)| !archive.floor.contains_key(*of)).map(|(of, at)| format!("--floor={of}={at}")),
    ];
    let set_up = Leg::set_up(&backends, leg.container.as_deref().or(image), &packages);
    Ok(Leg {
        // The pinned SDKs are for this platform alone.
        conda: set_up.conda && leg.platform == ReleasePlatform::LinuxX64,
        name: name.to_owned(),
        runner: if leg.runner.is_empty() { vec![runner.to_owned()] } else { leg.runner.clone() },
        base: base.unwrap_or_default().to_owned(),
        // Each script starts in the project's root.
        before: scripts.map(|script| format!("(\n{}\n)\n", script.trim_end())).collect(),
        arguments: arguments.iter().flatten().flat_map(|words| words.split(' ')).map(str::to_owned).collect(),
        ..set_up
    })
}
