//! `build`: builds ggml and the worker for each variant of the plan.

use std::path::PathBuf;

use ggml_harness_backends::binary::code_for;
use ggml_harness_backends::build::WorkerStep;
use ggml_harness_reports::folder;
use ggml_harness_reports::run::{Conclusion, write_reports};
use ggml_harness_session::{Choice, Plan, Purpose, build};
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
    /// Also bundle this source or revision, in the bundle's folder `base`
    #[arg(long, value_name = "SOURCE", requires = "bundle")]
    base: Option<PathBuf>,
    /// Build GPU code for these targets, in place of the variants' own
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = target)]
    targets: Vec<String>,
    /// Also write a record of what was built into this folder, which `report` merges with those of runs
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn target(text: &str) -> Result<String, String> {
    code_for(text).map(|_| text.to_owned())
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    clear_if_given(args.out.as_deref().filter(|_| !args.selection.dry_run), &folder::RUN)?;
    let planned = |choice: Choice| -> Result<Plan> {
        let mut plan = choice.plan(if args.bundle.is_some() { Purpose::Bundle } else { Purpose::Build })?;
        for variant in
            plan.variants.iter_mut().filter(|it| !it.targets.is_empty() && !args.targets.is_empty())
        {
            (variant.targets, variant.local_targets) = (args.targets.clone(), false);
        }
        Ok(plan)
    };
    let choice = args.selection.choice(None)?;
    let base = args.base.as_deref().map(|base| planned(choice.base(base))).transpose()?;
    let plan = planned(choice)?;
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
    match base.zip(args.bundle.as_ref()).filter(|_| outcome == Conclusion::Passed) {
        Some((base, bundle)) => Ok(build(&app.context, &base, step, Some(&bundle.join("base")))?.1.into()),
        None => Ok(outcome.into()),
    }
}
