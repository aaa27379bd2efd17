//! A repository and its upstream, with the parts of their histories that were asked for.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source;
use ggml_harness_vocabulary::git::{Repository, is_url};
use ggml_harness_vocabulary::{Result, ensure};

use super::layout::{self, Layout};
use super::numbering::HUB;
use super::route::{Snapshot, SyncRoute, library_paths};
use super::scratch::{Logged, Scratch, both};
use super::twins::Twins;

/// Where a repository and its upstream are. What is left out is worked out.
pub struct Repositories {
    /// The one that takes ggml in.
    pub repo: Option<PathBuf>,
    /// A clone or a URL.
    pub upstream: Option<PathBuf>,
    pub upstream_rev: String,
    pub layout: Option<PathBuf>,
}

impl Repositories {
    pub(crate) fn receiver(&self) -> Result<Repository> {
        Repository::given_or_current(self.repo.as_deref())
    }

    pub(crate) fn open(&self, context: &Context, revision: &str) -> Result<Pair> {
        let repository = self.receiver()?;
        let load = |path: &Path| {
            Layout::parse(&path.display().to_string(), &ggml_harness_vocabulary::yaml::read(path)?)
        };
        let layout = self.layout.as_deref().map(load).transpose()?;
        let upstream = match self.upstream.as_deref() {
            Some(url) if is_url(url) => {
                Repository::at(&source::history(context, &url.to_string_lossy())?, "--upstream")?
            }
            Some(path) => Repository::at(path, "--upstream")?,
            None => {
                let beside = repository.root.with_file_name(HUB);
                let is_there = beside.is_dir() && beside != repository.root;
                ensure!(is_there, Usage, "no upstream: give a clone of it, or its URL, as --upstream");
                Repository::at(&beside, "the upstream")?
            }
        };
        Pair::new((repository, revision), (upstream, &self.upstream_rev), layout)
    }
}

pub struct Pair {
    pub scratch: Scratch,
    pub here: Snapshot,
    pub upstream: Snapshot,
    pub route: SyncRoute,
    history: OnceCell<Vec<Logged>>,
    pub twins: Twins,
}

impl Pair {
    pub fn new(
        here: (Repository, &str),
        upstream: (Repository, &str),
        layout: Option<Layout>,
    ) -> Result<Self> {
        let is_same = here.0.common_dir == upstream.0.common_dir && here.1 == upstream.1;
        ensure!(!is_same, Usage, "the repository and --upstream are the same one");
        let scratch = Scratch::over(&[&here.0, &upstream.0])?;
        let side = |(repository, revision): (Repository, &str)| -> Result<Snapshot> {
            let commit = repository.commit(revision)?;
            Ok(Snapshot { files: scratch.files(&commit)?, repository, commit })
        };
        let (here, upstream) = both(|| side(here), || side(upstream))?;
        let layout = match (layout, here.files.get(layout::FILE)) {
            (Some(layout), _) => layout,
            (None, Some(file)) => Layout::parse(layout::FILE, &scratch.read_text(file)?)?,
            (None, None) => Layout::default(),
        };
        let route = SyncRoute::find(&scratch, &here, &upstream, layout)?;
        Ok(Self { scratch, here, upstream, route, history: OnceCell::new(), twins: Twins::default() })
    }

    /// Looks at the repository as it would be at `commit`, which need only be in the scratch.
    pub fn move_to(&mut self, commit: &str) -> Result<()> {
        (self.here.commit, self.here.files) = (commit.to_owned(), self.scratch.files(commit)?);
        (self.history, self.twins) = Default::default();
        Ok(())
    }

    /// The repository's commits in `range` that change the library, with any change to the marker.
    pub fn commits(&self, range: &str) -> Result<Vec<Logged>> {
        let mut paths = library_paths(&self.route.folder);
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
}

pub fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
