//! The first stage: what each subject does with each cell, which decides its random cases.

use std::collections::BTreeMap;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::{CellState, CellStates, Support, layout_probes, probes};
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::op::Op;
use ggml_harness_vocabulary::{Result, Verdict};

use super::Excuses;
use super::findings::Provenance;
use super::lane::{Attempt, Lane};
use super::rules::Excuse;
use super::stages::Stages;

/// An op with the name and the probe of each of its cells.
pub(super) struct Cells {
    pub op: &'static Op,
    pub probes: Vec<(String, Case)>,
}

impl Cells {
    pub fn of(op: &'static Op) -> Self {
        Self { op, probes: probes(op).into_iter().map(|case| (case.cell(), case)).collect() }
    }
}

/// Nothing for a cell that is absent.
fn state_of(judgement: &Judgement) -> Option<CellState> {
    Some(match judgement.verdict {
        Verdict::Absent => return None,
        Verdict::Declined | Verdict::Refused => CellState::Declined,
        Verdict::Abort => CellState::Aborts,
        verdict if verdict.is_finding() && !judgement.is_modelled() => CellState::Fails,
        _ => CellState::Works,
    })
}

impl<'r, 'a> Stages<'r, 'a> {
    /// Every shard probes every cell, since the states decide the random cases, and reports its own.
    pub(super) fn probe(&self, cells: &[Cells]) -> Result<Vec<Support>> {
        let units: Vec<_> = cells.iter().flat_map(|cells| cells.probes.iter().enumerate()).collect();
        let probed = self
            .each("cells", &units, |lane, &(position, (_, probe))| self.probe_cell(lane, position, probe))?;
        let mut support = vec![Support::new(); self.run.subjects.len()];
        for ((_, (name, _)), by_subject) in units.iter().zip(probed) {
            for (subject, states) in by_subject {
                support[subject].insert(name.clone(), states);
            }
        }
        Ok(support)
    }

    fn probe_cell(
        &self,
        lane: &mut Lane<'r, 'a>,
        position: usize,
        probe: &Case,
    ) -> Result<BTreeMap<usize, CellStates>> {
        let filter = &self.suite.filter;
        let mut states_of = |case: &Case, subjects: &[usize], provenance: Provenance| -> Result<Vec<_>> {
            let mut states = Vec::new();
            for (subject, attempt) in self.attempt(lane, case, subjects)? {
                states.extend(state_of(&attempt.judgement).map(|state| (subject, state)));
                if filter.owns(case.op, position as u64) && filter.matches(case) {
                    self.count(subject, case, provenance, attempt);
                }
            }
            Ok(states)
        };
        let all: Vec<usize> = (0..self.run.subjects.len()).collect();
        let dense = states_of(probe, &all, Provenance::Probe(position, None))?;
        let working: Vec<usize> = dense
            .iter()
            .filter(|(_, state)| *state == CellState::Works)
            .map(|(subject, _)| *subject)
            .collect();
        let mut by_subject: BTreeMap<usize, CellStates> = dense
            .into_iter()
            .map(|(subject, dense)| (subject, CellStates { dense, layouts: BTreeMap::new() }))
            .collect();
        for (operand, class, case) in layout_probes(probe) {
            // A layout that the operand's type cannot have counts as declined.
            let mut states: BTreeMap<usize, CellState> =
                working.iter().map(|&subject| (subject, CellState::Declined)).collect();
            states.extend(states_of(
                &case,
                &working,
                Provenance::Probe(position, Some((operand, class as usize))),
            )?);
            for (subject, state) in states.into_iter().filter(|(_, state)| *state != CellState::Works) {
                by_subject.entry(subject).and_modify(|cell| {
                    cell.layouts.insert((operand.to_owned(), class), state);
                });
            }
        }
        Ok(by_subject)
    }

    pub(super) fn hold_probe_to_baseline(&self, subject: usize, case: &Case, attempt: &mut Attempt) {
        let rules = &self.run.subjects[subject];
        let worked_before = || {
            // The baseline is the device's, and a feature that is switched off takes cells with it.
            let before =
                rules.baseline.states(rules.subject(), case).filter(|_| !rules.subject().lacks_features);
            before.is_some_and(|before| before.touched_by(case).all(|state| state == CellState::Works))
        };
        match (state_of(&attempt.judgement), self.run.runner.rules.excuses) {
            (Some(CellState::Aborts), Excuses::NewBaseline) => {
                attempt.excuse = attempt.excuse.or(Some(Excuse::Baseline));
            }
            (Some(CellState::Declined), Excuses::Known | Excuses::None) if worked_before() => {
                let message = format!("the baseline has it working, but {}", attempt.judgement.message);
                attempt.judgement = Judgement::new(Verdict::Dropped, message);
            }
            _ => {}
        }
    }
}
