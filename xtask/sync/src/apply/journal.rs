//! The state of an unfinished `sync apply`. It is written before each change to the user's files,
//! so that a run which stopped anywhere can be continued or undone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use ggml_harness_reports::file::write_atomically;
use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;

pub const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    pub format: u32,
    /// Where the repository was, and stays until the last step.
    pub head: String,
    pub branch: Option<String>,
    pub upstream: PathBuf,
    pub upstream_commit: String,
    pub layout: Layout,
    pub skip: BTreeSet<String>,
    pub take_upstream: bool,
    /// The tree that the user made of each upstream commit that conflicted.
    pub resolved: BTreeMap<String, String>,
    /// Trees whose files may be in the working tree in place of the head's.
    pub shown: Vec<String>,
    /// The upstream commit whose conflict is shown in full, and the files that conflict.
    pub stopped_at: Option<(String, Vec<String>)>,
    /// The commit that the branch is about to move to.
    pub result: Option<String>,
}

/// The journal's folder, which no other run touches while this value lives.
pub struct Desk {
    pub folder: PathBuf,
    _lock: File,
}

impl Desk {
    pub fn take(repository: &Repository) -> Result<Self> {
        let folder = repository.git_dir.join("ggml-harness-sync");
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.during(|| format!("cannot write in {}", folder.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(Usage, "another `sync apply` is running in this repository")
            }
            Err(TryLockError::Error(cause)) => Err(cause.into()),
        }
    }

    fn file(&self) -> PathBuf {
        self.folder.join("journal.json")
    }

    pub fn read(&self) -> Result<Option<Journal>> {
        let file = self.file();
        if !file.exists() {
            return Ok(None);
        }
        let journal = serde_json::from_slice::<Journal>(&fs::read(&file)?).ok();
        let is_readable = journal.as_ref().is_some_and(|found| found.format == FORMAT);
        ensure!(is_readable, Usage, "{} is damaged, or from another version of ggml-harness", file.display());
        Ok(journal)
    }

    pub fn write(&self, journal: &Journal) -> Result<()> {
        write_atomically(&self.file(), serde_json::to_vec_pretty(journal).map_err(Failure::usage)?)
    }

    pub fn clear(&self) -> Result<()> {
        Ok(fs::remove_file(self.file())?)
    }
}
