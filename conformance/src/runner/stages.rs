//! A run's stages: probe the cells, run listed cases, draw random ones, then triage the failures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::{Stream, Support};
use ggml_harness_oracle::ops;
use ggml_harness_vocabulary::{Event, Failure, Result};

use super::cells::Cells;
use super::findings::{Groups, Provenance};
use super::lane::Lane;
use super::seat::Attempt;
use super::sparing::Sparing;
use super::{Run, Suite, locked};
use crate::Loaded;
use crate::known::Survey;

/// Random cases of one op that a lane takes at a time.
const BATCH: u64 = 32;
/// After this many hangs, the rest of an op's cases are left out, since each hang costs a whole timeout.
const MOST_HANGS: u64 = 2;
/// On a GPU, each op's random cases run in waves, which end at these eighths of them.
const WAVES: [u64; 4] = [1, 2, 4, 8];

pub(super) struct Stages<'r, 'a> {
    pub run: &'r Run<'a>,
    pub suite: &'r Suite,
    /// Its threads outlive the stages, and so do the workers that they start.
    pool: rayon::ThreadPool,
    lanes: Vec<Mutex<Lane<'r, 'a>>>,
    pub groups: Mutex<Groups>,
    pub sparing: Mutex<Sparing<'a>>,
    pub surveys: Mutex<Vec<Survey>>,
}

pub(super) fn run(run: &Run, suite: &Suite) -> Result<Vec<Survey>> {
    for subject in run.subjects.iter().map(|rules| rules.subject()) {
        run.recording.inspect(|recording| recording.add_header(subject));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(suite.jobs).build();
    let stages = Stages {
        run,
        suite,
        pool: pool.map_err(|cause| Failure::Machine(format!("cannot start the judging threads: {cause}")))?,
        lanes: (0..suite.jobs).map(|_| Mutex::new(Lane::new(run))).collect(),
        groups: Mutex::default(),
        sparing: Mutex::default(),
        surveys: Mutex::new(run.subjects.iter().map(|_| Survey::default()).collect()),
    };
    let is_recorded = |loaded: &Loaded| loaded.recorded().is_some();
    let support = match run
        .subjects
        .iter()
        .any(|it| is_recorded(it.loaded) || it.loaded.base.as_deref().is_some_and(is_recorded))
    {
        true => stages.judge_recorded().map(|()| Vec::new())?,
        false => stages.generate()?,
    };
    stages.triage()?;
    let mut surveys = std::mem::take(&mut *locked(&stages.surveys));
    for (subject, survey) in surveys.iter_mut().enumerate() {
        survey.uncovered = stages.report_coverage(subject, support.get(subject));
    }
    surveys.iter_mut().zip(support).for_each(|(survey, support)| survey.support = support);
    Ok(surveys)
}

impl<'r, 'a> Stages<'r, 'a> {
    fn generate(&self) -> Result<Vec<Support>> {
        let (started, suite) = (Instant::now(), self.suite);
        let cells: Vec<Cells> = suite.filter.ops.iter().map(|&op| Cells::of(op)).collect();
        let models = self.plan_models()?;
        self.run_deciding_witnesses()?;
        let support = self.probe(&cells)?;
        self.run_listed()?;
        self.sweep(&cells, &support)?;
        self.run_models(models, &support)?;
        self.draw(&cells, &support, 0, &|| false)?;
        if let Some(budget) = suite.budget.filter(|_| suite.cases > 0 && !cells.is_empty()) {
            let is_over = || started.elapsed() >= budget || self.run.is_cancelled();
            let is_left = |cells: &Cells| {
                (0..self.run.subjects.len())
                    .any(|subject| cells.probes.iter().any(|(_, probe)| self.takes(subject, probe)))
            };
            for round in (1..).take_while(|_| !is_over() && cells.iter().any(is_left)) {
                self.draw(&cells, &support, round, &is_over)?;
            }
        }
        Ok(support)
    }

    pub(super) fn has_queue(&self) -> bool {
        self.run.subjects.iter().any(|rules| rules.is_queued())
    }

    /// Shares `units` among the lanes. Gives the results in order.
    pub(super) fn each<U: Sync, T: Send>(
        &self,
        stage: &'static str,
        units: &[U],
        work: impl Fn(&mut Lane<'r, 'a>, &U) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.each_of_part(stage, 0, units.len(), units, work)
    }

    /// As [`Self::each`], for the units that follow the first `before` of a stage's `total`.
    fn each_of_part<U: Sync, T: Send>(
        &self,
        stage: &'static str,
        before: usize,
        total: usize,
        units: &[U],
        work: impl Fn(&mut Lane<'r, 'a>, &U) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, done, failed) = (AtomicUsize::new(0), AtomicUsize::new(before), AtomicBool::new(false));
        if before == 0 && !units.is_empty() && !self.run.is_cancelled() {
            self.run.emit(Event::Progress { stage, done: 0, total: total as u64 });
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
                if !self.run.is_cancelled() {
                    self.run.emit(Event::Progress { stage, done, total: total as u64 });
                }
            }
            Ok(results)
        });
        let results: BTreeMap<usize, T> =
            by_lane.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(results.into_values().collect())
    }

    /// The ops, or the types of ops, whose further cases are left out.
    pub(super) fn hanging(&self, subject: usize) -> Vec<(&'static str, Option<&'static str>)> {
        let groups = locked(&self.groups);
        let hangs = groups.hangs.iter().filter(|(key, hangs)| key.0 == subject && **hangs >= MOST_HANGS);
        hangs.map(|(&(_, op, only_type), _)| (op, only_type)).collect()
    }

    pub(super) fn takes(&self, subject: usize, case: &Case) -> bool {
        let is_of = |only_type: &str| only_type == case.main_type().name();
        !self
            .hanging(subject)
            .iter()
            .any(|(op, only_type)| *op == case.op.name && only_type.is_none_or(is_of))
    }

    /// Runs a case on those of `subjects` that may still take its op, if its operands can have its layouts.
    pub(super) fn attempt(
        &self,
        lane: &mut Lane<'r, 'a>,
        case: &Case,
        subjects: &[usize],
    ) -> Result<Vec<(usize, Attempt)>> {
        let subjects: Vec<usize> =
            subjects.iter().copied().filter(|&subject| self.takes(subject, case)).collect();
        let mut attempts = Vec::new();
        if !subjects.is_empty()
            && !self.run.is_cancelled()
            && let Ok(prepared) = lane.prepare(case)?
        {
            for subject in subjects {
                attempts.extend(lane.attempt(&prepared, subject, 0)?.map(|attempt| (subject, attempt)));
            }
        }
        Ok(attempts)
    }

    /// Round `n` continues each op's stream where round `n - 1` ended.
    fn draw(
        &self,
        cells: &[Cells],
        support: &[Support],
        round: u64,
        is_over: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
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
        let wave_of = |(_, quota, numbers): &(_, u64, Range<u64>)| {
            WAVES
                .iter()
                .position(|end| 8 * (numbers.start % quota) < end * quota)
                .filter(|_| self.has_queue())
        };
        batches.sort_by_key(wave_of);
        let mut done = 0;
        for wave in batches.chunk_by(|a, b| wave_of(a) == wave_of(b)) {
            self.each_of_part("cases", done, batches.len(), wave, |lane, (cells, quota, numbers)| {
                if is_over() || self.run.is_cancelled() {
                    Ok(())
                } else {
                    self.draw_batch(lane, cells, *quota, numbers.clone(), support)
                }
            })?;
            locked(&self.sparing).end_wave();
            done += wave.len();
        }
        self.run_nearby(support, round, is_over)
    }

    /// A slow subject may get only the first of each `quota` random cases.
    pub(super) fn gets(&self, subject: usize, number: u64, quota: u64) -> bool {
        let slowdown = self.run.subjects[subject].subject().slowdown;
        let divisor = if self.suite.spares_slow_subjects { slowdown } else { 1 };
        number % quota < quota.div_ceil(divisor.into())
    }

    fn draw_batch(
        &self,
        lane: &mut Lane<'r, 'a>,
        cells: &Cells,
        quota: u64,
        numbers: Range<u64>,
        support: &[Support],
    ) -> Result<()> {
        let stream = Stream::new(cells.op, self.suite.seed);
        for number in numbers.filter(|number| self.suite.filter.owns(cells.op, *number)) {
            for (case, mut subjects) in stream.cases(number, &cells.probes, support) {
                subjects.retain(|subject| self.gets(*subject, number, quota));
                if self.suite.filter.matches(&case) {
                    self.run_drawn(lane, &case, number, subjects)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn run_drawn(
        &self,
        lane: &mut Lane<'r, 'a>,
        case: &Case,
        number: u64,
        mut subjects: Vec<usize>,
    ) -> Result<()> {
        subjects.retain(|&it| !locked(&self.sparing).spares_random(it, case));
        for (subject, attempt) in self.attempt(lane, case, &subjects)? {
            if self.run.subjects[subject].is_spared() {
                locked(&self.sparing).note_random(subject, case, &attempt);
            }
            self.count(subject, case, Provenance::Drawn { cost: case.cost(), number }, attempt);
        }
        Ok(())
    }
}
