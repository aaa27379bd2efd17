//! `bench`: times a source, or two against each other.

use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Observer;
use ggml_harness_conformance::runner::Runner;
use ggml_harness_matrices::Variant;
use ggml_harness_reports::bench::history::Place;
use ggml_harness_reports::bench::{BenchRecord, Trends, csv};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::folder::{self, BENCH_RECORD, BENCH_TABLE, SUMMARY};
use ggml_harness_reports::run::Page;
use ggml_harness_reports::sheet::table;
use ggml_harness_session::speed::{self, Setup};
use ggml_harness_session::{Purpose, TestFile};
use ggml_harness_vocabulary::Result;
use itertools::Itertools;
use regex::Regex;

use crate::app::App;
use crate::arguments::judging::SessionArgs;
use crate::arguments::output::Output;
use crate::arguments::selection::project_line;
use crate::arguments::timing::TimingArgs;
use crate::exit::Exit;

const DEFAULT_FOLDER: &str = "target/bench";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What --source is compared with: any kind of source, a git revision, or `pinned`
    #[arg(long, value_name = "SOURCE")]
    base: Option<PathBuf>,
    #[command(flatten)]
    session: SessionArgs,
    /// Only these ops, benchmarks, regular expressions or whole cases, with commas between them
    #[arg(short, long, value_name = "OPS")]
    ops: Option<String>,
    /// Time the cases that `trace --save-cases` or llama.cpp's test-export-graph-ops wrote to this file
    #[arg(long, value_name = "FILE", conflicts_with = "ops")]
    test_file: Option<PathBuf>,
    /// Only benchmarks whose key=value list matches this regular expression
    #[arg(short, long, value_name = "REGEX")]
    params: Option<Regex>,
    #[command(flatten)]
    timing: TimingArgs,
    /// Add the result to this history, a folder or URL@branch, and draw its trends
    #[arg(long, value_name = "PLACE", requires = "base")]
    history: Option<PathBuf>,
    /// The folder for bench.json, bench.csv, summary.md and index.html [default: target/bench]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if !args.session.selection.dry_run {
        folder::clear(args.out.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER)), &folder::BENCH)?;
    }
    let choice = args.session.choice()?;
    // The source comes last, after any base.
    let mut plans = match &args.base {
        Some(base) => Vec::from(choice.plans(base, Purpose::Time)?),
        None => vec![choice.plan(Purpose::Time)?],
    };
    let last = plans.len() - 1;
    let mut list = args.ops.clone();
    if let Some(path) = &args.test_file {
        let TestFile { cases, left_out } = TestFile::read(&app.context, &plans[last], path)?;
        left_out.iter().for_each(|why| app.progress.note(&format!("note: not timed: {why}")));
        list = Some(cases.iter().join(","));
    }
    let setup = Setup { list, pattern: args.params.clone(), ..args.timing.setup() };
    if args.base.is_some() {
        setup.align(&mut plans);
    }
    let benchmarks = setup.benchmarks(&plans[last].variants[0])?;
    let rules = args.session.judging.rules(&plans[last].choice.project)?;
    let history = args.history.as_deref().map(Place::parse).transpose()?;
    if args.session.selection.dry_run {
        let with_flags = |it: &Variant| [std::slice::from_ref(&it.name), &it.flags].concat().join(" ");
        let names = plans[last].variants.iter().map(with_flags).join(", ");
        let rows = table(benchmarks.into_iter().map(|it| [it.name, it.case.to_string()]));
        let project = project_line(&plans[last].choice.project);
        let base: String = plans[..last].iter().map(|base| format!("base: {}\n", base.input)).collect();
        let source = &plans[last].input;
        return app.tell(format_args!("{project}{base}source: {source}\nvariants: {names}\n\n{rows}"));
    }
    let output = Output { out: args.out.clone() };
    let folder = output.folder_or(DEFAULT_FOLDER)?;
    let runner = Runner::new(&app.context, rules)?;
    let Some(both) = plans.first_chunk() else {
        let speeds = speed::measure_alone(&app.context, &runner, &plans[last], &setup)?;
        app.print(speeds.sheet().terminal())?;
        write_atomically(&folder.join(BENCH_TABLE.name), speeds.csv()?)?;
        write_atomically(&folder.join(SUMMARY.name), folder::marked(&speeds.sheet().markdown()))?;
        app.print(format_args!("Reports: {}", folder.join(BENCH_TABLE.name).display()))?;
        return Ok(speeds.outcome().into());
    };
    let record = speed::measure(&app.context, &runner, both, &setup)?;

    app.print(format_args!("\n{}", record.sheet().terminal()))?;
    // The results are on disk before a history, which may be far away, can fail.
    save(&record, None, folder)?;
    if let Some(history) = history {
        save(&record, Some(&Trends::of(&history.append(std::slice::from_ref(&record))?)), folder)?;
    }
    app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
    Ok(record.outcome().into())
}

fn save(record: &BenchRecord, trends: Option<&Trends>, folder: &Path) -> Result<()> {
    write_atomically(&folder.join(BENCH_RECORD.name), record.to_json()?)?;
    write_atomically(&folder.join(BENCH_TABLE.name), csv(record)?)?;
    Page { run: None, benchmarks: std::slice::from_ref(record), trends }.write(folder)
}
