//! One thread's share of a run: an executor for each subject, and what each has run since it was fresh.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::{Failure, Outcome, Program, Result, Verdict};

use super::Run;
use super::rules::Excuse;
use crate::executor::{Executor, Request};
use crate::recording::Executed;

/// How many earlier cases an order-dependent failure can be traced to.
const HISTORY: usize = 64;

/// One case, executed and judged once on one subject.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    pub judgement: Judgement,
    pub excuse: Option<Excuse>,
    /// For a new failure, what the executor had run before it.
    pub earlier: Vec<Case>,
    /// Kept only for a recording.
    pub executions: Vec<Executed>,
}

struct Seat {
    executor: Box<dyn Executor>,
    history: VecDeque<Case>,
}

pub(super) struct Lane<'r, 'a> {
    pub run: &'r Run<'a>,
    seats: Vec<Seat>,
}

/// A mistake in a definition must name the case that shows it.
fn in_definition<T>(case: &Case, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Failure::Internal(format!("the definition of {} cannot handle {case}", case.op.name)))
}

impl<'r, 'a> Lane<'r, 'a> {
    pub fn new(run: &'r Run<'a>) -> Self {
        let executors =
            run.subjects.iter().map(|it| it.loaded.executor(run.runner.rules.timeout, &run.runner.cancel));
        Self { run, seats: executors.map(|executor| Seat { executor, history: VecDeque::new() }).collect() }
    }

    /// The inner error says why the operands cannot have the case's layouts.
    pub fn prepare(&self, case: &Case) -> Result<Result<Prepared, String>> {
        in_definition(case, || Prepared::new(case, &self.run.runner.codebooks))
    }

    /// For a case that the user or a file names.
    pub fn prepare_named(&self, case: &Case) -> Result<Prepared> {
        self.prepare(case)?.map_err(|cause| Failure::Usage(format!("`{case}` is not a case: {cause}")))
    }

    pub fn restart(&mut self, subject: usize) {
        self.seats[subject].executor.restart();
        self.seats[subject].history.clear();
    }

    /// Nothing if the case cannot be built, or the run is cancelled.
    pub fn attempt_case(&mut self, case: &Case, subject: usize) -> Result<Option<Attempt>> {
        self.prepare(case)?.map_or(Ok(None), |prepared| self.attempt(&prepared, subject, 0))
    }

    /// Nothing if the run is cancelled. `occurrence` is as in a [`Request`].
    pub fn attempt(
        &mut self,
        prepared: &Prepared,
        subject: usize,
        occurrence: usize,
    ) -> Result<Option<Attempt>> {
        let (case, rules) = (prepared.case(), &self.run.subjects[subject]);
        let too_early = case.since().filter(|since| rules.subject().source.release() < *since);
        let (mut modes, mut executions) = (Vec::<String>::new(), Vec::<Executed>::new());
        let mut execute = |mode: &str, program: &Program| {
            let repeat = modes.iter().filter(|earlier| *earlier == mode).count();
            modes.push(mode.to_owned());
            let answer = match &too_early {
                Some(since) => Outcome::Absent { message: format!("ggml allows it from {since}") }.into(),
                None => self.seats[subject].executor.execute(&Request {
                    program,
                    case,
                    occurrence,
                    mode,
                    repeat,
                })?,
            };
            let last = executions.iter().rfind(|it| it.mode == mode);
            if self.run.recording.is_some() && last.is_none_or(|last| last.answer != answer) {
                executions.push(Executed { mode: mode.to_owned(), repeat, answer: answer.clone() });
            }
            Ok(answer)
        };
        let judgement = match in_definition(case, || prepared.judge(&rules.judges, &mut execute))? {
            Err(Failure::Interrupted) => return Ok(None),
            judged => judged?,
        };
        let excuse = rules.excuse(case, &judgement);
        let is_new = judgement.verdict.is_finding() && excuse.is_none();
        let earlier = if is_new { self.seats[subject].history.iter().cloned().collect() } else { Vec::new() };
        self.recover(subject, case, &judgement);
        Ok(Some(Attempt { judgement, excuse, earlier, executions }))
    }

    /// Keeps what a failure may have damaged from being blamed on a later case.
    fn recover(&mut self, subject: usize, case: &Case, judgement: &Judgement) {
        let Seat { executor, history } = &mut self.seats[subject];
        match judgement.verdict {
            Verdict::Abort | Verdict::Crash | Verdict::Hang => history.clear(),
            // A kernel that misreads its operands may also have overrun its scratch memory.
            Verdict::Wrong if executor.restarts_cheaply() && !judgement.is_modelled() => {
                self.restart(subject)
            }
            Verdict::OutOfBounds | Verdict::Error => self.restart(subject),
            verdict if verdict.is_skip() => {}
            _ => {
                if history.len() == HISTORY {
                    history.pop_front();
                }
                history.push_back(case.clone());
            }
        }
    }
}
