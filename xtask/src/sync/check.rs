//! `sync check`: the state of a repository against its upstream.

use std::path::PathBuf;

use anyhow::Result;

use super::git::Repository;
use super::pair::PairArgs;
use super::survey::survey;
use crate::app::App;
use crate::exit::Exit;
use crate::form::Form;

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
    #[command(flatten)]
    form: Form,
    /// Also write sync.json and sync.md into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let repository = Repository::given_or_current(args.pair.repo.as_deref())?;
    let mut record = survey(&mut args.pair.open(app, repository, &args.rev)?)?.record;
    record.max_pending = args.max_pending;
    let stem = args.out.as_ref().map(|folder| folder.join("sync"));
    args.form.show(app, &record.sheet(), &record.to_json(), stem.as_deref())?;
    if args.form.json {
        record.problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    }
    Ok(if record.verdict().passes() { Exit::Passed } else { Exit::Findings })
}
