//! One thread's share of a run: a seat for each subject and for its base.

use std::sync::MutexGuard;

use ggml_harness_backends::cpu;
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{Event, Failure, Result, ensure};

use super::base::SeatPair;
use super::rules::Excuse;
use super::seat::{Attempt, Seat, in_definition};
use super::{Excuses, Run, locked};

/// A witness that passes this many times in a row is taken to be fixed, since a race may hide.
const WITNESS_TRIES: usize = 4;
/// A failure that is the same this many more times is not a race.
const RACE_TRIES: usize = 6;
/// Cases up to this size run beside each other.
const MOST_SHARED_BYTES: usize = 200 << 20;

/// A prepared case. While a large one lasts, no other lane starts a large one.
#[derive(derive_more::Deref)]
pub(super) struct Ready<'r> {
    #[deref]
    prepared: Prepared,
    _turn: Option<MutexGuard<'r, ()>>,
}

/// Refuses a case that this machine cannot hold.
pub fn check_memory(case: &Case) -> Result<()> {
    let (bytes, memory) = (case.bytes(), cpu::memory_bytes());
    ensure!(
        bytes <= memory,
        Usage,
        "`{case}` needs about {bytes} bytes, and the limit is this machine's {memory}"
    );
    Ok(())
}

fn not_a_case(case: &Case, cause: &str) -> Failure {
    Failure::Usage(format!("`{case}` is not a case: {cause}"))
}

pub(super) struct Lane<'r, 'a> {
    pub run: &'r Run<'a>,
    seats: Vec<(Seat<'r, 'a>, Option<Seat<'r, 'a>>)>,
}

impl<'r, 'a> Lane<'r, 'a> {
    pub fn new(run: &'r Run<'a>) -> Self {
        let keeps_answers = run.recording.is_some() || run.runner.rules.excuses == Excuses::NewBaseline;
        let seats = run.subjects.iter().map(|rules| {
            let base = rules.base.as_deref().map(|base| Seat::new(run.runner, base, true));
            (
                Seat::new(run.runner, rules, keeps_answers || base.is_some() || rules.failures().is_some()),
                base,
            )
        });
        Self { run, seats: seats.collect() }
    }

    /// The inner error says why the operands cannot have the case's layouts.
    pub fn prepare(&self, case: &Case) -> Result<Result<Ready<'r>, String>> {
        check_memory(case)?;
        let turn = (case.bytes() > MOST_SHARED_BYTES).then(|| locked(&self.run.large_case));
        let prepared = in_definition(case, || Prepared::new(case, &self.run.runner.codebooks))?;
        Ok(prepared.map(|prepared| Ready { prepared, _turn: turn }))
    }

    /// For a case that the user or a file names.
    pub fn prepare_named(&self, case: &Case) -> Result<Ready<'r>> {
        self.prepare(case)?.map_err(|cause| not_a_case(case, &cause))
    }

    pub fn restart(&mut self, subject: usize) {
        let (seat, base) = &mut self.seats[subject];
        seat.restart();
        base.iter_mut().for_each(Seat::restart);
    }

    /// How many processes the subject's station has had.
    pub fn starts(&self, subject: usize) -> usize {
        self.seats[subject].0.station().starts()
    }

    pub fn restart_if_spoilt(&mut self, subject: usize) {
        let (seat, base) = &mut self.seats[subject];
        base.iter_mut().chain([seat]).filter(|seat| seat.station().is_spoilt()).for_each(Seat::restart);
    }

    /// Attempts the case on each subject, and reports each verdict as it is, with no triage.
    pub fn replay(&mut self, prepared: &Prepared) -> Result<()> {
        let (run, case) = (self.run, prepared.case());
        for subject in 0..run.subjects.len() {
            self.restart_if_spoilt(subject);
            let Some(attempt) = self.attempt(prepared, subject, 0)? else { return Ok(()) };
            run.emit_verdict(subject, case, &attempt);
            if attempt.judgement.verdict.is_finding() {
                run.emit(Event::Finding(run.finding(subject, case, &attempt).into()));
            }
        }
        Ok(())
    }

    /// Nothing if the case cannot be built, or the run is cancelled.
    pub fn attempt_case(&mut self, case: &Case, subject: usize) -> Result<Option<Attempt>> {
        self.prepare(case)?.map_or(Ok(None), |prepared| self.attempt(&prepared, subject, 0))
    }

    /// Nothing if the run is cancelled. `occurrence` tells a recording's entries of one case apart.
    pub fn attempt(
        &mut self,
        prepared: &Prepared,
        subject: usize,
        occurrence: usize,
    ) -> Result<Option<Attempt>> {
        let attempt = match &mut self.seats[subject] {
            (candidate, Some(base)) => SeatPair { candidate, base, prepared, occurrence }.attempt(),
            (_, None) => self.attempt_alone(prepared, subject, occurrence),
        };
        match attempt {
            Err(Failure::Interrupted) => Ok(None),
            attempt => attempt.map(Some),
        }
    }

    /// With no base, expectations and the baseline say which failures are known.
    fn attempt_alone(&mut self, prepared: &Prepared, subject: usize, occurrence: usize) -> Result<Attempt> {
        let (case, rules, excuses) =
            (prepared.case(), &self.run.subjects[subject], self.run.runner.rules.excuses);
        let mut attempt = self.seats[subject].0.attempt(prepared, occurrence)?;
        while let Some(defect) = attempt.judgement.defect
            && !self.is_still_there(subject, defect.position, case)?
        {
            attempt = self.seats[subject].0.attempt(prepared, occurrence)?;
        }
        attempt.excuse = rules.excuse(case, &attempt);
        let is_listing = excuses == Excuses::NewBaseline;
        if attempt.own.is_finding() && attempt.excuse.is_none() {
            let may_race = is_listing || rules.failures().is_some_and(|listed| listed.has_race(case));
            for _ in 0..if may_race && attempt.may_be_chance() { RACE_TRIES } else { 0 } {
                attempt.is_unsteady =
                    attempt.is_unsteady || self.seats[subject].0.attempt(prepared, 0)?.differs_from(&attempt);
            }
            attempt.excuse = if is_listing { Some(Excuse::Baseline) } else { rules.excuse(case, &attempt) };
        }
        Ok(attempt)
    }

    /// Tries a defect's witness before the defect first explains `failed`.
    fn is_still_there(&mut self, subject: usize, position: usize, failed: &Case) -> Result<bool> {
        let (rules, witness) =
            (&self.run.subjects[subject], &self.run.runner.rules.expectations[position].defect.witness);
        if witness == failed {
            rules.settle_defect(position, true);
        }
        if let Some(is_there) = rules.is_defect_there(position) {
            return Ok(is_there);
        }
        // The failing case may hold the turn of the large ones.
        let prepared =
            Prepared::new(witness, &self.run.runner.codebooks).map_err(|it| not_a_case(witness, &it))?;
        let mut is_there = false;
        for _ in 0..WITNESS_TRIES {
            is_there = is_there || !self.seats[subject].0.attempt(&prepared, 0)?.own.is_right();
        }
        rules.settle_defect(position, is_there);
        Ok(is_there)
    }
}
