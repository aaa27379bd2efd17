//! `report`: merges run records and renders them.

use std::path::PathBuf;

use anyhow::Result;
use ggml_harness_backends::failure::Failure;
use ggml_harness_reports::run::{annotations, load, merge};

use crate::app::App;
use crate::exit::Exit;
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders that runs wrote, or their run.json files
    #[arg(required = true, value_name = "DIR")]
    records: Vec<PathBuf>,
    /// Also print what failed as GitHub Actions annotations
    #[arg(long)]
    annotate: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let records: Result<Vec<_>> = args.records.iter().map(|path| load(path)).collect();
    let merged =
        records.and_then(|records| merge(&records)).map_err(|error| Failure::Usage(format!("{error:#}")))?;
    if args.annotate {
        annotations(&merged).iter().try_for_each(|line| app.print(line))?;
    }
    args.output.publish(app, &merged)
}
