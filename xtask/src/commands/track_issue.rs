//! `track-issue`: keeps one GitHub issue up to date.

use std::path::PathBuf;

use ggml_harness_github::Tracking;
use ggml_harness_reports::file::read_given;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::remote::RemoteArgs;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The issue's title, by which later runs find it
    #[arg(long)]
    title: String,
    /// A Markdown file with the issue's text
    #[arg(long, value_name = "FILE", required_unless_present = "close")]
    body: Option<PathBuf>,
    /// Close the issue if it is open, and open none
    #[arg(long)]
    close: bool,
    #[command(flatten)]
    remote: RemoteArgs,
    /// Print the text and send nothing. Needs no token
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let body = args.body.as_deref().map(read_given).transpose()?.unwrap_or_default();
    let wanted = Tracking::new(&args.title, &body, !args.close)?;
    let (remote, verb) = (args.remote.remote(), if args.close { "close" } else { "track" });
    if args.dry_run {
        let repository = remote.repository()?;
        return app.tell(format_args!("would {verb} `{}` in {repository}\n\n{}", args.title, wanted.body()));
    }
    app.tell(remote.connect(&app.context)?.track_issue(&wanted)?)
}
