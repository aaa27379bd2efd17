//! The few keys of a case that go into its finding's title.

use ggml_harness_vocabulary::Finding;
use itertools::Itertools;

const MOST_KEYS: usize = 4;

/// Each `key=value` of its case's shortest name.
pub(super) fn all(finding: &Finding) -> Vec<&str> {
    let list = finding.short_name().split_once('(').map_or("", |(_, rest)| rest.trim_end_matches(')'));
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    list.split(is_separator).filter(|key| key.contains('=')).collect()
}

/// The values of its type keys.
pub(super) fn types(finding: &Finding) -> impl Iterator<Item = &str> {
    all(finding).into_iter().filter(|key| key.starts_with("type")).map(value)
}

pub(super) fn has_view(finding: &Finding) -> bool {
    all(finding).iter().any(|key| key.starts_with("layout_"))
}

fn name(key: &str) -> &str {
    key.split_once('=').map_or(key, |(name, _)| name)
}

fn value(key: &str) -> &str {
    key.split_once('=').map_or("", |(_, value)| value)
}

/// The lower, the likelier it is that the key chooses the faulty code.
fn rank(key: &str) -> u8 {
    match name(key) {
        "inplace" | "alias" | "buffer" if !matches!(value(key), "0" | "none") => 0,
        name if name.starts_with("layout_") => 0,
        name if name.starts_with("type") => 1,
        "data" | "threads" => 4,
        "seed" | "runs" | "period" => 5,
        _ if value(key).starts_with(char::is_alphabetic) => 2,
        _ => 3,
    }
}

/// In the order of the name. A full name has its defaults too, so only its types and layouts are taken.
pub(super) fn telling(finding: &Finding) -> Vec<&str> {
    let (mut keys, last_rank) = (all(finding), if finding.short_case.is_some() { 4 } else { 1 });
    let ranked = keys.iter().copied().filter(|key| rank(key) <= last_rank).sorted_by_key(|key| rank(key));
    let chosen = ranked.take(MOST_KEYS).collect_vec();
    keys.retain(|key| chosen.contains(key));
    keys
}

/// For findings whose titles would be the same, the further keys of each that tell it from the others.
pub(super) fn distinguishing<'a>(findings: &[&'a Finding]) -> Vec<Vec<&'a str>> {
    let keys = findings.iter().map(|finding| all(finding)).collect_vec();
    let mut chosen = vec![Vec::new(); findings.len()];
    for wanted in keys.iter().flatten().sorted_by_key(|key| rank(key)).map(|key| name(key)).unique() {
        let mut longer = chosen.clone();
        for (longer, own) in longer.iter_mut().zip(&keys) {
            longer.extend(own.iter().copied().find(|key| name(key) == wanted));
        }
        if longer.iter().unique().count() > chosen.iter().unique().count() {
            chosen = longer;
        }
    }
    chosen
}
