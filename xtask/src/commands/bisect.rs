//! `bisect`: finds the commit behind a failing case or a slowdown.

use std::path::PathBuf;

use ggml_harness_conformance::runner::Runner;
use ggml_harness_session::bisect::{Bisection, Target};
use ggml_harness_session::speed::Setup;
use ggml_harness_session::{Choice, ProjectFile, Purpose, SourceChoice};
use ggml_harness_vocabulary::{Failure, Result, ensure};
use itertools::Itertools;

use crate::app::App;
use crate::arguments::judging::JudgingArgs;
use crate::arguments::selection::project_line;
use crate::arguments::timing::TimingArgs;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The case that fails. Several run in order, as in `replay`, and the last is judged
    #[arg(value_name = "CASE", required_unless_present = "slowdown", conflicts_with = "slowdown")]
    cases: Vec<String>,
    /// The benchmark that got slower, by its name or as a case
    #[arg(long, value_name = "BENCHMARK")]
    slowdown: Option<String>,
    /// A revision without the fault
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later revision with it
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,
    /// A git repository of ggml, or of a project that has it: a folder or a URL [default: the current one]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,
    /// The variant to build [default: cpu]
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// A YAML file of variants, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Print the range and build nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let choice = Choice {
        matrix: args.matrix.clone(),
        project: ProjectFile::find()?,
        device: args.judging.backend.clone(),
        ..Choice::of(SourceChoice::Pinned, args.variant.iter().cloned().collect())
    };
    let mut plan = choice.plan(Purpose::Time)?;
    let target = match &args.slowdown {
        None => {
            Target::Cases(args.cases.iter().map(|name| name.parse().map_err(Failure::usage)).try_collect()?)
        }
        Some(name) => {
            let setup = Setup { list: Some(name.clone()), ..args.timing.setup() };
            setup.align(std::slice::from_mut(&mut plan));
            let mut found = setup.benchmarks(&plan.variants[0])?;
            let names = found.iter().map(|benchmark| &benchmark.name).join(", ");
            ensure!(found.len() == 1, Usage, "--slowdown takes one benchmark, and `{name}` is {names}");
            Target::Slowdown(found.remove(0))
        }
    };
    let rules = args.judging.rules(&choice.project)?;
    project_line(&choice.project).lines().filter(|_| args.dry_run).try_for_each(|line| app.print(line))?;
    let bisection = Bisection::new(&app.context, &plan, args.repo.as_deref(), [&args.good, &args.bad])?;
    let is_settled = args.dry_run || bisection.search(&Runner::new(&app.context, rules)?, &target)?;
    Ok(if is_settled { Exit::Passed } else { Exit::Toolchain })
}
