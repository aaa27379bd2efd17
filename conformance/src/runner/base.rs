//! The comparison with a base: both sides get the same case, and only what got worse is new.

use std::time::{Duration, Instant};

use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::judge::{Accuracy, Judgement};
use ggml_harness_vocabulary::{Answer, Outcome, Result, Verdict};

use super::rules::Excuse;
use super::seat::{Attempt, Seat};
use crate::known::may_lack_graph;

/// A side that does the same this many times is steady.
const STEADY: usize = 4;
/// An unsteady failure is new once the candidate alone has shown it this often. If both sides had
/// the same race, the chance of that would be 1 in 4,096.
const DECISIVE_FAILURES: usize = 12;
/// Once an op has this many steady new failures, its further ones are not run again.
const ENOUGH_FAILURES: usize = 8;
/// For looking at one unsteady case on both sides.
const MOST_ROUNDS: usize = 400;
const MOST_TIME: Duration = Duration::from_secs(5);
/// Other seeds are drawn until the errors of this many rows are known, and for as long as a rise is
/// in doubt, up to so many seeds.
const LEAST_ROWS: usize = 8;
const MOST_SEEDS: i64 = 32;

pub(super) struct SeatPair<'p, 'r, 'a> {
    pub candidate: &'p mut Seat<'r, 'a>,
    pub base: &'p mut Seat<'r, 'a>,
    pub prepared: &'p Prepared,
    pub occurrence: usize,
}

/// What running failures again has shown of one op.
#[derive(Clone, Copy, Default)]
pub(super) struct Steadiness {
    base_is_unsteady: bool,
    steady_new_failures: usize,
}

fn inherited(judgement: &Judgement) -> Option<Excuse> {
    Some(judgement.defect.map_or(Excuse::Base, |defect| Excuse::Expectation(defect.position)))
}

/// Whether `now` fails in a way that `before` does not account for.
fn is_worse(now: &Attempt, before: &Attempt) -> bool {
    let (symptom, earlier) = (now.symptom(), before.symptom());
    match (now.judgement.defect, before.judgement.defect) {
        _ if !before.own.is_finding() => true,
        // A known defect lists the ways in which it shows, and a model bounds its values.
        (Some(one), Some(other)) if one.position == other.position => {
            !(one.is_modelled && one.is_proven) && symptom.is_further_off_than(&earlier)
        }
        _ => symptom.is_worse_than(&earlier),
    }
}

impl SeatPair<'_, '_, '_> {
    pub fn attempt(mut self) -> Result<Attempt> {
        let mut now = self.on_candidate()?;
        // The same bytes have the same verdict, so most of the base's answers are never judged.
        let has_one_profile = self.base.rules.subject().precision == self.candidate.rules.subject().precision;
        let is_quiet = now.own.is_right() && has_one_profile;
        let answer = is_quiet.then(|| self.base.answer(self.prepared, self.occurrence)).transpose()?;
        if is_quiet && now.answer() == answer.as_ref() {
            return Ok(Attempt { base: Some(now.own), ..now });
        }
        let before = self.base.attempt_from(answer, self.prepared, self.occurrence)?;
        now.base = Some(before.own);
        match (before.own, now.own) {
            (_, verdict) if verdict.is_finding() => self.hold_failure_to_base(&mut now, &before)?,
            (verdict, _) if verdict.is_finding() => self.note_fix(&mut now, &before)?,
            (_, Verdict::Absent) if may_lack_graph(self.candidate.rules.subject(), self.prepared.case()) => {}
            (verdict, skipped) if verdict.is_right() && skipped.is_skip() => {
                let message = format!("the base computes it, but {}", now.judgement.message);
                now.judgement = Judgement::new(Verdict::Dropped, message);
            }
            (verdict, _) if verdict.is_right() => self.compare_accuracy(&mut now, &before)?,
            _ => {}
        }
        Ok(now)
    }

    fn note_unsteady(&self) {
        self.base.rules.steadiness(self.prepared.case().op.name, |it| it.base_is_unsteady = true);
    }

    fn on_candidate(&mut self) -> Result<Attempt> {
        self.candidate.attempt(self.prepared, self.occurrence)
    }

    fn on_base(&mut self) -> Result<Attempt> {
        self.base.attempt(self.prepared, self.occurrence)
    }

    fn hold_failure_to_base(&mut self, now: &mut Attempt, before: &Attempt) -> Result<()> {
        if !is_worse(now, before) {
            if before.symptom().is_unsteady || now.differs_from(before) && self.is_unsteady(now, before)? {
                now.is_unsteady = true;
                self.note_unsteady();
            }
            now.excuse = inherited(&now.judgement);
        } else if !self.stays_worse(now, before)? {
            now.excuse = inherited(&now.judgement);
        } else if before.own.is_finding() {
            let (before, after) = (before.symptom(), now.symptom());
            now.judgement.message +=
                &format!("\nThe base fails too, with `{before}`, and this is `{after}`.");
        }
        Ok(())
    }

    /// Runs a case that looks worse again on both sides, until chance is ruled out.
    fn stays_worse(&mut self, now: &mut Attempt, before: &Attempt) -> Result<bool> {
        let (op, rules) = (self.prepared.case().op.name, self.base.rules);
        let so_far = rules.steadiness(op, |it| *it);
        let is_proven = so_far.steady_new_failures >= ENOUGH_FAILURES && !so_far.base_is_unsteady;
        // A hang costs a whole timeout, and a skip does not depend on chance.
        if is_proven || before.own == Verdict::Hang || before.own.is_skip() {
            return Ok(true);
        }
        if [before.own, now.own] == [Verdict::Wrong; 2] && self.is_alike_when_fresh(before)? {
            now.is_unsteady = true;
            return Ok(false);
        }
        let (mut failures, mut rounds, started) = (1, 1, Instant::now());
        while rounds < MOST_ROUNDS && (rounds < STEADY || started.elapsed() < MOST_TIME) {
            let mut again = self.on_base()?;
            again.is_unsteady =
                again.own.is_finding() && before.own.is_finding() && again.differs_from(before);
            if !is_worse(now, &again) {
                (now.base, now.is_unsteady) = (Some(again.own), true);
                self.note_unsteady();
                return Ok(false);
            }
            rounds += 1;
            if now.own == Verdict::Hang && self.base.is_live() {
                failures += 1;
                continue;
            }
            if !now.may_be_chance() || !(self.candidate.is_live() || self.base.is_live()) {
                return Ok(true);
            }
            let repeated = self.on_candidate()?;
            now.is_unsteady |= repeated.differs_from(now);
            failures += usize::from(repeated.own.is_finding() && is_worse(&repeated, before));
            if rounds >= STEADY && !now.is_unsteady || failures >= DECISIVE_FAILURES && self.base.is_live() {
                rules.steadiness(op, |it| it.steady_new_failures += usize::from(!now.is_unsteady));
                return Ok(true);
            }
        }
        // If it is too rare for this case to tell the sides apart, what else is known of the base decides.
        let defect = now.judgement.defect.filter(|defect| rules.has_defect(defect.position));
        let may_be_old = defect.is_some() || rules.steadiness(op, |it| it.base_is_unsteady);
        Ok(2 * failures > rounds || !may_be_old)
    }

    /// A kernel that reads past its operand gives what earlier cases left there, which differs between the sides.
    fn is_alike_when_fresh(&mut self, earlier: &Attempt) -> Result<bool> {
        if !self.candidate.is_live() || !self.base.is_live() {
            return Ok(false);
        }
        self.candidate.restart_before_next_case();
        self.base.restart_before_next_case();
        let (now, before) = (self.on_candidate()?, self.on_base()?);
        if before.differs_from(earlier) {
            self.note_unsteady();
        }
        Ok(before.own.is_finding() && !is_worse(&now, &before))
    }

    /// Whether a side that is live gives the case another answer than it did.
    fn is_unsteady(&mut self, now: &Attempt, before: &Attempt) -> Result<bool> {
        Ok(match self.base.is_live() {
            true => self.on_base()?.differs_from(before),
            false => self.on_candidate()?.differs_from(now),
        })
    }

    fn note_fix(&mut self, now: &mut Attempt, before: &Attempt) -> Result<()> {
        for _ in (1..STEADY).filter(|_| before.may_be_chance()) {
            if !self.on_base()?.own.is_finding() || self.on_candidate()?.own.is_finding() {
                self.note_unsteady();
                return Ok(());
            }
        }
        let said = before.judgement.message.lines().next().unwrap_or_default();
        let message = format!("the base gives `{}` ({said}), and this gives `{}`", before.own, now.own);
        (now.judgement, now.excuse) = (Judgement::new(Verdict::Fixed, message), inherited(&before.judgement));
        Ok(())
    }

    fn compare_accuracy(&mut self, now: &mut Attempt, before: &Attempt) -> Result<()> {
        let codebooks = self.candidate.rules.judges.device.codebooks;
        let measure = |prepared: &Prepared, answers: [Option<&Answer>; 2]| -> Option<[Accuracy; 2]> {
            let [now, before] = answers.map(|answer| match (prepared, &answer?.outcome) {
                (Prepared::Lone(lone), Outcome::Computed { outputs }) => lone.accuracy(outputs, codebooks),
                _ => None,
            });
            Some([now?, before?])
        };
        let Some([mut ours, mut theirs]) = measure(self.prepared, [now.answer(), before.answer()]) else {
            return Ok(());
        };
        let (case, distances) = (self.prepared.case(), [ours.distance, theirs.distance]);
        let is_live = self.candidate.is_live() && self.base.is_live();
        let is_settled = |ours: &Accuracy, theirs: &Accuracy| {
            !ours.may_be_worse_than(theirs) || theirs.rows >= LEAST_ROWS && ours.is_worse_than(theirs)
        };
        for step in (1..=MOST_SEEDS).filter(|_| is_live) {
            if is_settled(&ours, &theirs) {
                break;
            }
            let mut reseeded = case.clone();
            reseeded.set("seed", (case.int("seed") + step) % i64::from(u32::MAX));
            let Ok(prepared) = Prepared::new(&reseeded, codebooks) else { break };
            let attempts = [self.candidate.attempt(&prepared, 0)?, self.base.attempt(&prepared, 0)?];
            let Some([more, more_of_base]) = measure(&prepared, attempts.each_ref().map(Attempt::answer))
            else {
                break;
            };
            ours.pool(more);
            theirs.pool(more_of_base);
        }
        if ours.is_worse_than(&theirs) {
            let message = match distances {
                [0.0, 0.0] => "the base's answer is exact, and this one is not".to_owned(),
                [ours, theirs] => format!(
                    "it is within its bound, but its relative error is {ours:.1e} and the base's is {theirs:.1e}"
                ),
            };
            now.judgement =
                Judgement { mismatch: ours.mismatch, ..Judgement::new(Verdict::LessAccurate, message) };
        }
        Ok(())
    }
}
