//! What executes a case's programs: a worker, a recording, or in tests a script.

use std::sync::Arc;
use std::time::Duration;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::subject::Subject;
use ggml_harness_backends::worker::{Launch, Worker};
use ggml_harness_matrices::Backend;
use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{Answer, Failure, Outcome, Program, Result};

use crate::recording::Answers;

pub(crate) trait Executor: Send {
    /// Fails only if nothing can be executed at all. What ggml does wrong is an answer.
    fn execute(&mut self, request: &Request) -> Result<Answer>;

    /// Makes the next program run where nothing has been computed yet.
    fn restart(&mut self) {}

    fn restarts_cheaply(&self) -> bool {
        false
    }
}

/// A program, and which one of the run it is.
pub(crate) struct Request<'a> {
    pub program: &'a Program,
    pub case: &'a Case,
    /// Tells a recording's entries of the same case apart.
    pub occurrence: usize,
    /// The program's name among those of its case.
    pub mode: &'a str,
    /// How often the case has asked for this program already.
    pub repeat: usize,
}

impl Executor for Worker {
    fn execute(&mut self, request: &Request) -> Result<Answer> {
        let answer = self.run(request.program)?;
        let is_absent = |answer: &Answer| matches!(answer.outcome, Outcome::Absent { .. });
        let older = is_absent(&answer).then(|| request.program.for_older_tree()).flatten();
        let to_older = older.map(|older| self.run(&older)).transpose()?;
        Ok(to_older.filter(|it| !is_absent(it)).unwrap_or(answer))
    }

    fn restart(&mut self) {
        Worker::restart(self);
    }

    fn restarts_cheaply(&self) -> bool {
        Worker::restarts_cheaply(self)
    }
}

/// Where a subject's answers come from.
#[derive(Clone)]
pub enum Access {
    Worker(Launch),
    Recording(Arc<Answers>),
    #[cfg(test)]
    Scripted(crate::runner::tests::Scripted),
}

/// A subject that is ready to answer.
#[derive(Clone)]
pub struct Loaded {
    pub subject: Subject,
    pub access: Access,
    /// With one, only what is worse than on it is new.
    pub base: Option<Box<Loaded>>,
}

impl Loaded {
    pub fn new(subject: Subject, access: Access) -> Self {
        Self { subject, access, base: None }
    }

    pub(crate) fn executor(&self, timeout: Duration, cancel: &Cancel) -> Box<dyn Executor> {
        let Subject { device, slowdown, .. } = &self.subject;
        match &self.access {
            Access::Worker(launch) => {
                Box::new(Worker::new(launch, &device.name, timeout.saturating_mul(*slowdown), cancel))
            }
            Access::Recording(answers) => Box::new(answers.clone()),
            #[cfg(test)]
            Access::Scripted(scripted) => Box::new(scripted.clone()),
        }
    }

    /// A GPU switches between processes slowly, and a driver starts them one at a time.
    pub(crate) fn takes_one_worker(&self) -> bool {
        self.subject.computing_backend() != Backend::Cpu && self.recorded().is_none()
    }

    pub(crate) fn recorded(&self) -> Option<&Answers> {
        if let Access::Recording(answers) = &self.access { Some(answers) } else { None }
    }

    /// How its worker is started, for work that a recording cannot do.
    pub fn launch(&self) -> Result<&Launch> {
        match &self.access {
            Access::Worker(launch) => Ok(launch),
            _ => Err(Failure::Usage("a recording has only answers, and this needs a build".to_owned())),
        }
    }
}
