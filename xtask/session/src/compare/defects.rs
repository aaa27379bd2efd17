//! Which defects an update fixes and introduces: the findings of a run against the base, by their fate.

use std::collections::BTreeSet;

use ggml_harness_oracle::case::Case;
use ggml_harness_reports::compare::{DefectChange, Fate};
use ggml_harness_vocabulary::{Finding, Verdict};

/// One row for each fate of each cause.
pub fn changes(findings: &[Finding], lost_cells: &[String]) -> Vec<DefectChange> {
    let mut seen = BTreeSet::new();
    // The page shows those under support.
    let is_lost = |it: &&Finding| {
        let has_lost_cell = |case: Case| lost_cells.iter().any(|lost| lost.starts_with(&case.cell()));
        it.verdict == Verdict::Dropped && it.case.parse().is_ok_and(has_lost_cell)
    };
    let mut defects: Vec<DefectChange> =
        findings.iter().filter(|it| !is_lost(it)).filter_map(change).collect();
    defects.retain(|it| {
        let cause =
            it.known_as.clone().or(it.verdicts.contains(&Verdict::Abort).then(|| it.description.clone()));
        seen.insert((it.fate, it.op.clone(), cause, it.known_as.is_none().then_some(it.verdicts)))
    });
    let cause = |it: &DefectChange| (it.op.clone(), it.description.clone());
    let remaining: BTreeSet<_> = defects.iter().filter(|it| it.fate == Fate::Remains).map(cause).collect();
    // An old defect that a newly supported type shares is not a new one.
    defects.retain(|it| !(it.verdicts[0].is_skip() && remaining.contains(&cause(it))));
    for defect in defects.iter_mut().filter(|it| it.fate != Fate::Remains && remaining.contains(&cause(it))) {
        defect.description.insert_str(0, "in some cases: ");
    }
    defects.sort_by(|a, b| (a.fate, &a.op).cmp(&(b.fate, &b.op)));
    defects
}

/// Nothing for a finding that no case shows.
fn change(finding: &Finding) -> Option<DefectChange> {
    let [base, own] = finding.sides?;
    let fate = match finding.verdict {
        Verdict::Fixed if own.is_skip() => Fate::Withdrawn,
        Verdict::Fixed => Fate::Fixed,
        _ if !finding.known => Fate::Introduced,
        _ if finding.unsteady => Fate::Intermittent,
        _ => Fate::Remains,
    };
    let known_as = finding.expectation().map(str::to_owned);
    let description = known_as.as_ref().and(finding.reason.as_ref()).unwrap_or(&finding.message);
    Some(DefectChange {
        fate,
        op: finding.op.name().to_owned(),
        case: [&finding.after[..], std::slice::from_ref(&finding.case)].concat().join(" "),
        verdicts: [base, if fate == Fate::Introduced { finding.verdict } else { own }],
        description: description.trim().to_owned(),
        known_as,
    })
}
