//! The words and figures that the reports have in common. Nothing here is escaped yet.

use std::collections::BTreeSet;

use ggml_harness_vocabulary::Verdict;
use indexmap::IndexMap;
use itertools::Itertools;

use super::State::{DeviceMissing, Refused, Skipped};
use super::finding::Group;
use super::{Conclusion, Header, RunRecord, VariantRecord};
use crate::sheet::counted;

pub const COLUMNS: [&str; 8] =
    ["variant", "state", "new findings", "known findings", "passed", "inconclusive", "skipped", "digest"];

/// The cells under [`COLUMNS`].
pub fn row(record: &RunRecord, variant: &VariantRecord) -> [String; 8] {
    let counts = variant.counts();
    let (name, state) = (variant.name.clone(), variant.state.label().to_owned());
    let unit = if record.header.traced.is_some() { "node" } else { "case" };
    let findings = |known: bool, cases: u64| {
        let own = record.findings.iter().filter(|it| it.variant == variant.name && it.known == known);
        match (own.filter(|it| !known || it.verdict != Verdict::Fixed).count(), cases) {
            (0, 0) if variant.ops.is_empty() => String::new(),
            (findings, 0) => findings.to_string(),
            (findings, cases) => format!("{findings} ({})", counted(cases, unit)),
        }
    };
    let if_it_ran =
        |cell: &dyn ToString| if variant.ops.is_empty() { String::new() } else { cell.to_string() };
    [
        name,
        if variant.gating || variant.ops.is_empty() { state } else { state + ", not gating" },
        findings(false, counts.new_failures()),
        findings(true, counts.known_failures() - counts.known.get(&Verdict::Fixed).unwrap_or(&0)),
        if_it_ran(&counts.passed()),
        if_it_ran(&counts.inconclusive()),
        if_it_ran(&counts.skipped()),
        if_it_ran(&variant.digest),
    ]
}

/// The outcome and its size. It quotes nothing from the record, so it needs no escaping.
pub fn headline(record: &RunRecord) -> String {
    let failing = Group::all(record).iter().filter(|group| group.fails).count();
    match (record.outcome(), failing) {
        (Conclusion::Passed, _) => format!("Passed: {}", progress(record)),
        (Conclusion::Findings, 0) => format!("Failed: new findings; {}", progress(record)),
        (outcome, 0) => format!("Failed: {outcome}; {}", progress(record)),
        (Conclusion::Findings, _) => format!("Failed: {}", counted(failing, "new finding")),
        (outcome, _) => format!("Failed: {outcome}, and {}", counted(failing, "new finding")),
    }
}

/// How much passed, and how long the run took.
pub fn progress(record: &RunRecord) -> String {
    let (passed, seconds) = (record.counts().passed(), record.duration_ms as f64 / 1000.0);
    if record.header.traced.is_some() {
        return format!("{} passed in {seconds:.1} s", counted(passed, "node"));
    }
    let ran = record.variants.iter().filter(|variant| variant.counts().executed() > 0).count();
    // A variant that ggml must refuse was never meant to run.
    let all = record.variants.iter().filter(|variant| !matches!(variant.state, Refused { .. })).count();
    let (cases, all) = (counted(passed, "case"), counted(all, "variant"));
    format!("{cases} passed on {ran} of {all} in {seconds:.1} s")
}

/// The finding to begin with, and words that follow "the", such as `worst is ADD wrong on cpu (1 case)`.
pub(super) fn worst(record: &RunRecord) -> Option<(Group<'_>, String)> {
    let group = Group::all(record).into_iter().next().filter(|group| group.fails)?;
    let words = match &group.finding.node {
        Some(node) => format!("first is at {node}: {} {}", group.finding.op.name(), group.finding.verdict),
        None => format!("worst is {}", group.title()),
    };
    Some((group, words))
}

/// What was run, as one line.
pub fn settings(header: &Header) -> String {
    let Header { source, profile, seed, .. } = header;
    if let Some(program) = &header.traced {
        return format!("{program} on {source}");
    }
    let filters = header.filters.to_string();
    let parts = [
        Some(source.to_string()),
        header.base.as_ref().map(|base| format!("against {base}")),
        Some(format!("profile {profile}")),
        Some(format!("seed {seed}")),
        header.shard.map(|shard| format!("shard {shard}")),
        (!filters.is_empty()).then_some(filters),
        (!header.expectations).then(|| "no expectations".to_owned()),
    ];
    parts.iter().flatten().join(", ")
}

/// Labels and values that say what a variant is and how it was built.
pub fn variant_facts(variant: &VariantRecord) -> Vec<(&'static str, String)> {
    let mut facts = vec![
        ("state", variant.state.to_string()),
        ("backend", variant.backend.clone()),
        ("precision", variant.precision.clone()),
        ("compiler", variant.compiler.clone().unwrap_or_default()),
        ("device", variant.device.clone().unwrap_or_default()),
        ("build", if variant.cached { "from the cache" } else { "" }.to_owned()),
        ("run", variant.origin.as_ref().map(settings).unwrap_or_default()),
        ("uncovered ops", listed(&variant.uncovered_ops, usize::MAX)),
        ("uncovered types", listed(&variant.uncovered_types, usize::MAX)),
    ];
    facts.extend(variant.notes.iter().map(|note| ("note", note.clone())));
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// What a reader of the table must also know, apart from the run's problems. A remark that
/// holds for several variants is made once.
pub fn remarks(record: &RunRecord) -> Vec<String> {
    let problems = record.problems();
    let mut remarks: IndexMap<String, Vec<&str>> = IndexMap::new();
    for variant in &record.variants {
        let state = variant.state.to_string();
        let told =
            problems.iter().any(|p| p.variant.as_ref() == Some(&variant.name) && p.message.contains(&state));
        let stopped = matches!(variant.state, Refused { .. } | Skipped { .. } | DeviceMissing { .. });
        let uncovered = &variant.uncovered_ops | &variant.uncovered_types;
        let own = [
            (stopped && !told).then_some(state),
            variant.origin.as_ref().map(settings).filter(|own| *own != settings(&record.header)),
            (!uncovered.is_empty()).then(|| format!("not covered: {}", listed(&uncovered, 12))),
        ];
        for remark in own.into_iter().flatten().chain(variant.notes.iter().cloned()) {
            remarks.entry(remark).or_default().push(&variant.name);
        }
    }
    remarks.iter().map(|(remark, variants)| format!("{}: {remark}", variants.join(", "))).collect()
}

/// For a run whose red may not be the change's.
pub fn base_hint(record: &RunRecord) -> Option<&'static str> {
    let Header { base, source, traced, .. } = &record.header;
    let is_alone = base.is_none() && !source.pinned && traced.is_none();
    (is_alone && record.outcome() == Conclusion::Findings).then_some(
        "to fail only on what a change made worse, add --base with a git revision, a tree or a recording",
    )
}

/// A share of a bound. Only an exact result is shown as 0%.
pub fn percent(share: f32) -> String {
    if share > 0.0 && share < 0.01 { "<1%".to_owned() } else { format!("{:.0}%", share * 100.0) }
}

/// The first `limit` names, and how many more there are.
pub fn listed(names: &BTreeSet<impl AsRef<str>>, limit: usize) -> String {
    let shown = names.iter().take(limit).map(AsRef::as_ref).join(", ");
    match names.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
