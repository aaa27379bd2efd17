//! `sync`: which ggml a project has, and taking a newer one in.

use std::path::PathBuf;

use ggml_harness_github::Remote;
use ggml_harness_reports::folder::SYNC;
use ggml_harness_sync::{Action, ApplyOptions, Lint, Repositories};
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::arguments::form::Form;
use crate::arguments::output::clear_if_given;
use crate::exit::Exit;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show what is pending upstream, what is local, and which files have drifted
    Check(CheckArgs),
    /// Name the commit or pull-request titles that would confuse a sync, and correct them
    Lint(LintArgs),
    /// Take upstream's commits in, and move the marker once the trees agree
    Apply(ApplyArgs),
}

#[derive(Clone, Debug, clap::Args)]
struct PairArgs {
    /// The repository that takes ggml in [default: the one around the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// A clone or the URL of ggml, llama.cpp or whisper.cpp [default: ggml, beside the repository]
    #[arg(long, value_name = "REPO")]
    upstream: Option<PathBuf>,
    /// The upstream revision
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    upstream_rev: String,
    /// A YAML file that says where the copy is [default: the repository's .ggml-sync.yaml, if any]
    #[arg(long, value_name = "FILE")]
    layout: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct CheckArgs {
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

#[derive(Debug, clap::Args)]
pub struct LintArgs {
    /// One commit, or a range such as origin/master..HEAD. Only commits to the library count
    #[arg(value_name = "COMMITS", default_value = "HEAD")]
    commits: String,
    /// The repository [default: the one around the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Check this title instead of commits
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["commits", "repo"])]
    title: Option<String>,
    /// The title is this pull request's, so GitHub will add the number itself
    #[arg(long, value_name = "N", requires = "title")]
    pull_request: Option<u64>,
    /// Ask this repository which pull request a commit came from. Needs GH_TOKEN or GITHUB_TOKEN
    /// [default: $GITHUB_REPOSITORY, if there is a token]
    #[arg(long, value_name = "OWNER/NAME", conflicts_with = "title")]
    github: Option<String>,
    /// The API of GitHub Enterprise, or of a test server [default: $GITHUB_API_URL, else GitHub's]
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

const PAIR_OPTIONS: [&str; 4] = ["upstream", "upstream_rev", "layout", "dry_run"];

#[derive(Debug, clap::Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pair: PairArgs,
    /// Leave these upstream commits out, with commas between them (repeatable)
    #[arg(long, value_name = "COMMITS", value_delimiter = ',')]
    skip: Vec<String>,
    /// Add a commit that gives upstream's version to each file with unexplained drift
    #[arg(long)]
    take_upstream: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on after resolving a conflict and `git add`, or after an interruption
    #[arg(long = "continue", conflicts_with_all = PAIR_OPTIONS)]
    resume: bool,
    /// Put the files back as they were before the sync
    #[arg(long, conflicts_with_all = PAIR_OPTIONS, conflicts_with_all = ["resume", "skip", "take_upstream"])]
    abort: bool,
}

impl PairArgs {
    fn repositories(&self) -> Repositories {
        let Self { repo, upstream, upstream_rev, layout } = self.clone();
        Repositories { repo, upstream, upstream_rev, layout }
    }
}

pub fn run(app: &App, command: &Command) -> Result<Exit> {
    let passed = match command {
        Command::Check(args) => check(app, args)?,
        Command::Lint(args) => lint(app, args)?,
        Command::Apply(args) => apply(app, args)?,
    };
    Ok(if passed { Exit::Passed } else { Exit::Findings })
}

fn check(app: &App, args: &CheckArgs) -> Result<bool> {
    clear_if_given(args.out.as_deref(), &SYNC)?;
    let mut record = ggml_harness_sync::check(&app.context, &args.pair.repositories(), &args.rev)?;
    record.max_pending = args.max_pending;
    args.form.show(app, &record.sheet(), &record.to_json(), args.out.as_deref().map(|out| (out, &SYNC)))?;
    if args.form.json {
        record.problems.iter().for_each(|problem| crate::progress::line(&format!("error: {problem}")));
    }
    Ok(record.verdict().passes())
}

fn lint(app: &App, args: &LintArgs) -> Result<bool> {
    let lint = match &args.title {
        Some(title) => Lint::of_title(title, args.pull_request)?,
        None => {
            let remote = Remote::if_available(args.github.clone(), args.api_url.clone());
            let github = remote.map(|remote| remote.connect(&app.context)).transpose()?;
            Lint::of_commits(args.repo.as_deref(), &args.commits, github.as_ref())?
        }
    };
    app.print(if args.json { lint.to_json() } else { lint.to_string() })?;
    Ok(lint.passes())
}

fn apply(app: &App, args: &ApplyArgs) -> Result<bool> {
    let action = match (args.resume, args.abort) {
        (true, _) => Action::Continue,
        (_, true) => Action::Abort,
        _ => Action::Begin,
    };
    let ApplyArgs { take_upstream, dry_run, .. } = *args;
    let options = ApplyOptions { action, skip: args.skip.clone(), take_upstream, dry_run };
    let applied = ggml_harness_sync::apply(&app.context, &args.pair.repositories(), &options)?;
    app.print(applied.description)?;
    Ok(applied.is_complete)
}
