//! A worker that holds one graph at a time, and times it when asked.

use std::time::Duration;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::worker::Worker;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::timing::median;
use ggml_harness_vocabulary::{Failure, GraphStep, Note, Program, Route, Side, Step, Verdict};

use super::Workload;
use crate::Loaded;

/// Each of a copy's two buffers, as in timing.c.
const COPY_BYTES: usize = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("{verdict}: {message}")]
    Failing { verdict: Verdict, message: String },
    /// No worker starts, or the run is cancelled.
    #[error(transparent)]
    Broken(#[from] Failure),
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        match stopped {
            Stopped::Broken(failure) => failure,
            failing => Self::NothingRan(format!("the worker cannot be timed: {failing}")),
        }
    }
}

pub struct Timer {
    worker: Worker,
    device: String,
    is_holding: bool,
}

impl Timer {
    pub fn new(loaded: &Loaded, timeout: Duration, cancel: &Cancel) -> Result<Self, Failure> {
        let device = loaded.subject.device.name.clone();
        let worker = Worker::new(loaded.launch()?, &device, timeout, cancel);
        Ok(Self { worker, device, is_holding: false })
    }

    fn run(&mut self, program: &Program) -> Result<Vec<Note>, Stopped> {
        let answer = self.worker.run(program)?;
        match Judgement::of_outcome(answer.outcome) {
            Ok(_) => Ok(answer.notes),
            Err(failure) => {
                self.is_holding = false;
                Err(Stopped::Failing { verdict: failure.verdict, message: failure.message })
            }
        }
    }

    /// Gives the nanoseconds of whatever the steps time.
    fn ask(&mut self, steps: &[GraphStep]) -> Result<Vec<u64>, Stopped> {
        let mut program = Program::default();
        steps.iter().for_each(|&step| program.push(Step::Graph(step)));
        let time = |note| if let Note::Timed { nanoseconds } = note { Some(nanoseconds) } else { None };
        Ok(self.run(&program)?.into_iter().filter_map(time).collect())
    }

    /// Keeps the worker to one core. Workers that are given the same turn get the same core.
    pub(super) fn pin(&mut self, turn: usize) -> Result<(), Stopped> {
        self.ask(&[GraphStep::Pin { turn }]).map(drop)
    }

    /// Frees the graph that is held, if there is one.
    pub(super) fn release(&mut self) -> Result<(), Stopped> {
        if std::mem::take(&mut self.is_holding) {
            self.ask(&[])?;
        }
        Ok(())
    }

    /// Puts the workload in new memory, and gives the size of its compute buffer.
    pub fn hold(&mut self, workload: &Workload) -> Result<u64, Stopped> {
        self.release()?;
        let notes = self.run(&workload.program)?;
        self.is_holding = true;
        let size = |note: Note| match note {
            Note::Allocated { device, bytes } if device == self.device => Some(bytes),
            _ => None,
        };
        Ok(notes.into_iter().filter_map(size).max().unwrap_or(0))
    }

    /// The nanoseconds of each of `count` computations of the graph that is held.
    pub fn time(&mut self, count: usize) -> Result<Vec<u64>, Stopped> {
        self.ask(&[GraphStep::Time { count }])
    }

    /// Bytes read plus bytes written, each second.
    pub(super) fn copy_bandwidth(mut self) -> Result<Option<f64>, Stopped> {
        let open = GraphStep::Open { route: Route::Alone(Side::Device), threads: 1 };
        // Another program would get a turn during a long copy, and a GPU's short one is mostly latency.
        let bytes = if self.device == "CPU" { COPY_BYTES / 64 } else { COPY_BYTES };
        let times: Vec<f64> =
            self.ask(&[open, GraphStep::Copy { bytes }])?.into_iter().map(|it| it as f64).collect();
        Ok((!times.is_empty()).then(|| 2e9 * bytes as f64 / median(&times).max(1.0)))
    }
}
