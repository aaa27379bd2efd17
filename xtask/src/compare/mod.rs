//! `compare`: what an update of ggml does to a project.

mod api;
mod defects;
mod support;

use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_backends::cpu;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::runner::{self, Judging, Suite};
use ggml_harness_matrices::Seed;
use ggml_harness_reports::bench::BenchRecord;
use ggml_harness_reports::compare::{CompareRecord, FORMAT, Fate, VariantChanges};
use ggml_harness_vocabulary::failure::Failure;

use self::api::Api;
use self::defects::Trial;
use crate::app::App;
use crate::arguments::form::Form;
use crate::bench::{self, Setup, Side};
use crate::exit::Exit;
use crate::judging::JudgingArgs;
use crate::output::Output;
use crate::selection::{Plan, Purpose, Selection};
use crate::subjects;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ggml that --source updates: any kind of source, or `pinned`
    #[arg(long, value_name = "SOURCE")]
    base: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Only run these ops, with commas between them
    #[arg(short, long, value_name = "OPS")]
    ops: Option<String>,
    /// How many cases run at once [default: the number of cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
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
    setup: Setup,
    #[command(flatten)]
    judging: JudgingArgs,
    #[command(flatten)]
    form: Form,
    /// The folder for compare.json and compare.md [default: target/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The status is 1 if a defect is introduced, even a known one: the project does not have it yet.
pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let plan = args.plan()?;
    let base = if args.base == Path::new("pinned") { Origin::Pinned } else { Origin::parse(&args.base)? };
    let suite = args.suite(&plan)?;
    let expectations = args.judging.read_expectations()?;
    if args.selection.dry_run {
        app.print(format_args!("base: {base}\n{plan}"))?;
        return Ok(Exit::Passed);
    }
    let output = Output { out: args.out.clone() };
    let folder = output.folder()?;

    let sources = [base.open(&app.context)?, plan.origin.open(&app.context)?];
    let api = Api::read(&sources[0].root)?.changes(&Api::read(&sources[1].root)?);
    let [before, after] = args.load(app, &plan, &sources)?.map(|side| side.subjects);
    let judging = args.judging.judging(app, expectations)?;
    let mut variants = Vec::new();
    for update in &after {
        let missing = || Failure::NothingRan(format!("the base has no {}", update.variant));
        let base = before.iter().find(|base| base.variant == update.variant).ok_or_else(missing)?;
        variants.push(compare_variant(app, [base, update], &judging, &suite)?);
    }
    let speed = args.speed.then(|| args.time(app, &sources, &judging)).transpose()?;
    let sources = sources.map(|source| source.description);
    let record = CompareRecord {
        format: FORMAT,
        sources,
        seed: suite.seed,
        ops: args.ops.clone(),
        api,
        variants,
        speed,
    };

    args.form.show(
        app,
        &record.sheet(),
        &serde_json::to_string_pretty(&record)?,
        Some(&folder.join("compare")),
    )?;
    let otherwise = record.speed.as_ref().map_or(Exit::Passed, |speed| speed.outcome().into());
    Ok(if record.defects(Fate::Introduced).next().is_some() { Exit::Findings } else { otherwise })
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        let mut plan = self.selection.plan(Purpose::Run)?;
        subjects::narrow(&mut plan, self.judging.backend.as_deref())?;
        if self.selection.variants.is_empty() {
            plan.keep_first();
        }
        Ok(plan)
    }

    fn suite(&self, plan: &Plan) -> Result<Suite> {
        let selection = runner::Selection::new(self.ops.as_deref(), None, None);
        Ok(Suite {
            seed: self.seed.unwrap_or(if let Seed::Fixed(seed) = plan.profile.seed { seed } else { 0 }),
            cases: self.cases.map_or(plan.profile.cases, u64::from),
            budget: None,
            selection: selection.map_err(|cause| Failure::Usage(format!("in -o: {cause}")))?,
            jobs: self.jobs.map_or_else(cpu::cores, usize::from),
        })
    }

    fn load(&self, app: &App, plan: &Plan, sources: &[Source; 2]) -> Result<[Side; 2]> {
        let load = |source| {
            Side::load(
                &App { context: app.aside(), progress: app.progress.clone() },
                &self.selection,
                plan,
                source,
                self.judging.backend.as_deref(),
            )
        };
        Ok([load(&sources[0])?, load(&sources[1])?])
    }

    fn time(&self, app: &App, sources: &[Source; 2], judging: &Judging) -> Result<BenchRecord> {
        let mut plan = self.plan()?;
        self.setup.align(&mut plan);
        let select = |variant: &_| self.setup.select(variant, None, None);
        bench::measure(app, &plan, &self.load(app, &plan, sources)?, &select, judging)
    }
}

fn compare_variant(
    app: &App,
    sides: [&Subject; 2],
    judging: &Judging,
    suite: &Suite,
) -> Result<VariantChanges> {
    let [base, update] = sides;
    let found = Trial::new(sides, judging, &app.context).run(suite)?;
    if found.executed == [0, 0] {
        return Err(
            Failure::NothingRan(format!("neither source computed a case on {}", update.variant)).into()
        );
    }
    Ok(VariantChanges {
        name: update.variant.clone(),
        device: update.device.description.clone(),
        executed: found.executed,
        ops: support::names(&base.hello.ops, &update.hello.ops),
        types: support::names(&base.hello.types, &update.hello.types),
        cells: support::cells(&found.support[0], &found.support[1]),
        unjudged: [update.uncovered_ops(), update.uncovered_types()].concat(),
        defects: found.defects,
        memory: found.memory,
    })
}
