//! Which upstream commit a copy is, from the ids of its files alone.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ggml_harness_reports::sync::Identified;
use ggml_harness_vocabulary::Result;

use super::pair::Pair;
use super::queue::Queue;

/// A file of the copy, and what upstream has in its place at the commit being looked at.
type Differing<'a> = BTreeMap<&'a str, Option<&'a str>>;

/// The most commits among which lines are counted to break a tie.
const MOST_TIES: usize = 40;

pub struct Match {
    pub identified: Identified,
    /// No later commit changes a file that the copy shares with upstream.
    pub reaches_tip: bool,
    /// Files whose content upstream has never had.
    pub unknown: BTreeSet<String>,
}

pub fn identify(pair: &Pair, queue: &Queue) -> Result<Option<Match>> {
    let Pair { scratch, here, upstream, route, .. } = pair;
    let history = scratch.log(&["--first-parent", &upstream.commit], &route.upstream_paths())?;
    let history = route.carry_commits(history);
    let changes = || history.iter().flat_map(|commit| &commit.changes);
    // A file that upstream has never had says nothing about which upstream this is.
    let copy: HashMap<&str, &str> = changes()
        .filter_map(|change| Some((change.path.as_str(), here.files.get(&change.path)?.id.as_str())))
        .collect();

    // Nor does a patched one, at first: a patch that is taken from upstream's future makes it look newer.
    let edits = queue.edits(route);
    let votes = |files: &Differing| {
        files.len() - edits.keys().filter(|path| files.contains_key(path.as_str())).count()
    };

    let mut differing: Differing = copy.keys().map(|&path| (path, None)).collect();
    let mut unknown: BTreeSet<&str> =
        copy.keys().copied().filter(|path| !edits.contains_key(*path)).collect();
    let mut best: Vec<(usize, Differing)> = Vec::new();
    let (voters, mut last_best) = (votes(&differing), 0);
    let mut fewest = voters;
    for (index, commit) in history.iter().enumerate() {
        for change in commit.changes.iter().filter(|change| copy.contains_key(change.path.as_str())) {
            let (path, id) = (change.path.as_str(), change.after.as_ref().map(|entry| entry.id.as_str()));
            if id == Some(copy[path]) {
                differing.remove(path);
                unknown.remove(path);
            } else {
                differing.insert(path, id);
            }
        }
        if votes(&differing) < fewest {
            fewest = votes(&differing);
            best.clear();
        } else if votes(&differing) > fewest || best.is_empty() {
            continue;
        }
        if best.last().is_none_or(|(_, files)| *files != differing || last_best + 1 != index) {
            best.push((index, differing.clone()));
        }
        last_best = index;
    }
    if best.is_empty() {
        return Ok(None);
    }

    // The candidates differ only in files that were edited here, so the nearest text decides. Of
    // equals the oldest is taken, since a commit wrongly thought to be here would never arrive.
    let (mut distances, mut ranked) = (HashMap::new(), Vec::new());
    let is_disputed = |&(&path, id): &(&&str, &_)| best.iter().any(|(_, other)| other.get(path) != Some(id));
    for (index, files) in best.iter().rev().take(MOST_TIES) {
        let mut total = 0;
        for (&path, &id) in files.iter().filter(is_disputed) {
            if let Entry::Vacant(unmeasured) = distances.entry((path, id)) {
                let edits = edits.get(path).map_or(&[][..], Vec::as_slice);
                unmeasured.insert(distance(pair, copy[path], edits, id)?);
            }
            total += distances[&(path, id)];
        }
        ranked.push((total, *index));
    }
    let first = ranked.into_iter().min().map_or(0, |(_, index)| index);
    let touches_copy =
        |index: &usize| history[*index].changes.iter().any(|change| copy.contains_key(change.path.as_str()));
    let last = (first + 1..history.len()).find(touches_copy).unwrap_or(history.len()) - 1;
    let identified = Identified {
        first: history[first].id.clone(),
        last: history[last].id.clone(),
        score: 1.0 - fewest as f64 / voters as f64,
        files: voters,
        unknown_files: unknown.len(),
        newer_than_upstream: false,
    };
    let unknown = unknown.into_iter().map(str::to_owned).collect();
    Ok(Some(Match { identified, reaches_tip: last_best + 1 == history.len(), unknown }))
}

/// How many lines are in only one of two files, once `edits` are taken out of ours.
fn distance(pair: &Pair, ours: &str, edits: &[(&[u8], isize)], theirs: Option<&str>) -> Result<usize> {
    let mut surplus: HashMap<&[u8], isize> = HashMap::new();
    let contents = pair.scratch.read_all([Some(ours), theirs].into_iter().flatten())?;
    for (content, sign) in contents.iter().zip([1, -1]) {
        for line in content.split(|&byte| byte == b'\n') {
            *surplus.entry(line).or_default() += sign;
        }
    }
    for (line, sign) in edits {
        *surplus.entry(line).or_default() -= sign;
    }
    Ok(surplus.values().map(|count| count.unsigned_abs()).sum())
}
