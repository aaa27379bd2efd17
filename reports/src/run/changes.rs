//! The lines that differ from the base, and whether any case executed them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::RunRecord;

/// Changed lines that lie this close together are one edit.
const MOST_GAP: u32 = 3;

/// Of several variants or shards, the one that got furthest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineState {
    /// It is a declaration, a macro, a GPU's code, or code that the builds leave out.
    NoCode,
    NotExecuted,
    Executed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedLine {
    /// From the current folder if it lies there, and otherwise from ggml's root.
    pub file: String,
    pub line: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    pub state: LineState,
}

pub(super) fn merge(records: &[RunRecord]) -> Vec<ChangedLine> {
    let mut by_place = BTreeMap::<_, ChangedLine>::new();
    for line in records.iter().flat_map(|record| &record.changed_lines) {
        let kept = by_place.entry((&line.file, line.line)).or_insert_with(|| line.clone());
        kept.state = kept.state.max(line.state);
    }
    by_place.into_values().collect()
}

/// Neighbouring changed lines of which nothing shows that they ran.
pub(super) struct Untested<'a> {
    pub first: &'a ChangedLine,
    pub last: u32,
}

impl Untested<'_> {
    pub fn reason(&self) -> &'static str {
        match self.first.state {
            LineState::NoCode => "no CPU code of its own in these builds, so nothing shows that it ran",
            _ => "no case executed it",
        }
    }

    pub fn text(&self) -> String {
        format!("{}: {}", self.place(), self.reason())
    }

    pub fn place(&self) -> String {
        let ChangedLine { file, line, function, .. } = self.first;
        let last = if self.last > *line { format!("-{}", self.last) } else { String::new() };
        let function = function.as_ref().map_or(String::new(), |name| format!(", in {name}"));
        format!("{file}:{line}{last}{function}")
    }
}

/// Those that have code come first. A line without code goes by the rest of its edit.
pub(super) fn untested(record: &RunRecord) -> Vec<Untested<'_>> {
    let is_next = |a: &ChangedLine, b: &ChangedLine| {
        (&a.file, &a.function) == (&b.file, &b.function) && b.line.saturating_sub(a.line) <= MOST_GAP
    };
    let mut all = Vec::new();
    for edit in record.changed_lines.chunk_by(is_next) {
        let has_code = edit.iter().any(|it| it.state != LineState::NoCode);
        let telling = Vec::from_iter(edit.iter().filter(|it| !has_code || it.state != LineState::NoCode));
        let runs =
            telling.chunk_by(|a, b| a.state == b.state).filter(|run| run[0].state != LineState::Executed);
        all.extend(runs.map(|run| Untested { first: run[0], last: run[run.len() - 1].line }));
    }
    all.sort_by_key(|it| it.first.state == LineState::NoCode);
    all
}

/// Nothing if the run watched no changed line.
pub(super) fn tally(record: &RunRecord) -> Option<String> {
    let count = |state| record.changed_lines.iter().filter(|it| it.state == state).count();
    let [executed, missed, no_code] =
        [LineState::Executed, LineState::NotExecuted, LineState::NoCode].map(count);
    let tally =
        format!("changed lines: {executed} executed, {missed} not executed, {no_code} with no CPU code");
    Some(tally).filter(|_| !record.changed_lines.is_empty())
}

#[cfg(test)]
mod tests {
    use super::LineState::*;
    use super::*;

    fn record(lines: &[(u32, LineState)]) -> RunRecord {
        let line =
            |&(line, state)| ChangedLine { file: "a.c".into(), line, function: Some("f".into()), state };
        RunRecord { changed_lines: lines.iter().map(line).collect(), ..RunRecord::default() }
    }

    #[test]
    fn a_line_is_untested_only_if_no_part_of_the_run_executed_it() {
        let first = record(&[(1, NoCode), (20, NoCode), (21, NotExecuted), (22, NotExecuted), (24, NoCode)]);
        let second = record(&[(21, Executed), (22, NoCode), (24, NotExecuted)]);
        let merged = RunRecord { changed_lines: merge(&[first, second]), ..RunRecord::default() };
        let spans =
            Vec::from_iter(untested(&merged).iter().map(|it| (it.first.line, it.last, it.first.state)));
        assert_eq!(spans, [(22, 24, NotExecuted), (1, 1, NoCode)]);
    }
}
