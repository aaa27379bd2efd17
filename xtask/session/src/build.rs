//! Builds a plan's variants without running them, into the cache or a bundle.

use std::path::Path;

use ggml_harness_backends::build::{BuildResult, WorkerStep, build_and_summarise};
use ggml_harness_backends::bundle::{self, Draft};
use ggml_harness_backends::context::Context;
use ggml_harness_reports::run::{Conclusion, RunRecord};
use ggml_harness_vocabulary::Result;

use crate::{Plan, Session};

/// Gives the record of what was built, and the worst outcome that counts.
pub fn build(
    context: &Context,
    plan: &Plan,
    step: WorkerStep,
    bundle: Option<&Path>,
) -> Result<(RunRecord, Conclusion)> {
    let source = plan.open_source(context)?;
    let report = |line: String| context.observer.report(&line);
    let mut session = Session::planned(plan, Some(&source));
    session.record.header_mut().seed = plan.profile.seed.draw();
    // With nothing else in the plan, a variant that does not gate has to decide the outcome.
    let none_gates = plan.variants.iter().all(|variant| !variant.gates);
    let mut worst = Conclusion::Passed;
    let mut draft = bundle.map(|dir| Draft::new(dir, &source)).transpose()?;
    for variant in &plan.variants {
        let wanted = if draft.is_some() { bundle::portable(variant) } else { variant.clone() };
        // No case is asked of it.
        session.record.variant_mut(&variant.name).required = false;
        let outcome = match build_and_summarise(context, &source, &wanted, step) {
            Ok((build, _, summary)) => {
                report(summary);
                session.note_build(&variant.name, &build);
                if let (Some(draft), BuildResult::Built(ggml)) = (&mut draft, &build.result) {
                    draft.add(context, variant, ggml, &build.compiler)?;
                }
                match build.result {
                    BuildResult::Unguarded(_) => Conclusion::Findings,
                    _ => Conclusion::Passed,
                }
            }
            Err(failure) => {
                session.note_failure(context, &variant.name, failure)?;
                report(format!("{}: failed", variant.name));
                Conclusion::BuildFailed
            }
        };
        if variant.gates || none_gates && outcome == Conclusion::BuildFailed {
            worst = worst.max(outcome);
        }
    }
    plan.skipped.iter().for_each(|it| report(format!("{}: skipped, {}", it.variant.name, it.reason)));
    if let Some(draft) = draft.filter(|_| worst == Conclusion::Passed) {
        let (dir, program) = draft.finish(context)?;
        let command = format!("{} conform --source .", Path::new(".").join(program).display());
        report(format!("Wrote {}. In a copy of it, run: {command}", dir.display()));
    }
    Ok((session.record.finish(false).record, worst))
}
