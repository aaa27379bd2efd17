//! The stage that takes the place of all others when a subject or its base is a recording: exactly the
//! recorded cases are judged.

use std::collections::HashSet;

use ggml_harness_oracle::case::Layout;
use ggml_harness_vocabulary::Result;

use super::Excuses;
use super::findings::Provenance;
use super::stages::Stages;
use crate::recording::{Recorded, Role};

impl Stages<'_, '_> {
    pub(super) fn judge_recorded(&self) -> Result<()> {
        let (mut units, mut shrunk) = (Vec::new(), HashSet::new());
        for (subject, rules) in self.run.subjects.iter().enumerate() {
            let (own, of_base) =
                (rules.loaded.recorded(), rules.base.as_ref().and_then(|it| it.loaded.recorded()));
            let of_base = of_base.into_iter().flat_map(|answers| &answers.entries);
            let only_of_base = of_base.filter(|entry| own.is_none_or(|own| !own.has(&entry.case)));
            for (number, entry) in own.into_iter().flat_map(|it| &it.entries).chain(only_of_base).enumerate()
            {
                match &entry.role {
                    Some(Role::Smallest { of, .. }) => drop(shrunk.insert((subject, of))),
                    _ if self.suite.filter.takes(&entry.case, number as u64) => {
                        units.push((subject, number, entry))
                    }
                    _ => {}
                }
            }
        }
        self.each("recorded cases", &units, |lane, &(subject, number, entry)| {
            let is_recorded = self.run.subjects[subject].loaded.recorded().is_some();
            if self.run.is_cancelled() || !(is_recorded || self.takes(subject, &entry.case)) {
                return Ok(());
            }
            let prepared = lane.prepare_named(&entry.case)?;
            if let Some(attempt) = lane.attempt(&prepared, subject, entry.occurrence)? {
                let was_shrunk = shrunk.contains(&(subject, &entry.case.to_string()));
                self.count(
                    subject,
                    &entry.case,
                    self.provenance(subject, number, entry, was_shrunk),
                    attempt,
                );
            }
            Ok(())
        })?;
        Ok(())
    }

    /// A case that was shrunk stands first among its kind, so that its finding gets the smallest case.
    fn provenance(&self, subject: usize, number: usize, entry: &Recorded, was_shrunk: bool) -> Provenance {
        let (rules, case) = (&self.run.runner.rules, &entry.case);
        let witnessed = |id: &String| {
            let found = rules.expectations.iter().find(|it| it.id() == id && it.defect.witness == *case)?;
            let counts =
                rules.excuses != Excuses::None && found.applies_to(self.run.subjects[subject].subject());
            counts.then(|| Provenance::Witness(found.defect.id().position))
        };
        let rank = |rank: usize| if was_shrunk { 0 } else { rank + 1 };
        let provenance = match &entry.role {
            Some(Role::Witness(id)) => witnessed(id),
            Some(Role::Model(name)) => rules
                .models
                .position(name)
                .map(|position| Provenance::Model { cost: rank(case.cost()), position }),
            Some(Role::Probe) => {
                let varied = case.layouts().find(|(_, layout)| *layout != Layout::DENSE);
                Some(Provenance::Probe(rank(number), varied.map(|(operand, _)| (operand, 0))))
            }
            _ => None,
        };
        provenance.unwrap_or(Provenance::Drawn { cost: rank(case.cost()), number: number as u64 })
    }
}
