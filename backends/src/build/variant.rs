//! Builds all that one variant needs, checks it, and sums it up in one line.

use std::collections::BTreeSet;
use std::time::Instant;

use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_vocabulary::{Failure, Result, ensure};

use super::{Build, BuildResult, BuiltWorker, Ggml};
use crate::binary::{self, code_for};
use crate::context::Context;
use crate::source::Source;

#[derive(Clone, Copy, PartialEq)]
pub enum WorkerStep {
    Compile,
    DenyWarnings,
    Skip,
}

/// There is a worker if the result is [`BuildResult::Built`] and the step is not skipped.
pub fn build_variant(
    context: &Context,
    source: &Source,
    variant: &Variant,
    step: WorkerStep,
) -> Result<(Build, Option<BuiltWorker>)> {
    let (build, worker, summary) = build_and_summarise(context, source, variant, step)?;
    context.observer.note(&summary);
    Ok((build, worker))
}

/// For a caller to whom the line that says what was built, and where, is a result and not progress.
pub fn build_and_summarise(
    context: &Context,
    source: &Source,
    variant: &Variant,
    step: WorkerStep,
) -> Result<(Build, Option<BuiltWorker>, String)> {
    let started = Instant::now();
    let build = super::ggml(context, source, variant)?;
    let mut worker = None;
    if let BuildResult::Built(ggml) = &build.result {
        check_targets(ggml)?;
        if step != WorkerStep::Skip {
            worker = Some(ggml.worker(context, step == WorkerStep::DenyWarnings)?);
        }
    }
    let cost = match (build.cached, worker.as_ref().is_none_or(|w| w.cached)) {
        (true, true) => "cached".to_owned(),
        (true, false) => "cached, with a new worker".to_owned(),
        (false, _) => format!("{} s", started.elapsed().as_secs()),
    };
    let what = match &build.result {
        BuildResult::Built(ggml) => {
            let target = match variant.backend {
                Backend::Cpu => build.isa.name().to_owned(),
                backend if ggml.variant.targets.is_empty() => backend.name().to_owned(),
                _ => ggml.variant.targets.join(" "),
            };
            format!("built for {target} ({cost}) in {}", ggml.dir.display())
        }
        BuildResult::Refused(_) => format!("refused by ggml's guard, as expected ({cost})"),
        BuildResult::Unguarded(what) => format!("{what}\nThe full log is {}", build.log.display()),
    };
    Ok((build, worker, format!("{}: {what}", variant.name)))
}

/// Reads the GPU code back from the libraries, since a toolchain may add or drop a target unasked.
fn check_targets(ggml: &Ggml) -> Result<()> {
    let Variant { name, targets, .. } = &ggml.variant;
    if targets.is_empty() || ggml.plugins().is_empty() {
        return Ok(());
    }
    let mut found = BTreeSet::new();
    for plugin in ggml.plugins() {
        let binaries = binary::read("", &plugin)?.into_iter().flatten();
        found.extend(binaries.flat_map(|binary| binary.gpu_targets));
    }
    let planned: Result<Vec<_>, _> = targets.iter().map(|target| code_for(target)).collect();
    let planned: BTreeSet<_> = planned.map_err(Failure::Usage)?.into_iter().flatten().collect();
    // ggml builds 120 as 120a.
    let plain = |code: &String| {
        if code.contains("_12") { code.trim_end_matches('a').to_owned() } else { code.clone() }
    };
    let is_as_planned = found.iter().map(plain).eq(planned.iter().map(plain));
    ensure!(is_as_planned, Toolchain, "`{name}` has GPU code for {found:?}, not for {planned:?}");
    Ok(())
}
