//! `index.html`: one file that works offline. All but the tables of types reads without script.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ggml_harness_conformance::events::{Finding, Verdict};
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::finding::{Group, known_lines, replay_command};
use super::overview::{COLUMNS, headline, percent, row, settings, variant_facts};
use super::{Counts, Outcome, RunRecord, Variant};
use crate::escape::{line, lines, script_json};

/// An op on a variant.
#[derive(Serialize)]
struct Cell {
    /// The CSS class, which gives the colour and the symbol.
    kind: &'static str,
    /// The verdict in words.
    label: &'static str,
    cases: u64,
}

pub fn render(record: &RunRecord) -> Result<String> {
    let mut findings: BTreeMap<(&str, &str), Vec<&Finding>> = BTreeMap::new();
    for finding in &record.findings {
        findings.entry((&finding.op, &finding.variant)).or_default().push(finding);
    }
    let has_column = |variant: &&Variant| {
        !variant.ops.is_empty() || findings.keys().any(|(_, name)| *name == variant.name)
    };
    let columns: Vec<&Variant> = record.variants.iter().filter(has_column).collect();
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
    let groups = Group::all(record).into_iter().map(|group| {
        let replays = group.variants.iter().map(|&name| {
            let column = columns.iter().position(|variant| variant.name == name);
            (column, replay_command(record.header_of(name), group.finding, name))
        });
        context! {
            row => ops.binary_search(&group.finding.op.as_str()).ok(),
            known => group.finding.known,
            title => group.title(),
            details => group.details(),
            replays => replays.collect::<Vec<_>>(),
        }
    });
    let variants = record
        .variants
        .iter()
        .map(|variant| context! { cells => row(variant), facts => variant_facts(variant) });
    let types: Vec<Vec<_>> =
        ops.iter().map(|op| columns.iter().map(|variant| type_rows(variant, op)).collect()).collect();

    let page = context! {
        passed => record.outcome() == Outcome::Passed,
        headline => headline(record),
        settings => settings(&record.header),
        started => record.started.to_string(),
        header => record.header,
        problems => record.problems().iter().map(ToString::to_string).collect::<Vec<_>>(),
        variant_columns => COLUMNS,
        variants => variants.collect::<Vec<_>>(),
        columns => columns.iter().map(|variant| &variant.name).collect::<Vec<_>>(),
        grid => grid.collect::<Vec<_>>(),
        findings => groups.collect::<Vec<_>>(),
        known_lines => known_lines(record),
        types => Value::from_safe_string(script_json(&types)?),
        style => Value::from_safe_string(include_str!("page.css").to_owned()),
        script => Value::from_safe_string(include_str!("page.js").to_owned()),
    };
    Ok(environment().render_named_str("page.html", include_str!("page.html"), page)?)
}

/// Every string that is put in the page has its control characters spelt out, and then the
/// template's name has it escaped as HTML.
fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => minijinja::escape_formatter(out, state, &lines(text).into()),
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment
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
fn type_rows(variant: &Variant, op: &str) -> Vec<[String; 4]> {
    let types = variant.ops.get(op).into_iter().flatten();
    let row = |(name, counts): (&String, &Counts)| {
        let compared = counts.passed() + counts.inconclusive() > 0;
        let used = if compared { percent(counts.bound_used) } else { String::new() };
        Some([line(name), cell(counts, &[])?.kind.to_owned(), counts.to_string(), used])
    };
    types.filter_map(row).collect()
}
