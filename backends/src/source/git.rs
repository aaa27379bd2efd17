//! `URL@rev`, fetched into a bare repository in the cache.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::git::{Git, REMOTE, without_credentials};
use ggml_harness_vocabulary::{Failure, Result};

use super::archive;
use super::host::Host;
use crate::cache::{self, Locked};
use crate::context::Context;
use crate::job::{self, Job};

const BRANCHES: &str = "+refs/heads/*:refs/heads/*";
const TAGS: &str = "+refs/tags/*:refs/tags/*";

/// Returns the root of the ggml tree at that revision, the project around it, and the commit.
pub(super) fn open(context: &Context, url: &str, revision: &str) -> Result<(PathBuf, Host, String)> {
    let shown = without_credentials(url);
    let name = format!("{shown}@{revision}");
    let folder = Locked::acquire(context, "git", &cache::key(&shown))?;
    let mirror = Mirror::init(context, &folder, url)?;
    // Tags and commits are remembered here. A branch moves, so it is fetched every time.
    let settled = format!("refs/settled/{}", cache::key(&revision));
    let commit = match mirror.commit(&settled) {
        Some(commit) => commit,
        None => {
            context.observer.note(&format!("fetching {name}"));
            let (commit, is_settled) = mirror.fetch(revision).map_err(|error| unfetched(error, &name))?;
            if is_settled {
                mirror.run(&["update-ref", &settled, &commit])?;
            }
            commit
        }
    };
    let (root, host) = archive::extracted(context, &commit, |into| {
        let tar = folder.dir.join("export.tar");
        mirror.run(&["archive", &format!("--output={}", tar.display()), &commit])?;
        let host = archive::extract(context, &tar, &name, into)?;
        cache::remove(&tar).map(|()| host)
    })?;
    Ok((root, host, commit))
}

/// A bare repository with the whole history at `url`, as it is now.
pub fn history(context: &Context, url: &str) -> Result<PathBuf> {
    let shown = without_credentials(url);
    let folder = Locked::acquire(context, "histories", &cache::key(&shown))?;
    let mirror = Mirror::init(context, &folder, url)?;
    context.observer.note(&format!("fetching {shown}"));
    let fetched = mirror.run(&["fetch", "--quiet", REMOTE, "+HEAD:refs/default", BRANCHES, TAGS]);
    fetched.map_err(|error| unfetched(error, &shown))?;
    mirror.run(&["update-ref", "--no-deref", "HEAD", "refs/default"])?;
    Ok(mirror.dir)
}

/// When git itself refuses, the URL or the revision is most often wrong.
fn unfetched(error: Failure, name: &str) -> Failure {
    match error {
        Failure::Job(_) => error.during(format!("cannot fetch {name}")).into_usage(),
        other => other,
    }
}

/// A bare repository in the cache, with what has been fetched from one URL.
struct Mirror<'a> {
    dir: PathBuf,
    job: Job<'a>,
    url: &'a str,
}

impl<'a> Mirror<'a> {
    fn init(context: &'a Context, folder: &'a Locked, url: &'a str) -> Result<Self> {
        job::require("git", "for a source given by its URL")?;
        let mirror =
            Self { dir: folder.dir.join("repository"), job: Job::start(context, folder, "git".into())?, url };
        mirror.run(&["init", "--quiet", "--bare"])?;
        Ok(mirror)
    }

    fn git(&self, arguments: &[&str]) -> Git {
        Git::with_remote(Path::new("."), self.url).args(["--git-dir"]).args([&self.dir]).args(arguments)
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        self.job.run(self.git(arguments).command).map(drop)
    }

    fn commit(&self, name: &str) -> Option<String> {
        self.git(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).text().ok()
    }

    /// Returns the commit, and whether `revision` will always mean it.
    fn fetch(&self, revision: &str) -> Result<(String, bool)> {
        let is_hex = revision.len() >= 4 && revision.chars().all(|c| c.is_ascii_hexdigit());
        match self.run(&["fetch", "--quiet", "--depth=1", REMOTE, revision]) {
            Ok(()) => {
                let commit = self.commit("FETCH_HEAD").ok_or(Failure::usage("that is not a commit"))?;
                let fetched = std::fs::read_to_string(self.dir.join("FETCH_HEAD"))?;
                let is_settled = fetched.contains("\ttag '") || commit == revision;
                Ok((commit, is_settled))
            }
            // A server does not look up a shortened commit, so that takes the whole history.
            Err(error @ Failure::Job(_)) if is_hex => {
                self.run(&["fetch", "--quiet", "--depth=2147483647", REMOTE, BRANCHES, TAGS])?;
                Ok((self.commit(revision).ok_or(error)?, true))
            }
            Err(error) => Err(error),
        }
    }
}
