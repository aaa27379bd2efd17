//! `build`: builds ggml and the worker for each variant of the plan.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use ggml_harness_backends::build::{self, Build, Outcome, Worker};
use ggml_harness_backends::bundle::{self, Draft};
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::source::Source;
use ggml_harness_matrices::{Backend, Variant};

use crate::app::App;
use crate::exit::Exit;
use crate::selection::{Purpose, Selection, Skipped};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Compile the worker with warnings as errors
    #[arg(long)]
    deny_warnings: bool,
    /// Build only ggml's libraries
    #[arg(long, conflicts_with = "deny_warnings")]
    no_worker: bool,
    /// Also write the builds and this program into a new folder, for `conform --source DIR` elsewhere
    #[arg(long, value_name = "DIR", conflicts_with = "no_worker")]
    bundle: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum WorkerStep {
    #[default]
    Compile,
    DenyWarnings,
    Skip,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let plan = args.selection.plan(Purpose::Build)?;
    if args.selection.dry_run {
        app.print(plan)?;
        return Ok(Exit::Passed);
    }
    let source = plan.origin.open(&app.context)?;
    app.print(&source.description)?;
    let step = match (args.no_worker, args.deny_warnings) {
        (true, _) => WorkerStep::Skip,
        (false, true) => WorkerStep::DenyWarnings,
        (false, false) => WorkerStep::default(),
    };
    // With nothing else in the plan, a variant that does not gate has to decide the status.
    let none_gates = plan.variants.iter().all(|variant| !variant.gates);
    let mut worst = Exit::Passed;
    let mut draft = args.bundle.as_deref().map(|dir| Draft::new(dir, &source)).transpose()?;
    for variant in &plan.variants {
        let wanted = if draft.is_some() { bundle::portable(variant) } else { variant.clone() };
        let exit = match build_variant(app, &source, &wanted, step) {
            Ok((Build { outcome: Outcome::Unguarded(_), .. }, _)) => Exit::Findings,
            Ok((build, _)) => {
                if let (Some(draft), Outcome::Built(ggml)) = (&mut draft, &build.outcome) {
                    draft.add(&app.context, variant, ggml, &build.compiler)?;
                }
                Exit::Passed
            }
            Err(error) if Exit::of(&error) != Exit::Toolchain => return Err(error),
            Err(error) => {
                app.progress.note(&format!("error: {error:#}"));
                app.print(format_args!("{}: failed", variant.name))?;
                Exit::Toolchain
            }
        };
        if variant.gates || none_gates && exit == Exit::Toolchain {
            worst = worst.max(exit);
        }
    }
    for Skipped { variant, reason } in &plan.skipped {
        app.print(format_args!("{}: skipped, {reason}", variant.name))?;
    }
    if let Some(draft) = draft.filter(|_| worst == Exit::Passed) {
        let (dir, program) = draft.finish(&app.context)?;
        app.print(format_args!(
            "Wrote {0}. In a copy of it, run: {1} conform --source .",
            dir.display(),
            Path::new(".").join(program).display()
        ))?;
    }
    Ok(worst)
}

/// Builds one variant with progress, and prints one line about it. There is a worker if the outcome
/// is [`Outcome::Built`] and the step is not skipped.
pub fn build_variant(
    app: &App,
    source: &Source,
    variant: &Variant,
    step: WorkerStep,
) -> Result<(Build, Option<Worker>)> {
    let started = Instant::now();
    let build = build::ggml(&app.context, source, variant)?;
    let worker = match &build.outcome {
        Outcome::Built(ggml) if step != WorkerStep::Skip => {
            Some(ggml.worker(&app.context, step == WorkerStep::DenyWarnings)?)
        }
        _ => None,
    };
    let cost = match (build.cached, worker.as_ref().is_none_or(|w| w.cached)) {
        (true, true) => "cached".to_owned(),
        (true, false) => "cached, with a new worker".to_owned(),
        (false, _) => format!("{} s", started.elapsed().as_secs()),
    };
    let what = match &build.outcome {
        Outcome::Built(ggml) => {
            let target = match variant.backend {
                Backend::Cpu => build.isa.name().to_owned(),
                backend if ggml.variant.targets.is_empty() => backend.name().to_owned(),
                _ => ggml.variant.targets.join(" "),
            };
            format!("built for {target} ({cost}) in {}", ggml.dir.display())
        }
        Outcome::Refused(_) => format!("refused by ggml's guard, as expected ({cost})"),
        Outcome::Unguarded(what) => format!("{what}\nThe full log is {}", build.log.display()),
    };
    app.print(format_args!("{}: {what}", variant.name))?;
    Ok((build, worker))
}
