//! One executor, and what its process has been through. On a GPU, all lanes queue for the same one.

use std::collections::VecDeque;
use std::sync::Arc;

use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{Answer, Outcome, Result};

use crate::executor::{Executor, Request};

/// How many earlier cases an order-dependent failure can be traced to.
const HISTORY: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Earlier {
    pub case: Arc<Case>,
    /// It asserted or wrote past a tensor, and the process went on.
    pub spoils: bool,
}

/// What a process has run, for whichever lane.
#[derive(Clone, Debug, Default)]
pub(super) struct Past {
    pub latest: VecDeque<Earlier>,
    /// One of its cases, however long ago, spoils. No real program computes in such a process.
    pub is_spoilt: bool,
}

pub(super) struct Station {
    executor: Box<dyn Executor>,
    /// Nothing until a process has been started.
    past: Option<Past>,
    starts: usize,
}

/// The message, if the answer ended its process.
pub(super) fn fatal_message(answer: &Answer) -> Option<&str> {
    match &answer.outcome {
        Outcome::Abort(death) | Outcome::Crash(death) | Outcome::Hang(death) if death.fatal => {
            Some(&death.message)
        }
        _ => None,
    }
}

impl Station {
    pub fn new(executor: Box<dyn Executor>) -> Self {
        Self { executor, past: None, starts: 0 }
    }

    pub fn starts(&self) -> usize {
        self.starts
    }

    pub fn is_spoilt(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.is_spoilt)
    }

    pub fn restarts_cheaply(&self) -> bool {
        self.executor.restarts_cheaply()
    }

    pub fn restart(&mut self) {
        if self.past.take().is_some() {
            self.executor.restart();
        }
    }

    /// Also gives what the process that answered had run before.
    pub fn execute(&mut self, request: &Request) -> Result<(Answer, Past)> {
        self.starts += usize::from(self.past.is_none());
        let past = self.past.get_or_insert_default();
        let (before, answer) = (past.clone(), self.executor.execute(request)?);
        match answer.outcome {
            // With no word from ggml, it may be the late effect of what the process has survived.
            Outcome::Crash(_) | Outcome::Hang(_) if before.is_spoilt => {
                self.past = None;
                return self.execute(request);
            }
            _ if fatal_message(&answer).is_some() => self.past = None,
            Outcome::Absent { .. } | Outcome::Refused { .. } | Outcome::Declined { .. } => {}
            Outcome::Abort(_) | Outcome::Overwritten { .. } => past.add(request.case, true),
            _ => past.add(request.case, false),
        }
        Ok((answer, before))
    }
}

impl Past {
    fn add(&mut self, case: &Case, spoils: bool) {
        self.is_spoilt |= spoils;
        match self.latest.back_mut().filter(|last| *last.case == *case) {
            Some(last) => last.spoils |= spoils,
            None => self.latest.push_back(Earlier { case: Arc::new(case.clone()), spoils }),
        }
        if self.latest.len() > HISTORY {
            self.latest.pop_front();
        }
    }
}
