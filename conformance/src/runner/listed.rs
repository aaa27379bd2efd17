//! The stage of the cases that the user, a definition, an expectation or the baseline names.

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::defect::Defect;
use ggml_harness_vocabulary::Result;

use super::findings::Provenance;
use super::lane::Lane;
use super::locked;
use super::stages::Stages;
use crate::known::Expectation;

impl<'r, 'a> Stages<'r, 'a> {
    /// Those whose witnesses the subject is given.
    fn defects(&self, subject: usize) -> impl Iterator<Item = &'a Defect> {
        let rules = &self.run.subjects[subject];
        // Against a base, any version's witness may be the case that tells the two apart.
        let is_tried = move |it: &&Expectation| match rules.base {
            Some(_) => it.is_about_backend_of(rules.subject()),
            None => rules.has_defect(it.defect.id().position),
        };
        let all = self.run.runner.rules.expectations.iter().filter(|_| rules.tries_witnesses());
        all.filter(is_tried).map(|it| &it.defect)
    }

    fn goes_first(&self, subject: usize, defect: &Defect) -> bool {
        self.run.subjects[subject].is_spared()
            && defect.deadly_ops().any(|op| self.suite.filter.has_op(op.name))
            || self.is_slow(subject, defect)
    }

    fn is_slow(&self, subject: usize, defect: &Defect) -> bool {
        let rules = &self.run.subjects[subject];
        rules.is_spared()
            && rules.subject().slowdown > 1
            && defect.slow_ops().any(|op| self.suite.filter.has_op(op.name))
    }

    /// Every shard runs these before the cells, since they decide which cases are left out.
    pub(super) fn run_deciding_witnesses(&self) -> Result<()> {
        let mut units = Vec::new();
        for subject in 0..self.run.subjects.len() {
            units.extend(
                self.defects(subject).filter(|it| self.goes_first(subject, it)).map(|it| (subject, it)),
            );
        }
        let attempts = self.each("witnesses", &units, |lane, (subject, defect)| {
            self.attempt(lane, &defect.witness, &[*subject])
        })?;
        let filter = &self.suite.filter;
        for ((_, defect), attempts) in units.into_iter().zip(attempts) {
            for (subject, attempt) in attempts {
                locked(&self.sparing).note_witness(subject, defect, &attempt, self.is_slow(subject, defect));
                if filter.has_op(defect.witness.op.name) && filter.takes(&defect.witness, 0) {
                    self.count(subject, &defect.witness, Provenance::Witness(defect.id().position), attempt);
                }
            }
        }
        Ok(())
    }

    pub(super) fn run_listed(&self) -> Result<()> {
        let filter = &self.suite.filter;
        let always = filter.ops.iter().filter(|_| filter.has_fixed).flat_map(|op| op.always());
        let named: Vec<Case> = filter.cases.iter().cloned().chain(always).collect();
        let all: Vec<usize> = (0..self.run.subjects.len()).collect();
        let mut units: Vec<_> = named
            .iter()
            .enumerate()
            .map(|(number, case)| (Provenance::Named(number), case, all.clone()))
            .collect();
        for (subject, rules) in self.run.subjects.iter().enumerate() {
            let defects = self.defects(subject).filter(|it| filter.has_op(it.witness.op.name));
            // A gradient's witness is tried once its defect is met, so that other runs do not pay for it.
            let defects = defects.filter(|it| !self.goes_first(subject, it) && !it.witness.is_gradient());
            units.extend(
                defects.map(|it| (Provenance::Witness(it.id().position), &it.witness, vec![subject])),
            );

            let listed = rules.failures().into_iter().flat_map(|it| it.cases());
            let listed = listed.filter(|case| filter.has_op(case.op.name)).zip(named.len()..);
            units.extend(listed.map(|(case, number)| (Provenance::Named(number), case, vec![subject])));
        }
        units.retain(|(_, case, _)| filter.owns(case.op, 0) && filter.matches(case));
        for (provenance, case, subjects) in &mut units {
            if matches!(provenance, Provenance::Named(number) if (filter.cases.len()..named.len()).contains(number))
            {
                subjects.retain(|&subject| !locked(&self.sparing).spares_slow(subject, case));
            }
        }
        // Witnesses go first, so that each defect is settled before another case needs it.
        units.sort_by_key(|(provenance, ..)| !matches!(provenance, Provenance::Witness(_)));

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
