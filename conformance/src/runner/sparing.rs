//! Leaves out cases that would end a GPU's worker for a cause which the run has shown already.
//!
//! Each decision rests on cases that came earlier in a fixed order, so the number of lanes changes none.

use std::collections::BTreeMap;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::Verdict;

use super::rules::{Excuse, SubjectRules};
use super::seat::Attempt;

/// After this many new deaths with one message, the rest of an op's random cases are left out.
const MOST_NEW_DEATHS: u64 = 4;
/// After this many, so are those that the same expectation describes.
const MOST_KNOWN_DEATHS: u64 = 2;

/// One way in which random cases have ended the worker.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    /// The position of the expectation that explains it. Without one it is new.
    expectation: Option<usize>,
    verdict: Verdict,
    message: String,
}

impl Cause {
    fn describes(&self, case: &Case, rules: &SubjectRules) -> bool {
        let explained = || rules.judges.device.explain(case, Judgement::new(self.verdict, &self.message));
        self.expectation.is_none_or(|position| explained().defect.is_some_and(|it| it.position == position))
    }
}

/// What one op's random cases have done on one subject.
#[derive(Default)]
struct Toll {
    deaths: BTreeMap<Cause, u64>,
    survivors: Vec<Case>,
    /// The causes whose cases are left out.
    settled: Vec<Cause>,
}

#[derive(Default)]
pub(super) struct Sparing {
    tolls: BTreeMap<(usize, &'static str), Toll>,
    /// By subject, what the cases are, and the message of those that ran.
    left_out: BTreeMap<(usize, String, String), u64>,
}

impl Sparing {
    pub fn note_random(&mut self, subject: usize, case: &Case, attempt: &Attempt) {
        let toll = self.tolls.entry((subject, case.op.name)).or_default();
        let expectation = match (&attempt.fatal, attempt.excuse) {
            (None, _) if !attempt.own.is_skip() => return toll.survivors.push(case.clone()),
            // Hangs have a limit of their own.
            (Some(_), None) if attempt.own != Verdict::Hang => None,
            (Some(_), Some(Excuse::Expectation(position))) => Some(position),
            _ => return,
        };
        let message = attempt.fatal.clone().unwrap_or_default();
        *toll.deaths.entry(Cause { expectation, verdict: attempt.own, message }).or_default() += 1;
    }

    /// Deaths take effect only here, where no lane is in the middle of a batch.
    pub fn end_wave(&mut self, subjects: &[SubjectRules]) {
        for (&(subject, _), Toll { deaths, survivors, settled }) in &mut self.tolls {
            // An expectation that also describes a survivor is too broad to say which cases will die.
            let is_settled = |(cause, deaths): &(&Cause, &u64)| match cause.expectation {
                None => **deaths >= MOST_NEW_DEATHS,
                Some(_) => {
                    **deaths >= MOST_KNOWN_DEATHS
                        && !survivors.iter().any(|case| cause.describes(case, &subjects[subject]))
                }
            };
            *settled = deaths.iter().filter(is_settled).map(|(cause, _)| cause.clone()).collect();
        }
    }

    /// Counts the case if it is left out.
    pub fn spares_random(&mut self, subject: usize, rules: &SubjectRules, case: &Case) -> bool {
        let mut settled = self.tolls.get(&(subject, case.op.name)).into_iter().flat_map(|it| &it.settled);
        let Some(cause) = settled.find(|cause| cause.describes(case, rules)).cloned() else { return false };
        self.leave_out(subject, format!("random cases of {}", case.op.name), &cause.message);
        true
    }

    pub fn leave_out(&mut self, subject: usize, what: String, message: &str) {
        *self.left_out.entry((subject, what, message.to_owned())).or_default() += 1;
    }

    pub fn remarks(&self, subject: usize) -> impl Iterator<Item = String> {
        self.left_out.iter().filter(move |(key, _)| key.0 == subject).map(|((_, what, message), count)| {
            format!("{what} were left out and are untested: {count}, since others ended the worker with: {message}")
        })
    }
}
