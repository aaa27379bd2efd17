//! Turns a group of failures into one finding: does it fail alone, and how small can it be?

use std::time::{Duration, Instant};

use ggml_harness_vocabulary::finding::Finding;
use ggml_harness_vocabulary::verdict::Verdict;

use super::findings::Group;
use super::lane::{Lane, Trial};
use crate::case::Case;
use crate::shrink::shrink;

/// A race does not show in every run.
const TRIES_ALONE: usize = 8;
/// Each costs a whole timeout.
const MOST_HANGS: usize = 2;
/// On a slow device, each candidate just under a size limit may take many seconds to pass.
const SHRINKING_TIME: Duration = Duration::from_secs(30);

/// Shrinking must not turn one fault into another, or into a known one.
fn is_same_failure(original: &Trial, other: &Trial) -> bool {
    let (a, b) = (&original.judgement, &other.judgement);
    a.verdict == b.verdict
        && original.cover == other.cover
        && a.graph_fault() == b.graph_fault()
        && (a.verdict != Verdict::Abort || a.message == b.message || a.graph.is_some())
}

impl Lane<'_, '_> {
    pub(super) fn triage(
        &mut self,
        subject: usize,
        group: &Group,
        may_shrink: bool,
    ) -> anyhow::Result<Finding> {
        let as_seen =
            Finding { count: group.count, ..self.context.finding(subject, &group.case, &group.trial) };
        let verdict = group.trial.judgement.verdict;
        // A known failure is shown by its witness, which is small already.
        if group.trial.cover.is_some()
            || matches!(verdict, Verdict::Fixed | Verdict::Dropped)
            || self.context.cancel.is_requested()
        {
            return Ok(as_seen);
        }
        if !self.fails_after(&[], subject, group)? {
            return self.trace_to_earlier_cases(subject, group, as_seen);
        }
        if !may_shrink {
            return Ok(as_seen);
        }

        let (mut hangs, started) = (0, Instant::now());
        let (case, trial) = shrink(&group.case, group.trial.clone(), |candidate| {
            let goes_on = hangs < MOST_HANGS && started.elapsed() < SHRINKING_TIME;
            let trial = if goes_on { self.try_one(candidate, subject)? } else { None };
            hangs +=
                usize::from(trial.as_ref().is_some_and(|trial| trial.judgement.verdict == Verdict::Hang));
            anyhow::Ok(trial.filter(|trial| is_same_failure(&group.trial, trial)))
        })?;
        let smallest = Group { case, trial, ..group.clone() };
        // The candidates shared a worker, and the replay will not.
        let ran_alone = verdict == Verdict::Hang;
        if smallest.case == group.case || !(ran_alone || self.fails_after(&[], subject, &smallest)?) {
            return Ok(as_seen);
        }
        Ok(Finding {
            count: group.count,
            original: Some(as_seen.case),
            ..self.context.finding(subject, &smallest.case, &smallest.trial)
        })
    }

    /// Whether a fresh worker fails the same way once it has run `earlier`.
    fn fails_after(&mut self, earlier: &[Case], subject: usize, group: &Group) -> anyhow::Result<bool> {
        for _ in 0..if earlier.is_empty() { TRIES_ALONE } else { 1 } {
            self.restart(subject);
            for case in earlier {
                self.try_one(case, subject)?;
            }
            if self.try_one(&group.case, subject)?.is_some_and(|trial| is_same_failure(&group.trial, &trial))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn trace_to_earlier_cases(
        &mut self,
        subject: usize,
        group: &Group,
        mut finding: Finding,
    ) -> anyhow::Result<Finding> {
        let mut earlier = group.trial.earlier.clone();
        if earlier.is_empty() || !self.fails_after(&earlier, subject, group)? {
            if !self.context.cancel.is_requested() {
                finding.message += &format!(" (it did not fail again in {TRIES_ALONE} tries)");
            }
            return Ok(finding);
        }
        for position in (0..earlier.len()).rev() {
            let fewer = [&earlier[..position], &earlier[position + 1..]].concat();
            if !fewer.is_empty() && self.fails_after(&fewer, subject, group)? {
                earlier = fewer;
            }
        }
        finding.message += " (it passes alone, and fails after other cases)";
        finding.after = earlier.iter().map(Case::to_string).collect();
        Ok(finding)
    }
}
