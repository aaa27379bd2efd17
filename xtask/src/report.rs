//! `report`: merges run records and renders them, with any comparisons and history.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_reports::bench::{self, BenchRecord, Trends};
use ggml_harness_reports::run::{Page, RunRecord, annotations, load, merge};
use ggml_harness_vocabulary::failure::Failure;

use crate::app::App;
use crate::exit::Exit;
use crate::history::{Place, usage};
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders that runs or `bench` wrote, or their run.json or bench.json files
    #[arg(required_unless_present = "history", value_name = "DIR")]
    records: Vec<PathBuf>,
    /// Also show the trends of this history, a folder or URL@branch
    #[arg(long, value_name = "PLACE")]
    history: Option<PathBuf>,
    /// Also print what failed as GitHub Actions annotations
    #[arg(long)]
    annotate: bool,
    #[command(flatten)]
    output: Output,
}

/// A folder may hold a record of each kind.
fn read(paths: &[PathBuf]) -> Result<(Option<RunRecord>, Vec<BenchRecord>)> {
    let (mut runs, mut comparisons) = (Vec::new(), Vec::new());
    for path in paths {
        let is_comparison = path.ends_with(bench::RECORD_FILE) || path.join(bench::RECORD_FILE).exists();
        if is_comparison {
            comparisons.push(BenchRecord::load(path)?);
        }
        if !is_comparison || path.join("run.json").exists() {
            match load(path) {
                Ok(run) => runs.push(run),
                // A comparison's file may have been renamed.
                Err(error) => {
                    comparisons.push(BenchRecord::load(path).ok().filter(|_| !is_comparison).ok_or(error)?)
                }
            }
        }
    }
    Ok(((!runs.is_empty()).then(|| merge(&runs)).transpose()?, comparisons))
}

fn trends(place: &Path) -> Result<Trends> {
    let history = Place::parse(place)?.read()?;
    if history.is_empty() {
        let place = ggml_harness_reports::escape::without_credentials(&place.to_string_lossy());
        return Err(Failure::Usage(format!("the history {place} has no records")).into());
    }
    Ok(Trends::of(&history))
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let (merged, comparisons) = read(&args.records).map_err(usage)?;
    let trends = args.history.as_deref().map(trends).transpose()?;
    for sheet in comparisons.iter().map(BenchRecord::sheet).chain(trends.iter().map(Trends::sheet)) {
        app.print(format_args!("{}\n", sheet.terminal()))?;
    }
    let mut exits: Vec<Exit> = comparisons.iter().map(|record| record.outcome().into()).collect();
    if let Some(merged) = &merged {
        if args.annotate {
            annotations(merged).iter().try_for_each(|line| app.print(line))?;
        }
        exits.push(args.output.publish(app, merged)?);
    }
    if !comparisons.is_empty() || trends.is_some() {
        let folder = args.output.folder()?;
        Page { run: merged.as_ref(), benchmarks: &comparisons, trends: trends.as_ref() }.write(folder)?;
        if merged.is_none() {
            app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
        }
    }
    Ok(exits.into_iter().max().unwrap_or(Exit::Passed))
}
