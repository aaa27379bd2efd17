//! What a git checkout says about a release. Nothing in it is changed.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::git::Git;
use ggml_harness_vocabulary::{During, Failure, Result, ensure};

const TAGS: [&str; 2] = ["--match=b[0-9]*", "--match=v[0-9]*"];

pub struct SourceHistory<'a>(pub &'a Path);

pub struct Commit {
    pub id: String,
    pub subject: String,
    pub files: Vec<String>,
}

/// `ggml`, or where that is in a submodule, the root of the project that holds it.
pub fn project_of(ggml: &Path) -> PathBuf {
    match Git::new(ggml, ["rev-parse", "--show-superproject-working-tree"]).text() {
        Ok(outer) if !outer.is_empty() => project_of(Path::new(&outer)),
        _ => ggml.to_owned(),
    }
}

impl SourceHistory<'_> {
    fn git(&self, arguments: &[&str]) -> Result<String> {
        Git::new(self.0, arguments).text()
    }

    pub fn has(&self, commit: &str) -> bool {
        self.git(&["cat-file", "-e", "--end-of-options", &format!("{commit}^{{commit}}")]).is_ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.git(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    /// The commit, and whether the checkout differs from it. `None` if git does not track its `ggml`.
    pub fn head(&self, ggml: &Path) -> Result<Option<(String, bool)>> {
        let of_ggml = SourceHistory(ggml);
        // Where there is a repository, git's refusal to read it must not change the tag unseen.
        if !self.0.ancestors().any(|folder| folder.join(".git").exists())
            || of_ggml.git(&["ls-files", "CMakeLists.txt"])?.is_empty()
            || !self.has("HEAD")
        {
            return Ok(None);
        }
        let edited = self.git(&["status", "--porcelain", "--untracked-files=no"])?;
        // ggml's build takes up new files by their names.
        let added =
            of_ggml.git(&["status", "--porcelain", "--untracked-files=normal", "--", "src", "include"])?;
        Ok(Some((self.git(&["rev-parse", "HEAD"])?, !edited.is_empty() || !added.is_empty())))
    }

    /// The version tag at this commit, or else `b` and the number of commits.
    pub fn tag(&self) -> Result<String> {
        if let Ok(tag) = self.git(&["describe", "--tags", "--exact-match", TAGS[1]]) {
            return Ok(tag);
        }
        let advice = "fetch its history, or give --tag";
        ensure!(!self.is_shallow(), Usage, "a shallow clone cannot count its commits; {advice}");
        Ok(format!("b{}", self.git(&["rev-list", "--count", "HEAD"])?))
    }

    /// The nearest release before `commit`.
    pub fn tag_before(&self, commit: &str) -> Option<String> {
        self.git(&["describe", "--tags", "--abbrev=0", TAGS[0], TAGS[1], "--", &format!("{commit}^")]).ok()
    }

    /// Newest first, and no more than `most`.
    pub fn commits(&self, since: Option<&str>, commit: &str, most: usize) -> Result<Vec<Commit>> {
        let range = since.map_or(commit.to_owned(), |since| format!("{since}..{commit}"));
        let options = ["log", "--no-merges", "--no-show-signature", "--name-only", "--format=%x00%h %s"];
        let log =
            self.git(&[&options[..], &[&format!("-{most}"), "--end-of-options", &range, "--"]].concat());
        let log = log.map_err(Failure::into_usage).during(|| format!("cannot list the commits {range}"))?;
        let commits = log.split('\0').filter_map(|entry| {
            let mut lines = entry.lines();
            let (id, subject) = lines.next()?.split_once(' ')?;
            let files = lines.filter(|line| !line.is_empty()).map(str::to_owned).collect();
            Some(Commit { id: id.to_owned(), subject: subject.to_owned(), files })
        });
        Ok(commits.collect())
    }
}
