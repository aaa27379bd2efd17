//! `URL@rev`, fetched into a bare repository in the cache.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use ggml_harness_vocabulary::failure::{Failure, JobFailed};
use xshell::{Shell, cmd};

use super::archive;
use crate::cache::{self, Entry, Locked};
use crate::context::Context;
use crate::job::{self, Job};

/// A git hook sets these, and they would point our commands at the user's repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/// Splits `URL@rev`. The `@` of `git@host:path` or `ssh://git@host/path` does not count.
pub(super) fn split(text: &str) -> Option<(String, String)> {
    let (url, revision) = text.rsplit_once('@')?;
    // Anything else would be an option or a refspec to git.
    if revision.is_empty() || revision.starts_with(['-', '+']) || revision.contains([':', '*']) {
        return None;
    }
    let url = match url.split_once("://") {
        Some((_, rest)) => rest.contains('/').then(|| url.to_owned())?,
        None if Path::new(url).is_dir() => dunce::canonicalize(url).ok()?.to_str()?.to_owned(),
        None => url.contains(':').then(|| url.to_owned())?,
    };
    Some((url, revision.to_owned()))
}

/// A URL may carry a token, and reports are shared.
pub(super) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

/// Returns the root of the ggml tree at that revision, and the commit.
pub(super) fn open(context: &Context, url: &str, revision: &str) -> Result<(PathBuf, String)> {
    let shown = without_credentials(url);
    let name = format!("{shown}@{revision}");
    let folder = Locked::acquire(context, "git", &cache::key(&shown))?;
    let repository = Repository::init(context, &folder, url)?;
    // Tags and commits are remembered here. A branch moves, so it is fetched every time.
    let settled = format!("refs/settled/{}", cache::key(&revision));
    let commit = match repository.commit(&settled) {
        Some(commit) => commit,
        None => {
            context.observer.note(&format!("fetching {name}"));
            let (commit, is_settled) = repository.fetch(revision).map_err(|error| {
                if !error.is::<JobFailed>() {
                    return error;
                }
                error.context(Failure::Usage(format!("cannot fetch {name}")))
            })?;
            if is_settled {
                repository.run(&["update-ref", &settled, &commit])?;
            }
            commit
        }
    };
    let entry = Entry::get_or_make(context, "sources", &commit, |entry| {
        let tar = folder.dir.join("export.tar");
        let output = format!("--output={}", tar.display());
        repository.run(&["archive", &output, &commit])?;
        archive::extract(context, &tar, &name, &entry.dir)?;
        cache::remove(&tar)
    })?;
    Ok((entry.dir.join("ggml"), commit))
}

/// A bare repository with the whole history at `url`, as it is now.
pub fn history(context: &Context, url: &str) -> Result<PathBuf> {
    let shown = without_credentials(url);
    let folder = Locked::acquire(context, "histories", &cache::key(&shown))?;
    let repository = Repository::init(context, &folder, url)?;
    context.observer.note(&format!("fetching {shown}"));
    let all = ["+HEAD:refs/default", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
    let fetched = repository.run(&[&["fetch", "--quiet", "source"], &all[..]].concat());
    fetched.with_context(|| Failure::Usage(format!("cannot fetch {shown}")))?;
    repository.run(&["update-ref", "--no-deref", "HEAD", "refs/default"])?;
    Ok(repository.dir)
}

struct Repository<'a> {
    git: PathBuf,
    shell: Shell,
    dir: PathBuf,
    job: Job<'a>,
    url: &'a str,
}

impl<'a> Repository<'a> {
    fn init(context: &'a Context, folder: &'a Locked, url: &'a str) -> Result<Self> {
        let repository = Self {
            git: job::require("git", "for a source given by its URL")?,
            shell: Shell::new()?,
            dir: folder.dir.join("repository"),
            job: Job::start(context, folder, "git".into())?,
            url,
        };
        repository.run(&["init", "--quiet", "--bare"])?;
        Ok(repository)
    }

    fn command(&self, arguments: &[&str]) -> xshell::Cmd<'_> {
        let (git, dir) = (&self.git, &self.dir);
        // The URL travels in the environment, which is not logged.
        let command = cmd!(
            self.shell,
            "{git} --git-dir {dir} -c core.autocrlf=false -c gc.auto=0
             --config-env=remote.source.url=GGML_HARNESS_URL {arguments...}"
        );
        let command = command.env("GGML_HARNESS_URL", self.url);
        let command = command.env("GIT_TERMINAL_PROMPT", "0");
        let variables = REPOSITORY_VARIABLES.iter();
        variables.fold(command, |command, name| command.env_remove(name))
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        self.job.run(self.command(arguments)).map(drop)
    }

    fn commit(&self, name: &str) -> Option<String> {
        let name = format!("{name}^{{commit}}");
        let query = self.command(&["rev-parse", "--quiet", "--verify", &name]);
        query.ignore_stderr().read().ok()
    }

    /// Returns the commit, and whether `revision` will always mean it.
    fn fetch(&self, revision: &str) -> Result<(String, bool)> {
        let is_hex = revision.len() >= 4 && revision.chars().all(|c| c.is_ascii_hexdigit());
        match self.run(&["fetch", "--quiet", "--depth=1", "source", revision]) {
            Ok(()) => {
                let commit = self.commit("FETCH_HEAD").context("that is not a commit")?;
                let fetched = std::fs::read_to_string(self.dir.join("FETCH_HEAD"))?;
                let is_settled = fetched.contains("\ttag '") || commit == revision;
                Ok((commit, is_settled))
            }
            // A server does not look up a shortened commit, so that takes the whole history.
            Err(error) if is_hex && error.is::<JobFailed>() => {
                let all = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
                let fetch = ["fetch", "--quiet", "--depth=2147483647", "source"];
                self.run(&[&fetch[..], &all].concat())?;
                Ok((self.commit(revision).ok_or(error)?, true))
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_name_is_not_a_revision() {
        let pair = |url: &str, revision: &str| Some((url.to_owned(), revision.to_owned()));
        assert_eq!(split("git@host:a/b@fix/x"), pair("git@host:a/b", "fix/x"));
        assert_eq!(split("ssh://git@host/b@v1"), pair("ssh://git@host/b", "v1"));
        for text in ["git@host:a/b", "ssh://git@host/b", "x://h/b@", "x://h/b@--all"] {
            assert_eq!(split(text), None, "{text}");
        }
    }

    #[test]
    fn credentials_are_not_shown() {
        assert_eq!(without_credentials("https://me:t@k@host/a@b"), "https://host/a@b");
    }
}
