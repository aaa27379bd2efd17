//! Works out a repository's whole state against its upstream.

use std::collections::{BTreeSet, HashSet};

use ggml_harness_backends::context::Context;
use ggml_harness_reports::sync::{Cause, Commit, FORMAT, Place, Style, SyncRecord};
use ggml_harness_vocabulary::Result;
use ggml_harness_vocabulary::git::without_credentials;
use itertools::Itertools;

use super::identify::{Match, identify};
use super::numbering::{HUB, full_name, listed};
use super::pair::{Pair, Repositories};
use super::queue::Queue;
use super::route::{Snapshot, submodules};
use super::scratch::Logged;
use super::{drift, fork, marker};

/// Below this share of matching files, a copy is not taken to be any upstream commit.
const LEAST_SCORE: f64 = 0.5;
/// A copy is newer than upstream's tip if this share of its files is unknown and unexplained.
const NEWER_SHARE: f64 = 0.1;

pub struct Survey {
    pub record: SyncRecord,
    /// The upstream commit that the repository holds, if that is known.
    pub base: Option<String>,
    pub queue: Queue,
    pub reverse_marker: Option<String>,
}

/// The state of the repository at `revision`. Uncommitted changes are not looked at.
pub fn check(context: &Context, repositories: &Repositories, revision: &str) -> Result<SyncRecord> {
    Ok(survey(&mut repositories.open(context, revision)?)?.record)
}

pub fn survey(pair: &mut Pair) -> Result<Survey> {
    let mut record = heading(pair)?;
    let mut base = marker::read(pair, &mut record)?;
    let reverse_marker = marker::reverse(pair, &mut record)?;
    let queue = Queue::find(pair)?;

    let mut matched = None;
    if base.is_none() && !pair.route.is_submodule && !pair.upstream.repository.shallow {
        matched = identify(pair, &queue)?;
        // Beside a marker that is broken, the match is only a hint for mending it.
        if pair.route.marker_file.is_none() {
            let likely = matched.as_ref().filter(|found| found.identified.score >= LEAST_SCORE);
            base = likely.map(|found| found.identified.first.clone());
            if base.is_none() {
                record.problems.push(unidentified(matched.as_mut()));
            }
        }
    }
    if let Some(base) = &base {
        record.drift = Some(Vec::new());
        if !pair.route.is_submodule {
            leave_out(pair, base, &queue)?;
            let (changes, ignored) = drift::compare(pair, base)?;
            record.drift = Some(drift::explain(pair, base, &changes, &queue, reverse_marker.as_deref())?);
            record.ignored = ignored;
        }
        record.left_out = pair.route.excluded.clone();
        if !pair.upstream.repository.shallow {
            list_pending(pair, base, &mut record)?;
        }
    }
    record.patches = queue.apply(pair, &pair.upstream.commit)?.states;
    if !pair.upstream.repository.shallow && !pair.here.repository.shallow {
        list_local(pair, reverse_marker.as_deref(), &mut record)?;
    }
    fork::add_own_commits(pair, &mut record)?;
    if let Some(found) = matched.as_mut().filter(|found| found.reaches_tip && base.is_some()) {
        let strange = record.unexplained().filter(|drift| found.unknown.contains(&drift.path)).count();
        if strange > 1 && strange as f64 >= NEWER_SHARE * found.identified.files as f64 {
            record.problems.push(unidentified(Some(found)));
            (record.pending, record.drift, record.local_not_upstream, base) = (None, None, None, None);
        }
    }
    record.identified = matched.map(|found| found.identified);
    Ok(Survey { record, base, queue, reverse_marker })
}

fn heading(pair: &Pair) -> Result<SyncRecord> {
    let Pair { scratch, here, upstream, route, .. } = pair;
    let place = |side: &Snapshot, project: Option<&str>, folder: &str| Place {
        name: project.map_or_else(|| side.repository.folder_name(), full_name),
        commit: side.commit.clone(),
        folder: folder.to_owned(),
    };
    let advice = "run `git fetch --unshallow` there, or check out with `fetch-depth: 0`";
    let shallow = [&here.repository, &upstream.repository].into_iter().filter(|side| side.shallow);
    let problems = shallow.map(|side| format!("{} is a shallow clone: {advice}", side.root.display()));
    let url = if route.is_submodule { submodules(scratch, here)?.remove(&route.folder) } else { None };
    Ok(SyncRecord {
        format: FORMAT,
        repository: place(here, route.receiver, &route.folder),
        upstream: place(upstream, Some(route.sender), &route.upstream_folder),
        style: if route.is_submodule { Style::Submodule } else { Style::Copy },
        submodule_url: url.as_deref().map(without_credentials),
        marker_file: route.marker_file.clone(),
        problems: problems.collect(),
        ..SyncRecord::default()
    })
}

fn unidentified(best: Option<&mut Match>) -> String {
    match best {
        Some(Match { identified, reaches_tip: true, .. }) => {
            identified.newer_than_upstream = true;
            let (unknown, files) = (identified.unknown_files, identified.files);
            format!("the copy seems newer than this upstream, which never had {unknown} of its {files} files")
        }
        Some(_) => "there is no marker, and under half of the files match any one upstream commit".into(),
        None => {
            "there is no marker, and no file matches one of upstream's: were the line endings changed?".into()
        }
    }
}

fn leave_out(pair: &mut Pair, base: &str, queue: &Queue) -> Result<()> {
    let route = &pair.route;
    if route.layout.exclude.is_none() && queue.allows_subset(route) {
        let changes = pair.history()?.iter().flat_map(|commit| &commit.changes);
        let held: HashSet<&str> = changes.map(|change| change.path.as_str()).collect();
        pair.route.excluded =
            route.left_out(&pair.scratch.files(base)?, &pair.here.files, |path| held.contains(path));
    }
    Ok(())
}

fn list_pending(pair: &Pair, base: &str, record: &mut SyncRecord) -> Result<()> {
    let Pair { upstream, route, .. } = pair;
    let library = upstream.files.keys().filter_map(|path| route.in_library(path));
    let backends: BTreeSet<&str> =
        library.filter_map(|path| Some(path.strip_prefix("src/ggml-")?.split_once('/')?.0)).collect();
    let (mut pending, mut returning) = (Vec::new(), Vec::new());
    for commit in route.carry_commits(pair.upstream_since(base, &route.upstream_paths())?) {
        let is_here = !route.is_submodule && pair.is_here(&commit)?;
        // What the hub already has, it sent: only the number that says so was lost on the way.
        if route.is_returning(&commit) || is_here && route.receiver == Some(HUB) {
            returning.push(listed(&commit));
            continue;
        }
        record.pending_already_here.extend(is_here.then(|| commit.id.clone()));
        let backend = backend(&commit, &backends).to_owned();
        record.pending_by_backend.entry(backend).or_default().push(commit.id.clone());
        pending.push(listed(&commit));
    }
    record.commits_since_marker = Some(pair.ids(base, &upstream.commit)?.len());
    (record.pending, record.returning) = (Some(pending), Some(returning));
    Ok(())
}

/// The one backend whose files a commit changes, else `core` or `several`.
fn backend<'a>(commit: &Logged, backends: &BTreeSet<&'a str>) -> &'a str {
    let of_path = |path: &str| {
        let names = path.split('/').filter_map(|part| part.strip_prefix("ggml-")?.split('.').next());
        names.filter_map(|name| backends.get(name).copied()).next()
    };
    let touched = commit.changes.iter().filter_map(|change| of_path(&change.path));
    touched.dedup().at_most_one().map_or("several", |only| only.unwrap_or("core"))
}

fn list_local(pair: &Pair, reverse_marker: Option<&str>, record: &mut SyncRecord) -> Result<()> {
    let candidates = match (reverse_marker, &record.drift) {
        (Some(marker), _) => pair.commits(&format!("{marker}..{}", pair.here.commit))?,
        (None, None) => return Ok(()),
        // Nothing says how far upstream has looked, so the commits that count are those still in effect.
        (None, Some(drift)) => {
            let ours = drift.iter().filter(|one| matches!(one.cause, Cause::LocalCommits | Cause::Skipped));
            let in_effect: HashSet<_> = ours.flat_map(|one| &one.commits).map(|one| &one.commit).collect();
            let history = if in_effect.is_empty() { &[][..] } else { pair.history()? };
            history.iter().filter(|commit| in_effect.contains(&commit.id)).cloned().collect()
        }
    };
    let (mut local, mut twinned) = (Vec::new(), Vec::new());
    for commit in candidates.iter().filter(|commit| !pair.route.is_tagged_import(commit)) {
        match pair.upstream_twin(commit)? {
            Some(twin) => twinned.push(Commit { upstream_twin: Some(twin.to_owned()), ..listed(commit) }),
            None => local.push(listed(commit)),
        }
    }
    (record.local_not_upstream, record.looks_local_but_is_upstream) = (Some(local), Some(twinned));
    Ok(())
}
