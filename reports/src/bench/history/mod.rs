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
        let is_git = |url: &str| looks_remote(url) || is_repository(url.as_ref());
        let remote = split_revision(&text).filter(|(url, _)| is_git(url) && !argument.exists());
        // A misspelt repository must not become a folder, which nobody would push.
        let may_be_branch = text
            .rsplit_once('@')
            .is_some_and(|(url, rest)| url.ends_with(".git") || !rest.contains(['/', '\\']));
        match remote {
            Some((url, branch)) => Ok(Self::Branch { url, branch }),
            None if argument.is_dir() || !(argument.exists() || may_be_branch || looks_remote(&text)) => {
                Ok(Self::Folder(argument.to_owned()))
            }
            None => {
                let advice = "give URL@branch, or a folder; end a new one with `/` if its name has `@`";
                bail!(Usage, "{} is no history: {advice}", without_credentials(&text))
            }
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

/// As for git, a colon before any slash ends a host's name. A single letter before it is a drive.
fn looks_remote(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| host.len() > 1 && !host.contains(['/', '\\']))
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists() || folder.join("HEAD").is_file()
}

/// The trends of the history that `argument` names, which must have a record.
pub fn trends(argument: &Path) -> Result<Trends> {
    let history = Place::parse(argument)?.read()?;
    let place = without_credentials(&argument.to_string_lossy());
    ensure!(!history.is_empty(), Usage, "the history {place} has no records");
    Ok(Trends::of(&history))
}
