//! `explore`: searches for cases that execute lines of ggml which the default run misses, and saves their names.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use ggml_harness_conformance::runner::Suite;
use ggml_harness_session::explore::{Exploration, Found};
use ggml_harness_session::{Purpose, Watch};
use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use itertools::Itertools;

use crate::app::App;
use crate::arguments::judging::{FilterArgs, SessionArgs, duration};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lines to reach, as FOLDER, FILE, FILE:LINE or FILE:FIRST-LAST [default: all]
    #[arg(value_name = "LINES")]
    goals: Vec<String>,
    /// The file that the cases are added to, which `conform --test-file` runs
    #[arg(long, value_name = "FILE", default_value = "explored-cases.txt")]
    save: PathBuf,
    /// How long to search, after the default run
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    budget: Duration,
    /// Stop sooner, after so many cases
    #[arg(long, value_name = "N")]
    cases: Option<usize>,
    /// The seed of the search and of the random cases [default: the profile's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let (mut plan, filter) = (args.session.choice()?.plan(Purpose::Inspect)?, args.filter.filter(None)?);
    let mut watch = Watch::plan(&app.context, &mut plan, None, true)?.expect("all lines are watched");
    let goals = args.goals.iter().map(|text| watch.goals(text)).flatten_ok().collect::<Result<Vec<_>>>()?;
    let Some((mut session, runner)) = args.session.open(app, &plan, None)? else { return Ok(Exit::Passed) };
    ensure!(!session.subjects.is_empty(), NothingRan, "no variant can run here");
    watch.start(&mut session)?;
    let cannot = || format!("cannot write {}", args.save.display());
    let file = File::options().create(true).append(true).open(&args.save);
    let mut file = file.map_err(Failure::usage).during(cannot)?;

    let suite = Suite::of_profile(&plan.profile, args.seed, filter, 1);
    let (mut saved, mut failing, mut written): (usize, usize, Result<()>) = (0, 0, Ok(()));
    let mut keep = |Found { judged, lines, function, instances }: Found| {
        let function = function.map_or(String::new(), |name| format!(", in {name}"));
        let lines = lines.first().map(|first| format!("{} new from {first}{function}", lines.len()));
        let instances = instances.iter().map(|it| format!("new instance {}", it.function()));
        let reached = lines.into_iter().chain(instances).join("; ");
        let known = if judged.known { " (known)" } else { "" };
        app.print(format_args!("{reached}: {}{known} {}", judged.verdict, judged.case))?;
        failing += usize::from(judged.verdict.is_finding() && !judged.known);
        // A case that ggml declines, or that dies in a known assert, tests no answer.
        if !judged.verdict.is_skip() && !judged.known {
            saved += 1;
            // The first line break ends a last line that an editor left open.
            write!(file, "\n# {reached}\n{}\n", judged.case).during(cannot)?;
        }
        Ok(())
    };
    let mut found = |it| written = std::mem::replace(&mut written, Ok(())).and_then(|()| keep(it));
    let Exploration { goals: all, missed, left, instances: [instances, instances_left] } = session.explore(
        &app.context,
        (&runner, suite),
        (&mut watch, &goals),
        (args.budget, args.cases),
        &mut found,
    )?;
    written?;
    app.print(format_args!(
        "\nOf {all} lines with code, the default run executes {}. The search reached {} more, and {} are left.\n\
         The default run never enters {instances} functions whose lines ran in others. The search entered {} of them.\n\
         Cases added to {}: {saved}. New failures among them: {failing}.",
        all - missed,
        missed - left.len(),
        left.len(),
        instances - instances_left,
        args.save.display(),
    ))?;
    let is_unreached = !goals.is_empty() && left.len() == all;
    Ok(if failing > 0 {
        Exit::Findings
    } else if is_unreached {
        Exit::NothingRan
    } else {
        Exit::Passed
    })
}
