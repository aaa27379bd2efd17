//! The GPU code is for exactly the declared targets, and its data files are there.

use ggml_harness_backends::binary::{Binary, is_amd};
use ggml_harness_reports::release::{Check, Checked, Facts};

use super::{OpenArchive, list};
use crate::contents::{file_name, folder_of};

/// The libraries that are ggml's own. A vendor's have targets of their own.
fn backends(archive: &OpenArchive) -> impl Iterator<Item = &Binary> {
    let has_code = |binary: &&Binary| !binary.gpu_targets.is_empty() || binary.unread_gpu_code.is_some();
    let has_named = archive.binaries.iter().filter(has_code).any(|binary| binary.backend().is_some());
    archive.binaries.iter().filter(has_code).filter(move |binary| !has_named || binary.backend().is_some())
}

/// `gfx90a:xnack-` is `gfx90a`.
fn processor(target: &str) -> &str {
    target.split(':').next().unwrap_or(target)
}

pub(super) fn targets(archive: &OpenArchive, facts: &mut Facts) -> Checked {
    let declared = &archive.claims.gpu_targets;
    facts.gpu_targets = backends(archive).flat_map(|binary| binary.gpu_targets.clone()).collect();
    let is_empty = facts.gpu_targets.is_empty();
    let mut summary = if is_empty { "no CUDA or HIP code".to_owned() } else { list(&facts.gpu_targets) };
    let number = |target: &String| target.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok();
    if let Some(oldest) = facts.gpu_targets.iter().filter(|target| !is_amd(target)).filter_map(number).min() {
        summary += &format!("; nothing for a GPU before compute capability {}.{}", oldest / 10, oldest % 10);
    }
    if declared.is_empty() && backends(archive).next().is_some() {
        summary += "; no list is declared to compare with";
    }
    let start = if declared.is_empty() { Checked::skipped } else { Checked::new };
    let mut checked = start(Check::GpuTargets, summary);
    for binary in backends(archive) {
        if let Some(why) = &binary.unread_gpu_code {
            let report = if declared.is_empty() { Checked::note } else { Checked::fail };
            report(&mut checked, &binary.path, format!("has GPU code that cannot be read: {why}"));
        }
    }
    for (amd, option) in [(true, "GPU_TARGETS"), (false, "CMAKE_CUDA_ARCHITECTURES")] {
        let wanted: Vec<_> = declared.iter().filter(|target| is_amd(target) == amd).collect();
        let is_of_vendor = |binary: &&Binary| binary.gpu_targets.iter().any(|target| is_amd(target) == amd);
        let libraries: Vec<_> = backends(archive).filter(is_of_vendor).collect();
        if libraries.is_empty() && !wanted.is_empty() {
            checked.fail(".", format!("no library has code for {}; pack the GPU plug-in", list(&wanted)));
        }
        for Binary { path, gpu_targets: held, .. } in libraries.into_iter().filter(|_| !declared.is_empty()) {
            let is_same = |wanted: &str, held: &str| wanted == held || wanted == processor(held);
            let missing = list(wanted.iter().filter(|wanted| !held.iter().any(|held| is_same(wanted, held))));
            if !missing.is_empty() {
                let advice = format!("add it to {option}, or stop declaring it");
                checked.fail(path, format!("has no code for {missing}; {advice}"));
            }
            let extra = list(held.iter().filter(|held| !wanted.iter().any(|wanted| is_same(wanted, held))));
            if !extra.is_empty() {
                checked.fail(path, format!("has code for {extra}; declare it, or take it out of {option}"));
            }
        }
    }
    checked
}

pub(super) fn kernel_data(archive: &OpenArchive, facts: &Facts) -> Checked {
    let named = |part: &'static str| archive.binaries.iter().find(move |binary| binary.name().contains(part));
    let names = || archive.whole.names();
    let mut amd = facts.gpu_targets.iter().filter(|target| is_amd(target)).peekable();
    if let Some(rocblas) = named("rocblas").filter(|_| amd.peek().is_some()) {
        let mut checked = Checked::new(Check::KernelData, "rocBLAS's files, for each target");
        let data: Vec<_> =
            names().filter(|path| path.contains("rocblas/") && path.contains("library/")).collect();
        for target in amd.map(|target| processor(target)) {
            let is_whole = |rest: &str| !rest.starts_with(char::is_alphanumeric);
            let is_for =
                |path: &&str| path.match_indices(target).any(|(at, _)| is_whole(&path[at + target.len()..]));
            if !data.iter().any(is_for) {
                let advice = "pack its files from ROCm's rocblas/library, or drop the target";
                checked.fail(&rocblas.path, format!("has no kernel data for {target}; {advice}"));
            }
        }
        return checked;
    }
    if let Some(metal) = named("ggml-metal") {
        let mut checked = Checked::new(Check::KernelData, "Metal's shaders");
        let is_shaders = |path: &str| {
            folder_of(path) == folder_of(&metal.path)
                && [".metal", ".metallib"].iter().any(|end| file_name(path).ends_with(end))
        };
        if !metal.has_metal_library && !names().any(is_shaders) {
            let advice = "build with GGML_METAL_EMBED_LIBRARY=ON, or pack default.metallib beside it";
            checked.fail(&metal.path, format!("has no shaders; {advice}"));
        }
        return checked;
    }
    let reason =
        if amd.peek().is_some() { "rocBLAS is not bundled" } else { "no backend here has data files" };
    Checked::skipped(Check::KernelData, reason)
}
