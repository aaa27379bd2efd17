//! `conform` and `ci`: build what the plan has, judge it, and report.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::cpu;
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::generate::Support;
use ggml_harness_conformance::known::Baseline;
use ggml_harness_conformance::runner::{self, Excuses, Shard, Suite};
use ggml_harness_matrices::Seed;
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::run::{self, Filters, Header};
use ggml_harness_vocabulary::events::Event;
use ggml_harness_vocabulary::failure::Failure;
use regex::Regex;

use crate::app::App;
use crate::exit::Exit;
use crate::judging::{CaseFilter, JudgingArgs, duration};
use crate::output::Output;
use crate::selection::{Purpose, Selection};
use crate::subjects;

const MOST_CASES: u64 = 1_000_000_000;
const MOST_JOBS: u64 = 1024;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filter: CaseFilter,
    /// How many cases run at once [default: the number of cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MOST_JOBS))]
    jobs: Option<u64>,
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
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Write what each cell does into the --baseline folder
    #[arg(long, conflicts_with_all = ["no_expectations", "params", "shard"])]
    update_baseline: bool,
    /// Write each case's variant, verdict and name to this file
    #[arg(long, value_name = "FILE")]
    list_cases: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// Whether a profile's variants that only test a build guard take part.
#[derive(Clone, Copy, PartialEq)]
pub enum Guards {
    Checked,
    OnlyIfNamed,
}

fn shard(text: &str) -> Result<Shard, String> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    numbers
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or_else(|| "write I/N, with I from 1 to N".to_owned())
}

pub fn run(app: &App, args: &Args, guards: Guards) -> Result<Exit> {
    let mut plan = args.selection.plan(Purpose::Run)?;
    if guards == Guards::OnlyIfNamed && args.selection.variants.is_empty() {
        plan.variants.retain(|variant| variant.guard.is_none());
    }
    subjects::narrow(&mut plan, args.judging.backend.as_deref())?;
    plan.profile.seed = args.seed.map_or(plan.profile.seed, Seed::Fixed);
    plan.profile.cases = args.cases.unwrap_or(plan.profile.cases);
    let suite = args.suite(plan.profile.seed, plan.profile.cases)?;
    let expectations = args.judging.read_expectations()?;
    let baseline_folder = args.baseline_folder()?;
    if args.selection.dry_run {
        app.print(plan)?;
        return Ok(Exit::Passed);
    }
    args.output.folder()?;

    let source = plan.origin.open(&app.context)?;
    app.print(format_args!("{}, seed {}", source.description, suite.seed))?;
    let mut judging = args.judging.judging(app, expectations)?;
    judging.baseline_folder = baseline_folder;
    if args.update_baseline {
        judging.excuses = Excuses::NewBaseline;
    }
    let mut recorder = subjects::recorder(
        args.header(subjects::header(&args.selection, &source), &suite),
        &args.selection,
        &plan,
    );
    if let Some(path) = &args.list_cases {
        recorder.list_cases(path).map_err(|error| Failure::Usage(format!("{error:#}")))?;
    }
    let mut subjects = subjects::load(app, &source, &plan, args.judging.backend.as_deref(), &mut recorder)?;
    if args.cases.is_some() {
        subjects.iter_mut().for_each(|subject| subject.case_divisor = 1);
    }
    let mut judged = 0_u64;
    let support = runner::run(&subjects, &judging, &suite, &app.context.cancel, &mut |event| {
        judged += u64::from(matches!(event, Event::Judged(_)));
        match event {
            Event::Progress { stage, done, total } => app.progress.advance(stage, done, total),
            event => recorder.record(&event),
        }
    });

    // A run that broke off has results too, and they are never green.
    let cancelled = app.context.cancel.is_requested();
    let finished = recorder.finish(cancelled || support.is_err());
    let exit = args.output.publish(app, &finished.record)?;
    let support = support?;
    finished.case_list?;
    if let Some(folder) = judging.baseline_folder.as_deref().filter(|_| args.update_baseline && !cancelled) {
        update_baselines(app, folder, &subjects, &support, &suite)?;
    }
    match &args.filter.params {
        Some(pattern) if judged == 0 && !subjects.is_empty() => {
            let advice = "it is matched against text such as `type=f16,ne=[8,3,1,1]`, and --list-cases shows every name";
            Err(Failure::NothingRan(format!("-p `{pattern}` selects no case: {advice}")).into())
        }
        _ => Ok(exit),
    }
}

impl Args {
    fn suite(&self, seed: Seed, cases: u64) -> Result<Suite> {
        Ok(Suite {
            seed: seed.draw(),
            cases,
            budget: self.budget,
            selection: self.filter.selection(self.shard)?,
            jobs: self.jobs.map_or_else(cpu::cores, |jobs| jobs as usize),
        })
    }

    fn header(&self, base: Header, suite: &Suite) -> Header {
        Header {
            seed: suite.seed,
            filters: Filters {
                ops: self.filter.ops.clone(),
                backend: self.judging.backend.clone(),
                params: self.filter.params.as_ref().map(Regex::to_string),
            },
            expectations: !self.judging.no_expectations,
            shard: self.shard.map(|Shard { index, count }| run::Shard { index, count }),
            ..base
        }
    }

    fn baseline_folder(&self) -> Result<Option<PathBuf>> {
        let checkout = std::env::var_os("CARGO_MANIFEST_DIR").filter(|_| subjects::in_checkout());
        match (&self.judging.baseline, self.update_baseline) {
            (Some(folder), false) if !folder.is_dir() => {
                Err(Failure::Usage(format!("--baseline {} is not a folder", folder.display())).into())
            }
            (None, true) => {
                let folder = checkout.map(|xtask| {
                    Path::new(&xtask).with_file_name("conformance").join("expectations/baseline")
                });
                Ok(Some(folder.ok_or(Failure::Usage(
                    "--update-baseline needs --baseline DIR to write into".to_owned(),
                ))?))
            }
            (folder, _) => Ok(folder.clone()),
        }
    }
}

fn update_baselines(
    app: &App,
    folder: &Path,
    subjects: &[Subject],
    support: &[Support],
    suite: &Suite,
) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    // Where variants share a section, the first one's states stand.
    for (subject, support) in subjects.iter().zip(support).rev() {
        let mut baseline = Baseline::for_subject(subject, Some(folder))?;
        baseline.update(subject, support, |op| suite.selection.has_op(op));
        let path = folder.join(Baseline::file_name(subject));
        write_atomically(&path, baseline.to_string().as_bytes())?;
        app.print(format_args!("{}: wrote {}", subject.variant, path.display()))?;
    }
    Ok(())
}
