//! The words and figures that the reports have in common. Nothing here is escaped yet.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::State::{DeviceMissing, Refused, Skipped};
use super::{Conclusion, Header, RunRecord, VariantRecord};
use crate::sheet::counted;

pub const COLUMNS: [&str; 9] =
    ["variant", "state", "pass", "new", "known", "inconclusive", "skipped", "bound used", "digest"];

/// The cells under [`COLUMNS`]. The figures count cases.
pub fn row(variant: &VariantRecord) -> [String; 9] {
    let counts = variant.counts();
    let (name, state) = (variant.name.clone(), variant.state.label().to_owned());
    if variant.ops.is_empty() {
        return [&name, &state, "", "", "", "", "", "", ""].map(String::from);
    }
    [
        name,
        if variant.gating { state } else { state + ", not gating" },
        counts.passed().to_string(),
        counts.new_failures().to_string(),
        counts.known_failures().to_string(),
        counts.inconclusive().to_string(),
        counts.skipped().to_string(),
        percent(counts.bound_used),
        variant.digest.to_string(),
    ]
}

pub fn headline(record: &RunRecord) -> String {
    let status = match record.outcome() {
        Conclusion::Passed => "Passed".to_owned(),
        outcome => format!("Failed ({outcome})"),
    };
    let seconds = record.duration_ms as f64 / 1000.0;
    if record.header.traced.is_some() {
        let first = record.findings.iter().filter(|it| !it.known).find_map(|it| it.node.as_ref());
        let passed = counted(record.counts().passed(), "node");
        return first.map_or(format!("{status}: {passed} passed in {seconds:.1} s"), |node| {
            format!("{status}: the first is at {node}")
        });
    }
    let ran = record.variants.iter().filter(|variant| variant.counts().executed() > 0).count();
    let (cases, all) = (counted(record.counts().passed(), "case"), counted(record.variants.len(), "variant"));
    format!("{status}: {cases} passed on {ran} of {all} in {seconds:.1} s")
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
