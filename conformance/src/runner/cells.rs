//! The first stage: what each subject does with each cell, which decides its random cases.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::{CellState, CellStates, Stream, Support, layout_probes, probes};
use ggml_harness_oracle::op::Op;
use ggml_harness_vocabulary::{Result, Verdict};

use super::Excuses;
use super::findings::Provenance;
use super::lane::Lane;
use super::seat::Attempt;
use super::stages::Stages;

/// The further cases that a cell gets when its probe fails. If none passes, it gets no random ones.
const TRIES_AROUND: u64 = 4;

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
fn state_of(attempt: &Attempt) -> Option<CellState> {
    Some(match attempt.own {
        Verdict::Absent => return None,
        Verdict::Declined | Verdict::Refused => CellState::Declined,
        Verdict::Abort => CellState::Aborts,
        verdict if verdict.is_finding() && !attempt.judgement.is_modelled() => CellState::Fails,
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
        let failing_bases = RefCell::new(BTreeSet::new());
        let mut states_of = |case: &Case, subjects: &[usize], provenance: Provenance| -> Result<Vec<_>> {
            let mut states = Vec::new();
            for (subject, attempt) in self.attempt(lane, case, subjects)? {
                if case == probe && attempt.own.is_skip() && attempt.base.is_some_and(Verdict::is_finding) {
                    failing_bases.borrow_mut().insert(subject);
                }
                states.extend(state_of(&attempt).map(|state| (subject, state)));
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
        let mut by_subject: BTreeMap<usize, CellStates> =
            dense.into_iter().map(|(subject, dense)| (subject, CellStates::new(dense))).collect();
        // One failing case must not switch a whole cell off.
        let is_worth_trying = |subject: usize, states: &CellStates| {
            let rules = &self.run.subjects[subject];
            let is_unlisted = || {
                !rules.baseline.has_aborting(rules.subject(), probe)
                    && self.run.runner.rules.excuses != Excuses::NewCells
            };
            !states.is_drawn
                && (states.dense == CellState::Fails || states.dense == CellState::Aborts && is_unlisted())
        };
        // Like the probes, these are the same under every seed.
        let stream = LazyCell::new(|| Stream::new(probe.op, 0));
        let mut others = LazyCell::new(|| stream.around(probe));
        for number in 0..if self.suite.cases == 0 { 0 } else { TRIES_AROUND } {
            let open: Vec<usize> = by_subject
                .iter()
                .filter(|(it, states)| is_worth_trying(**it, states))
                .map(|(it, _)| *it)
                // The base may pass the rest of a cell that the candidate has given up.
                .chain(failing_bases.borrow().iter().copied())
                .collect();
            let Some(case) = (!open.is_empty()).then(|| others.next()).flatten() else { break };
            for (subject, state) in states_of(&case, &open, Provenance::Drawn { cost: case.cost(), number })?
            {
                by_subject.entry(subject).and_modify(|cell| cell.is_drawn = state == CellState::Works);
            }
        }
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
}
