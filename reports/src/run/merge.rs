//! Joins the records of a job matrix: variants side by side, and shards added up.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{During, Failure, Finding, Result, Shard, bail, ensure};
use itertools::Itertools;

use super::{Header, RunRecord, Source, State, Terms, VariantRecord};

/// One variant as one record has it.
struct Part<'a> {
    header: &'a Header,
    variant: &'a VariantRecord,
    record: &'a RunRecord,
}

/// Fails unless each variant is there exactly once, whole or as a full set of shards of one run.
pub fn merge(records: &[RunRecord]) -> Result<RunRecord> {
    let first = records.first().ok_or(Failure::usage("there is no record to merge"))?;
    let mut merged = RunRecord {
        header: unsharded(&first.header),
        started: records.iter().fold(first.started, |earliest, record| earliest.min(record.started)),
        duration_ms: records.iter().map(|record| record.duration_ms).sum(),
        interrupted: records.iter().any(|record| record.interrupted),
        changed_lines: super::changes::merge(records),
        ..RunRecord::default()
    };
    for name in records.iter().flat_map(|record| &record.variants).map(|variant| &variant.name).unique() {
        let parts = parts_of(name, records).during(|| format!("cannot merge the variant {name:?}"))?;
        let mut variant = parts[0].variant.clone();
        parts[1..].iter().for_each(|part| add_shard(&mut variant, part.variant));
        variant.origin = Some(unsharded(parts[0].header)).filter(|own| *own != merged.header);
        merged.variants.push(variant);
        merged.findings.extend(fold_findings(&parts));
    }
    Ok(merged)
}

fn unsharded(header: &Header) -> Header {
    Header { shard: None, ..header.clone() }
}

/// In shard order, so that the order of the arguments does not change the sum.
fn parts_of<'a>(name: &str, records: &'a [RunRecord]) -> Result<Vec<Part<'a>>> {
    let part = |record: &'a RunRecord| {
        Some(Part { header: record.header_of(name), variant: record.variant(name)?, record })
    };
    let mut parts: Vec<Part> = records.iter().filter_map(part).collect();
    parts.sort_by_key(|part| part.header.shard.map(|shard| shard.index));
    check_same_run(&parts)?;
    let count = parts.len();
    match parts.iter().map(|part| part.header.shard).collect::<Option<Vec<_>>>() {
        Some(shards) => check_complete(&shards)?,
        None => ensure!(count == 1, Usage, "it is in {count} records that are not shards of one run"),
    }
    Ok(parts)
}

fn check_same_run(parts: &[Part]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for (what, value) in parts.iter().flat_map(settings) {
        let Some(other) = value else { continue };
        let one = seen.entry(what).or_insert_with(|| other.clone());
        ensure!(*one == other, Usage, "its records differ in their {what}: {one:?} and {other:?}");
    }
    Ok(())
}

/// What chooses and judges the cases, where the record says. Paths may differ from machine to machine.
fn settings(&Part { header, variant, .. }: &Part) -> [(&'static str, Option<String>); 14] {
    let (source, terms) = (&header.source, header.terms.as_ref());
    let hashed = |it: &Source| format!("ggml {} with hash {}", it.version, it.content_hash);
    let cases =
        |it: &Terms| format!("{}{}", it.cases, if it.spares_slow_variants { "" } else { " by --cases" });
    let budget = |it: &Terms| it.budget_ms.map_or("none".to_owned(), |ms| format!("{ms} ms"));
    [
        ("seed", Some(header.seed.to_string())),
        ("source", Some(hashed(source))),
        ("base", Some(header.base.as_ref().map_or("none".to_owned(), hashed))),
        ("version of ggml-harness", Some(header.tool_version.clone())),
        ("profile", Some(header.profile.clone())),
        ("filters", Some(header.filters.to_string())),
        ("expectations", Some(if header.expectations { "on" } else { "off" }.to_owned())),
        ("number of cases", terms.map(cases)),
        ("budget", terms.map(budget)),
        ("expectations files", terms.map(|it| it.expectations.to_string())),
        ("baseline", terms.map(|it| it.baseline.to_string())),
        ("precision profile", Some(variant.precision.clone())),
        ("class of device", variant.device_class.clone()),
        ("options, flags, edits or environment", variant.definition.map(|it| it.to_string())),
    ]
}

/// `shards` is sorted by index and not empty.
fn check_complete(shards: &[Shard]) -> Result<()> {
    let count = shards[0].count;
    for (one, next) in shards.iter().tuple_windows() {
        ensure!(next.count == count, Usage, "shards {one} and {next} are of different splits");
        ensure!(one != next, Usage, "shard {one} is given twice");
    }
    if let Some(stray) = shards.iter().find(|shard| !(1..=count).contains(&shard.index)) {
        bail!(Usage, "there is no such shard as {stray}");
    }
    let all = (1..=count).map(|index| Shard { index, count });
    let missing = all.filter(|shard| !shards.contains(shard)).take(10).join(", ");
    ensure!(missing.is_empty(), Usage, "it has {} of {count} shards, and lacks {missing}", shards.len());
    Ok(())
}

fn add_shard(sum: &mut VariantRecord, shard: &VariantRecord) {
    if shortfall(&shard.state) > shortfall(&sum.state) {
        sum.state = shard.state.clone();
    }
    sum.gating |= shard.gating;
    sum.required |= shard.required;
    sum.cached &= shard.cached;
    sum.digest += shard.digest;
    for (mine, theirs) in [(&mut sum.compiler, &shard.compiler), (&mut sum.device, &shard.device)] {
        match (mine.as_mut(), theirs) {
            (Some(mine), Some(theirs)) if !mine.contains(theirs) => *mine += &format!("; {theirs}"),
            (None, _) => mine.clone_from(theirs),
            _ => {}
        }
    }
    let new_notes = shard.notes.iter().unique().filter(|note| !sum.notes.contains(note)).collect_vec();
    sum.notes.extend(new_notes.into_iter().cloned());
    sum.uncovered_ops.extend(shard.uncovered_ops.iter().cloned());
    sum.uncovered_types.extend(shard.uncovered_types.iter().cloned());
    sum.graphs.extend(shard.graphs.clone());
    for (op, types) in &shard.ops {
        for (tensor_type, counts) in types {
            *sum.ops.entry(op.clone()).or_default().entry(tensor_type.clone()).or_default() += counts;
        }
    }
}

/// The sum takes the state of the shard that fell shortest, so that the others do not cover
/// for it. A loaded shard did not fall short: it had nothing to execute.
fn shortfall(state: &State) -> u8 {
    match state {
        State::Loaded => 0,
        State::Executed => 1,
        State::Refused { .. } => 2,
        State::Built => 3,
        State::Skipped { .. } => 4,
        State::DeviceMissing { .. } => 5,
        State::Planned => 6,
        State::BuildFailed { .. } => 7,
    }
}

/// Findings that one shard kept apart stay apart, since the runner knew more than a record does.
fn fold_findings(parts: &[Part]) -> Vec<Finding> {
    let mut folded: Vec<Finding> = Vec::new();
    for part in parts {
        let mut unmatched: Vec<usize> = (0..folded.len()).collect();
        for finding in part.record.findings.iter().filter(|finding| finding.variant == part.variant.name) {
            let Some(place) = unmatched.iter().position(|&i| same_signature(&folded[i], finding)) else {
                folded.push(finding.clone());
                continue;
            };
            let kept = &mut folded[unmatched.remove(place)];
            let count = kept.count + finding.count;
            let reach =
                if finding.remoteness() < kept.remoteness() { &finding.reach } else { &kept.reach }.clone();
            if size(finding) < size(kept) {
                *kept = finding.clone();
            }
            (kept.count, kept.reach) = (count, reach);
        }
    }
    folded
}

fn same_signature(a: &Finding, b: &Finding) -> bool {
    // The message of a wrong value holds the values, which differ from case to case.
    let same_message = a.message == b.message || (a.mismatch.is_some() && b.mismatch.is_some());
    let same_fault = || a.phase == b.phase && same_message && types(a).eq(types(b));
    (&a.op, a.verdict, a.known, &a.known_as) == (&b.op, b.verdict, b.known, &b.known_as)
        && (a.expectation().is_some() || same_fault())
}

/// The case's `type*=` parameters: kernels differ by type, and so do their faults.
fn types(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.case.split(['(', ',', ')']).filter(|parameter| parameter.starts_with("type"))
}

fn size(finding: &Finding) -> impl Ord {
    let elements =
        finding.mismatch.as_ref().map(|mismatch| mismatch.shape.into_iter().fold(1, usize::saturating_mul));
    (finding.after.len(), elements, finding.case.len())
}
