//! The first stage: what each subject does with each cell, which decides its random cases.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use ggml_harness_oracle::case::{Case, LayoutClass};
use ggml_harness_oracle::generate::{
    CellState, CellStates, Stream, Support, grids, layout_probes, probes, sweeps,
};
use ggml_harness_oracle::op::Op;
use ggml_harness_vocabulary::{Result, Verdict};

use super::findings::Provenance;
use super::lane::Lane;
use super::seat::Attempt;
use super::stages::Stages;
use super::{Excuses, locked};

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

type BySubject = BTreeMap<usize, CellStates>;
/// The first probe of an op that ended a worker, by subject, operand and class.
type DeadlyLayouts = BTreeMap<(usize, &'static str, LayoutClass), Tried>;
/// Runs a case on some subjects, and counts it among the run's.
type TryCase<'f> = &'f mut dyn FnMut(&Case, &[usize], Provenance) -> Result<Vec<Tried>>;

/// What one case of a cell did on one subject.
#[derive(Clone)]
struct Tried {
    subject: usize,
    /// Nothing for a cell that is absent.
    state: Option<CellState>,
    /// The base fails a case that the subject skips, and may pass the rest of the cell.
    is_given_up: bool,
    fatal: Option<String>,
}

impl Tried {
    fn of((subject, attempt): &(usize, Attempt)) -> Self {
        let state = match attempt.own {
            Verdict::Absent => None,
            Verdict::Declined | Verdict::Refused => Some(CellState::Declined),
            Verdict::Abort => Some(CellState::Aborts),
            verdict if verdict.is_finding() && !attempt.judgement.is_modelled() => Some(CellState::Fails),
            _ => Some(CellState::Works),
        };
        let is_given_up = attempt.own.is_skip() && attempt.base.is_some_and(Verdict::is_finding);
        Self { subject: *subject, state, is_given_up, fatal: attempt.fatal.clone() }
    }
}

impl<'r, 'a> Stages<'r, 'a> {
    /// Every shard probes every cell, since the states decide the random cases, and reports its own.
    pub(super) fn probe(&self, cells: &[Cells]) -> Result<Vec<Support>> {
        let units: Vec<_> = cells.iter().flat_map(|cells| cells.probes.iter().enumerate()).collect();
        // On a GPU an op's cells go in order, so that each knows which layouts have ended the worker.
        let runs = Vec::from_iter(units.chunk_by(|_, (position, _)| self.has_queue() && *position > 0));
        let probed = self.each("cells", &runs, |lane, run| {
            let mut deadly = DeadlyLayouts::new();
            run.iter()
                .map(|&(position, (_, probe))| self.probe_cell(lane, position, probe, &mut deadly))
                .collect::<Result<Vec<_>>>()
        })?;
        let mut support = vec![Support::new(); self.run.subjects.len()];
        for ((_, (name, _)), by_subject) in units.iter().zip(probed.into_iter().flatten()) {
            for (subject, states) in by_subject {
                support[subject].insert(name.clone(), states);
            }
        }
        Ok(support)
    }

    /// Runs each op's sweeps and grids, in the cells that get random cases.
    pub(super) fn sweep(&self, cells: &[Cells], support: &[Support]) -> Result<()> {
        let mut units: Vec<(Case, u64, Vec<usize>)> = Vec::new();
        for cells in cells.iter().filter(|_| self.suite.cases > 0) {
            let mut by_drawn_cells: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
            for (subject, support) in support.iter().enumerate() {
                let is_drawn = |&at: &usize| support.get(&cells.probes[at].0).is_some_and(|it| it.is_drawn);
                by_drawn_cells
                    .entry((0..cells.probes.len()).filter(is_drawn).collect())
                    .or_default()
                    .push(subject);
            }
            for (drawn, subjects) in by_drawn_cells {
                let cases = sweeps(drawn.iter().map(|&at| &cells.probes[at].1)).into_iter().zip(0..);
                units.extend(cases.map(|(case, number)| (case, number, subjects.clone())));
            }
            for (case, number) in grids(cells.op).zip(0..) {
                let works = |subject: &usize| {
                    let states = support[*subject].get(&case.cell());
                    states
                        .is_some_and(|it| it.is_drawn && it.touched_by(&case).all(|state| state == it.dense))
                };
                let subjects = (0..support.len()).filter(works).collect();
                units.push((case, number, subjects));
            }
        }
        units.retain(|(case, number, _)| self.suite.filter.takes(case, *number));
        self.each("sweeps", &units, |lane, (case, number, subjects)| {
            self.run_drawn(lane, case, *number, subjects.clone())
        })?;
        Ok(())
    }

    fn reports(&self, position: usize, case: &Case) -> bool {
        self.suite.filter.owns(case.op, position as u64) && self.suite.filter.matches(case)
    }

    fn probe_cell(
        &self,
        lane: &mut Lane<'r, 'a>,
        position: usize,
        probe: &Case,
        deadly: &mut DeadlyLayouts,
    ) -> Result<BySubject> {
        let mut try_case = |case: &Case, subjects: &[usize], provenance: Provenance| -> Result<Vec<Tried>> {
            let attempts = self.attempt(lane, case, subjects)?;
            let tried = attempts.iter().map(Tried::of).collect();
            if self.reports(position, case) {
                attempts.into_iter().for_each(|(subject, it)| self.count(subject, case, provenance, it));
            }
            Ok(tried)
        };
        let all: Vec<usize> = (0..self.run.subjects.len()).collect();
        let dense = try_case(probe, &all, Provenance::Probe(position, None))?;
        let mut cells =
            dense.iter().filter_map(|it| Some((it.subject, CellStates::new(it.state?)))).collect();
        if self.suite.cases > 0 {
            self.try_around(probe, &dense, &mut cells, &mut try_case)?;
        }
        self.probe_layouts((position, probe), &mut cells, deadly, &mut try_case)?;
        Ok(cells)
    }

    /// One failing case must not switch a whole cell off.
    fn try_around(
        &self,
        probe: &Case,
        dense: &[Tried],
        cells: &mut BySubject,
        try_case: TryCase,
    ) -> Result<()> {
        let is_worth_trying = |tried: &&Tried| {
            let rules = &self.run.subjects[tried.subject];
            let is_unlisted = || {
                !rules.baseline.has_aborting(rules.subject(), probe)
                    && self.run.runner.rules.excuses != Excuses::NewCells
            };
            tried.is_given_up
                || tried.state == Some(CellState::Fails)
                || tried.state == Some(CellState::Aborts) && is_unlisted()
        };
        let mut open: Vec<usize> = dense.iter().filter(is_worth_trying).map(|it| it.subject).collect();
        // Like the probes, these are the same under every seed.
        let stream = LazyCell::new(|| Stream::new(probe.op, 0));
        let mut others = LazyCell::new(|| stream.around(probe));
        for number in 0..TRIES_AROUND {
            let Some(case) = (!open.is_empty()).then(|| others.next()).flatten() else { break };
            let tried = try_case(&case, &open, Provenance::Drawn { cost: case.cost(), number })?;
            for working in tried.iter().filter(|it| it.state == Some(CellState::Works)) {
                cells.entry(working.subject).and_modify(|cell| cell.is_drawn = true);
                open.retain(|subject| *subject != working.subject);
            }
        }
        Ok(())
    }

    /// How a layout's probe would end the worker, by a known defect or as it did in an `earlier` cell.
    fn foreseen_death(&self, subject: usize, case: &Case, earlier: Option<&Tried>) -> Option<Tried> {
        let rules = Some(&self.run.subjects[subject]).filter(|it| it.is_spared())?;
        let fatal = locked(&self.sparing).known_death(subject, |defect| defect.selects(case));
        if fatal.is_some() && rules.baseline.has_aborting(rules.subject(), case) {
            return Some(Tried { subject, state: Some(CellState::Aborts), is_given_up: false, fatal });
        }
        // What the baseline has working is owed, whatever another type does.
        earlier.filter(|_| !rules.baseline.has_working(rules.subject(), case)).cloned()
    }

    fn probe_layouts(
        &self,
        (position, probe): (usize, &Case),
        cells: &mut BySubject,
        deadly: &mut DeadlyLayouts,
        try_case: TryCase,
    ) -> Result<()> {
        let working: Vec<usize> =
            cells.keys().copied().filter(|it| cells[it].dense == CellState::Works).collect();
        for (operand, class, case) in layout_probes(probe) {
            let (mut asked, mut spared) = (Vec::new(), Vec::new());
            for &subject in &working {
                match self.foreseen_death(subject, &case, deadly.get(&(subject, operand, class))) {
                    Some(dead) => spared.push(dead),
                    None => asked.push(subject),
                }
            }
            let mut tried =
                try_case(&case, &asked, Provenance::Probe(position, Some((operand, class as usize))))?;
            for dead in tried.iter().filter(|it| it.fatal.is_some()) {
                deadly.entry((dead.subject, operand, class)).or_insert_with(|| dead.clone());
            }
            for dead in spared {
                if let Some(message) = dead.fatal.as_ref().filter(|_| self.reports(position, &case)) {
                    let what = format!("layouts of the cells of {}", case.op.name);
                    locked(&self.sparing).leave_out(dead.subject, what, message);
                }
                tried.push(dead);
            }
            for (subject, cell) in cells.iter_mut().filter(|(subject, _)| working.contains(subject)) {
                // A layout that the operand's type cannot have counts as declined.
                let state = tried.iter().find(|it| it.subject == *subject).and_then(|it| it.state);
                if state != Some(CellState::Works) {
                    cell.layouts.insert((operand.to_owned(), class), state.unwrap_or(CellState::Declined));
                }
            }
        }
        Ok(())
    }
}
