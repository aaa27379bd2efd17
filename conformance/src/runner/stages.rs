//! A run's stages: probe the cells, run listed cases, draw random ones, then triage the failures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::{Stream, Support};
use ggml_harness_oracle::ops;
use ggml_harness_vocabulary::{Event, Failure, Finding, Reach, Result};

use super::cells::Cells;
use super::findings::{Groups, Provenance};
use super::lane::Lane;
use super::seat::Attempt;
use super::{Run, Suite, locked};
use crate::Loaded;
use crate::known::Survey;

/// Random cases of one op that a lane takes at a time.
const BATCH: u64 = 32;
/// After this many hangs, the rest of an op's cases are left out, since each hang costs a whole timeout.
const MOST_HANGS: u64 = 2;
/// Findings of one op on one subject. Further ones are reported as they were drawn.
const MOST_SHRUNK: usize = 24;

pub(super) struct Stages<'r, 'a> {
    pub run: &'r Run<'a>,
    pub suite: &'r Suite,
    /// Its threads outlive the stages, and so do the workers that they start.
    pool: rayon::ThreadPool,
    lanes: Vec<Mutex<Lane<'r, 'a>>>,
    pub groups: Mutex<Groups>,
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
        let (models, support) = (self.plan_models()?, self.probe(&cells)?);
        self.run_listed()?;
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

    /// Shares `units` among the lanes. Gives the results in order.
    pub(super) fn each<U: Sync, T: Send>(
        &self,
        stage: &'static str,
        units: &[U],
        work: impl Fn(&mut Lane<'r, 'a>, &U) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, done, failed) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        if !units.is_empty() && !self.run.is_cancelled() {
            self.run.emit(Event::Progress { stage, done: 0, total: units.len() as u64 });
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
                    self.run.emit(Event::Progress { stage, done, total: units.len() as u64 });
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
        self.each("cases", &batches, |lane, (cells, quota, numbers)| {
            if is_over() || self.run.is_cancelled() {
                Ok(())
            } else {
                self.draw_batch(lane, cells, *quota, numbers.clone(), support)
            }
        })?;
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
                    for (subject, attempt) in self.attempt(lane, &case, &subjects)? {
                        self.count(subject, &case, Provenance::Drawn { cost: case.cost(), number }, attempt);
                    }
                }
            }
        }
        Ok(())
    }

    fn triage(&self) -> Result<()> {
        let mut ranks: BTreeMap<_, usize> = BTreeMap::new();
        let groups = std::mem::take(&mut locked(&self.groups).by_signature);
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
            let finding = match self.suite.triages {
                true => lane.triage(subject, group, may_shrink)?,
                false => self.run.as_seen(subject, group),
            };
            let fails = group
                .model
                .map(|position| Reach::Fails(self.run.runner.rules.models.name(position).to_owned()));
            Ok(Finding { reach: fails.or(finding.reach), ..finding })
        })? {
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
}
