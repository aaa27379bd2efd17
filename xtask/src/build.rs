//! `build`: builds ggml and the worker for each variant of the plan.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_backends::build::{Build, BuildResult, WorkerStep, build_variant};
use ggml_harness_backends::bundle::{self, Draft};
use ggml_harness_reports::run::{Header, write_reports};

use crate::app::App;
use crate::exit::Exit;
use crate::selection::{Purpose, Selection, Skipped};
use crate::subjects;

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
    /// Also write a record of what was built into this folder, which `report` merges with those of runs
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
    let header = Header {
        seed: plan.profile.seed.draw(),
        expectations: true,
        ..subjects::header(&args.selection, &source)
    };
    let mut recorder = subjects::recorder(header, &args.selection, &plan);
    let mut draft = args.bundle.as_deref().map(|dir| Draft::new(dir, &source)).transpose()?;
    for variant in &plan.variants {
        let wanted = if draft.is_some() { bundle::portable(variant) } else { variant.clone() };
        let built = build_variant(&app.context, &source, &wanted, step).map_err(anyhow::Error::from);
        if let Ok((build, _)) = &built {
            subjects::record_build(&mut recorder, &variant.name, build);
        }
        // No case was asked of it.
        recorder.variant_mut(&variant.name).required = false;
        let exit = match built {
            Ok((Build { result: BuildResult::Unguarded(_), .. }, _)) => Exit::Findings,
            Ok((build, _)) => {
                if let (Some(draft), BuildResult::Built(ggml)) = (&mut draft, &build.result) {
                    draft.add(&app.context, variant, ggml, &build.compiler)?;
                }
                Exit::Passed
            }
            Err(error) if Exit::of(&error) != Exit::Toolchain => return Err(error),
            Err(error) => {
                subjects::record_failure(app, &mut recorder, variant, &error);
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
    if let Some(folder) = &args.out {
        write_reports(&recorder.finish(false).record, folder)?;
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
