//! `comment`: keeps one comment on a pull request up to date.

use std::path::PathBuf;

use ggml_harness_github::Proposal;
use ggml_harness_reports::run;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::remote::{RemoteArgs, commit};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder with the run's run.json. Only that file is read, and all its text is escaped
    #[arg(value_name = "DIR")]
    report: PathBuf,
    /// The branch that the pull request comes from
    #[arg(long, value_name = "OWNER:BRANCH")]
    head: String,
    /// The commit that was tested, in full. A pull request that has moved on is left alone
    #[arg(long, value_name = "SHA", value_parser = commit)]
    commit: String,
    /// How the workflow ended, in GitHub's word
    #[arg(long, value_name = "WORD", default_value = "success")]
    conclusion: String,
    /// The page of the workflow's run
    #[arg(long, value_name = "URL")]
    run_url: Option<String>,
    /// The account that the token writes as
    #[arg(long, value_name = "LOGIN", default_value = "github-actions[bot]")]
    author: String,
    #[command(flatten)]
    remote: RemoteArgs,
    /// Print the text and send nothing. Needs no token
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let record = run::load(&args.report).inspect_err(|error| app.context.observer.note(&error.to_string()));
    let text = run::comment(record.ok().as_ref(), &args.commit, &args.conclusion, args.run_url.as_deref());
    if args.dry_run {
        return app.tell(text);
    }
    let proposal = Proposal { head: &args.head, commit: &args.commit };
    let done = args.remote.remote().connect(&app.context)?.comment(&proposal, &args.author, &text)?;
    app.tell(if done.is_empty() {
        "no open pull request is at that commit".to_owned()
    } else {
        done.join("\n")
    })
}
