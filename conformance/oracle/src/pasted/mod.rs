//! Reads what `test-backend-ops` printed, as cases with the same types, shapes and strides.

mod line;
mod log;
mod ops;
#[cfg(test)]
mod tests;
mod view;

use std::collections::BTreeSet;

use self::line::Line;
use self::log::Entry;
use crate::case::Case;

/// It runs on every core, and a case needs a number.
const THREADS: usize = 4;

/// One test or case that a text names.
#[derive(Debug)]
pub struct Pasted {
    /// As `OP(keys)`, without what surrounds it.
    pub text: String,
    /// It is one of our own names, and no line of `test-backend-ops`.
    pub is_own: bool,
    pub case: Result<Case, String>,
    /// What the line has and the case lacks.
    pub left_out: Vec<String>,
}

/// The lines of a log that are to be run.
#[derive(Debug)]
pub struct Log {
    /// They are those that failed. Otherwise none did, and they are all.
    pub has_failures: bool,
    pub lines: Vec<Pasted>,
}

/// All that an argument names, in order. There is at least one.
pub fn read(text: &str) -> Vec<Pasted> {
    let entries = log::entries(text);
    if entries.is_empty() || text.parse::<Case>().is_ok() {
        return vec![Pasted::own(text.trim().to_owned())];
    }
    entries.iter().map(Pasted::of).collect()
}

/// Each distinct line that failed, or else each distinct line.
pub fn read_log(text: &str) -> Log {
    let mut entries = log::entries(text);
    let (has_failures, mut seen) = (entries.iter().any(|entry| entry.has_failed), BTreeSet::new());
    entries.retain(|entry| entry.has_failed == has_failures && seen.insert(entry.to_string()));
    Log { has_failures, lines: entries.iter().map(Pasted::of).collect() }
}

impl Pasted {
    fn own(text: String) -> Self {
        let case = text.parse::<Case>().map_err(|error| error.to_string());
        Self { text, is_own: true, case, left_out: Vec::new() }
    }

    fn of(entry: &Entry) -> Self {
        let text = entry.to_string();
        if entry.is_cut {
            return Self { text, is_own: false, case: Err("it is cut off".to_owned()), left_out: Vec::new() };
        }
        let line = Line::new(&entry.op, &entry.keys);
        let case = ops::translate(&line);
        if is_own_name(entry, &line) {
            return Self::own(text);
        }
        Self { text, is_own: false, case, left_out: line.left_out() }
    }
}

/// Both are written `OP(key=value,...)`, so they are told apart by the keys that the translation read.
fn is_own_name(entry: &Entry, line: &Line) -> bool {
    let Some(op) = crate::ops::all().iter().find(|op| op.name.eq_ignore_ascii_case(&entry.op)) else {
        return entry.is_alone && !ops::has_translation(&entry.op);
    };
    let is_ours = |key: &str| op.position(key).is_some();
    let has_their_key = line.keys().any(|(key, is_read)| is_read && !is_ours(key));
    let has_our_key = line.keys().any(|(_, is_read)| !is_read) && line.keys().all(|(key, _)| is_ours(key));
    line.has("seed") || has_our_key || entry.is_alone && !has_their_key
}
