//! A conformance run's part of the page.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::{Finding, Verdict};
use minijinja::{Value, context};
use serde::Serialize;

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

/// What the script draws when it is asked for. Every number but a row or a column is one of the [`Texts`].
#[derive(Default, Serialize)]
pub struct Data {
    /// By row and column of the grid.
    types: Vec<Vec<Vec<[usize; 4]>>>,
    findings: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    row: Option<usize>,
    known: bool,
    title: usize,
    case: usize,
    details: Vec<[usize; 2]>,
    /// The output's shape, and the rows of its error map.
    #[serde(skip_serializing_if = "Option::is_none")]
    map: Option<([usize; 4], Vec<usize>)>,
    /// For each variant, its column and its command in parts, since only the last part differs.
    replays: Vec<(Option<usize>, [usize; 2])>,
}

pub fn of(record: &RunRecord, texts: &mut Texts) -> (Value, Data) {
    let mut findings: BTreeMap<(&str, &str), Vec<&Finding>> = BTreeMap::new();
    for finding in &record.findings {
        findings.entry((finding.op.name(), &finding.variant)).or_default().push(finding);
    }
    let has_column = |variant: &&VariantRecord| {
        !variant.ops.is_empty() || findings.keys().any(|(_, name)| *name == variant.name)
    };
    let columns: Vec<&VariantRecord> = record.variants.iter().filter(has_column).collect();
    let judged = columns.iter().flat_map(|variant| variant.ops.keys().map(String::as_str));
    let ops: BTreeSet<&str> = judged.chain(findings.keys().map(|(op, _)| *op)).collect();
    let ops = Vec::from_iter(ops);

    let grid = ops.iter().map(|&op| {
        let cells = columns.iter().map(|variant| {
            let counts = variant.ops.get(op).into_iter().flat_map(BTreeMap::values).sum();
            cell(&counts, findings.get(&(op, &variant.name)).map_or(&[], Vec::as_slice))
        });
        context! { op, cells => cells.collect::<Vec<_>>() }
    });
    let variants = record
        .variants
        .iter()
        .map(|variant| context! { cells => row(variant), facts => variant_facts(variant) });
    let page = context! {
        passed => record.outcome() == Conclusion::Passed,
        headline => headline(record),
        settings => settings(&record.header),
        started => record.started.to_string(),
        header => record.header,
        problems => record.problems().iter().map(ToString::to_string).collect::<Vec<_>>(),
        variant_columns => COLUMNS,
        variants => variants.collect::<Vec<_>>(),
        columns => columns.iter().map(|variant| &variant.name).collect::<Vec<_>>(),
        grid => grid.collect::<Vec<_>>(),
        has_new => record.findings.iter().any(|finding| !finding.known),
        known_lines => known_lines(record),
    };

    let mut data = Data::default();
    for op in &ops {
        let mut of_cell = |variant| {
            type_rows(variant, op).iter().map(|row| row.each_ref().map(|text| texts.add(text))).collect()
        };
        data.types.push(columns.iter().map(|&variant| of_cell(variant)).collect());
    }
    data.findings.extend(Group::all(record).iter().map(|group| shown(record, group, &ops, &columns, texts)));
    (page, data)
}

fn shown(
    record: &RunRecord,
    group: &Group,
    ops: &[&str],
    columns: &[&VariantRecord],
    texts: &mut Texts,
) -> Shown {
    let finding = group.finding;
    let replays = group.variants.iter().map(|&name| {
        let command = replay_command(record.header_of(name), finding, name);
        let (start, flags) = command.split_at(command.find(" --variant").unwrap_or(0));
        (columns.iter().position(|variant| variant.name == name), [start, flags].map(|part| texts.add(part)))
    });
    let mapped = finding.mismatch.as_ref().filter(|mismatch| !mismatch.map.is_empty());
    Shown {
        replays: replays.collect(),
        row: ops.binary_search(&finding.op.name()).ok(),
        known: finding.known,
        case: texts.add(&finding.case),
        title: texts.add(&group.title()),
        details: group.details().iter().map(|(label, value)| [texts.add(label), texts.add(value)]).collect(),
        map: mapped.map(|mismatch| (mismatch.shape, mismatch.map.iter().map(|row| texts.add(row)).collect())),
    }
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
fn type_rows(variant: &VariantRecord, op: &str) -> Vec<[String; 4]> {
    let types = variant.ops.get(op).into_iter().flatten();
    let row = |(name, counts): (&String, &Counts)| {
        let compared = counts.passed() + counts.inconclusive() > 0;
        let used = if compared { percent(counts.bound_used) } else { String::new() };
        Some([line(name), cell(counts, &[])?.kind.to_owned(), counts.to_string(), used])
    };
    types.filter_map(row).collect()
}
