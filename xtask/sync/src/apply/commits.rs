//! Makes the receiver's commits in the scratch repository, by writing trees. The result depends
//! only on the journal, so continuing is making them all again.

use std::io::Write;

use ggml_harness_vocabulary::{Failure, Result, ensure};

use super::journal::Journal;
use crate::drift::SKIPPED;
use crate::merge::{MARKER_SIZE, Merged, merge};
use crate::pair::Pair;
use crate::scratch::{Change, Entry, Files, Logged, PARTIAL_CLONE, PLAIN_MODE, SUBMODULE_MODE, differences};
use crate::{marker, numbering};

const BRANCH: &str = "refs/heads/sync";

pub struct Conflict {
    pub path: String,
    /// The base, the receiver's and upstream's.
    pub sides: [Option<Entry>; 3],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Taken,
    /// It began here, or came by another way.
    AlreadyHere,
    Skipped,
    Conflicts,
}

pub struct CommitWriter<'a> {
    pair: &'a Pair,
    committer: &'a str,
    /// The receiver's whole tree, after the commits so far.
    pub files: Files,
    /// For `git fast-import`.
    stream: Vec<u8>,
    pub fates: Vec<(Logged, Fate)>,
    /// Those of the last commit in `fates`.
    pub conflicts: Vec<Conflict>,
}

impl<'a> CommitWriter<'a> {
    pub fn start(pair: &'a Pair, committer: &'a str) -> Self {
        let stream = format!("reset {BRANCH}\nfrom {}\n\n", pair.here.commit).into_bytes();
        let files = pair.here.files.clone();
        Self { pair, committer, files, stream, fates: Vec::new(), conflicts: Vec::new() }
    }

    /// Takes upstream's commits after `base`, up to the first that conflicts.
    pub fn take_since(&mut self, base: &str, journal: &Journal) -> Result<()> {
        let Pair { scratch, route, .. } = self.pair;
        if route.is_submodule {
            return Ok(());
        }
        let mut commits =
            self.pair.upstream_since(base, &[route.upstream_paths(), route.side_files()].concat())?;
        commits.retain(|commit| commit.changes.iter().any(|change| self.destination(&change.path).is_some()));
        let objects = scratch.read_all(commits.iter().map(|commit| commit.id.as_str()))?;
        for (commit, object) in commits.into_iter().zip(objects) {
            let fate = if route.is_returning(&commit) || self.pair.is_here(&commit)? {
                Fate::AlreadyHere
            } else if journal.skip.contains(&commit.id) {
                Fate::Skipped
            } else {
                let changes = match journal.resolved.get(&commit.id) {
                    Some(tree) => differences(&self.files, &scratch.files(tree)?),
                    None => self.merge_commit(&commit)?,
                };
                let fate = match changes.is_empty() {
                    _ if !self.conflicts.is_empty() => Fate::Conflicts,
                    true => Fate::AlreadyHere,
                    false => Fate::Taken,
                };
                self.commit_as(&object, changes)?;
                fate
            };
            self.fates.push((commit, fate));
            if fate == Fate::Conflicts {
                break;
            }
        }
        Ok(())
    }

    /// A side file travels only to a receiver that has it.
    fn destination(&self, path: &str) -> Option<String> {
        let route = &self.pair.route;
        let side_file =
            || route.side_files().into_iter().find(|file| file == path && self.files.contains_key(file));
        route.destination(path).or_else(side_file)
    }

    fn merge_commit(&mut self, commit: &Logged) -> Result<Vec<Change>> {
        let scratch = &self.pair.scratch;
        let mut steps = Vec::new();
        for Change { path, before, after } in commit.changes.iter().cloned() {
            let Some(path) = self.destination(&path) else { continue };
            steps.push((path.clone(), [before, self.files.get(&path).cloned(), after]));
        }
        if steps.iter().any(|(_, [base, ours, theirs])| theirs.is_none() && ours.is_some() && ours != base) {
            self.follow_renames(commit, &mut steps)?;
        }

        let mut changes = Vec::new();
        for (path, sides) in steps {
            let merged = merge(scratch, sides.each_ref().map(Option::as_ref), MARKER_SIZE)?;
            if !matches!(merged, Merged::Clean(_)) {
                self.conflicts.push(Conflict { path: path.clone(), sides: sides.clone() });
            }
            let after = match (merged, sides) {
                (Merged::Clean(entry), _) => entry,
                (Merged::Lines { text, mode }, _) => Some(Entry { mode, id: scratch.write_blob(text)? }),
                (Merged::Whole, [_, ours, theirs]) => ours.or(theirs),
            };
            let before = self.files.get(&path).cloned();
            changes.extend((before != after).then_some(Change { path, before, after }));
        }
        Ok(changes)
    }

    /// Local changes go with a file that upstream moves.
    fn follow_renames(&self, commit: &Logged, steps: &mut [(String, [Option<Entry>; 3])]) -> Result<()> {
        for (old, new) in self.pair.scratch.renames(&commit.id)? {
            let position =
                |path: &str| steps.iter().position(|step| Some(&step.0) == self.destination(path).as_ref());
            if let (Some(old), Some(new)) = (position(&old), position(&new))
                && steps[old].1[1].is_some()
                && steps[new].1[1].is_none()
            {
                let [base, ours, _] = std::mem::take(&mut steps[old].1);
                (steps[new].1[0], steps[new].1[1]) = (base, ours);
            }
        }
        Ok(())
    }

    /// Commits with the author, date, encoding and message of an upstream commit object.
    fn commit_as(&mut self, object: &[u8], changes: Vec<Change>) -> Result<()> {
        let end = object.windows(2).position(|pair| pair == b"\n\n").unwrap_or(object.len());
        let header =
            |name: &[u8]| object[..end].split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name));
        let message = numbering::rewrite(object.get(end + 2..).unwrap_or_default(), self.pair.route.sender);
        let author = header(b"author ").ok_or(Failure::machine("a commit has no author"))?;
        self.write(author, header(b"encoding "), &message, changes)
    }

    /// Commits in the user's own name.
    pub fn commit(&mut self, message: &str, changes: Vec<Change>) -> Result<()> {
        self.write(self.committer.as_bytes(), None, message.as_bytes(), changes)
    }

    fn write(
        &mut self,
        author: &[u8],
        encoding: Option<&[u8]>,
        message: &[u8],
        mut changes: Vec<Change>,
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let stream = &mut self.stream;
        stream.extend([format!("commit {BRANCH}\nauthor ").as_bytes(), author, b"\n"].concat());
        writeln!(stream, "committer {}", self.committer)?;
        stream.extend(encoding.into_iter().flat_map(|name| [b"encoding ", name, b"\n"].concat()));
        stream.extend([format!("data {}\n", message.len()).as_bytes(), message, b"\n"].concat());
        // Deletions go first, for a file that becomes a folder.
        changes.sort_by_key(|change| change.after.is_some());
        for Change { path, after, .. } in changes {
            ensure!(!path.contains(char::REPLACEMENT_CHARACTER), Usage, "the name {path} is not UTF-8");
            if let Some(entry) = after {
                writeln!(stream, "M {} {} {}", entry.mode, entry.id, quoted(&path))?;
                self.files.insert(path, entry);
            } else {
                writeln!(stream, "D {}", quoted(&path))?;
                self.files.remove(&path);
            }
        }
        Ok(())
    }

    /// The `sync : <sender>` commit. It names what was skipped, so that a later check knows why.
    pub fn move_marker(&mut self) -> Result<()> {
        let Pair { scratch, upstream, route, .. } = self.pair;
        let (path, after) = match &route.marker_file {
            _ if route.is_submodule => {
                (&route.folder, Entry { mode: SUBMODULE_MODE.into(), id: upstream.commit.clone() })
            }
            None => return Ok(()),
            Some(path) => {
                let lost = |how| Failure::Usage(format!("the marker was {how} while resolving a conflict"));
                let entry = self.files.get(path).ok_or_else(|| lost("deleted"))?;
                let bytes = scratch.read_all([entry.id.as_str()])?.remove(0);
                let mut text = String::from_utf8(bytes).map_err(Failure::usage)?;
                let span = marker::span(route, &text)?.ok_or_else(|| lost("emptied"))?;
                text.replace_range(span, &upstream.commit);
                let mode = if entry.mode.starts_with("100") { entry.mode.clone() } else { PLAIN_MODE.into() };
                (path, Entry { mode, id: scratch.write_blob(text.into_bytes())? })
            }
        };
        let sender = numbering::full_name(route.sender);
        let skipped = self.fates.iter().filter(|(_, fate)| *fate == Fate::Skipped);
        let trailers: String = skipped.map(|(commit, _)| format!("{SKIPPED}: {}\n", commit.id)).collect();
        let message = format!("sync : {sender}\n\n{trailers}").trim_end().to_owned() + "\n";
        let change = Change { path: path.clone(), before: self.files.get(path).cloned(), after: Some(after) };
        self.commit(&message, (change.before != change.after).then_some(change).into_iter().collect())
    }

    /// Writes the commits, and returns the last.
    pub fn finish(&self) -> Result<String> {
        let scratch = &self.pair.scratch;
        let import = scratch.git(["fast-import", "--quiet", "--force", "--date-format=raw-permissive"]);
        import.input(self.stream.clone()).bytes().map_err(|error| match error.to_string() {
            text if text.contains("Blob not found") => Failure::usage(PARTIAL_CLONE),
            _ => error,
        })?;
        scratch.git(["rev-parse", BRANCH]).text()
    }
}

/// A path as git's line-based inputs take it.
pub fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
