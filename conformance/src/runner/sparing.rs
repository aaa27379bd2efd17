//! Leaves out cases that would end a GPU's worker, or take seconds to fail, for a cause which the run has shown already.
//!
//! Each decision rests on cases that came earlier in a fixed order, so the number of lanes changes none.
//!
//! An op's random cases are reconsidered after an eighth, a quarter and a half of them, so a shard or a filter may stop
//! elsewhere than the whole run.

use std::collections::BTreeMap;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::defect::Defect;
use ggml_harness_vocabulary::Verdict;

use super::seat::Attempt;

/// After this many new deaths with one message, the rest of an op's random cases are left out.
const MOST_NEW_DEATHS: u64 = 4;

/// What one op's random cases have done on one subject.
#[derive(Default)]
struct Toll {
    /// By message.
    new_deaths: BTreeMap<String, u64>,
    /// The message for which the op's cases are left out.
    settled: Option<String>,
}

/// A deadly defect whose witness has ended the worker.
struct Shown<'a> {
    subject: usize,
    defect: &'a Defect,
    message: String,
}

#[derive(Default)]
pub(super) struct Sparing<'a> {
    shown: Vec<Shown<'a>>,
    tolls: BTreeMap<(usize, &'static str), Toll>,
    /// By subject, the message of those that ran, and what the cases are.
    left_out: BTreeMap<(usize, String, String), u64>,
    /// The slow defects that each subject has shown, and how many cases each has spared.
    slow: Vec<(usize, &'a Defect, u64)>,
}

impl<'a> Sparing<'a> {
    pub fn note_witness(&mut self, subject: usize, defect: &'a Defect, attempt: &Attempt, is_slow: bool) {
        if attempt.written_defect() == Some(defect.id().position) {
            self.shown.extend(attempt.fatal.clone().map(|message| Shown { subject, defect, message }));
            self.slow.extend(is_slow.then_some((subject, defect, 0)));
        }
    }

    /// Counts the case if it is left out.
    pub fn spares_slow(&mut self, subject: usize, case: &Case) -> bool {
        let covering = self.slow.iter_mut().find(|(of, defect, _)| *of == subject && defect.selects(case));
        covering.map(|(.., count)| *count += 1).is_some()
    }

    /// How the witness of a defect that `covers` ended the worker.
    pub fn known_death(&self, subject: usize, covers: impl Fn(&Defect) -> bool) -> Option<String> {
        self.shown.iter().find(|it| it.subject == subject && covers(it.defect)).map(|it| it.message.clone())
    }

    pub fn note_random(&mut self, subject: usize, case: &Case, attempt: &Attempt) {
        // Hangs have a limit of their own.
        if let (Some(message), None, false) = (&attempt.fatal, attempt.excuse, attempt.own == Verdict::Hang) {
            let toll = self.tolls.entry((subject, case.op.name)).or_default();
            *toll.new_deaths.entry(message.clone()).or_default() += 1;
        }
    }

    /// New deaths take effect only here, where no lane is in the middle of a batch.
    pub fn end_wave(&mut self) {
        for Toll { new_deaths, settled } in self.tolls.values_mut() {
            *settled = new_deaths.iter().find(|(_, count)| **count >= MOST_NEW_DEATHS).map(|it| it.0.clone());
        }
    }

    /// Counts the case if it is left out.
    pub fn spares_random(&mut self, subject: usize, case: &Case) -> bool {
        let settled = self.tolls.get(&(subject, case.op.name)).and_then(|it| it.settled.clone());
        let message = settled.or_else(|| self.known_death(subject, |defect| defect.is_deadly_to(case)));
        message.map(|it| self.leave_out(subject, format!("random cases of {}", case.op.name), &it)).is_some()
            || self.spares_slow(subject, case)
    }

    pub fn leave_out(&mut self, subject: usize, what: String, message: &str) {
        *self.left_out.entry((subject, message.to_owned(), what)).or_default() += 1;
    }

    /// One for each message, and for each slow defect.
    pub fn remarks(&self, subject: usize) -> Vec<String> {
        let mut by_message = BTreeMap::<&str, Vec<String>>::new();
        for ((_, message, what), count) in self.left_out.iter().filter(|(key, _)| key.0 == subject) {
            by_message.entry(message).or_default().push(format!("{count} {what}"));
        }
        let remark = |(message, parts): (&str, Vec<String>)| {
            format!("left out and untested: {}. Others ended the worker with: {message}", parts.join(", "))
        };
        let slow = self.slow.iter().filter(|(of, _, count)| *of == subject && *count > 0).map(
            |(_, defect, count)| {
                format!(
                    "left out and untested: {count} slow cases of the known defect that {} showed",
                    defect.witness
                )
            },
        );
        by_message.into_iter().map(remark).chain(slow).collect()
    }
}
