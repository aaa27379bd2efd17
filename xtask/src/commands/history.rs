//! `history`: past comparisons, kept in a folder or on a data branch.

use std::path::PathBuf;

use ggml_harness_reports::bench::BenchRecord;
use ggml_harness_reports::bench::history::Place;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::sheet::counted;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Add comparisons that `bench` wrote
    Add {
        /// A folder, or URL@branch. Either is made if it is missing
        #[arg(value_name = "PLACE")]
        place: PathBuf,
        /// Folders that `bench` wrote, or their bench.json files
        #[arg(required = true, value_name = "DIR")]
        records: Vec<PathBuf>,
    },
    /// Print the --source of the newest comparison, or nothing if there is none
    Last {
        /// A folder, or URL@branch
        #[arg(value_name = "PLACE")]
        place: PathBuf,
    },
}

pub fn run(app: &App, command: &Command) -> Result<Exit> {
    match command {
        Command::Add { place, records } => {
            let place = Place::parse(place)?;
            let records = records.iter().map(|path| BenchRecord::load(path)).collect::<Result<Vec<_>>>();
            let all = place.append(&records?)?;
            app.tell(format_args!("the history has {}", counted(all.len(), "record")))
        }
        Command::Last { place } => {
            let source = Place::parse(place)?.read()?.pop().and_then(|record| record.candidate.argument);
            source.map_or(Ok(Exit::Passed), |source| app.tell(line(&source)))
        }
    }
}
