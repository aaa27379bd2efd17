//! A conformance run's part of the page.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Finding, Verdict};
use itertools::Itertools;
use minijinja::{Value, context};
use serde::Serialize;
use serde_json::json;

use super::Texts;
use crate::escape::line;
use crate::run::finding::{Group, known_lines, replay_command};
use crate::run::overview::{COLUMNS, headline, percent, row, settings, variant_facts};
use crate::run::{Conclusion, Counts, RunRecord, VariantRecord};

/// An op on a variant.
#[derive(Serialize)]
struct Cell {
    /// The CSS class, which gives the colour and the symbol.
    kind: &'static str,
    /// The verdict in words.
    label: &'static str,
    cases: u64,
}

/// The template's values, and the data that the script draws when it is asked for. Every number in the
/// data but a row, a column or a shape is one of the [`Texts`].
pub fn of(record: &RunRecord, texts: &mut Texts) -> (Value, serde_json::Value) {
    let findings = record.findings.iter().into_group_map_by(|&it| (it.op.name(), it.variant.as_str()));
    let has_column = |variant: &&VariantRecord| {
        !variant.ops.is_empty() || findings.keys().any(|(_, name)| *name == variant.name)
    };
    let columns: Vec<&VariantRecord> = record.variants.iter().filter(has_column).collect();
    let judged = columns.iter().flat_map(|variant| variant.ops.keys().map(String::as_str));
    let ops = judged.chain(findings.keys().map(|(op, _)| *op)).sorted().dedup().collect_vec();

    let grid = ops.iter().map(|&op| {
        let cells = columns.iter().map(|variant| {
            let counts = variant.ops.get(op).into_iter().flat_map(BTreeMap::values).sum();
            cell(&counts, findings.get(&(op, &variant.name)).map_or(&[], Vec::as_slice))
        });
        context! { op, cells => cells.collect_vec() }
    });
    let variants = record.variants.iter().map(|it| context! { cells => row(it), facts => variant_facts(it) });
    let page = context! {
        passed => record.outcome() == Conclusion::Passed,
        headline => headline(record),
        settings => settings(&record.header),
        started => record.started.to_string(),
        header => record.header,
        problems => record.problems().iter().map(ToString::to_string).collect_vec(),
        variant_columns => COLUMNS,
        variants => variants.collect_vec(),
        columns => columns.iter().map(|variant| &variant.name).collect_vec(),
        grid => grid.collect_vec(),
        has_new => record.findings.iter().any(|finding| !finding.known),
        known_lines => known_lines(record),
    };

    let mut types_of = |op| columns.iter().map(|variant| type_rows(variant, op, texts)).collect_vec();
    let types = ops.iter().map(|op| types_of(op)).collect_vec();
    let shown = |group: &Group| {
        let finding = group.finding;
        // For each variant, its column and its command in parts, since only the last part differs.
        let replays = group.variants.iter().map(|&name| {
            let command = replay_command(record.header_of(name), finding, name).unwrap_or_default();
            let (start, flags) = command.split_at(command.find(" --variant").unwrap_or(0));
            (columns.iter().position(|it| it.name == name), [texts.add(start), texts.add(flags)])
        });
        let mut shown = json!({
            "replays": replays.collect_vec(),
            "row": ops.binary_search(&finding.op.name()).ok(),
            "known": finding.known,
            "case": texts.add(&finding.case),
            "title": texts.add(&group.title()),
            "details": group.details().iter().map(|(label, it)| [texts.add(label), texts.add(it)]).collect_vec(),
        });
        if let Some(mismatch) = finding.mismatch.as_ref().filter(|mismatch| !mismatch.map.is_empty()) {
            shown["map"] =
                json!((mismatch.shape, mismatch.map.iter().map(|row| texts.add(row)).collect_vec()));
        }
        shown
    };
    (page, json!({ "types": types, "findings": Group::all(record).iter().map(shown).collect_vec() }))
}

/// The worst that happened. Findings count too, since not all come from a judged case.
fn cell(counts: &Counts, findings: &[&Finding]) -> Option<Cell> {
    let failed = |known: bool, verdicts: &BTreeMap<Verdict, u64>| {
        let reported = findings.iter().filter(|finding| finding.known == known);
        let cases = if known { counts.known_failures() } else { counts.new_failures() };
        let cases = cases.max(reported.clone().map(|finding| finding.count).sum());
        let all = verdicts.keys().copied().chain(reported.map(|finding| finding.verdict));
        Some((all.filter(|verdict| verdict.is_finding()).min()?, cases))
    };
    let (kind, label, cases) = if let Some((verdict, cases)) = failed(false, &counts.verdicts) {
        ("new", verdict.name(), cases)
    } else if let Some((_, cases)) = failed(true, &counts.known) {
        ("known", "known", cases)
    } else if counts.passed() > 0 {
        ("pass", "pass", counts.passed())
    } else if counts.inconclusive() > 0 {
        ("inconclusive", "inconclusive", counts.inconclusive())
    } else {
        let verdict = counts.verdicts.keys().chain(counts.known.keys()).next()?;
        ("skip", verdict.name(), counts.skipped())
    };
    Some(Cell { kind, label, cases })
}

/// For each tensor type: its name, its kind of cell, its verdicts and its use of the bound.
fn type_rows(variant: &VariantRecord, op: &str, texts: &mut Texts) -> Vec<[usize; 4]> {
    let types = variant.ops.get(op).into_iter().flatten();
    let row = |(name, counts): (&String, &Counts)| {
        let compared = counts.passed() + counts.inconclusive() > 0;
        let used = if compared { percent(counts.bound_used) } else { String::new() };
        Some([&line(name), cell(counts, &[])?.kind, &counts.to_string(), &used].map(|text| texts.add(text)))
    };
    types.filter_map(row).collect()
}
