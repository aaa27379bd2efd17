//! The marker: the upstream commit that a repository claims to hold.

use std::ops::Range;

use ggml_harness_reports::sync::{MarkerState, SyncRecord};
use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{Failure, Result};
use regex::Regex;

use super::pair::Pair;
use super::route::{self, SyncRoute};

/// Where the revision is in the marker file's text.
pub fn span(route: &SyncRoute, text: &str) -> Result<Option<Range<usize>>> {
    if let Some(pattern) = &route.layout.marker_pattern {
        let found = Regex::new(pattern).map_err(Failure::usage)?.captures(text);
        return Ok(found.and_then(|found| Some(found.get(1)?.range())));
    }
    let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let start = text.find(|c| !is_blank(c));
    Ok(start.map(|start| start..text.trim_end_matches(is_blank).len()))
}

/// A commit or a tag. A branch is neither, since it moves.
fn resolve(repository: &Repository, marker: &str) -> Result<Option<String>> {
    if marker.len() >= 7 && marker.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        repository.find_commit(marker)
    } else if marker.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/+".contains(&byte)) {
        repository.find_commit(&format!("refs/tags/{marker}"))
    } else {
        Ok(None)
    }
}

/// Records the marker's state. Returns the upstream commit that stands for it.
pub fn read(pair: &Pair, record: &mut SyncRecord) -> Result<Option<String>> {
    let Pair { scratch, here, upstream, route, .. } = pair;
    let file = route.marker_file.as_deref().unwrap_or("the submodule");
    let marker = if route.is_submodule {
        here.files[&route.folder].id.clone()
    } else if let Some(entry) = route.marker_file.as_ref().and_then(|file| here.files.get(file)) {
        let text = scratch.read_text(entry)?;
        let Some(span) = span(route, &text)? else {
            record.marker_state = MarkerState::Empty;
            let why =
                if text.trim().is_empty() { "is empty" } else { "has nothing that matches `marker_pattern`" };
            record.problems.push(format!("the marker {file} {why}"));
            return Ok(None);
        };
        text[span].to_owned()
    } else {
        record.problems.extend(route.marker_file.iter().map(|file| format!("the marker {file} is absent")));
        return Ok(None);
    };

    let found = resolve(&upstream.repository, &marker)?;
    record.marker = Some(found.clone().unwrap_or(marker));
    record.marker_state = MarkerState::Unknown;
    let Some(commit) = found else {
        let why = if upstream.repository.shallow {
            "the shallow clone does not reach it"
        } else {
            "fetch upstream, or correct the marker"
        };
        record.problems.push(format!("{file} names a commit that is unknown upstream: {why}"));
        return Ok(None);
    };
    if scratch.git(["merge-base", "--is-ancestor", &commit, &upstream.commit]).text_if_yes()?.is_some() {
        record.marker_state = MarkerState::Ancestor;
        return Ok(Some(commit));
    } else if upstream.repository.shallow {
        return Ok(None);
    }

    record.marker_state = MarkerState::NotAncestor;
    record.merge_base = scratch.git(["merge-base", &commit, &upstream.commit]).text_if_yes()?;
    let tree = scratch.git(["rev-parse", &format!("{commit}^{{tree}}")]).text()?;
    let trees = scratch.git(["log", "--format=%T %H", &upstream.commit]).text()?;
    let same = trees.lines().find_map(|line| line.strip_prefix(&tree));
    record.equivalent_commit = same.map(|commit| commit.trim().to_owned());
    if same.is_none() {
        record.problems.push(if record.merge_base.as_ref() == Some(&upstream.commit) {
            "the marker is ahead of the upstream revision: update upstream, or give --upstream-rev".to_owned()
        } else {
            "the marker is off upstream's history, and no commit on it has the same tree".to_owned()
        });
    }
    Ok(Some(record.equivalent_commit.clone().unwrap_or(commit)))
}

/// Records upstream's marker for this repository. Returns the newest of its values that the repository
/// has, since a clone may be older than the marker.
pub fn reverse(pair: &Pair, record: &mut SyncRecord) -> Result<Option<String>> {
    let Pair { scratch, here, upstream, route, .. } = pair;
    let Some(file) = route.receiver.map(route::marker_file) else { return Ok(None) };
    let Some(entry) = upstream.files.get(&file) else { return Ok(None) };
    let named = scratch.read_text(entry)?.trim().to_owned();
    let usable = resolve(&here.repository, &named)?;
    record.reverse_marker = Some(named).filter(|named| !named.is_empty());
    if usable.is_some() || here.repository.shallow {
        return Ok(usable);
    }
    let history = scratch.log(&[&upstream.commit], &[file])?;
    let values = history.iter().rev().filter_map(|commit| commit.changes.first()?.after.as_ref());
    let resolved = values.map(|entry| resolve(&here.repository, scratch.read_text(entry)?.trim()));
    resolved.filter_map(Result::transpose).next().transpose()
}
