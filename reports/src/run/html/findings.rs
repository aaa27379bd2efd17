//! What the page says of a run's findings: its first lines, and the lists under them.

use itertools::Itertools;
use minijinja::{Value, context};
use serde_json::json;
use strum::IntoEnumIterator;

use super::Texts;
use crate::run::causes::{Cause, Standing};
use crate::run::finding::{Group, known_lines, replay_command};
use crate::run::overview::{base_hint, progress, settings, worst};
use crate::run::{Conclusion, LineState, RunRecord, VariantRecord, changes};
use crate::sheet::counted;

pub fn lead(record: &RunRecord) -> Value {
    let (group, words) = worst(record).unzip();
    let mut problems = record.problems();
    // The headline counts the findings.
    problems.retain(|problem| problem.outcome != Conclusion::Findings || group.is_none());
    let progress = group.as_ref().map_or(String::new(), |_| format!(". {}", progress(record)));
    let replay =
        |Group { finding, .. }| replay_command(record.header_of(&finding.variant), finding, &finding.variant);
    context! {
        problems => problems.iter().map(ToString::to_string).collect_vec(),
        worst => words,
        replay => group.and_then(replay),
        settings => settings(&record.header) + &progress,
    }
}

/// One for each [`Standing`], even if it is empty.
pub fn lists(record: &RunRecord, causes: &[Cause]) -> Vec<Value> {
    let has_base = record.header.base.is_some();
    let list = |standing: Standing| {
        let count: usize = causes.iter().filter(|it| it.standing == standing).map(|it| it.groups.len()).sum();
        let (id, kind, label) = match standing {
            Standing::Failing => ("new", "new", counted(count, "new failure")),
            Standing::Dropped => ("dropped", "new", format!("{count} dropped")),
            Standing::LessAccurate => ("less-accurate", "new", format!("{count} less accurate")),
            Standing::NotGating => ("not-gating", "known", format!("{count} not gating")),
            Standing::Fixed => ("fixed", "pass", format!("{count} fixed")),
            Standing::Known if has_base => ("known", "known", format!("{count} inherited")),
            Standing::Known => ("known", "known", format!("{count} known")),
        };
        let notes = match standing {
            Standing::Failing => Vec::from_iter(base_hint(record).map(|hint| format!("Hint: {hint}."))),
            Standing::Known => known_lines(record),
            _ => Vec::new(),
        };
        context! {
            id, kind, label, count, notes,
            number => standing as u8,
            heading => standing.heading(record),
            is_folded => standing == Standing::Known,
            is_counted => count > 0 || standing == Standing::Failing && record.outcome() == Conclusion::Passed
                || has_base && standing != Standing::NotGating,
        }
    };
    Standing::iter().map(list).collect()
}

/// Nothing if the run watched no changed line.
pub fn changed_lines(record: &RunRecord) -> Option<Value> {
    let untested = changes::untested(record);
    let missed = record.changed_lines.iter().filter(|it| it.state == LineState::NotExecuted).count();
    let label = match (missed, untested.len()) {
        (0, 0) => "every edit was executed".to_owned(),
        (0, edits) => format!("{} not seen to run", counted(edits, "edit")),
        (lines, _) => format!("{} not executed", counted(lines, "changed line")),
    };
    let untested = untested.iter().map(|it| (it.place(), it.reason())).collect_vec();
    Some(context! { tally => changes::tally(record)?, label, untested })
}

/// The findings in the order of their lists, for the script. `ops` and `columns` are those of the grid.
pub fn data(
    record: &RunRecord,
    causes: &[Cause],
    ops: &[&str],
    columns: &[&VariantRecord],
    texts: &mut Texts,
) -> Vec<serde_json::Value> {
    let mut shown = Vec::new();
    for cause in causes {
        let has_reach =
            cause.groups[0].finding.node.is_none() && record.findings.iter().any(|it| it.reach.is_some());
        let headings =
            [if has_reach { cause.nearness() } else { "" }, &cause.heading].map(|it| texts.add(it));
        for group in &cause.groups {
            let finding = group.finding;
            // For each variant, its column and its command in parts, since only the last part differs.
            let replays = group.variants.iter().map(|&name| {
                let command = replay_command(record.header_of(name), finding, name).unwrap_or_default();
                let (start, flags) = command.split_at(command.find(" --variant").unwrap_or(0));
                (columns.iter().position(|it| it.name == name), [texts.add(start), texts.add(flags)])
            });
            let replays = replays.collect_vec();
            let extent = format!("{} on {}{}", group.size(), group.variants.join(", "), group.in_model());
            let extent =
                finding.node.iter().fold(extent, |extent, node| format!("{extent}, first at {node}"));
            let title = [finding.verdict.name(), finding.op.name(), &group.keys.join(", "), &extent];
            let mut details = group.details();
            if cause.standing.is_new() {
                details.push(("issue", group.issue_command("DIR")));
            }
            let mut one = json!({
                "list": cause.standing as u8,
                "cause": headings,
                "row": ops.binary_search(&finding.op.name()).ok(),
                "replays": replays,
                "title": title.map(|it| texts.add(it)),
                "details": details.iter().map(|(label, it)| [texts.add(label), texts.add(it)]).collect_vec(),
            });
            // A map of one cell says nothing.
            if let Some(mismatch) = finding.mismatch.as_ref().filter(|it| it.map.concat().len() > 1) {
                one["map"] =
                    json!((mismatch.shape, mismatch.map.iter().map(|row| texts.add(row)).collect_vec()));
            }
            shown.push(one);
        }
    }
    shown
}
