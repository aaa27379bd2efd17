//! Makes an attempt one of a run's cases, once it has been held to what its role promises.

use ggml_harness_matrices::Backend;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::Verdict;

use super::findings::{Held, Provenance};
use super::rules::Excuse;
use super::seat::Attempt;
use super::stages::Stages;
use super::{Excuses, locked};
use crate::recording::Role;

fn mark_dropped(attempt: &mut Attempt) {
    let message = format!("the baseline has it working, but {}", attempt.judgement.message);
    attempt.judgement = Judgement::new(Verdict::Dropped, message);
}

impl Stages<'_, '_> {
    pub(super) fn count(&self, subject: usize, case: &Case, provenance: Provenance, mut attempt: Attempt) {
        let rules = &self.run.runner.rules;
        if self.run.subjects[subject].base.is_none() {
            match provenance {
                Provenance::Probe(..) => self.hold_probe_to_baseline(subject, case, &mut attempt),
                Provenance::Witness(position) => {
                    self.hold_witness_to_expectation(subject, position, &mut attempt)
                }
                Provenance::Named(_) => self.hold_listed_case_to_baseline(subject, case, &mut attempt),
                Provenance::Model { .. } => self.hold_model_case_to_baseline(subject, case, &mut attempt),
                Provenance::Drawn { .. } => {}
            }
            self.withdraw_loose_excuse(case, &mut attempt);
        }
        if rules.excuses == Excuses::NewBaseline
            && (attempt.own == Verdict::Pass || attempt.excuse == Some(Excuse::Baseline))
        {
            let symptom = attempt.own.is_finding().then(|| attempt.symptom());
            locked(&self.surveys)[subject].cases.push((case.clone(), symptom));
        }
        if attempt.judgement.verdict.is_finding() {
            let executions = std::mem::take(&mut attempt.executions);
            let mut groups = locked(&self.groups);
            let signature = groups.add(subject, case, provenance, attempt.clone());
            if self.run.recording.is_some() {
                attempt.executions = executions;
            }
            if self.run.subjects[subject].is_queued() && attempt.excuse.is_none() && !groups.is_closed {
                let held = Held { case: case.clone(), provenance, attempt };
                return groups.held.entry(signature).or_default().push(held);
            }
        }
        self.give_out(subject, case, provenance, attempt);
    }

    /// Puts the verdict in the run's record, and the answers in its recording.
    pub(super) fn give_out(&self, subject: usize, case: &Case, provenance: Provenance, mut attempt: Attempt) {
        let rules = &self.run.runner.rules;
        let role = match provenance {
            Provenance::Probe(..) => Some(Role::Probe),
            Provenance::Witness(position) => {
                Some(Role::Witness(rules.expectations[position].id().to_owned()))
            }
            Provenance::Model { position, .. } => Some(Role::Model(rules.models.name(position).to_owned())),
            Provenance::Drawn { .. } | Provenance::Named(_) => None,
        };
        self.run.save_answers(subject, case, role, &mut attempt);
        self.run.emit_verdict(subject, case, &attempt);
    }

    /// On the pinned source a witness that passes means that its expectation is wrong.
    fn hold_witness_to_expectation(&self, subject: usize, position: usize, attempt: &mut Attempt) {
        if attempt.own.is_right() {
            let message =
                format!("the witness of `{}` passes", self.run.runner.rules.expectations[position].id());
            let is_pinned = self.run.subjects[subject].subject().source.is_pinned();
            attempt.judgement = Judgement::new(Verdict::Fixed, message);
            attempt.excuse = (!is_pinned).then_some(Excuse::Expectation(position));
        }
    }

    /// A failure that a defect's model is too loose to explain is neither known nor new.
    fn withdraw_loose_excuse(&self, case: &Case, attempt: &mut Attempt) {
        let loose = attempt.judgement.defect.filter(|defect| attempt.excuse.is_some() && !defect.is_proven);
        let expectation = loose.map(|defect| &self.run.runner.rules.expectations[defect.position]);
        if let Some(expectation) = expectation.filter(|it| it.defect.witness != *case) {
            let message =
                format!("it fails, and the model of `{}` is too loose to say why", expectation.id());
            (attempt.judgement, attempt.excuse) = (Judgement::new(Verdict::Inconclusive, message), None);
        }
    }

    fn hold_probe_to_baseline(&self, subject: usize, case: &Case, attempt: &mut Attempt) {
        let rules = &self.run.subjects[subject];
        let worked_before = || {
            rules.baseline.has_working(rules.subject(), case)
                || attempt.own == Verdict::Absent && rules.was_constructed(case)
        };
        match self.run.runner.rules.excuses {
            Excuses::NewCells if attempt.own == Verdict::Abort => {
                attempt.excuse = attempt.excuse.or(Some(Excuse::Baseline))
            }
            Excuses::Known | Excuses::None if attempt.own.is_skip() && worked_before() => {
                mark_dropped(attempt)
            }
            Excuses::NewBaseline if attempt.own == Verdict::Absent && worked_before() => {
                locked(&self.surveys)[subject].lost.push(case.cell())
            }
            _ => {}
        }
    }

    /// A GPU or an extra buffer type may decline a size, but the CPU's plain kernels take all that their cells do.
    fn hold_model_case_to_baseline(&self, subject: usize, case: &Case, attempt: &mut Attempt) {
        let rules = &self.run.subjects[subject];
        let takes_any_size = rules.subject().computing_backend() == Backend::Cpu && case.buffer().is_none();
        if takes_any_size
            && rules.is_held_to_baseline()
            && attempt.own == Verdict::Declined
            && rules.baseline.has_working(rules.subject(), case)
        {
            return mark_dropped(attempt);
        }
        self.hold_listed_case_to_baseline(subject, case, attempt);
    }

    fn hold_listed_case_to_baseline(&self, subject: usize, case: &Case, attempt: &mut Attempt) {
        if attempt.own.is_skip()
            && self.run.subjects[subject].failures().is_some_and(|it| it.has_passing(case))
        {
            mark_dropped(attempt);
        }
    }
}
