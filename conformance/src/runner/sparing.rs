//! Leaves out cases that would end a GPU's worker for a cause which the run has shown already.
//!
//! Each decision rests on cases that came earlier in a fixed order, so the number of lanes changes none.

use std::collections::BTreeMap;

use ggml_harness_oracle::case::Case;

/// After this many new deaths with one message, the rest of an op's random cases are left out.
const MOST_DEATHS: u64 = 4;

#[derive(Default)]
pub(super) struct Sparing {
    /// Of random cases, by subject, op and message.
    deaths: BTreeMap<(usize, &'static str, String), u64>,
    /// The message that stopped an op's random cases, by subject and op.
    stopped: BTreeMap<(usize, &'static str), String>,
    /// By subject, what the cases are, and the message of those that ran.
    left_out: BTreeMap<(usize, String, String), u64>,
}

impl Sparing {
    pub fn note_random_death(&mut self, subject: usize, case: &Case, message: &str) {
        *self.deaths.entry((subject, case.op.name, message.to_owned())).or_default() += 1;
    }

    /// Deaths take effect only here, where no lane is in the middle of a batch.
    pub fn end_wave(&mut self) {
        for ((subject, op, message), _) in self.deaths.iter().filter(|(_, deaths)| **deaths >= MOST_DEATHS) {
            self.stopped.entry((*subject, op)).or_insert_with(|| message.clone());
        }
    }

    /// Counts the case if it is left out.
    pub fn spares_random(&mut self, subject: usize, case: &Case) -> bool {
        let Some(message) = self.stopped.get(&(subject, case.op.name)).cloned() else { return false };
        self.leave_out(subject, format!("random cases of {}", case.op.name), &message);
        true
    }

    pub fn leave_out(&mut self, subject: usize, what: String, message: &str) {
        *self.left_out.entry((subject, what, message.to_owned())).or_default() += 1;
    }

    pub fn remarks(&self, subject: usize) -> impl Iterator<Item = String> {
        self.left_out.iter().filter(move |(key, _)| key.0 == subject).map(|((_, what, message), count)| {
            format!(
                "{what} were left out and are untested: {count}, since the like ended the worker ({message})"
            )
        })
    }
}
