//! `support`: what each variant does with each cell, as a table or as `test-backend-ops` writes it.

use std::collections::BTreeMap;

use ggml_harness_backends::context::Observer;
use ggml_harness_backends::cpu;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::Suite;
use ggml_harness_reports::run::Conclusion;
use ggml_harness_reports::sheet::table;
use ggml_harness_reports::support::{self, Row, Supported};
use ggml_harness_session::Purpose;
use ggml_harness_vocabulary::{Event, Result, ensure};

use crate::app::App;
use crate::arguments::judging::{FilterArgs, SessionArgs};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    filter: FilterArgs,
    /// A count for each op, or a row for each case
    #[arg(long, value_enum, default_value = "console")]
    output: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Form {
    Console,
    Csv,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if let Some(names) = args.filter.listed_ops()? {
        return app.tell(names);
    }
    let (plan, filter) = (args.session.choice()?.plan(Purpose::Inspect)?, args.filter.filter(None)?);
    let Some((session, runner)) = args.session.open(app, &plan, None)? else {
        return Ok(Exit::Passed);
    };
    if session.record.so_far().outcome() == Conclusion::BuildFailed {
        return Ok(Exit::Toolchain);
    }
    // Upstream's table has a row for each of ggml's ops, and none for a chain or a composite.
    let has_row = |loaded: &Loaded, op: &str| {
        args.output == Form::Console
            || !op.starts_with("ggml_") && loaded.subject.ops.iter().any(|it| it == op)
    };
    let suite = Suite {
        seed: 0,
        cases: 0,
        spares_slow_subjects: true,
        budget: None,
        has_large_cases: false,
        triages: false,
        filter: filter.of_cells(|op| session.subjects.iter().any(|it| has_row(it, op))),
        jobs: cpu::cores(),
    };
    let mut rows = Vec::new();
    runner.run(&session.subjects, &suite, None, &mut |event| match event {
        Event::Progress { stage, done, total } => app.progress.advance(stage, done, total),
        Event::Judged(judged) => {
            let loaded = session.subjects.iter().find(|it| it.subject.variant == judged.variant);
            let loaded = loaded.filter(|it| has_row(it, judged.op));
            let device = loaded.map(|it| &it.subject.device);
            rows.extend(device.and_then(|device| Row::new(&device.name, &device.backend, &judged)));
        }
        _ => {}
    })?;
    app.context.stop_if_cancelled()?;
    ensure!(!rows.is_empty(), NothingRan, "no case was selected, or no device was found");
    rows.sort();
    rows.dedup();
    app.tell(match args.output {
        Form::Console => counts(&rows),
        Form::Csv => support::csv(&rows)?.trim_end().to_owned(),
    })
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
