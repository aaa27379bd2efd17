//! `tag`: makes a release's tag on GitHub.

use ggml_harness_release::make_tag;
use ggml_harness_reports::release::Asset;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::remote::{RemoteArgs, commit};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    tag: String,
    /// The commit to tag, in full
    #[arg(long, value_name = "SHA", value_parser = commit)]
    commit: String,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(app: &App, Args { tag, commit, remote }: &Args) -> Result<Exit> {
    Asset::check_name(tag)?;
    make_tag(&remote.remote().connect(&app.context)?, tag, commit)?;
    app.tell(format_args!("{tag} is at {commit}"))
}
