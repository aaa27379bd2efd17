//! Turns a group of failures into one finding: does it fail alone, and how small can it be?

use std::time::{Duration, Instant};

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::shrink::shrink;
use ggml_harness_vocabulary::{Failure, Finding, Result, Verdict};

use super::findings::Group;
use super::lane::Lane;
use super::seat::Attempt;
use crate::recording::{Answers, Role};

/// A race does not show in every run.
const TRIES_ALONE: usize = 8;
/// Each hang of a candidate costs a whole timeout.
const MOST_HANGS: usize = 1;
/// On a slow device, each candidate just under a size limit may take many seconds to pass.
const SHRINKING_TIME: Duration = Duration::from_secs(30);

/// Shrinking must not turn one fault into another, or into a known one.
fn is_same_failure(original: &Attempt, other: &Attempt) -> bool {
    let (a, b) = (&original.judgement, &other.judgement);
    a.verdict == b.verdict
        && (original.excuse, original.written_defect()) == (other.excuse, other.written_defect())
        && original.base.map(Verdict::is_skip) == other.base.map(Verdict::is_skip)
        && a.graph_fault() == b.graph_fault()
        && (a.verdict != Verdict::Abort || a.message == b.message || a.graph.is_some())
}

/// What the triage of one group may spend.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub may_shrink: bool,
    /// Once the subject has had this many processes, only what a verdict needs gets another.
    pub last_start: usize,
}

impl Lane<'_, '_> {
    /// Nothing if its first case failed only by what the worker had survived.
    pub(super) fn triage(
        &mut self,
        subject: usize,
        group: &Group,
        allowance: Allowance,
    ) -> Result<Option<Finding>> {
        let as_seen = self.run.as_seen(subject, group);
        if self.run.is_cancelled() {
            return Ok(Some(as_seen));
        }
        if let Some(answers) = self.run.subjects[subject].loaded.recorded() {
            return self.recall_triage(subject, group, answers, as_seen).map(Some);
        }
        match self.failure_after(&[], subject, group)? {
            Some(_) => self.shrink(subject, group, allowance, as_seen).map(Some),
            None => self.trace_to_earlier_cases(subject, group, allowance, as_seen),
        }
    }

    /// The least that a failure in a spoilt worker needs: to come again in another. An assert or an overrun
    /// names its own cause, so those may share one, where a restart for each would outlast the run.
    pub(super) fn confirm(&mut self, subject: usize, group: &Group) -> Result<Option<Finding>> {
        if group.attempt.past.is_spoilt {
            let names_its_cause = matches!(group.attempt.own, Verdict::Abort | Verdict::OutOfBounds);
            if !names_its_cause || group.attempt.fatal.is_some() {
                self.restart_if_spoilt(subject);
            }
            if !self
                .attempt_case(&group.case, subject)?
                .is_some_and(|it| is_same_failure(&group.attempt, &it))
            {
                return self.triage(subject, group, Allowance { may_shrink: false, last_start: 0 });
            }
        }
        Ok(Some(self.run.as_seen(subject, group)))
    }

    fn shrink(
        &mut self,
        subject: usize,
        group: &Group,
        allowance: Allowance,
        as_seen: Finding,
    ) -> Result<Finding> {
        // A recorded base has no answer to a smaller case.
        let base = self.run.subjects[subject].base.as_ref();
        if !allowance.may_shrink || base.is_some_and(|base| base.loaded.recorded().is_some()) {
            return Ok(as_seen);
        }

        let (mut hangs, started) = (0, Instant::now());
        let (case, attempt) = shrink(&group.case, group.attempt.clone(), |candidate| {
            let goes_on = hangs < MOST_HANGS
                && started.elapsed() < SHRINKING_TIME
                && self.starts(subject) < allowance.last_start;
            let attempt = if goes_on { self.attempt_case(candidate, subject)? } else { None };
            hangs += usize::from(
                attempt.as_ref().is_some_and(|attempt| attempt.judgement.verdict == Verdict::Hang),
            );
            Ok::<_, Failure>(attempt.filter(|attempt| is_same_failure(&group.attempt, attempt)))
        })?;
        let smallest = Group { case, attempt, ..group.clone() };
        // The candidates shared a worker, and the replay will not.
        if smallest.case == group.case || self.failure_after(&[], subject, &smallest)?.is_none() {
            return Ok(as_seen);
        }
        Ok(self.conclude(subject, group, &smallest.case, smallest.attempt, Vec::new()))
    }

    /// The group's finding, shown by a case that fails once `after` have run.
    fn conclude(
        &self,
        subject: usize,
        group: &Group,
        case: &Case,
        mut attempt: Attempt,
        after: Vec<String>,
    ) -> Finding {
        let mut finding = Finding { count: group.count, ..self.run.finding(subject, case, &attempt) };
        finding.original = (*case != group.case).then(|| group.case.to_string());
        if !after.is_empty() {
            finding.message += " (it passes alone, and fails after other cases)";
        }
        finding.after.clone_from(&after);
        self.run.save_answers(
            subject,
            case,
            Some(Role::Smallest { of: group.case.to_string(), after }),
            &mut attempt,
        );
        finding
    }

    /// A recording cannot try new cases, but has what the triage of its own run found.
    fn recall_triage(
        &mut self,
        subject: usize,
        group: &Group,
        answers: &Answers,
        as_seen: Finding,
    ) -> Result<Finding> {
        for entry in &answers.entries {
            if let Some(Role::Smallest { of, after }) = &entry.role
                && *of == group.case.to_string()
                && let Some(attempt) =
                    self.attempt(&*self.prepare_named(&entry.case)?, subject, entry.occurrence)?
                && is_same_failure(&group.attempt, &attempt)
            {
                return Ok(self.conclude(subject, group, &entry.case, attempt, after.clone()));
            }
        }
        Ok(as_seen)
    }

    /// The failure, if a fresh executor fails the same way once it has run `earlier`.
    fn failure_after(&mut self, earlier: &[&Case], subject: usize, group: &Group) -> Result<Option<Attempt>> {
        for number in 0..if earlier.is_empty() { TRIES_ALONE } else { 1 } {
            match number > 0 && self.run.subjects[subject].is_queued() {
                true => self.restart_if_spoilt(subject),
                false => self.restart(subject),
            }
            for case in earlier {
                self.attempt_case(case, subject)?;
            }
            let attempt = self.attempt_case(&group.case, subject)?;
            if attempt.as_ref().is_some_and(|attempt| is_same_failure(&group.attempt, attempt)) {
                return Ok(attempt);
            }
        }
        Ok(None)
    }

    fn trace_to_earlier_cases(
        &mut self,
        subject: usize,
        group: &Group,
        allowance: Allowance,
        mut as_seen: Finding,
    ) -> Result<Option<Finding>> {
        let history = &group.attempt.past.latest;
        let mut earlier: Vec<&Case> = history.iter().filter(|it| !it.spoils).map(|it| &*it.case).collect();
        let again = if earlier.is_empty() { None } else { self.failure_after(&earlier, subject, group)? };
        let Some(attempt) = again else {
            let all: Vec<&Case> = history.iter().map(|it| &*it.case).collect();
            if all.len() > earlier.len() && self.failure_after(&all, subject, group)?.is_some() {
                return Ok(None);
            }
            if !self.run.is_cancelled() {
                as_seen.message += &format!(" (it did not fail again in {TRIES_ALONE} tries)");
            }
            return Ok(Some(as_seen));
        };
        // Halves go first, since each try costs a restart.
        let mut size = earlier.len();
        while size > 1 {
            size = size.div_ceil(2);
            for start in (0..earlier.len()).step_by(size).rev() {
                let fewer = [&earlier[..start], &earlier[earlier.len().min(start + size)..]].concat();
                if !fewer.is_empty()
                    && self.starts(subject) < allowance.last_start
                    && self.failure_after(&fewer, subject, group)?.is_some()
                {
                    earlier = fewer;
                }
            }
        }
        let after = earlier.iter().map(|case| case.to_string()).collect();
        Ok(Some(self.conclude(subject, group, &group.case, attempt, after)))
    }
}
