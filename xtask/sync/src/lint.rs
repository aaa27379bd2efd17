//! `sync lint`: the titles of commits, or of one pull request.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use ggml_harness_github::GitHub;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::sheet::counted;
use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{Result, bail, ensure};
use serde::Serialize;
use serde_json::json;

use super::numbering::tag;
use super::route::{library_folders, library_paths};
use super::scratch::{Logged, Scratch};
use super::title::{Number, Review, review};

const JSON_FORMAT: u32 = 1;

/// Some titles, of which those that would confuse a sync are kept.
pub struct Lint {
    /// The commits, as the user named them.
    range: String,
    checked: usize,
    faulty: Vec<Linted>,
}

#[derive(Serialize)]
struct Linted {
    commit: Option<String>,
    title: String,
    #[serde(flatten)]
    review: Review,
}

impl Lint {
    /// GitHub adds the number of a `pull_request` itself.
    pub fn of_title(title: &str, pull_request: Option<u64>) -> Result<Self> {
        ensure!(!title.trim().is_empty(), Usage, "the title is empty");
        let review = review(title, pull_request.map_or(Number::Unknown, Number::ToBeAdded));
        Ok(Self::of("", vec![Linted { commit: None, title: title.to_owned(), review }]))
    }

    /// The commits of `range` that change the library. `github` says which pull request each came from.
    pub fn of_commits(repo: Option<&Path>, range: &str, github: Option<&GitHub>) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut linted = Vec::new();
        for Logged { id, subject, .. } in commits(repo, range)? {
            let written = tag(&subject).filter(|tag| tag.project.is_none() && tag.number != "0");
            let is_repeated = written.is_some_and(|tag| !seen.insert(tag.number.to_owned()));
            let mut number = if is_repeated { Number::Repeated } else { Number::Unknown };
            if let Some(github) = github.filter(|_| is_repeated || tag(&subject).is_none()) {
                number = github.pull_request_of(&id)?.map_or(number, Number::Known);
            }
            linted.push(Linted { commit: Some(id), review: review(&subject, number), title: subject });
        }
        Ok(Self::of(range, linted))
    }

    fn of(range: &str, mut linted: Vec<Linted>) -> Self {
        let checked = linted.len();
        linted.retain(|one| !one.review.problems.is_empty());
        Self { range: range.to_owned(), checked, faulty: linted }
    }

    pub fn passes(&self) -> bool {
        self.faulty.is_empty()
    }

    pub fn to_json(&self) -> String {
        format!("{:#}", json!({ "format": JSON_FORMAT, "checked": self.checked, "findings": self.faulty }))
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Linted { commit, title, review } in &self.faulty {
            writeln!(f, "{:.10} {}", commit.as_deref().unwrap_or("title:"), line(title))?;
            review.problems.iter().try_for_each(|problem| writeln!(f, "  - {}", line(problem)))?;
            writeln!(f, "  write: {}\n", line(&review.corrected))?;
        }
        let faulty = self.faulty.len();
        match self.checked {
            0 => write!(f, "No commit of {} changes the library", line(&self.range)),
            checked => write!(f, "{faulty} of {} would confuse a sync", counted(checked, "title")),
        }
    }
}

fn commits(repo: Option<&Path>, named: &str) -> Result<Vec<Logged>> {
    let repository = Repository::given_or_current(repo)?;
    let scratch = Scratch::over(&[&repository])?;
    let commit = |name: &str| repository.commit(if name.is_empty() { "HEAD" } else { name });
    let ends = named.split_once("..");
    let last = commit(ends.map_or(named, |(_, until)| until.trim_start_matches('.')))?;
    let range = match ends {
        Some((since, until)) => {
            let first = commit(since)?;
            let is_behind =
                scratch.git(["merge-base", "--is-ancestor", &last, &first]).text_if_yes()?.is_some();
            let other_way = format!("{}..{since}", until.trim_start_matches('.'));
            ensure!(
                !is_behind || first == last,
                Usage,
                "{named} ends before it starts; did you mean {other_way}?"
            );
            format!("{first}..{last}")
        }
        None => format!("{last}^!"),
    };
    // Where a shallow clone is cut off, a commit seems to add every file.
    if repository.shallow && !scratch.git(["rev-list", "--max-parents=0", &range]).text()?.is_empty() {
        bail!(Usage, "{} is a shallow clone that ends inside those commits", repository.root.display());
    }
    let folders = library_folders(&scratch.files(&last)?);
    let paths: Vec<_> = folders.iter().flat_map(|folder| library_paths(folder)).collect();
    scratch.log(&["--no-merges", "--date-order", &range], &paths)
}
