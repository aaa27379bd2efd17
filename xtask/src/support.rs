//! `support`: what each variant does with each cell, as a table or as `test-backend-ops` writes it.

use std::collections::BTreeMap;

use anyhow::Result;
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::cpu;
use ggml_harness_conformance::runner::{self, Suite};
use ggml_harness_reports::run::Outcome;
use ggml_harness_reports::support::{self, Row, Supported};
use ggml_harness_vocabulary::events::Event;
use ggml_harness_vocabulary::failure::Failure;

use crate::app::{App, table};
use crate::exit::Exit;
use crate::judging::{CaseFilter, JudgingArgs};
use crate::selection::{Purpose, Selection};
use crate::subjects;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    filter: CaseFilter,
    /// A count for each op, or a row for each case
    #[arg(long, value_enum, default_value = "console")]
    output: Form,
    #[command(flatten)]
    judging: JudgingArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Form {
    Console,
    Csv,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let mut plan = args.selection.plan(Purpose::Run)?;
    subjects::narrow(&mut plan, args.judging.backend.as_deref())?;
    if args.selection.variants.is_empty() {
        plan.keep_first();
    }
    let selection = args.filter.selection(None)?;
    let expectations = args.judging.read_expectations()?;
    if args.selection.dry_run {
        app.print(plan)?;
        return Ok(Exit::Passed);
    }

    let source = plan.origin.open(&app.context)?;
    let judging = args.judging.judging(app, expectations)?;
    let mut recorder = subjects::recorder(subjects::header(&args.selection, &source), &args.selection, &plan);
    let subjects = subjects::load(app, &source, &plan, args.judging.backend.as_deref(), &mut recorder)?;
    if recorder.finish(false).record.outcome() == Outcome::BuildFailed {
        return Ok(Exit::Toolchain);
    }
    let suite = Suite { seed: 0, cases: 0, budget: None, selection, jobs: cpu::cores() };
    let mut rows = Vec::new();
    runner::run(&subjects, &judging, &suite, &app.context.cancel, &mut |event| match event {
        Event::Progress { stage, done, total } => app.progress.advance(stage, done, total),
        Event::Judged(judged) => {
            let subject = subjects.iter().find(|subject| subject.variant == judged.variant);
            rows.extend(
                subject.and_then(|subject| Row::new(&subject.device.name, &subject.device.backend, &judged)),
            );
        }
        _ => {}
    })?;
    app.context.stop_if_cancelled()?;
    if rows.is_empty() {
        return Err(Failure::NothingRan("no case was selected, or no device was found".to_owned()).into());
    }
    rows.sort();
    rows.dedup();
    app.print(match args.output {
        Form::Console => counts(&rows),
        Form::Csv => support::csv(&rows)?.trim_end().to_owned(),
    })?;
    Ok(Exit::Passed)
}

fn counts(rows: &[Row]) -> String {
    let mut counts: BTreeMap<(&str, &str), [usize; Supported::ALL.len()]> = BTreeMap::new();
    for row in rows {
        counts.entry((&row.variant, row.op)).or_default()[row.answer as usize] += 1;
    }
    let [yes, no, aborts, wrong] = Supported::ALL.map(Supported::name);
    let head = ["variant", "op", yes, no, aborts, wrong].map(str::to_owned);
    let body = counts.into_iter().map(|((variant, op), counts)| {
        let [yes, no, aborts, wrong] = counts.map(|count| count.to_string());
        [variant.to_owned(), op.to_owned(), yes, no, aborts, wrong]
    });
    table([head].into_iter().chain(body))
}
