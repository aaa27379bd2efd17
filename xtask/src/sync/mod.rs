//! `sync`: which ggml a project has, and taking a newer one in. Trees give the verdict; subjects
//! only explain it.

mod apply;
mod check;
mod drift;
pub mod git;
mod identify;
mod layout;
mod lint;
mod marker;
mod merge;
mod pair;
mod queue;
mod route;
mod scratch;
mod subject;
mod survey;
mod title;
mod twins;

use anyhow::Result;

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show what is pending upstream, what is local, and which files have drifted
    Check(check::Args),
    /// Name the commit or pull-request titles that would confuse a sync, and correct them
    Lint(lint::Args),
    /// Take upstream's commits in, and move the marker once the trees agree
    Apply(apply::Args),
}

pub fn run(app: &App, command: &Command) -> Result<Exit> {
    match command {
        Command::Check(args) => check::run(app, args),
        Command::Lint(args) => lint::run(app, args),
        Command::Apply(args) => apply::run(app, args),
    }
}
