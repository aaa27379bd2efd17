//! The same commit in two repositories. Numbers in subjects repeat and go missing, but the
//! author's email and time survive every sync.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use ggml_harness_vocabulary::Result;

use super::numbering::essence;
use super::pair::{Pair, once};
use super::scratch::{Logged, Scratch, both};

const HERE: usize = 0;
const UPSTREAM: usize = 1;

/// Most twins are among this many newest commits, which take a tenth of the time of them all.
const RECENT: usize = 400;
/// How far a commit's date may be before the time that it was written, by a wrong clock.
const SKEW_SECONDS: i64 = 7 * 24 * 3600;

/// The indexes of a pair's commits, each read when it is first needed.
#[derive(Default)]
pub struct Twins {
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
    fn read(Pair { scratch, here, upstream, .. }: &Pair, most: Option<usize>) -> Result<Self> {
        let limit = most.map_or("--max-count=-1".to_owned(), |most| format!("--max-count={most}"));
        let log = |tip: &str| scratch.log(&["--no-merges", &limit, tip], &[]);
        let (local, remote) = both(|| log(&here.commit), || log(&upstream.commit))?;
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

impl Pair {
    pub fn upstream_twin(&self, commit: &Logged) -> Result<Option<&str>> {
        self.twin(commit, HERE)
    }

    pub fn is_here(&self, upstream_commit: &Logged) -> Result<bool> {
        Ok(self.twin(upstream_commit, UPSTREAM)?.is_some())
    }

    fn twin(&self, commit: &Logged, side: usize) -> Result<Option<&str>> {
        let written = commit.authorship.split(' ').next().and_then(|time| time.parse().ok());
        let mut index = once(&self.twins.recent, || Index::read(self, Some(RECENT)))?;
        if written.unwrap_or(i64::MIN).min(commit.committed) < index.complete_since {
            index = once(&self.twins.all, || Index::read(self, None))?;
        }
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
        let [other] = others[..] else { return Ok(None) };
        let overlaps = !edits(&self.scratch, &commit.id)?.is_disjoint(&edits(&self.scratch, &other.id)?);
        Ok(overlaps.then_some(&other.id))
    }
}

/// The lines that a commit adds, or if there are none, those that it removes.
fn edits(scratch: &Scratch, commit: &str) -> Result<HashSet<String>> {
    let signs = ["--output-indicator-new=>", "--output-indicator-old=<"];
    let patch = scratch.git(["diff-tree", "-p", "-U0"]).args(signs).args([commit]).text()?;
    let with =
        |sign| HashSet::from_iter(patch.lines().filter(|line| line.starts_with(sign)).map(String::from));
    let added = with('>');
    Ok(if added.is_empty() { with('<') } else { added })
}
