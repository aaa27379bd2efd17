//! A lane's place at one subject: it has a case executed, and judges it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard};

use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::probes_of;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::{Answer, Failure, Outcome, Phase, Program, Result, Verdict};

use super::rules::{Excuse, SubjectRules};
use super::station::{Past, Station, fatal_message};
use super::{Runner, locked};
use crate::executor::Request;
use crate::known::Symptom;
use crate::recording::Executed;

/// One case, executed and judged once on one subject.
#[derive(Clone, Debug)]
pub(super) struct Attempt {
    pub judgement: Judgement,
    /// The verdict before it was held against a base, a baseline or an expectation.
    pub own: Verdict,
    /// The base's verdict.
    pub base: Option<Verdict>,
    pub excuse: Option<Excuse>,
    /// Another attempt at the same case gave another answer.
    pub is_unsteady: bool,
    /// For a failure, what the executor had run before it.
    pub past: Past,
    /// The message with which it ended a process.
    pub fatal: Option<String>,
    /// Kept only for a recording or a comparison.
    pub executions: Vec<Executed>,
}

impl Attempt {
    pub fn symptom(&self) -> Symptom {
        Symptom::of(&self.judgement, self.is_unsteady)
    }

    /// A race or a stray pointer can give it in one run and not in the next.
    pub fn may_be_chance(&self) -> bool {
        matches!(self.own, Verdict::Wrong | Verdict::Crash | Verdict::OutOfBounds | Verdict::Nondeterministic)
    }

    /// For two attempts at one case.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.own != other.own || self.own == Verdict::Wrong && self.answer() != other.answer()
    }

    pub fn sides(&self) -> Option<[Verdict; 2]> {
        self.base.map(|base| [base, self.own])
    }

    /// The written defect that it shows. Against a base, that may be one which the base does not have.
    pub fn written_defect(&self) -> Option<usize> {
        match self.excuse {
            Some(Excuse::Expectation(position)) => Some(position),
            None if self.base.is_some_and(|base| !base.is_finding()) => {
                self.judgement.defect.map(|defect| defect.position)
            }
            _ => None,
        }
    }

    /// The answer to the program that a real application would run.
    pub fn answer(&self) -> Option<&Answer> {
        self.executions.first().map(|executed| &executed.answer)
    }
}

pub(super) struct Seat<'r, 'a> {
    pub rules: &'r SubjectRules<'a>,
    runner: &'a Runner,
    station: Arc<Mutex<Station>>,
    keeps_answers: bool,
    is_restart_due: bool,
    /// These two are gathered for the attempt in progress, since other lanes move the station on.
    past: Option<Past>,
    fatal: Option<String>,
}

/// A mistake in a definition must name the case that shows it.
pub(super) fn in_definition<T>(case: &Case, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Failure::Internal(format!("the definition of {} cannot handle {case}", case.op.name)))
}

impl<'r, 'a> Seat<'r, 'a> {
    pub fn new(runner: &'a Runner, rules: &'r SubjectRules<'a>, keeps_answers: bool) -> Self {
        let station = rules.station(runner);
        Self { rules, runner, station, keeps_answers, is_restart_due: false, past: None, fatal: None }
    }

    pub fn station(&self) -> MutexGuard<'_, Station> {
        locked(&self.station)
    }

    pub fn restart(&mut self) {
        self.station().restart();
    }

    /// As [`Self::restart`], but no other lane's case can come between.
    pub fn restart_before_next_case(&mut self) {
        self.is_restart_due = true;
    }

    /// Whether it can execute cases that no run has had before.
    pub fn is_live(&self) -> bool {
        self.rules.loaded.recorded().is_none()
    }

    /// The attempt has no excuse yet. `occurrence` is as in a [`Request`].
    pub fn attempt(&mut self, prepared: &Prepared, occurrence: usize) -> Result<Attempt> {
        self.attempt_from(None, prepared, occurrence)
    }

    /// `first` is what [`Self::answer`] has just given for the same case.
    pub fn attempt_from(
        &mut self,
        first: Option<Answer>,
        prepared: &Prepared,
        occurrence: usize,
    ) -> Result<Attempt> {
        let mut attempt = self.judge(first, prepared, occurrence)?;
        // ggml says by an assert that it has no gradient for an op.
        if attempt.own == Verdict::Refused
            && !prepared.case().is_gradient()
            && self.is_valid(prepared.case())?
        {
            let failure = Judgement::new(Verdict::Abort, attempt.judgement.message);
            let failure = Judgement { phase: Some(Phase::Construct), ..failure };
            attempt.judgement = self.rules.judges.device.explain(prepared.case(), failure);
            attempt.own = Verdict::Abort;
        }
        Ok(attempt)
    }

    /// Only the answer to the case's real program, which is not judged.
    pub fn answer(&mut self, prepared: &Prepared, occurrence: usize) -> Result<Answer> {
        (self.past, self.fatal) = (None, None);
        let (case, program) = (prepared.case(), &prepared.program());
        self.execute(&Request { program, case, occurrence, mode: "", repeat: 0 })
    }

    fn execute(&mut self, request: &Request) -> Result<Answer> {
        if let Some(since) = request.case.since().filter(|it| self.rules.subject().source.release() < *it) {
            return Ok(Outcome::Absent { message: format!("ggml allows it from {since}") }.into());
        }
        let (answer, before) = {
            let mut station = locked(&self.station);
            if std::mem::take(&mut self.is_restart_due) {
                station.restart();
            }
            station.execute(request)?
        };
        let is_spoilt = before.is_spoilt;
        self.past.get_or_insert(before).is_spoilt |= is_spoilt;
        self.fatal = self.fatal.take().or(fatal_message(&answer).map(str::to_owned));
        Ok(answer)
    }

    fn judge(
        &mut self,
        mut first: Option<Answer>,
        prepared: &Prepared,
        occurrence: usize,
    ) -> Result<Attempt> {
        if first.is_none() {
            (self.past, self.fatal) = (None, None);
        }
        let (case, judges) = (prepared.case(), self.rules.current_judges());
        let (mut modes, mut executions) = (Vec::<String>::new(), Vec::<Executed>::new());
        let mut execute = |mode: &str, program: &Program| {
            let repeat = modes.iter().filter(|earlier| *earlier == mode).count();
            modes.push(mode.to_owned());
            let request = Request { program, case, occurrence, mode, repeat };
            let answer = first.take_if(|_| mode.is_empty()).map_or_else(|| self.execute(&request), Ok)?;
            let last = executions.iter().rfind(|it| it.mode == mode);
            if self.keeps_answers && last.is_none_or(|last| last.answer != answer) {
                executions.push(Executed { mode: mode.to_owned(), repeat, answer: answer.clone() });
            }
            Ok(answer)
        };
        let judgement = in_definition(case, || prepared.judge(&judges, &mut execute))??;
        let own = judgement.verdict;
        let is_unexplained = own.is_finding() && (judgement.defect.is_none() || self.rules.base.is_some());
        let (past, fatal) =
            (self.past.take().filter(|_| is_unexplained).unwrap_or_default(), self.fatal.take());
        self.recover(&judgement);
        Ok(Attempt { judgement, own, base: None, excuse: None, is_unsteady: false, past, fatal, executions })
    }

    /// A definition's rules make a case valid in all but its types and layouts, which ggml's
    /// constructors may refuse. They are valid too if the baseline or the cell's probes were accepted.
    fn is_valid(&mut self, case: &Case) -> Result<bool> {
        if self.rules.is_held_to_baseline() && self.rules.was_constructed(case) {
            return Ok(true);
        }
        let probes = probes_of(case);
        if probes.contains(case) {
            return Ok(false);
        }
        for probe in &probes {
            let Ok(prepared) = Prepared::new(probe, &self.runner.codebooks) else { return Ok(false) };
            if matches!(self.judge(None, &prepared, 0)?.own, Verdict::Refused | Verdict::Absent) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Keeps what a failure may have damaged from being blamed on a later case.
    fn recover(&mut self, judgement: &Judgement) {
        let is_due = match judgement.verdict {
            Verdict::Error => true,
            // Where a restart is dear, triage confirms the later failures instead.
            Verdict::OutOfBounds => !self.rules.is_queued(),
            // A kernel that misreads its operands may also have overrun its scratch memory.
            Verdict::Wrong => !judgement.is_modelled() && self.station().restarts_cheaply(),
            _ => false,
        };
        if is_due {
            self.restart();
        }
    }
}
