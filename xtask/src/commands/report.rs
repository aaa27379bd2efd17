//! `report`: merges run records and renders them, with any comparisons and history.

use std::path::PathBuf;

use ggml_harness_reports::bench::{BenchRecord, Trends, history};
use ggml_harness_reports::folder::{JUNIT, PAGE, RUN, SUMMARY};
use ggml_harness_reports::records::Records;
use ggml_harness_reports::run::{Page, annotations, render_reports, write_reports};
use ggml_harness_vocabulary::{Failure, Result};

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
    let is_in_place = Records::include_run_in(&args.records, args.output.path());
    let Records { run: merged, comparisons, .. } = read_and_clear(args, is_in_place)?;
    let trends = args.history.as_deref().map(history::trends).transpose()?;
    for sheet in comparisons.iter().map(BenchRecord::sheet).chain(trends.iter().map(Trends::sheet)) {
        app.print(format_args!("{}\n", sheet.terminal()))?;
    }
    let mut exits: Vec<Exit> = comparisons.iter().map(|record| record.outcome().into()).collect();
    if let Some(merged) = &merged {
        if args.annotate {
            annotations(merged).iter().try_for_each(|line| app.print(line))?;
        }
        let write = if is_in_place { render_reports } else { write_reports };
        exits.push(args.output.publish(app, merged, write)?);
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

/// Clears what this command would write, even if the records cannot be read, but never an input.
fn read_and_clear(args: &Args, is_in_place: bool) -> Result<Records> {
    let records = Records::read(&args.records);
    let cleared = match &records {
        Ok(Records { run_count: 2.., .. }) if is_in_place => {
            return Err(Failure::Usage(format!(
                "the merged record would overwrite the run.json in {}, which is one of its parts: \
                 give another --out",
                args.output.path().display()
            )));
        }
        Ok(Records { run: None, .. }) => args.output.clear(&[SUMMARY, PAGE]),
        _ if is_in_place => args.output.clear(&[JUNIT, SUMMARY, PAGE]),
        _ => args.output.clear(&RUN),
    };
    records.and_then(|records| cleared.map(|()| records))
}
