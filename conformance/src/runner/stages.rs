//! A run's stages: probe the cells, run listed cases, draw random ones, then triage the failures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Context as _;
use ggml_harness_vocabulary::events::Event;
use ggml_harness_vocabulary::finding::Finding;
use ggml_harness_vocabulary::verdict::Verdict;

use super::findings::{Groups, Origin};
use super::lane::{Cover, Lane, Trial};
use super::{Context, Excuses, Suite, locked};
use crate::case::{Case, LayoutClass};
use crate::generate::{CellState, CellStates, Stream, Support, layout_witnesses, witnesses};
use crate::judge::Judgement;
use crate::op::Op;
use crate::ops;

/// Random cases of one op that a lane takes at a time.
const BATCH: u64 = 32;
/// After this many, the rest of an op's cases are left out, since each hang costs a whole timeout.
const MOST_HANGS: u64 = 2;
/// For one op on one subject. Further findings are reported as they were drawn.
const MOST_SHRUNK: usize = 24;

/// An op with the name and the witness of each of its cells.
struct Cells {
    op: &'static Op,
    witnesses: Vec<(String, Case)>,
}

struct Run<'c, 'a> {
    context: &'c Context<'a>,
    suite: &'c Suite,
    /// Its threads outlive the stages, and so do the workers that they start.
    pool: rayon::ThreadPool,
    lanes: Vec<Mutex<Lane<'c, 'a>>>,
    groups: Mutex<Groups>,
}

pub(super) fn run(context: &Context<'_>, suite: &Suite) -> anyhow::Result<Vec<Support>> {
    let started = Instant::now();
    for subject in context.subjects.iter().map(|judged| judged.subject) {
        context.emit(Event::Uncovered {
            variant: subject.variant.clone(),
            ops: subject.uncovered_ops(),
            types: subject.uncovered_types(),
        });
    }
    let run = Run {
        context,
        suite,
        pool: rayon::ThreadPoolBuilder::new()
            .num_threads(suite.jobs)
            .build()
            .context("cannot start the judging threads")?,
        lanes: (0..suite.jobs).map(|_| Mutex::new(Lane::new(context))).collect(),
        groups: Mutex::default(),
    };
    let named = |op| witnesses(op).into_iter().map(|case| (case.cell(), case)).collect();
    let cells: Vec<Cells> =
        suite.selection.ops.iter().map(|&op| Cells { op, witnesses: named(op) }).collect();

    let support = run.probe(&cells)?;
    run.run_listed()?;
    run.draw(&cells, &support, 0, &|| false)?;
    if let Some(budget) = suite.budget.filter(|_| suite.cases > 0 && !cells.is_empty()) {
        let is_over = || started.elapsed() >= budget || context.cancel.is_requested();
        let is_left = |cells: &Cells| (0..context.subjects.len()).any(|subject| run.takes(subject, cells.op));
        for round in (1..).take_while(|_| !is_over() && cells.iter().any(is_left)) {
            run.draw(&cells, &support, round, &is_over)?;
        }
    }
    run.triage()?;
    Ok(support)
}

impl<'c, 'a> Run<'c, 'a> {
    /// Shares `units` among the lanes. Gives the results in order.
    fn each<U: Sync, T: Send>(
        &self,
        stage: &'static str,
        units: &[U],
        work: impl Fn(&mut Lane<'c, 'a>, &U) -> anyhow::Result<T> + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let (next, done, failed) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        if !units.is_empty() && !self.context.cancel.is_requested() {
            self.context.emit(Event::Progress { stage, done: 0, total: units.len() as u64 });
        }
        let by_lane = self.pool.broadcast(|thread| {
            let mut lane = locked(&self.lanes[thread.index()]);
            let mut results = Vec::new();
            while !failed.load(Ordering::Relaxed) {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(unit) = units.get(position) else { break };
                results.push((
                    position,
                    work(&mut lane, unit).inspect_err(|_| failed.store(true, Ordering::Relaxed))?,
                ));
                let done = done.fetch_add(1, Ordering::Relaxed) as u64 + 1;
                if !self.context.cancel.is_requested() {
                    self.context.emit(Event::Progress { stage, done, total: units.len() as u64 });
                }
            }
            anyhow::Ok(results)
        });
        let results: BTreeMap<usize, T> =
            by_lane.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(results.into_values().collect())
    }

    fn takes(&self, subject: usize, op: &Op) -> bool {
        locked(&self.groups).hangs(subject, op.name) < MOST_HANGS
    }

    /// Runs a case on those of `subjects` that may still take its op.
    fn attempt(
        &self,
        lane: &mut Lane<'c, 'a>,
        case: &Case,
        subjects: &[usize],
    ) -> anyhow::Result<Option<Vec<(usize, Trial)>>> {
        let subjects: Vec<usize> =
            subjects.iter().copied().filter(|&subject| self.takes(subject, case.op)).collect();
        if subjects.is_empty() || self.context.cancel.is_requested() {
            return Ok(Some(Vec::new()));
        }
        lane.prepare(case)?.ok().map(|prepared| lane.try_on(&prepared, subjects)).transpose()
    }

    fn record(&self, subject: usize, case: &Case, origin: Origin, trial: Trial) {
        self.context.emit_judged(subject, case, &trial);
        if trial.judgement.verdict.is_finding() {
            locked(&self.groups).add(subject, case, origin, trial);
        }
    }

    /// Every shard probes every cell, since the states decide the random cases, and reports its own.
    fn probe(&self, cells: &[Cells]) -> anyhow::Result<Vec<Support>> {
        let units: Vec<_> = cells.iter().flat_map(|cells| cells.witnesses.iter().enumerate()).collect();
        let probed = self.each("cells", &units, |lane, &(position, (_, witness))| {
            self.probe_cell(lane, position, witness)
        })?;
        let mut support = vec![Support::new(); self.context.subjects.len()];
        for ((_, (name, _)), by_subject) in units.iter().zip(probed) {
            for (subject, states) in by_subject {
                support[subject].insert(name.clone(), states);
            }
        }
        Ok(support)
    }

    fn probe_cell(
        &self,
        lane: &mut Lane<'c, 'a>,
        position: usize,
        witness: &Case,
    ) -> anyhow::Result<BTreeMap<usize, CellStates>> {
        let all: Vec<usize> = (0..self.context.subjects.len()).collect();
        let mut by_subject = BTreeMap::new();
        for (subject, trial) in self.attempt(lane, witness, &all)?.into_iter().flatten() {
            if let Some(dense) = self.record_probe(subject, witness, position, None, trial) {
                by_subject.insert(subject, CellStates { dense, layouts: BTreeMap::new() });
            }
        }
        let working: Vec<usize> = by_subject
            .iter()
            .filter(|(_, states)| states.dense == CellState::Works)
            .map(|(subject, _)| *subject)
            .collect();
        for (operand, class, case) in layout_witnesses(witness) {
            // A layout that the operand's type cannot have counts as declined.
            let mut states: BTreeMap<usize, CellState> =
                working.iter().map(|&subject| (subject, CellState::Declined)).collect();
            for (subject, trial) in self.attempt(lane, &case, &working)?.into_iter().flatten() {
                states.extend(
                    self.record_probe(subject, &case, position, Some((operand, class)), trial)
                        .map(|state| (subject, state)),
                );
            }
            for (subject, state) in states.into_iter().filter(|(_, state)| *state != CellState::Works) {
                by_subject.entry(subject).and_modify(|cell: &mut CellStates| {
                    cell.layouts.insert((operand.to_owned(), class), state);
                });
            }
        }
        Ok(by_subject)
    }

    /// Holds a witness's verdict against the baseline, and gives the cell's state unless it is absent.
    fn record_probe(
        &self,
        subject: usize,
        case: &Case,
        position: usize,
        layout: Option<(&'static str, LayoutClass)>,
        mut trial: Trial,
    ) -> Option<CellState> {
        let state = match trial.judgement.verdict {
            Verdict::Absent => None,
            Verdict::Declined | Verdict::Refused => Some(CellState::Declined),
            Verdict::Abort => Some(CellState::Aborts),
            verdict if verdict.is_finding() && !trial.is_modelled => Some(CellState::Fails),
            _ => Some(CellState::Works),
        };
        let judged = &self.context.subjects[subject];
        let worked_before = || {
            // The baseline is the device's, and a feature that is switched off takes cells with it.
            let before =
                judged.baseline.states(judged.subject, case).filter(|_| judged.subject.has_every_feature);
            before.is_some_and(|before| before.touched_by(case).all(|state| state == CellState::Works))
        };
        match (state, self.context.judging.excuses) {
            (Some(CellState::Aborts), Excuses::NewBaseline) => {
                trial.cover = trial.cover.or(Some(Cover::Baseline))
            }
            (Some(CellState::Declined), Excuses::Known | Excuses::None) if worked_before() => {
                trial.judgement = Judgement::new(
                    Verdict::Dropped,
                    format!("the baseline has it working, but {}", trial.judgement.message),
                );
            }
            _ => {}
        }
        let selection = &self.suite.selection;
        if selection.owns(case.op, position as u64) && selection.matches(case) {
            self.record(
                subject,
                case,
                Origin::Cell(position, layout.map(|(operand, class)| (operand, class as usize))),
                trial,
            );
        }
        state
    }

    /// The cases that the user or a record names, and the witnesses of the expectations.
    fn run_listed(&self) -> anyhow::Result<()> {
        let selection = &self.suite.selection;
        let mut named = selection.cases.clone();
        for op in &selection.ops {
            for keys in &op.always {
                named.push(format!("{}({keys})", op.name).parse()?);
            }
        }
        let all: Vec<usize> = (0..self.context.subjects.len()).collect();
        let mut units: Vec<_> = named
            .iter()
            .enumerate()
            .map(|(number, case)| (Origin::Named(number), case, all.clone()))
            .collect();
        for (subject, judged) in
            self.context.subjects.iter().enumerate().filter(|_| self.context.judging.excuses != Excuses::None)
        {
            let selected = judged
                .expectations
                .iter()
                .enumerate()
                .filter(|(_, known)| selection.has_op(known.witness.op.name))
                // A server's threads and scratch memory are not the case's, so a witness may pass there.
                .filter(|_| judged.subject.device.backend != "RPC");
            units.extend(
                selected.map(|(position, known)| (Origin::Witness(position), &known.witness, vec![subject])),
            );
        }
        units.retain(|(_, case, _)| selection.owns(case.op, 0) && selection.matches(case));

        self.each("witnesses", &units, |lane, (origin, case, subjects)| {
            let trials = self
                .attempt(lane, case, subjects)?
                .with_context(|| format!("{case} transposes a quantised block"))?;
            for (subject, mut trial) in trials {
                if let (Origin::Witness(position), Verdict::Pass | Verdict::Inconclusive) =
                    (*origin, trial.judgement.verdict)
                {
                    trial = self.fixed(subject, position, trial);
                }
                self.record(subject, case, *origin, trial);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// On the pinned source a witness that passes means that its expectation is wrong.
    fn fixed(&self, subject: usize, position: usize, trial: Trial) -> Trial {
        let judged = &self.context.subjects[subject];
        let message = format!("the witness of `{}` passes", judged.expectations[position].id());
        let cover = (!judged.subject.pinned).then_some(Cover::Expectation(position));
        Trial { judgement: Judgement::new(Verdict::Fixed, message), cover, ..trial }
    }

    /// Round `n` continues each op's stream where round `n - 1` ended.
    fn draw(
        &self,
        cells: &[Cells],
        support: &[Support],
        round: u64,
        is_over: &(dyn Fn() -> bool + Sync),
    ) -> anyhow::Result<()> {
        let shares: u64 = ops::all().iter().map(|op| op.share as u64).sum();
        let mut batches = Vec::new();
        for cells in cells {
            let quota = self.suite.cases.saturating_mul(cells.op.share as u64).div_ceil(shares);
            let (first, end) = (round * quota, (round + 1) * quota);
            batches.extend(
                (first..end)
                    .step_by(BATCH as usize)
                    .map(|start| (cells, quota, start..end.min(start + BATCH))),
            );
        }
        // All ops advance together, so that a run which is cut short has seen each of them.
        batches.sort_by_key(|(cells, _, numbers)| numbers.start / cells.op.share as u64);
        self.each("cases", &batches, |lane, (cells, quota, numbers)| {
            if is_over() || self.context.cancel.is_requested() {
                Ok(())
            } else {
                self.draw_batch(lane, cells, *quota, numbers.clone(), support)
            }
        })?;
        Ok(())
    }

    fn draw_batch(
        &self,
        lane: &mut Lane<'c, 'a>,
        cells: &Cells,
        quota: u64,
        numbers: Range<u64>,
        support: &[Support],
    ) -> anyhow::Result<()> {
        let stream = Stream::new(cells.op, self.suite.seed);
        for number in numbers.filter(|number| self.suite.selection.owns(cells.op, *number)) {
            let takes = |subject: &usize| {
                let divisor = self.context.subjects[*subject].subject.case_divisor;
                number % quota < quota.div_ceil(divisor.into())
            };
            for (case, mut subjects) in stream.cases(number, &cells.witnesses, support) {
                subjects.retain(takes);
                if self.suite.selection.matches(&case) {
                    for (subject, trial) in self.attempt(lane, &case, &subjects)?.into_iter().flatten() {
                        self.record(subject, &case, Origin::Drawn { cost: case.cost(), number }, trial);
                    }
                }
            }
        }
        Ok(())
    }

    fn triage(&self) -> anyhow::Result<()> {
        let mut ranks: BTreeMap<_, usize> = BTreeMap::new();
        let groups = std::mem::take(&mut locked(&self.groups).0);
        let units: Vec<_> = groups
            .iter()
            .map(|(signature, group)| {
                let rank = ranks.entry((signature.subject, signature.op)).or_default();
                *rank += 1;
                (signature.subject, group, *rank <= MOST_SHRUNK)
            })
            .collect();
        let mut findings: Vec<Finding> = Vec::new();
        for new in self.each("shrinking", &units, |lane, &(subject, group, may_shrink)| {
            lane.triage(subject, group, may_shrink)
        })? {
            let is_same = |old: &&mut Finding| {
                (&old.variant, &old.case, old.verdict, &old.known_as)
                    == (&new.variant, &new.case, new.verdict, &new.known_as)
            };
            match findings.iter_mut().find(is_same) {
                Some(old) => old.count += new.count,
                None => findings.push(new),
            }
        }
        findings.into_iter().for_each(|finding| self.context.emit(Event::Finding(finding.into())));
        Ok(())
    }
}
