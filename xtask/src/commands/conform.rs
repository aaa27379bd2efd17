//! `conform` and `ci`: build what the plan has, judge it, and report.

use std::path::PathBuf;
use std::time::Duration;

use ggml_harness_conformance::recording::RecordingWriter;
use ggml_harness_conformance::runner::{Excuses, Suite};
use ggml_harness_matrices::Seed;
use ggml_harness_reports::folder;
use ggml_harness_reports::run::{self, Filters, Finished, Header};
use ggml_harness_session::{Narrowed, Plan, Purpose, Session, TestFile, Watch, narrow_to_change};
use ggml_harness_vocabulary::{During, Failure, Result, Shard, bail, ensure};
use regex::Regex;

use crate::app::App;
use crate::arguments::judging::{Base, FilterArgs, Jobs, SessionArgs, duration};
use crate::arguments::output::Output;
use crate::exit::Exit;

const MOST_CASES: u64 = 1_000_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    base: Base,
    /// Run only the variants that the difference from --base can affect, and say which were left out
    #[arg(long, requires = "base")]
    changed: bool,
    #[command(flatten)]
    filter: FilterArgs,
    /// Run only the cases that `trace --save-cases` or llama.cpp's test-export-graph-ops wrote to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "budget", "update_baseline"])]
    test_file: Option<PathBuf>,
    /// Judge ggml's automatic gradients in place of the ops themselves
    #[arg(long, conflicts_with_all = ["test_file", "cases", "budget", "update_baseline"])]
    grad: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// The seed of the random cases [default: the profile's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Random cases for each variant, before any filter [default: the profile's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MOST_CASES))]
    cases: Option<u64>,
    /// Keep drawing cases until this much time has passed, such as 10m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Run part I, from 1, of N. `report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Write what works and what fails into the --baseline folder, for later runs to be held to
    #[arg(long, conflicts_with_all = ["no_expectations", "params", "shard", "base"])]
    update_baseline: bool,
    /// Also write the devices' answers to this file, which `--source FILE` judges again without them
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Write the lines of ggml that the cases executed to this file, in lcov's format
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
    /// Write each case's variant, verdict and name to this file
    #[arg(long, value_name = "FILE")]
    list_cases: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(app: &App, args: &Args, purpose: Purpose) -> Result<Exit> {
    if let Some(names) = args.filter.listed_ops()? {
        return app.tell(names);
    }
    if !args.session.selection.dry_run {
        args.output.clear(&folder::RUN)?;
    }
    let (mut plan, mut base) = args.session.plan_against(&args.base, purpose)?;
    args.refuse_what_a_recording_ignores(&plan, base.as_ref())?;
    plan.profile.seed = args.seed.map_or(plan.profile.seed, Seed::Fixed);
    plan.profile.cases = args.cases.unwrap_or(plan.profile.cases);
    let test_file =
        args.test_file.as_ref().map(|path| TestFile::read(&app.context, &plan, path)).transpose()?;
    let filter = args.filter.filter(args.shard)?;
    let filter = test_file.iter().fold(filter, |filter, file| filter.among(&file.cases));
    if let Some(base) = base.as_mut().filter(|_| args.changed) {
        let Narrowed { lines, has_untested_files } = narrow_to_change(&app.context, &mut plan, base)?;
        app.print(lines.join("\n"))?;
        if plan.variants.is_empty() {
            // Whoever names variants has left the others to another run.
            let is_owed =
                has_untested_files && plan.choice.variants.is_empty() && plan.choice.device.is_none();
            ensure!(!is_owed, NothingRan, "no variant that can run here is built from the changed files");
            return app.tell("The change affects none of these variants, so nothing was run.");
        }
    }
    let seed = plan.profile.seed.draw();
    let filter = if args.grad { filter.of_gradients(seed) } else { filter };
    let suite = Suite {
        spares_slow_subjects: args.cases.is_none(),
        budget: args.budget,
        ..Suite::of_profile(&plan.profile, Some(seed), filter, args.jobs.count())
    };
    let baseline_folder = args.baseline_folder(&plan)?;
    let (mut recording, mut watch) = (None, None);
    if !args.session.selection.dry_run {
        args.output.folder()?;
        recording = args.record.as_deref().map(RecordingWriter::create).transpose()?;
        watch = Watch::plan(&app.context, &mut plan, base.as_mut(), args.coverage.is_some())?;
    }
    let Some((mut session, mut runner)) = args.session.open(app, &plan, base.as_ref())? else {
        return Ok(Exit::Passed);
    };
    if base.iter().chain([&plan]).all(|plan| plan.origin().is_ok()) {
        app.print(format_args!("seed {}", suite.seed))?;
    }
    runner.rules.baseline_folder.clone_from(&baseline_folder);
    if args.update_baseline {
        let is_built_in = baseline_folder == built_in_baselines();
        runner.rules.excuses = if is_built_in { Excuses::NewCells } else { Excuses::NewBaseline };
    }
    args.describe_run(session.record.header_mut(), &suite);
    if let Some(path) = &args.list_cases {
        session.record.list_cases(path).map_err(Failure::into_usage)?;
    }
    let first = session.subjects.first().filter(|_| args.shard.is_none_or(|shard| shard.index == 1));
    for (file, loaded) in test_file.iter().zip(first) {
        file.findings(&loaded.subject.variant).for_each(|finding| session.record.add_finding(finding));
    }
    watch.iter_mut().try_for_each(|watch| watch.start(&mut session))?;
    let surveys = session.judge(&app.context, &runner, &suite, recording.as_ref());
    let surveys = watch.iter_mut().try_for_each(|watch| watch.finish(&mut session)).and(surveys);
    session.add_backtraces(&app.context, &runner);

    // A run that broke off has results too, and they are never green.
    let is_whole = surveys.is_ok() && !app.context.cancel.is_requested();
    let baselines = match (&surveys, baseline_folder.filter(|_| args.update_baseline && is_whole)) {
        (Ok(surveys), Some(folder)) => session.update_baselines(&folder, surveys, &suite.filter),
        _ => Ok(Vec::new()),
    };
    let has_subjects = !session.subjects.is_empty();
    let recorded = recording.filter(|_| has_subjects).map(RecordingWriter::finish);
    let Finished { record, case_list } = session.record.finish(!is_whole);
    let exit = args.output.publish(app, &record, run::write_reports)?;
    surveys.and(case_list)?;
    baselines?.iter().try_for_each(|path| app.print(format_args!("Baseline: {}", path.display())))?;
    if let Some((path, bytes)) = args.record.as_ref().zip(recorded.transpose()?) {
        app.print(format_args!("Recording: {} ({})", path.display(), indicatif::HumanBytes(bytes)))?;
    }
    if let Some((path, watch)) = args.coverage.as_ref().zip(watch.as_mut()).filter(|_| has_subjects) {
        let [executed, all] = watch.write_lcov(path)?;
        app.print(format_args!("Coverage: {} ({executed} of {all} lines)", path.display()))?;
    }
    match &args.filter.params {
        Some(pattern) if has_subjects && record.totals().values().all(|&cases| cases == 0) => {
            let advice = "it is matched against text such as `type=f16,ne=[8,3,1,1]`, and --list-cases shows every name";
            Err(Failure::NothingRan(format!("-p `{pattern}` selects no case: {advice}")))
        }
        _ => Ok(exit),
    }
}

fn built_in_baselines() -> Option<PathBuf> {
    Session::checkout().map(|checkout| checkout.join("conformance/expectations/baseline"))
}

impl Args {
    fn refuse_what_a_recording_ignores(&self, plan: &Plan, base: Option<&Plan>) -> Result<()> {
        let flags = [
            ("--seed", self.seed.is_some()),
            ("--cases", self.cases.is_some()),
            ("--budget", self.budget.is_some()),
            ("--update-baseline", self.update_baseline),
            ("--record", self.record.is_some()),
            ("--test-file", self.test_file.is_some()),
        ];
        let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        // A recording as the base fixes the cases, and the candidate's answers may still be kept.
        let mut plans = base.filter(|_| flag != "--record").into_iter().chain([plan]);
        plans.try_for_each(|plan| plan.origin().map(drop)).during(|| format!("{flag} cannot be used"))
    }

    fn describe_run(&self, header: &mut Header, suite: &Suite) {
        header.seed = suite.seed;
        header.filters = Filters {
            ops: self.filter.ops.clone(),
            test_file: self.test_file.as_ref().map(|path| path.display().to_string()),
            backend: self.session.judging.backend.clone(),
            params: self.filter.params.as_ref().map(Regex::to_string),
        };
        header.shard = self.shard;
    }

    fn baseline_folder(&self, plan: &Plan) -> Result<Option<PathBuf>> {
        let folder = self.session.judging.baseline.as_ref().or(plan.choice.project.baseline.as_ref());
        match (folder, self.update_baseline) {
            (Some(folder), false) if !folder.is_dir() => {
                bail!(Usage, "the baseline {} is not a folder; --update-baseline makes it", folder.display())
            }
            (None, true) => built_in_baselines().map(Some).ok_or(Failure::usage(
                "--update-baseline needs --baseline DIR, or `baseline` in ggml-harness.yaml, to write into",
            )),
            (folder, _) => Ok(folder.cloned()),
        }
    }
}
