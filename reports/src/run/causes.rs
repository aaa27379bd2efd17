//! Which findings are listed together, and in what order.

use std::collections::{BTreeSet, HashMap};

use ggml_harness_vocabulary::{Finding, Reach, Verdict};
use indexmap::IndexMap;

use super::finding::Group;
use super::overview::listed;
use super::{RunRecord, keys};
use crate::escape::clip;
use crate::sheet::counted;

const HEADING_LIMIT: usize = 240;

/// The list that a finding is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter)]
pub(super) enum Standing {
    Failing,
    Dropped,
    LessAccurate,
    NotGating,
    Fixed,
    Known,
}

impl Standing {
    fn of(group: &Group) -> Self {
        match (group.finding.known, group.finding.verdict) {
            (true, Verdict::Fixed) => Self::Fixed,
            (true, _) => Self::Known,
            _ if !group.fails => Self::NotGating,
            (_, Verdict::Dropped) => Self::Dropped,
            (_, Verdict::LessAccurate) => Self::LessAccurate,
            _ => Self::Failing,
        }
    }

    pub fn is_new(self) -> bool {
        !matches!(self, Self::Fixed | Self::Known)
    }

    pub fn heading(self, record: &RunRecord) -> &'static str {
        match self {
            Self::Failing => "New failures",
            Self::Dropped => "Dropped",
            Self::LessAccurate => "Less accurate",
            Self::NotGating => "New, but not gating",
            Self::Fixed => "Fixed",
            Self::Known if record.header.base.is_some() => "Inherited from the base",
            Self::Known => "Known findings",
        }
    }
}

/// Findings that are likely to have one cause, the worst first.
pub(super) struct Cause<'a> {
    pub standing: Standing,
    /// What they have in common.
    pub heading: String,
    pub groups: Vec<Group<'a>>,
}

impl<'a> Cause<'a> {
    /// In the order of their worst findings.
    pub fn all(record: &'a RunRecord) -> Vec<Self> {
        let groups = Group::all(record);
        let types = common_types(&groups);
        let mut by_cause: IndexMap<_, Vec<Group>> = IndexMap::new();
        for group in groups {
            let (standing, finding) = (Standing::of(&group), group.finding);
            let family = family(finding);
            let common_type = types.get(&(standing, family)).and_then(BTreeSet::first);
            let heading = stated_cause(finding).unwrap_or_else(|| match common_type {
                _ if keys::has_view(finding) => format!("{family} on views"),
                Some(name) => format!("The type {name}"),
                None => family.to_owned(),
            });
            by_cause.entry((standing, heading)).or_default().push(group);
        }
        let cause = |((standing, heading), groups): ((_, String), _)| Self {
            standing,
            heading: clip(&heading, HEADING_LIMIT),
            groups,
        };
        by_cause.into_iter().map(cause).collect()
    }

    /// As in `3 findings in ADD, SUB`.
    pub fn extent(&self) -> String {
        let ops: BTreeSet<_> = self.groups.iter().map(|group| group.finding.op.name()).collect();
        format!("{} in {}", counted(self.groups.len(), "finding"), listed(&ops, 3))
    }

    /// The heading of the causes that are equally near to the listed models.
    pub fn nearness(&self) -> &'static str {
        match self.groups[0].finding.reach {
            Some(Reach::Fails(_)) => "A listed model runs into these",
            Some(Reach::Builds(_)) => "A listed model has these ops, types and layouts, at other sizes",
            None => "Whole graphs and builds",
            Some(Reach::Corner) => "No listed model reaches these",
        }
    }
}

/// A known defect, an assert or the function that crashed.
fn stated_cause(finding: &Finding) -> Option<String> {
    match finding.verdict {
        _ if finding.expectation().is_some() => finding.reason.clone(),
        Verdict::Abort | Verdict::Error => finding.message.lines().next().map(str::to_owned),
        Verdict::Crash => finding.backtrace.first().map(|frame| format!("A crash in {frame}")),
        _ => None,
    }
}

/// A chain goes with its first op.
fn family(finding: &Finding) -> &str {
    finding.op.name().split('+').next().unwrap_or_default()
}

/// The quantised types that all of a family's unexplained findings have. A fault in one type's code shows in
/// every op that takes the type.
fn common_types<'a>(groups: &[Group<'a>]) -> HashMap<(Standing, &'a str), BTreeSet<&'a str>> {
    let mut common = HashMap::<_, BTreeSet<_>>::new();
    for group in groups.iter().filter(|it| stated_cause(it.finding).is_none() && !keys::has_view(it.finding))
    {
        let is_quantised = |name: &&str| name.contains('q') || name.contains("fp4");
        let own: BTreeSet<_> = keys::types(group.finding).filter(is_quantised).collect();
        let entry = common.entry((Standing::of(group), family(group.finding)));
        entry.and_modify(|types| *types = &*types & &own).or_insert(own);
    }
    common
}
