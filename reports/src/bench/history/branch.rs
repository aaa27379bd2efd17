//! A history on a branch of a git repository.

use ggml_harness_vocabulary::Result;
use ggml_harness_vocabulary::git::{Git, REMOTE};

use super::folder::RECORDS;

/// The tip of a data branch, in a repository of its own that is thrown away.
pub(super) struct DataBranch<'a> {
    pub folder: tempfile::TempDir,
    url: &'a str,
    reference: String,
    /// Nothing if there is no such branch yet.
    pub tip: Option<String>,
}

impl<'a> DataBranch<'a> {
    pub fn of(url: &'a str, branch: &str) -> Result<Self> {
        let mut clone =
            Self { folder: tempfile::tempdir()?, url, reference: format!("refs/heads/{branch}"), tip: None };
        clone.git(&["init", "--quiet"])?;
        if !clone.git(&["ls-remote", REMOTE, &clone.reference])?.is_empty() {
            clone.git(&["fetch", "--quiet", "--depth=1", REMOTE, &clone.reference])?;
            clone.git(&["checkout", "--quiet", "FETCH_HEAD"])?;
            clone.tip = Some(clone.git(&["rev-parse", "HEAD"])?);
        }
        Ok(clone)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        Git::with_remote(self.folder.path(), self.url).args(arguments).text()
    }

    /// Never forced: it fails if the branch has moved.
    pub fn push(&self) -> Result<()> {
        self.git(&["add", "--force", RECORDS])?;
        if self.git(&["status", "--porcelain"])?.is_empty() {
            return Ok(());
        }
        let author = ["-c", "user.name=ggml-harness", "-c", "user.email=ggml-harness@invalid"];
        let commit = ["commit", "--quiet", "--no-gpg-sign", "--message=Add benchmark records"];
        self.git(&[author, commit].concat())?;
        self.git(&["push", "--quiet", REMOTE, &format!("HEAD:{}", self.reference)]).map(drop)
    }
}
