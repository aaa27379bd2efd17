//! `compare`: what an update of ggml does to a project.

use std::path::PathBuf;

use ggml_harness_conformance::runner::{Runner, Suite};
use ggml_harness_matrices::Seed;
use ggml_harness_reports::compare::Fate;
use ggml_harness_reports::folder::COMPARE;
use ggml_harness_session::compare::compare;
use ggml_harness_session::{Purpose, speed};
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::arguments::form::Form;
use crate::arguments::judging::{FilterArgs, Jobs, SessionArgs};
use crate::arguments::output::Output;
use crate::arguments::selection::describe;
use crate::arguments::timing::TimingArgs;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ggml that --source updates: any kind of source, a git revision, or `pinned`
    #[arg(long, value_name = "SOURCE")]
    base: PathBuf,
    #[command(flatten)]
    session: SessionArgs,
    /// Only run these ops, with commas between them
    #[arg(short, long, value_name = "OPS")]
    ops: Option<String>,
    #[command(flatten)]
    jobs: Jobs,
    /// The seed of the random cases [default: the profile's, or 0 if that is fresh]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Random cases for each variant of each source [default: the profile's]
    #[arg(long, value_name = "N")]
    cases: Option<u32>,
    /// Also run all of `bench`, whatever -o says
    #[arg(long)]
    speed: bool,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    form: Form,
    /// The folder for compare.json and compare.md [default: target/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The status is 1 if a defect is introduced, even a known one: the project does not have it yet.
pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let output = Output { out: args.out.clone() };
    if !args.session.selection.dry_run {
        output.clear(&COMPARE)?;
    }
    let mut plans = args.session.choice()?.plans(&args.base, Purpose::Inspect)?;
    let [base, update] = &plans;
    base.origin().and(update.origin())?;
    let suite = Suite {
        seed: args.seed.unwrap_or(if let Seed::Fixed(seed) = update.profile.seed { seed } else { 0 }),
        cases: args.cases.map_or(update.profile.cases, u64::from),
        spares_slow_subjects: true,
        budget: None,
        has_large_cases: update.profile.large,
        triages: true,
        filter: FilterArgs { ops: args.ops.clone(), params: None, list_ops: false }.filter(None)?,
        jobs: args.jobs.count(),
    };
    let rules = args.session.judging.rules(&update.choice.project)?;
    if args.session.selection.dry_run {
        return app.tell(format_args!("base: {}\n{}", base.input, describe(update)));
    }
    let folder = output.folder()?;

    app.progress.keep_off_stdout();
    let context = &app.context;
    let runner = Runner::new(context, rules)?;
    let mut record = compare(context, &runner, &plans, &suite)?;
    record.ops.clone_from(&args.ops);
    if args.speed {
        let setup = args.timing.setup();
        setup.align(&mut plans);
        record.speed = Some(speed::measure(context, &runner, &plans, &setup)?);
    }
    let json = serde_json::to_string_pretty(&record).map_err(Failure::internal)?;
    args.form.show(app, &record.sheet(), &json, Some((folder, &COMPARE)))?;
    let otherwise = record.speed.as_ref().map_or(Exit::Passed, |speed| speed.outcome().into());
    Ok(if record.defects(Fate::Introduced).next().is_some() { Exit::Findings } else { otherwise })
}
