//! A repository and its upstream, with the parts of their histories that were asked for.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_backends::source;

use super::git::{Repository, usage};
use super::layout::{self, Layout};
use super::route::{self, Route, Side};
use super::scratch::{Logged, Scratch, both};
use super::subject::HUB;
use super::twins::Twins;
use crate::app::App;

#[derive(Debug, clap::Args)]
pub struct PairArgs {
    /// The repository that takes ggml in [default: the one around the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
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

impl PairArgs {
    pub fn open(&self, app: &App, repository: Repository, revision: &str) -> Result<Pair> {
        let layout = self.layout.as_deref().map(Layout::load).transpose()?;
        let upstream = match self.upstream.as_deref() {
            Some(url) if is_url(url) => {
                Repository::at(&source::history(&app.context, &url.to_string_lossy())?, "--upstream")?
            }
            Some(path) => Repository::at(path, "--upstream")?,
            None => {
                let beside = repository.root.with_file_name(HUB);
                if !beside.is_dir() || beside == repository.root {
                    return Err(usage("no upstream: give a clone of it, or its URL, as --upstream"));
                }
                Repository::at(&beside, "the upstream")?
            }
        };
        Pair::new((repository, revision), (upstream, &self.upstream_rev), layout)
    }
}

fn is_url(path: &Path) -> bool {
    let text = path.to_string_lossy();
    !path.exists() && (text.contains("://") || text.starts_with("git@"))
}

pub struct Pair {
    pub scratch: Scratch,
    pub here: Side,
    pub upstream: Side,
    pub route: Route,
    history: OnceCell<Vec<Logged>>,

    pub twins: Twins,
}

impl Pair {
    pub fn new(
        here: (Repository, &str),
        upstream: (Repository, &str),
        layout: Option<Layout>,
    ) -> Result<Self> {
        if here.0.common_dir == upstream.0.common_dir && here.1 == upstream.1 {
            return Err(usage("the repository and --upstream are the same one"));
        }
        let scratch = Scratch::over(&[&here.0, &upstream.0])?;
        let side = |(repository, revision): (Repository, &str)| -> Result<Side> {
            let commit = repository.commit(revision)?;
            Ok(Side { files: scratch.files(&commit)?, repository, commit })
        };
        let (here, upstream) = both(|| side(here), || side(upstream))?;
        let layout = match (layout, here.files.get(layout::FILE)) {
            (Some(layout), _) => layout,
            (None, Some(file)) => Layout::parse(layout::FILE, &scratch.read_text(file)?)?,
            (None, None) => Layout::default(),
        };
        let route = Route::find(&scratch, &here, &upstream, layout)?;
        let (history, twins) = (OnceCell::new(), Twins::between(&here.commit, &upstream.commit));
        Ok(Self { scratch, here, upstream, route, history, twins })
    }

    /// Looks at the repository as it would be at `commit`, which need only be in the scratch.
    pub fn move_to(&mut self, commit: &str) -> Result<()> {
        (self.here.commit, self.here.files) = (commit.to_owned(), self.scratch.files(commit)?);
        (self.history, self.twins) = (OnceCell::new(), Twins::between(commit, &self.upstream.commit));
        Ok(())
    }

    /// The repository's commits in `range` that change the library, with any change to the marker.
    pub fn commits(&self, range: &str) -> Result<Vec<Logged>> {
        let mut paths = self.route.paths();
        paths.extend(self.route.marker_file.clone());
        let mut commits = self.scratch.log(&["--no-merges", range], &paths)?;
        commits.retain(|commit| commit.changes.iter().any(|change| !self.route.ignores(&change.path)));
        Ok(commits)
    }

    pub fn history(&self) -> Result<&Vec<Logged>> {
        once(&self.history, || self.commits(&self.here.commit))
    }

    pub fn ids(&self, since: &str, until: &str) -> Result<HashSet<String>> {
        let listed = self.scratch.git(["rev-list", &format!("{since}..{until}")]).text()?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Upstream's commits after `base` that touch `paths`, under upstream's own paths.
    pub fn upstream_since(&self, base: &str, paths: &[String]) -> Result<Vec<Logged>> {
        self.scratch.log(&["--no-merges", &format!("{base}..{}", self.upstream.commit)], paths)
    }

    pub fn submodule_url(&self) -> Result<Option<String>> {
        let url = route::submodules(&self.scratch, &self.here)?.remove(&self.route.folder);
        Ok(url.as_deref().map(ggml_harness_reports::escape::without_credentials))
    }
}

pub fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
