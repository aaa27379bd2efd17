//! A conformance run's part of the page.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Finding, Verdict};
use itertools::Itertools;
use minijinja::{Value, context};
use serde::Serialize;
use serde_json::json;

use super::{Texts, findings, layers};
use crate::escape::line;
use crate::run::causes::Cause;
use crate::run::overview::{COLUMNS, headline, percent, remarks, row, variant_facts};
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
    let causes = Cause::all(record);
    let by_cell = record.findings.iter().into_group_map_by(|&it| (it.op.name(), it.variant.as_str()));
    let has_column = |variant: &&VariantRecord| {
        !variant.ops.is_empty() || by_cell.keys().any(|(_, name)| *name == variant.name)
    };
    let columns: Vec<&VariantRecord> = record.variants.iter().filter(has_column).collect();
    let judged = columns.iter().flat_map(|variant| variant.ops.keys().map(String::as_str));
    let ops = judged.chain(by_cell.keys().map(|(op, _)| *op)).sorted().dedup().collect_vec();

    let grid = ops.iter().map(|&op| {
        let cells = columns.iter().map(|variant| {
            let counts = variant.ops.get(op).into_iter().flat_map(BTreeMap::values).sum();
            cell(&counts, by_cell.get(&(op, &variant.name)).map_or(&[], Vec::as_slice))
        });
        context! { op, cells => cells.collect_vec() }
    });
    let variants =
        record.variants.iter().map(|it| context! { cells => row(record, it), facts => variant_facts(it) });
    let page = context! {
        passed => record.outcome() == Conclusion::Passed,
        headline => headline(record),
        started => record.started.to_string(),
        header => record.header,
        lead => findings::lead(record),
        lists => findings::lists(record, &causes),
        changes => findings::changed_lines(record),
        layers => layers::charts(record),
        remarks => remarks(record),
        variant_columns => COLUMNS,
        variants => variants.collect_vec(),
        columns => columns.iter().map(|variant| &variant.name).collect_vec(),
        grid => grid.collect_vec(),
    };

    let mut types_of = |op| columns.iter().map(|variant| type_rows(variant, op, texts)).collect_vec();
    let types = ops.iter().map(|op| types_of(op)).collect_vec();
    let findings = findings::data(record, &causes, &ops, &columns, texts);
    (page, json!({ "types": types, "findings": findings }))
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
