//! `build`: builds ggml and the worker for each variant of the plan.

use std::path::PathBuf;

use ggml_harness_backends::build::WorkerStep;
use ggml_harness_reports::folder;
use ggml_harness_reports::run::write_reports;
use ggml_harness_session::{Purpose, build};
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::output::clear_if_given;
use crate::arguments::selection::{Selection, describe};
use crate::exit::Exit;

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
    clear_if_given(args.out.as_deref().filter(|_| !args.selection.dry_run), &folder::RUN)?;
    let plan = args.selection.choice(None)?.plan(Purpose::Build)?;
    if args.selection.dry_run {
        return app.tell(describe(&plan));
    }
    let step = match (args.no_worker, args.deny_warnings) {
        (true, _) => WorkerStep::Skip,
        (false, true) => WorkerStep::DenyWarnings,
        (false, false) => WorkerStep::Compile,
    };
    let (record, outcome) = build(&app.context, &plan, step, args.bundle.as_deref())?;
    if let Some(folder) = &args.out {
        write_reports(&record, folder)?;
    }
    Ok(outcome.into())
}
