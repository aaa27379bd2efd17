//! `sync lint`: the titles of commits, or of one pull request.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::sheet::counted;
use serde_json::json;

use super::git::{Repository, usage};
use super::route::{library_folders, library_paths};
use super::scratch::{Logged, Scratch};
use super::subject::tag;
use super::title::{Number, Review, judge};
use crate::app::App;
use crate::exit::Exit;
use crate::github::Remote;

const JSON_FORMAT: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct Args {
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

struct Linted {
    commit: Option<String>,
    title: String,
    judged: Review,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let mut linted = match &args.title {
        Some(title) if title.trim().is_empty() => return Err(usage("the title is empty")),
        Some(title) => {
            let judged = judge(title, args.pull_request.map_or(Number::Unknown, Number::ToBeAdded));
            vec![Linted { commit: None, title: title.clone(), judged }]
        }
        None => lint_commits(app, args)?,
    };
    let checked = linted.len();
    linted.retain(|one| !one.judged.problems.is_empty());
    if args.json {
        let row = |Linted { commit, title, judged }: &Linted| json!({ "commit": commit, "title": title, "problems": judged.problems, "corrected": judged.corrected });
        let findings: Vec<_> = linted.iter().map(row).collect();
        app.print(format_args!(
            "{:#}",
            json!({ "format": JSON_FORMAT, "checked": checked, "findings": findings })
        ))?;
    } else {
        for Linted { commit, title, judged } in &linted {
            app.print(format_args!("{:.10} {}", commit.as_deref().unwrap_or("title:"), line(title)))?;
            judged
                .problems
                .iter()
                .try_for_each(|problem| app.print(format_args!("  - {}", line(problem))))?;
            app.print(format_args!("  write: {}\n", line(&judged.corrected)))?;
        }
        app.print(match checked {
            0 => format!("No commit of {} changes the library", line(&args.commits)),
            _ => format!("{} of {} would confuse a sync", linted.len(), counted(checked, "title")),
        })?;
    }
    Ok(if linted.is_empty() { Exit::Passed } else { Exit::Findings })
}

fn lint_commits(app: &App, args: &Args) -> Result<Vec<Linted>> {
    let github = Remote::if_available(args.github.clone(), args.api_url.clone());
    let github = github.map(|remote| remote.connect(&app.context)).transpose()?;
    let mut seen = HashSet::new();
    let mut linted = Vec::new();
    for Logged { id, subject, .. } in commits(args)? {
        let written = tag(&subject).filter(|tag| tag.project.is_none() && tag.number != "0");
        let is_repeated = written.is_some_and(|tag| !seen.insert(tag.number.to_owned()));
        let mut number = if is_repeated { Number::Repeated } else { Number::Unknown };
        if let Some(github) = github.as_ref().filter(|_| is_repeated || tag(&subject).is_none()) {
            number = github.pull_request_of(&id)?.map_or(number, Number::Known);
        }
        linted.push(Linted { commit: Some(id), judged: judge(&subject, number), title: subject });
    }
    Ok(linted)
}

fn commits(args: &Args) -> Result<Vec<Logged>> {
    let repository = Repository::given_or_current(args.repo.as_deref())?;
    let scratch = Scratch::over(&[&repository])?;
    let commit = |name: &str| repository.commit(if name.is_empty() { "HEAD" } else { name });
    let (last, range) = match args.commits.split_once("..") {
        Some((since, until)) => {
            let last = commit(until.trim_start_matches('.'))?;
            (last.clone(), format!("{}..{last}", commit(since)?))
        }
        None => commit(&args.commits).map(|last| (last.clone(), format!("{last}^!")))?,
    };
    // Where a shallow clone is cut off, a commit seems to add every file.
    if repository.shallow && !scratch.git(["rev-list", "--max-parents=0", &range]).text()?.is_empty() {
        return Err(usage(format!(
            "{} is a shallow clone that ends inside those commits",
            repository.root.display()
        )));
    }
    let folders = library_folders(&scratch.files(&last)?);
    let paths: Vec<_> = folders.iter().flat_map(|folder| library_paths(folder)).collect();
    scratch.log(&["--no-merges", "--date-order", &range], &paths)
}
