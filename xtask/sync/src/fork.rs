//! A marker or a submodule that names a commit of a fork: what the fork has of its own.

use ggml_harness_reports::sync::{Cause, Drift, MarkerState, SyncRecord};
use ggml_harness_vocabulary::Result;

use super::drift::status;
use super::numbering::listed;
use super::pair::Pair;
use super::scratch::{Change, Logged, differences};

/// The fork's commits are not upstream, so they count as local. A submodule's files are those of its pin, so
/// its drift is against the commit at which the fork left upstream.
pub fn add_own_commits(pair: &Pair, record: &mut SyncRecord) -> Result<()> {
    let Pair { scratch, route, upstream, .. } = pair;
    let is_forked = record.marker_state == MarkerState::NotAncestor && record.equivalent_commit.is_none();
    let Some(marker) = record.marker.as_ref().filter(|_| is_forked) else { return Ok(()) };
    let range = format!("{}..{marker}", upstream.commit);
    let own = route.carry_commits(scratch.log(&["--no-merges", &range], &route.upstream_paths())?);
    if let Some(local) = &mut record.local_not_upstream {
        local.splice(..0, own.iter().map(listed));
    }
    if !route.is_submodule {
        return Ok(());
    }
    let explain = |change: Change| {
        let touches = |commit: &&Logged| commit.changes.iter().any(|other| other.path == change.path);
        let commits: Vec<_> = own.iter().filter(touches).map(listed).collect();
        // Only a merge changes a file in no commit of its own.
        let cause = if commits.is_empty() { Cause::Unknown } else { Cause::LocalCommits };
        let (status, explained) = (status(&change), cause.explains());
        Drift { path: change.path, status, explained, cause, commits, patches: Vec::new() }
    };
    let library = |commit: &str| scratch.files(commit).map(|files| route.carry(&files));
    record.drift = match &record.merge_base {
        Some(start) => {
            Some(differences(&library(start)?, &library(marker)?).into_iter().map(explain).collect())
        }
        None => None,
    };
    Ok(())
}
