//! The files that differ from upstream's, and why. A commit that touches a file does not excuse it:
//! drift is explained only when undoing the local changes gives upstream's file back.

use std::collections::{HashMap, HashSet};

use ggml_harness_reports::sync::{Cause, Drift, DriftStatus};
use ggml_harness_vocabulary::Result;
use ggml_harness_vocabulary::suggest::fits;
use itertools::Itertools;

use super::layout::{inside, join};
use super::merge::{Merged, merge};
use super::numbering::listed;
use super::pair::Pair;
use super::queue::{Patched, Queue};
use super::route::Snapshot;
use super::scratch::{Change, Entry, Files, Logged, both, differences};

/// The trailer with which a sync commit names an upstream commit that was left out on purpose.
pub const SKIPPED: &str = "Sync-skipped";
const FEW_FILES: usize = 16;
/// Longer than any marker that source text has.
const MARKER_SIZE: usize = 47;
/// Stands for lines where a local change and a later one overlap, which may have become anything.
const ANY_LINES: &str = "\u{1}any lines\u{1}\n";

/// The changes from upstream's files to the repository's, and the paths that differ but are ignored.
pub fn compare(pair: &Pair, base: &str) -> Result<(Vec<Change>, Vec<String>)> {
    let Pair { here, route, .. } = pair;
    let upstream = pair.scratch.files(base)?;
    let expected = route.carry(&upstream);
    let held = here.files.iter().filter(|(path, _)| route.holds(path) || expected.contains_key(*path));
    let held: Files = held.map(|(path, entry)| (path.clone(), entry.clone())).collect();
    // A copy of the whole repository has upstream's tests and examples too, and may keep its queue there.
    let is_beside = |change: &Change| {
        let path = inside(&route.folder, &change.path).unwrap_or_default();
        let is_upstreams = route.upstream_folder.is_empty() && upstream.contains_key(path);
        route.receiver.is_none() && change.before.is_none() && (is_upstreams || path.starts_with("patches/"))
    };
    let is_ignored = |change: &Change| route.ignores(&change.path) || is_beside(change);
    let (ignored, changes): (Vec<_>, _) = differences(&expected, &held).into_iter().partition(is_ignored);
    Ok((changes, ignored.into_iter().map(|change| change.path).collect()))
}

/// `reverse_marker` is the last commit that upstream has looked at: a local commit before it that
/// upstream lacks was dropped, and will never be sent again.
pub fn explain(
    pair: &Pair,
    base: &str,
    changes: &[Change],
    queue: &Queue,
    reverse_marker: Option<&str>,
) -> Result<Vec<Drift>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let Pair { scratch, here, upstream, route, .. } = pair;
    let trailers = format!("--format=%(trailers:key={SKIPPED},valueonly)");
    let skipped = scratch.git(["log", &format!("--grep=^{SKIPPED}: "), &trailers, &here.commit]).text()?;
    let (patched, after_base) = (queue.apply(pair, base)?, pair.ids(base, &upstream.commit)?);
    let unsent = reverse_marker.map(|marker| pair.ids(marker, &here.commit)).transpose()?;
    let explain_from = |local: &[Logged], remote: Vec<Logged>| -> Result<Vec<Drift>> {
        let remote = route.carry_commits(remote);
        let explainer = Explainer {
            pair,
            is_subset: queue.allows_subset(route),
            patched: &patched,
            here: by_path(local),
            upstream: by_path(&remote),
            after_base: &after_base,
            unsent: unsent.as_ref(),
            skipped: &skipped,
        };
        changes.iter().map(|change| explainer.explain(change)).collect()
    };
    let log = |side: &Snapshot, paths: &[String]| scratch.log(&["--no-merges", &side.commit], paths);

    // The history of a few files is read much faster than the library's. It does not show renames,
    // nor whether an unmarked commit was a copy from upstream.
    if changes.len() <= FEW_FILES && unsent.is_some() && route.layout.map.is_empty() {
        let paths = changes.iter().map(|change| change.path.clone());
        let in_upstream = |path: String| Some(join(&route.upstream_folder, inside(&route.folder, &path)?));
        let theirs: Vec<_> = paths.clone().filter_map(in_upstream).collect();
        let ours: Vec<_> = paths.chain(route.marker_file.clone()).collect();
        let (local, remote) = both(|| log(here, &ours), || log(upstream, &theirs))?;
        let drift = explain_from(&local, remote)?;
        if drift.iter().all(|drift| drift.cause != Cause::Altered) {
            return Ok(drift);
        }
    }
    let (local, remote) = both(|| pair.history(), || log(upstream, &route.upstream_paths()))?;
    explain_from(local, remote)
}

/// Of a change from upstream's file to the repository's.
pub fn status(change: &Change) -> DriftStatus {
    match (&change.before, &change.after) {
        (None, _) => DriftStatus::Extra,
        (_, None) => DriftStatus::Missing,
        _ => DriftStatus::Modified,
    }
}

/// A commit and what it did to one file.
type Step<'a> = (&'a Logged, &'a Change);

fn by_path(history: &[Logged]) -> HashMap<&str, Vec<Step<'_>>> {
    let steps = history.iter().flat_map(|commit| commit.changes.iter().map(move |change| (commit, change)));
    steps.into_group_map_by(|&(_, change)| change.path.as_str())
}

struct Explainer<'a> {
    pair: &'a Pair,
    is_subset: bool,
    patched: &'a Patched,
    here: HashMap<&'a str, Vec<Step<'a>>>,
    upstream: HashMap<&'a str, Vec<Step<'a>>>,
    after_base: &'a HashSet<String>,
    unsent: Option<&'a HashSet<String>>,
    /// The ids of skipped commits, one a line.
    skipped: &'a str,
}

impl<'a> Explainer<'a> {
    fn explain(&self, drift: &Change) -> Result<Drift> {
        let status = status(drift);
        let mut patches = self.patched.authors.get(&drift.path).cloned().unwrap_or_default();
        let mut goals = vec![drift.before.as_ref()];
        if !patches.is_empty() {
            goals.push(self.patched.files.get(&drift.path));
        }
        let (cause, commits) = if goals.contains(&drift.after.as_ref()) {
            (Cause::Patches, Vec::new())
        } else if let Some(explained) = self.undo(drift, &goals)? {
            explained
        } else if self.is_subset && goals == [None] && self.upstream_steps(&drift.path).is_empty() {
            (Cause::OwnFile, Vec::new())
        } else {
            patches.clear();
            self.blame(drift)
        };
        let (path, commits) = (drift.path.clone(), commits.into_iter().map(listed).collect());
        Ok(Drift { path, status, explained: cause.explains(), cause, commits, patches })
    }

    fn upstream_steps(&self, path: &str) -> &[Step<'a>] {
        self.upstream.get(path).map_or(&[], Vec::as_slice)
    }

    fn is_upstreams(&self, change: &Change) -> bool {
        self.upstream_steps(&change.path).iter().any(|(_, theirs)| theirs.after == change.after)
    }

    /// Whether a commit of the repository brings something that upstream lacked at the base.
    fn is_local(&self, commit: &Logged) -> Result<bool> {
        if let Some(twin) = self.pair.upstream_twin(commit)? {
            return Ok(self.after_base.contains(twin));
        }
        let route = &self.pair.route;
        let is_marker = |change: &Change| Some(&change.path) == route.marker_file.as_ref();
        if commit.changes.iter().any(is_marker) || route.is_tagged_import(commit) {
            return Ok(false);
        }
        Ok(match self.unsent {
            Some(unsent) => unsent.contains(&commit.id),
            // A plain copy arrives in commits that say nothing but are mostly upstream's files.
            None => {
                let is_copied = |change: &&Change| change.after.is_some() && self.is_upstreams(change);
                2 * commit.changes.iter().filter(is_copied).count() < commit.changes.len()
            }
        })
    }

    /// The local changes to a file since it was last upstream's, newest first, across renames.
    fn local_steps(&self, path: &str) -> Result<Vec<Step<'a>>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut steps = self.here.get(path).cloned().unwrap_or_default();
        while let Some((commit, change)) = steps.pop() {
            if !seen.insert(&commit.id) {
                continue;
            } else if self.is_local(commit)? {
                found.push((commit, change));
            } else if self.is_upstreams(change) {
                break;
            } else if change.before.is_none() && commit.changes.iter().any(|other| other.after.is_none()) {
                let moved =
                    self.pair.scratch.renames(&commit.id)?.into_iter().find(|(_, new)| *new == change.path);
                steps = moved.and_then(|(old, _)| self.here.get(old.as_str()).cloned()).unwrap_or_default();
            }
        }
        Ok(found)
    }

    /// Takes local changes out and puts skipped ones in, until the file is one of `goals`.
    fn undo(&self, drift: &Change, goals: &[Option<&Entry>]) -> Result<Option<(Cause, Vec<&'a Logged>)>> {
        let (scratch, theirs) = (&self.pair.scratch, self.upstream_steps(&drift.path));
        let take_out =
            |(commit, change): Step<'a>| (Cause::LocalCommits, commit, &change.after, &change.before);
        let put_in = |&(commit, change): &Step<'a>| (Cause::Skipped, commit, &change.before, &change.after);
        let is_skipped = |id: &String| self.skipped.contains(id) && !self.after_base.contains(id);
        let local = self.local_steps(&drift.path)?.into_iter().map(take_out);
        let skipped = theirs.iter().filter(|(commit, _)| is_skipped(&commit.id)).map(put_in);

        let (mut file, mut has_gaps, mut commits) = (drift.after.clone(), false, Vec::new());
        for (cause, commit, from, to) in local.chain(skipped) {
            commits.insert(0, commit);
            match merge(scratch, [from.as_ref(), file.as_ref(), to.as_ref()], MARKER_SIZE)? {
                Merged::Clean(merged) => file = merged,
                Merged::Lines { text, mode } => {
                    file = Some(Entry { mode, id: scratch.write_blob(with_gaps(&text))? });
                    has_gaps = true;
                }
                // The change was to the file as a whole, so no part of it is left to compare.
                Merged::Whole if to.is_some() == drift.before.is_some() => return Ok(Some((cause, commits))),
                Merged::Whole => return Ok(None),
            }
            let mut reached = goals.contains(&file.as_ref());
            if let Some(file) = file.as_ref().filter(|_| has_gaps) {
                for goal in goals.iter().flatten().filter(|goal| goal.mode == file.mode) {
                    reached |= fits(&scratch.read_text(file)?, ANY_LINES, &scratch.read_text(goal)?);
                }
            }
            // A file that one side deleted and the other changed stayed as it was here.
            let deleted_upstream = theirs.iter().any(|(_, step)| step.after.is_none());
            let stayed = drift.after.is_none() && from.is_none() || goals == [None] && deleted_upstream;
            if reached || stayed && cause == Cause::LocalCommits {
                return Ok(Some((cause, commits)));
            }
        }
        Ok(None)
    }

    fn blame(&self, drift: &Change) -> (Cause, Vec<&'a Logged>) {
        let steps = self.upstream_steps(&drift.path).iter();
        let taken: Vec<_> = steps.filter(|(commit, _)| !self.after_base.contains(&commit.id)).collect();
        let last_here = self.here.get(drift.path.as_str()).and_then(|steps| steps.last());
        let stale_since = taken.iter().rposition(|(_, change)| change.before == drift.after);
        match (stale_since, last_here) {
            (Some(first), _) if drift.after.is_some() || last_here.is_none() => {
                (Cause::MissedUpstream, taken[first..].iter().map(|(commit, _)| *commit).collect())
            }
            (_, Some((commit, _))) if !self.pair.here.repository.shallow => (Cause::Altered, vec![*commit]),
            _ => (Cause::Unknown, Vec::new()),
        }
    }
}

/// Merged text with [`ANY_LINES`] in place of each conflict.
fn with_gaps(merged: &[u8]) -> Vec<u8> {
    let (mut text, mut in_conflict) = (Vec::new(), false);
    for line in merged.split_inclusive(|&byte| byte == b'\n') {
        if line.starts_with(&[b'<'; MARKER_SIZE]) {
            in_conflict = true;
            text.extend(ANY_LINES.as_bytes());
        } else if line.starts_with(&[b'>'; MARKER_SIZE]) {
            in_conflict = false;
        } else if !in_conflict {
            text.extend(line);
        }
    }
    text
}
