//! `sync check`: the state of a repository against its upstream.

use std::path::PathBuf;

use anyhow::Result;
use ggml_harness_reports::file::write_atomically;

use super::git::{Repository, usage};
use super::pair::PairArgs;
use super::survey::survey;
use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pair: PairArgs,
    /// The repository's revision. Uncommitted changes are not looked at
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    rev: String,
    /// Fail when more commits than this are pending
    #[arg(long, value_name = "N")]
    max_pending: Option<usize>,
    /// Print the record as JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown, fit for the body of an issue
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write sync.json and sync.md into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let repository = Repository::given_or_current(args.pair.repo.as_deref())?;
    let mut record = survey(&mut args.pair.open(app, repository, &args.rev)?)?.record;
    record.max_pending = args.max_pending;
    let sheet = record.sheet();
    if args.json {
        app.print(record.to_json())?;
        record.problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    } else if args.markdown {
        app.print(sheet.markdown().trim_end())?;
    } else {
        app.print(sheet.terminal())?;
    }
    if let Some(folder) = &args.out {
        write_atomically(&folder.join("sync.json"), record.to_json() + "\n")
            .and_then(|()| write_atomically(&folder.join("sync.md"), sheet.markdown()))
            .map_err(|error| usage(format!("{error:#}")))?;
    }
    Ok(if record.verdict().passes() { Exit::Passed } else { Exit::Findings })
}
