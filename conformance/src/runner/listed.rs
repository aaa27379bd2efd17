//! The stage of the cases that the user, a definition, an expectation or the baseline names.

use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::Result;

use super::findings::Provenance;
use super::lane::Lane;
use super::stages::Stages;
use crate::known::Expectation;

impl<'r, 'a> Stages<'r, 'a> {
    pub(super) fn run_listed(&self) -> Result<()> {
        let filter = &self.suite.filter;
        let always = filter.ops.iter().flat_map(|op| op.always());
        let named: Vec<Case> = filter.cases.iter().cloned().chain(always).collect();
        let all: Vec<usize> = (0..self.run.subjects.len()).collect();
        let mut units: Vec<_> = named
            .iter()
            .enumerate()
            .map(|(number, case)| (Provenance::Named(number), case, all.clone()))
            .collect();
        for (subject, rules) in self.run.subjects.iter().enumerate() {
            // Against a base, any version's witness may be the case that tells the two apart.
            let is_tried = |it: &&Expectation| match rules.base {
                Some(_) => it.is_about_backend_of(rules.subject()),
                None => rules.has_defect(it.defect.id().position),
            };
            let defects = self.run.runner.rules.expectations.iter().filter(is_tried).map(|it| &it.defect);
            let defects = defects.filter(|it| rules.tries_witnesses() && filter.has_op(it.witness.op.name));
            units.extend(
                defects.map(|it| (Provenance::Witness(it.id().position), &it.witness, vec![subject])),
            );

            let listed = rules.failures().into_iter().flat_map(|it| it.cases());
            let listed = listed.filter(|case| filter.has_op(case.op.name)).zip(named.len()..);
            units.extend(listed.map(|(case, number)| (Provenance::Named(number), case, vec![subject])));
        }
        units.retain(|(_, case, _)| filter.owns(case.op, 0) && filter.matches(case));

        self.each("witnesses", &units, |lane, (provenance, case, subjects)| {
            self.run_named(lane, case, *provenance, subjects)
        })?;
        Ok(())
    }

    /// A case that somebody wrote must be one that can be built.
    pub(super) fn run_named(
        &self,
        lane: &mut Lane<'r, 'a>,
        case: &Case,
        provenance: Provenance,
        subjects: &[usize],
    ) -> Result<()> {
        if self.run.is_cancelled() {
            return Ok(());
        }
        let prepared = lane.prepare_named(case)?;
        for &subject in subjects.iter().filter(|&&it| self.takes(it, case)) {
            if let Some(attempt) = lane.attempt(&prepared, subject, 0)? {
                self.count(subject, case, provenance, attempt);
            }
        }
        Ok(())
    }
}
