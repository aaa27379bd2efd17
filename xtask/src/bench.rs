//! `bench`: times two sources against each other.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::bench::{self, Benchmark, Set};
use ggml_harness_conformance::runner::Judging;
use ggml_harness_matrices::Variant;
use ggml_harness_reports::bench::history::Place;
use ggml_harness_reports::bench::{BenchRecord, Compared, RECORD_FILE, Trends, csv};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::run::{self, Header, Page, State};
use ggml_harness_vocabulary::failure::Failure;
use regex::Regex;

use crate::app::{App, table};
use crate::exit::Exit;
use crate::judging::JudgingArgs;
use crate::output::Output;
use crate::selection::{Plan, Purpose, Selection};
use crate::subjects;

const DEFAULT_FOLDER: &str = "target/bench";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What --source is compared with: any kind of source, or `pinned`
    #[arg(long, value_name = "SOURCE")]
    base: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Only these ops, benchmarks or whole cases, with commas between them
    #[arg(short, long, value_name = "OPS")]
    ops: Option<String>,
    /// Only benchmarks whose key=value list matches this regular expression
    #[arg(short, long, value_name = "REGEX")]
    params: Option<Regex>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Add the result to this history, a folder or URL@branch, and draw its trends
    #[arg(long, value_name = "PLACE")]
    history: Option<PathBuf>,
    /// The folder for bench.json, bench.csv, summary.md and index.html [default: target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// What is timed, and how it is built.
#[derive(Debug, clap::Args)]
pub struct Setup {
    /// The shapes of a small or a large model [default: large on a GPU, else small]
    #[arg(long, value_name = "small|large")]
    set: Option<Set>,
    /// CPU threads for the built-in benchmarks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// Time CPU builds as they ship, without -falign-functions=64. Code that only moved may then differ
    #[arg(long)]
    unaligned: bool,
}

impl Setup {
    pub fn align(&self, plan: &mut Plan) {
        if !self.unaligned {
            plan.variants.iter_mut().for_each(bench::align);
        }
    }

    pub fn select(
        &self,
        variant: &Variant,
        list: Option<&str>,
        pattern: Option<&Regex>,
    ) -> Result<Vec<Benchmark>> {
        let set = self.set.unwrap_or(Set::of(variant));
        let chosen = set.select(self.threads.into(), list, pattern).map_err(Failure::Usage)?;
        if chosen.is_empty() {
            return Err(
                Failure::NothingRan("no benchmark is selected; `bench --dry-run` lists them".into()).into()
            );
        }
        Ok(chosen)
    }
}

/// One source, built and loaded.
pub struct Side {
    pub subjects: Vec<Subject>,
    header: Header,
    variants: Vec<run::Variant>,
}

impl Side {
    /// Unlike a conformance run, a comparison cannot go on without one of its variants.
    pub fn load(
        app: &App,
        selection: &Selection,
        plan: &Plan,
        source: &Source,
        device: Option<&str>,
    ) -> Result<Self> {
        let mut recorder = subjects::recorder(subjects::header(selection, source), selection, plan);
        let subjects = subjects::load(app, source, plan, device, &mut recorder)?;
        app.context.stop_if_cancelled()?;
        let record = recorder.finish(false).record;
        for run::Variant { name, state, .. } in &record.variants {
            let message = || format!("{name} of {}: {}", source.description, state.label());
            match state {
                State::BuildFailed { .. } => return Err(Failure::Toolchain(message()).into()),
                State::DeviceMissing { reason } => {
                    return Err(Failure::NothingRan(format!("{}: {reason}", message())).into());
                }
                _ if subjects.iter().any(|subject| subject.variant == *name) => {}
                _ => return Err(Failure::NothingRan(message()).into()),
            }
        }
        Ok(Self { subjects, header: record.header, variants: record.variants })
    }
}

/// The named variants, or else the profile's first.
pub fn plan(selection: &Selection, backend: Option<&str>) -> Result<Plan> {
    let mut plan = selection.plan(Purpose::Run)?;
    subjects::narrow(&mut plan, backend)?;
    plan.skipped.clear();
    if selection.variants.is_empty() {
        plan.keep_first();
    }
    match plan.variants.iter().find(|variant| variant.guard.is_some()) {
        Some(guarded) => {
            Err(Failure::Usage(format!("`{}` is never run: ggml must refuse to build it", guarded.name))
                .into())
        }
        None if plan.variants.is_empty() => {
            Err(Failure::NothingRan("no variant of the profile can be run".into()).into())
        }
        None => Ok(plan),
    }
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let (selection, backend) = (&args.selection, args.judging.backend.as_deref());
    let is_pinned = args.base == Path::new("pinned");
    let base_selection = Selection { source: (!is_pinned).then(|| args.base.clone()), ..selection.clone() };
    let (mut base_plan, mut plan) = (plan(&base_selection, backend)?, plan(selection, backend)?);
    if is_pinned {
        base_plan.origin = Origin::Pinned;
    }
    // A bundle is built already, and both sides must be built alike.
    if ![&base_plan, &plan].iter().any(|plan| matches!(plan.origin, Origin::Bundle(_))) {
        args.setup.align(&mut base_plan);
        args.setup.align(&mut plan);
    }
    let select = |variant: &Variant| args.setup.select(variant, args.ops.as_deref(), args.params.as_ref());
    let benchmarks = select(&plan.variants[0])?;
    let expectations = args.judging.read_expectations()?;
    let history = args.history.as_deref().map(Place::parse).transpose()?;
    if selection.dry_run {
        let with_flags =
            |variant: &Variant| [std::slice::from_ref(&variant.name), &variant.flags].concat().join(" ");
        let names: Vec<_> = plan.variants.iter().map(with_flags).collect();
        let rows = table(benchmarks.into_iter().map(|it| [it.name, it.case.to_string()]));
        app.print(format_args!(
            "base: {}\nsource: {}\nvariants: {}\n\n{rows}",
            base_plan.origin,
            plan.origin,
            names.join(", ")
        ))?;
        return Ok(Exit::Passed);
    }
    let output = Output { out: args.out.clone() };
    let folder = output.folder_or(DEFAULT_FOLDER)?;

    let sources = [base_plan.origin.open(&app.context)?, plan.origin.open(&app.context)?];
    let load = |selection, plan, source: &Source| {
        app.print(&source.description)?;
        Side::load(app, selection, plan, source, backend)
    };
    let sides = [load(&base_selection, &base_plan, &sources[0])?, load(selection, &plan, &sources[1])?];
    let record = measure(app, &plan, &sides, &select, &args.judging.judging(app, expectations)?)?;

    app.print(format_args!("\n{}", record.sheet().terminal()))?;
    // The results are on disk before a history, which may be far away, can fail.
    save(&record, None, folder)?;
    if let Some(history) = history {
        save(&record, Some(&Trends::of(&history.append(std::slice::from_ref(&record))?)), folder)?;
    }
    app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
    Ok(record.outcome().into())
}

/// Compares each subject of `[base, candidate]`. All builds are over, so none disturbs the timing.
pub fn measure(
    app: &App,
    plan: &Plan,
    [base, candidate]: &[Side; 2],
    select: &dyn Fn(&Variant) -> Result<Vec<Benchmark>>,
    judging: &Judging,
) -> Result<BenchRecord> {
    let (started, clock) = (SystemTime::now().into(), Instant::now());
    let mut variants = Vec::new();
    for subject in &candidate.subjects {
        let name = &subject.variant;
        let missing = || Failure::NothingRan(format!("the base has no {name}"));
        let base = base.subjects.iter().find(|other| other.variant == *name).ok_or_else(missing)?;
        let built = candidate.variants.iter().find(|variant| variant.name == *name).ok_or_else(missing)?;
        // A variant with several devices has a subject `name@device` for each.
        let is_its_own = |variant: &&Variant| {
            [name.as_str(), name.split('@').next().unwrap_or(name)].contains(&variant.name.as_str())
        };
        let variant = plan.variants.iter().find(is_its_own).ok_or_else(missing)?;
        let compiler = built.compiler.iter().chain(&variant.flags).cloned().collect::<Vec<_>>().join(" ");
        variants.push(Compared {
            name: name.clone(),
            device: built.device.clone().unwrap_or_default(),
            isa: subject.isa.clone(),
            compiler,
            comparison: bench::compare([base, subject], &select(variant)?, judging, &app.context)?,
        });
    }
    let Header { tool_version, program, matrix_argument, source, .. } = candidate.header.clone();
    Ok(BenchRecord {
        tool_version,
        program,
        started,
        duration_ms: clock.elapsed().as_millis() as u64,
        base: base.header.source.clone(),
        candidate: source,
        matrix_argument,
        variants,
    })
}

fn save(record: &BenchRecord, trends: Option<&Trends>, folder: &Path) -> Result<()> {
    write_atomically(&folder.join(RECORD_FILE), record.to_json()?)?;
    write_atomically(&folder.join("bench.csv"), csv(record)?)?;
    Ok(Page { run: None, benchmarks: std::slice::from_ref(record), trends }.write(folder)?)
}
