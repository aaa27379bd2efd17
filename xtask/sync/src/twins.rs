//! The same commit in two repositories. Numbers in subjects repeat and go missing, but the
//! author's email and time survive every sync.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use ggml_harness_vocabulary::Result;

use super::numbering::essence;
use super::pair::once;
use super::scratch::{Logged, Scratch, both};

const HERE: usize = 0;
const UPSTREAM: usize = 1;

/// Most twins are among this many newest commits, which take a tenth of the time of them all.
const RECENT: usize = 400;
/// How far a commit's date may be before the time that it was written, by a wrong clock.
const SKEW_SECONDS: i64 = 7 * 24 * 3600;

pub struct Twins {
    tips: [String; 2],
    recent: OnceCell<Index>,
    all: OnceCell<Index>,
}

struct Index {
    /// The commits of each side, oldest first, by authorship.
    groups: HashMap<String, [Vec<Logged>; 2]>,
    /// Every commit that was written after this time is here.
    complete_since: i64,
}

impl Index {
    fn read(scratch: &Scratch, tips: &[String; 2], most: Option<usize>) -> Result<Self> {
        let limit = most.map_or("--max-count=-1".to_owned(), |most| format!("--max-count={most}"));
        let log = |side: usize| scratch.log(&["--no-merges", &limit, &tips[side]], &[]);
        let (local, remote) = both(|| log(HERE), || log(UPSTREAM))?;
        let mut index = Self { groups: HashMap::new(), complete_since: i64::MIN };
        for (side, commits) in [(HERE, local), (UPSTREAM, remote)] {
            if Some(commits.len()) == most {
                index.complete_since = index.complete_since.max(commits[0].committed + SKEW_SECONDS);
            }
            for commit in commits {
                index.groups.entry(commit.authorship.clone()).or_default()[side].push(commit);
            }
        }
        Ok(index)
    }
}

impl Twins {
    pub fn between(here: &str, upstream: &str) -> Self {
        Self { tips: [here, upstream].map(str::to_owned), recent: OnceCell::new(), all: OnceCell::new() }
    }

    pub fn upstream(&self, scratch: &Scratch, commit: &Logged) -> Result<Option<&str>> {
        self.twin(scratch, commit, HERE)
    }

    pub fn is_here(&self, scratch: &Scratch, upstream_commit: &Logged) -> Result<bool> {
        Ok(self.twin(scratch, upstream_commit, UPSTREAM)?.is_some())
    }

    fn twin(&self, scratch: &Scratch, commit: &Logged, side: usize) -> Result<Option<&str>> {
        let written =
            commit.authorship.split(' ').next().and_then(|time| time.parse().ok()).unwrap_or(i64::MIN);
        let recent = once(&self.recent, || Index::read(scratch, &self.tips, Some(RECENT)))?;
        let index = match written.min(commit.committed) >= recent.complete_since {
            true => recent,
            false => once(&self.all, || Index::read(scratch, &self.tips, None))?,
        };
        let Some(group) = index.groups.get(&commit.authorship) else { return Ok(None) };
        let mut others: Vec<_> = group[1 - side].iter().collect();
        for ours in &group[side] {
            let position = others.iter().position(|other| essence(&other.subject) == essence(&ours.subject));
            let twin = position.map(|position| others.remove(position));
            if let Some(twin) = twin.filter(|_| ours.id == commit.id) {
                return Ok(Some(&twin.id));
            }
        }
        // It may have been given another title on the way, or be another commit of the same second.
        match others[..] {
            [other] if !edits(scratch, &commit.id)?.is_disjoint(&edits(scratch, &other.id)?) => {
                Ok(Some(&other.id))
            }
            _ => Ok(None),
        }
    }
}

/// The lines that a commit adds, or if there are none, those that it removes.
fn edits(scratch: &Scratch, commit: &str) -> Result<HashSet<String>> {
    let signs = ["--output-indicator-new=>", "--output-indicator-old=<"];
    let patch = scratch.git(["diff-tree", "-p", "-U0"]).args(signs).args([commit]).text()?;
    let with = |sign| -> HashSet<_> {
        patch.lines().filter(|line| line.starts_with(sign)).map(String::from).collect()
    };
    Ok(Some(with('>')).filter(|added| !added.is_empty()).unwrap_or_else(|| with('<')))
}
