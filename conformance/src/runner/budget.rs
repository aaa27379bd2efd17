//! Shares the work of triage among a run's findings, the most serious first.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Event, Finding, Reach, Result, Verdict};

use super::findings::{Group, Held, Signature};
use super::lane::Lane;
use super::locked;
use super::stages::Stages;
use super::triage::Allowance;

/// Findings of one op on one subject. Further ones are reported as they were drawn.
const MOST_SHRUNK: usize = 24;
/// For running all of a GPU's findings alone, and shrinking them. Each takes 0.3 s or more.
const MOST_RESTARTS: usize = 12;

#[derive(Clone, Copy)]
struct Unit<'g> {
    signature: &'g Signature,
    group: &'g Group,
    may_shrink: bool,
}

impl<'r, 'a> Stages<'r, 'a> {
    pub(super) fn triage(&self) -> Result<()> {
        locked(&self.groups).is_closed = true;
        let groups = std::mem::take(&mut locked(&self.groups).by_signature);
        let (mut ranks, mut shares) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<Unit>>::new());
        for (position, (signature, group)) in groups.iter().enumerate() {
            let rank = ranks.entry((signature.subject, signature.op)).or_default();
            *rank += 1;
            // A worker is fresh only while no other lane uses it, so one lane takes all of a GPU's findings.
            let own_share = Some(position).filter(|_| !self.run.subjects[signature.subject].is_queued());
            let unit = Unit { signature, group, may_shrink: *rank <= MOST_SHRUNK };
            shares.entry((signature.subject, own_share)).or_default().push(unit);
        }
        let triaged = self.each("shrinking", &Vec::from_iter(shares), |lane, ((subject, _), units)| {
            self.triage_share(lane, *subject, units.clone())
        })?;
        let mut findings: Vec<Finding> = Vec::new();
        let repeated = std::mem::take(&mut locked(&self.groups).by_signature);
        let repeated =
            repeated.iter().map(|(it, group)| self.with_reach(group, self.run.as_seen(it.subject, group)));
        for new in BTreeMap::from_iter(triaged.into_iter().flatten()).into_values().chain(repeated) {
            let is_same = |old: &&mut Finding| {
                (&old.variant, &old.case, old.verdict, &old.known_as)
                    == (&new.variant, &new.case, new.verdict, &new.known_as)
            };
            match findings.iter_mut().find(is_same) {
                Some(old) => {
                    (old.count, old.reach) = (old.count + new.count, old.reach.clone().min(new.reach))
                }
                None => findings.push(new),
            }
        }
        findings.into_iter().for_each(|finding| self.run.emit(Event::Finding(finding.into())));
        Ok(())
    }

    fn with_reach(&self, group: &Group, finding: Finding) -> Finding {
        let fails = group.model.map(|it| Reach::Fails(self.run.runner.rules.models.name(it).to_owned()));
        Finding { reach: fails.or(finding.reach), ..finding }
    }

    fn triage_share(
        &self,
        lane: &mut Lane<'r, 'a>,
        subject: usize,
        mut units: Vec<Unit>,
    ) -> Result<Vec<(Signature, Finding)>> {
        let is_queued = self.run.subjects[subject].is_queued();
        let last_start = if is_queued { lane.starts(subject) + MOST_RESTARTS } else { usize::MAX };
        // A whole graph has no reach and so comes first: it is what a model runs.
        units.sort_by_cached_key(|it| self.with_reach(it.group, self.run.as_seen(subject, it.group)).reach);
        let (mut findings, mut unshrunk) = (Vec::new(), Vec::new());
        for unit @ Unit { group, may_shrink, .. } in units {
            let may_be_artefact = is_queued && group.attempt.past.is_spoilt && group.attempt.may_be_chance();
            if !group.needs_triage() || !self.suite.triages && !may_be_artefact {
                findings.push((unit, Some(self.run.as_seen(subject, group))));
            } else if self.suite.triages && lane.starts(subject) < last_start {
                findings.push((unit, lane.triage(subject, group, Allowance { may_shrink, last_start })?));
            } else {
                unshrunk.push(unit);
            }
        }
        if self.suite.triages && !unshrunk.is_empty() {
            let count = unshrunk.len();
            let text = format!("findings that are not shrunk, since the run's restarts were spent: {count}");
            self.run.remark(subject, text);
        }
        // What leaves a worker clean goes first, so that one worker serves many.
        unshrunk.sort_by_key(|Unit { group, .. }| {
            (
                group.attempt.fatal.is_some(),
                matches!(group.attempt.own, Verdict::Abort | Verdict::OutOfBounds),
            )
        });
        lane.restart(subject);
        for unit in unshrunk {
            findings.push((unit, lane.confirm(subject, unit.group)?));
        }
        let mut confirmed = Vec::new();
        for (Unit { signature, group, .. }, finding) in findings {
            let held = locked(&self.groups).held.remove(signature).unwrap_or_default();
            let Some(finding) = finding else {
                self.repeat_in_clean_worker(lane, subject, group, held)?;
                continue;
            };
            held.into_iter().for_each(|it| self.give_out(subject, &it.case, it.provenance, it.attempt));
            confirmed.push((signature.clone(), self.with_reach(group, finding)));
        }
        Ok(confirmed)
    }

    /// That the group's first case was an artefact says nothing of its others, so each gets a new verdict.
    fn repeat_in_clean_worker(
        &self,
        lane: &mut Lane<'r, 'a>,
        subject: usize,
        group: &Group,
        held: Vec<Held>,
    ) -> Result<()> {
        let Group { case, attempt, .. } = group;
        let text = format!(
            "{case} gave `{}` only in a worker that had survived an assert or an overrun",
            attempt.own
        );
        self.run.remark(subject, text);
        for Held { case, provenance, attempt } in held {
            lane.restart_if_spoilt(subject);
            let again = lane.attempt_case(&case, subject)?;
            self.count(subject, &case, provenance, again.unwrap_or(attempt));
        }
        Ok(())
    }
}
