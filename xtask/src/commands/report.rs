//! `report`: merges run records and renders them, with any comparisons and history.

use std::path::PathBuf;

use ggml_harness_reports::bench::{BenchRecord, Trends, history};
use ggml_harness_reports::records::Records;
use ggml_harness_reports::run::{Page, annotations};
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::output::Output;
use crate::exit::Exit;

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

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let Records { run: merged, comparisons } = Records::read(&args.records)?;
    let trends = args.history.as_deref().map(history::trends).transpose()?;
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
