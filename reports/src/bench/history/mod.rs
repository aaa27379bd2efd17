//! Past comparisons, kept in a folder or on a data branch.

mod branch;
mod folder;

use std::path::{Path, PathBuf};
use std::time::Duration;

use ggml_harness_vocabulary::git::{split_revision, without_credentials};
use ggml_harness_vocabulary::{Result, bail, ensure};

use self::branch::DataBranch;
use super::{BenchRecord, Trends};

/// A push is only tried again after another writer's has succeeded, so this many can write at once.
const MOST_PUSHES: u32 = 20;

/// Where a history is.
pub enum Place {
    Folder(PathBuf),
    Branch { url: String, branch: String },
}

impl Place {
    pub fn parse(argument: &Path) -> Result<Self> {
        let text = argument.to_string_lossy();
        if argument.is_dir() || !(argument.exists() || text.contains('@') || text.contains("://")) {
            return Ok(Self::Folder(argument.to_owned()));
        }
        match split_revision(&text).filter(|_| !argument.exists()) {
            Some((url, branch)) => Ok(Self::Branch { url, branch }),
            None => bail!(Usage, "{} is no history: give a folder or URL@branch", without_credentials(&text)),
        }
    }

    pub fn read(&self) -> Result<Vec<BenchRecord>> {
        match self {
            Self::Folder(path) => folder::read(path),
            Self::Branch { url, branch } => folder::read(DataBranch::of(url, branch)?.folder.path()),
        }
    }

    /// Gives the whole history as it then is.
    pub fn append(&self, records: &[BenchRecord]) -> Result<Vec<BenchRecord>> {
        let add_to = |path: &Path| {
            records.iter().try_for_each(|record| folder::append(path, record))?;
            folder::read(path)
        };
        let (url, branch) = match self {
            Self::Folder(path) => return add_to(path),
            Self::Branch { url, branch } => (url, branch),
        };
        let (mut clone, mut pushes) = (DataBranch::of(url, branch)?, 1);
        loop {
            let all = add_to(clone.folder.path())?;
            let Err(error) = clone.push() else { return Ok(all) };
            // The winner of a race may still hold the branch's lock.
            std::thread::sleep(Duration::from_millis(200) * pushes);
            let newer = DataBranch::of(url, branch)?;
            if newer.tip == clone.tip || pushes == MOST_PUSHES {
                return Err(error);
            }
            (clone, pushes) = (newer, pushes + 1);
        }
    }
}

/// The trends of the history that `argument` names, which must have a record.
pub fn trends(argument: &Path) -> Result<Trends> {
    let history = Place::parse(argument)?.read()?;
    let place = without_credentials(&argument.to_string_lossy());
    ensure!(!history.is_empty(), Usage, "the history {place} has no records");
    Ok(Trends::of(&history))
}
