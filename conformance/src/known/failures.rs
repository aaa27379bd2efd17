//! The part of a baseline that lists one variant's failing cases, and the passing ones beside them.
//!
//! A fresh case that fails like a listed one of its op and types is known. The listed cases run again in
//! every run, and must do no worse, so another fault in that op and those types still shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ggml_harness_oracle::case::Case;

use super::Symptom;

/// For one op with one set of types. The default run seldom has more.
const MOST_FAILING: usize = 50;
const MOST_PASSING: usize = 300;

/// What a case did: nothing if it passed.
pub(crate) type Listed = (Case, Option<Symptom>);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Failures {
    /// By op and types, then by name.
    cases: BTreeMap<String, BTreeMap<String, Listed>>,
    pub uncovered: BTreeSet<String>,
}

fn kind(case: &Case) -> String {
    case.types().fold(case.op.name.to_owned(), |kind, ty| format!("{kind} {ty}"))
}

impl Failures {
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values().flat_map(BTreeMap::values).map(|(case, _)| case)
    }

    fn symptoms(&self, case: &Case) -> impl Iterator<Item = &Symptom> {
        self.cases.get(&kind(case)).into_iter().flat_map(BTreeMap::values).filter_map(|(_, it)| it.as_ref())
    }

    fn listed(&self, case: &Case) -> Option<&Option<Symptom>> {
        Some(&self.cases.get(&kind(case))?.get(&case.to_string())?.1)
    }

    pub fn has_passing(&self, case: &Case) -> bool {
        self.listed(case).is_some_and(Option::is_none)
    }

    /// Whether a case of the same op and types fails by chance.
    pub fn has_race(&self, case: &Case) -> bool {
        self.symptoms(case).any(|it| it.is_unsteady)
    }

    pub fn excuses(&self, case: &Case, symptom: &Symptom) -> bool {
        match self.listed(case) {
            // Beside a race, a case that passed once may fail the next time.
            _ if symptom.is_unsteady && self.has_race(case) => true,
            Some(earlier) => earlier.as_ref().is_some_and(|earlier| !symptom.is_worse_than(earlier)),
            None => self.symptoms(case).any(|it| symptom.is_like(it)),
        }
    }

    /// Replaces what is listed for the ops that `is_run` names.
    pub(super) fn update(&mut self, seen: &[Listed], is_run: impl Fn(&str) -> bool) {
        self.cases.retain(|kind, _| !kind.split(' ').next().is_some_and(&is_run));
        let mut by_kind: BTreeMap<String, Vec<&Listed>> = BTreeMap::new();
        seen.iter().for_each(|listed| by_kind.entry(kind(&listed.0)).or_default().push(listed));
        for mut cases in by_kind.into_values().filter(|cases| cases.iter().any(|(_, it)| it.is_some())) {
            cases.sort_by_cached_key(|(case, _)| (case.cost(), case.to_string()));
            let (failing, passing): (Vec<&Listed>, Vec<&Listed>) =
                cases.into_iter().partition(|(_, it)| it.is_some());
            let mut kept: Vec<&Symptom> = Vec::new();
            for listed @ (_, symptom) in failing {
                let Some(symptom) = symptom else { continue };
                if kept.len() < MOST_FAILING || !kept.iter().any(|it| symptom.is_like(it)) {
                    kept.push(symptom);
                    self.add(listed.clone());
                }
            }
            let step = passing.len().div_ceil(MOST_PASSING).max(1);
            passing.into_iter().step_by(step).for_each(|listed| self.add(listed.clone()));
        }
    }

    fn add(&mut self, listed: Listed) {
        self.cases.entry(kind(&listed.0)).or_default().insert(listed.0.to_string(), listed);
    }

    /// `CASE passes`, `CASE SYMPTOM` or `NAME uncovered`.
    pub(super) fn add_line(&mut self, line: &str) -> Option<()> {
        match line.trim().split_once(char::is_whitespace).map(|(name, rest)| (name, rest.trim()))? {
            (name, "uncovered") => drop(self.uncovered.insert(name.to_owned())),
            (name, "passes") => self.add((name.parse().ok()?, None)),
            (name, symptom) => self.add((name.parse().ok()?, Some(Symptom::parse(symptom)?))),
        }
        Some(())
    }
}

/// The failures come first, since they are what a person reviews.
impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uncovered.iter().try_for_each(|name| writeln!(f, "{name} uncovered"))?;
        let all = || self.cases.values().flatten().map(|(name, (_, symptom))| (name, symptom));
        all().try_for_each(|(name, it)| it.iter().try_for_each(|symptom| writeln!(f, "{name} {symptom}")))?;
        all().filter(|(_, symptom)| symptom.is_none()).try_for_each(|(name, _)| writeln!(f, "{name} passes"))
    }
}
