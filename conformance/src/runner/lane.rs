//! One thread's share of a run: a worker for each subject, and the judging of what they return.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::anyhow;
use ggml_harness_backends::worker::Worker;
use ggml_harness_vocabulary::answer::Output;
use ggml_harness_vocabulary::verdict::Verdict;

use super::{Context, Excuses};
use crate::case::Case;
use crate::formats::{self, Codebooks, Type};
use crate::generate::CellState;
use crate::judge::{Judgement, judge};
use crate::lowering::Prepared;
use crate::numbers::Precision;
use crate::op::Expected;

/// How many earlier cases an order-dependent failure can be traced to.
const HISTORY: usize = 64;

/// Why a failure is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cover {
    /// A position among the subject's expectations.
    Expectation(usize),
    Baseline,
}

#[derive(Clone, Debug)]
pub(super) struct Trial {
    pub judgement: Judgement,
    pub cover: Option<Cover>,
    /// It is wrong in exactly the way that the reference models for a known defect. This is
    /// found even when nothing is excused, so that the cases of a run stay the same.
    pub is_modelled: bool,
    /// For a failure, what the worker had run before it.
    pub earlier: Vec<Case>,
}

pub(super) struct Lane<'c, 'a> {
    pub context: &'c Context<'a>,
    workers: Vec<(Worker, VecDeque<Case>)>,
}

/// A record's mistake must name the case that shows it.
fn in_record<T>(case: &Case, work: impl FnOnce() -> T) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| anyhow!("the record of {} cannot handle {case}", case.op.name))
}

impl<'c, 'a> Lane<'c, 'a> {
    pub fn new(context: &'c Context<'a>) -> Self {
        let subjects = context.subjects.iter().map(|judged| judged.subject);
        let workers = subjects.map(|subject| {
            let timeout = context.judging.timeout.saturating_mul(subject.slowdown);
            Worker::new(&subject.launch, &subject.device.name, timeout, context.cancel)
        });
        Self { context, workers: workers.map(|worker| (worker, VecDeque::new())).collect() }
    }

    pub fn prepare(&self, case: &Case) -> anyhow::Result<Result<Prepared, String>> {
        in_record(case, || Prepared::new(case, &self.context.judging.codebooks))
    }

    pub fn restart(&mut self, subject: usize) {
        let (worker, history) = &mut self.workers[subject];
        worker.restart();
        history.clear();
    }

    /// Nothing if the case cannot be built, or the run is cancelled.
    pub fn try_one(&mut self, case: &Case, subject: usize) -> anyhow::Result<Option<Trial>> {
        let Ok(prepared) = self.prepare(case)? else { return Ok(None) };
        Ok(self.try_on(&prepared, [subject])?.pop().map(|(_, trial)| trial))
    }

    /// The reference is computed once for all the subjects of a precision profile.
    pub fn try_on(
        &mut self,
        prepared: &Prepared,
        subjects: impl IntoIterator<Item = usize>,
    ) -> anyhow::Result<Vec<(usize, Trial)>> {
        let case = &prepared.case;
        let mut references: Vec<(&Precision, Expected)> = Vec::new();
        let mut trials = Vec::new();
        for subject in subjects {
            if let Some(script) = &prepared.script {
                let worker = &mut self.workers[subject].0;
                let Some(tried) = in_record(case, || self.context.try_graph(script, subject, worker))??
                else {
                    break;
                };
                let mut trial = self.explain(prepared, subject, tried.judgement, &[]);
                trial.is_modelled = tried.is_modelled;
                self.remember(subject, case, &mut trial);
                trials.push((subject, trial));
                continue;
            }
            let Some(result) = self.execute(prepared, subject)? else { break };
            let precision = self.context.subjects[subject].precision;
            let (judgement, outputs) = match result {
                Err(judgement) => (judgement, Vec::new()),
                Ok(outputs) => {
                    let judgement = in_record(case, || {
                        let known = references.iter().position(|(other, _)| std::ptr::eq(*other, precision));
                        let position = known.unwrap_or_else(|| {
                            references
                                .push((precision, (case.op.reference)(case, &prepared.inputs, precision)));
                            references.len() - 1
                        });
                        judge(prepared, &outputs, &references[position].1, &self.context.judging.codebooks)
                    })?;
                    (judgement, outputs)
                }
            };
            let mut trial = in_record(case, || self.explain(prepared, subject, judgement, &outputs))?;
            self.remember(subject, case, &mut trial);
            trials.push((subject, trial));
        }
        Ok(trials)
    }

    fn execute(
        &mut self,
        prepared: &Prepared,
        subject: usize,
    ) -> anyhow::Result<Option<Result<Vec<Output>, Judgement>>> {
        let release = self.context.subjects[subject].subject.release();
        if let Some(since) = (prepared.case.op.since)(&prepared.case).filter(|since| release < *since) {
            return Ok(Some(Err(Judgement::new(Verdict::Absent, format!("ggml allows it from {since}")))));
        }
        let worker = &mut self.workers[subject].0;
        let first = crate::judge::unless_stopped(worker.run(&prepared.program))?
            .map(|it| Judgement::of_outcome(it.outcome));
        if prepared.case.int("runs") == 1 || !matches!(first, Some(Ok(_))) {
            return Ok(first);
        }
        let codebooks = &self.context.judging.codebooks;
        let repeats = |second: &[Output]| {
            let first = first.iter().flatten().flatten();
            first.zip(second).all(|(first, second)| is_same_answer(first, second, codebooks))
        };
        Ok(
            match crate::judge::unless_stopped(worker.run(&prepared.program))?
                .map(|it| Judgement::of_outcome(it.outcome))
            {
                Some(Ok(second)) if !repeats(&second) => Some(Err(Judgement::new(
                    Verdict::Nondeterministic,
                    "two runs on the same inputs gave different bits",
                ))),
                second => second,
            },
        )
    }

    fn explain(
        &self,
        prepared: &Prepared,
        subject: usize,
        judgement: Judgement,
        outputs: &[Output],
    ) -> Trial {
        let (case, judging, judged) = (&prepared.case, self.context.judging, &self.context.subjects[subject]);
        let passes_under = |concession: &str| {
            let expected =
                (case.op.reference)(case, &prepared.inputs, &judged.precision.conceding(concession));
            let expected = expected.conceding(concession);
            !judge(prepared, outputs, &expected, &judging.codebooks).verdict.is_finding()
        };
        let expectation = judged.expectations.iter().position(|expectation| {
            expectation.describes(case, &judgement) && expectation.concession().is_none_or(passes_under)
        });
        let in_baseline = || {
            let states = judged.baseline.states(judged.subject, case);
            judgement.verdict == Verdict::Abort
                && states
                    .is_some_and(|states| states.touched_by(case).any(|state| state == CellState::Aborts))
        };
        let cover = expectation.map(Cover::Expectation).or_else(|| in_baseline().then_some(Cover::Baseline));
        Trial {
            cover: cover.filter(|_| judging.excuses != Excuses::None),
            is_modelled: expectation
                .is_some_and(|position| judged.expectations[position].concession().is_some()),
            earlier: Vec::new(),
            judgement,
        }
    }

    fn remember(&mut self, subject: usize, case: &Case, trial: &mut Trial) {
        let (worker, history) = &mut self.workers[subject];
        let verdict = trial.judgement.verdict;
        if verdict.is_finding() && trial.cover.is_none() {
            trial.earlier = history.iter().cloned().collect();
        }
        match verdict {
            Verdict::Abort | Verdict::Crash | Verdict::Hang => history.clear(),
            // A kernel that misreads its operands may also have overrun its scratch memory.
            Verdict::Wrong if worker.restarts_cheaply() && !trial.is_modelled => self.restart(subject),
            Verdict::OutOfBounds | Verdict::Error => self.restart(subject),
            _ if verdict.is_skip() => {}
            _ => {
                if history.len() == HISTORY {
                    history.pop_front();
                }
                history.push_back(case.clone());
            }
        }
    }
}

/// Quantised blocks are compared by value, since the codes under a scale of zero mean nothing.
fn is_same_answer(first: &Output, second: &Output, codebooks: &Codebooks) -> bool {
    first == second
        || Type::from_name(&first.type_name).filter(|ty| ty.is_quantized()).is_some_and(|ty| {
            let [first, second] =
                [first, second].map(|output| formats::decode(ty, &output.memory, codebooks));
            first.iter().zip(second).all(|(&a, b)| a == b || (a.is_nan() && b.is_nan()))
        })
}
