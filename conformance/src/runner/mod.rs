//! Runs cases on subjects. It emits events and never prints.

mod findings;
mod graphs;
mod lane;
mod selection;
mod stages;
mod triage;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_vocabulary::failure::Failure;

pub use selection::{Selection, Shard};

use ggml_harness_vocabulary::events::Event;

use crate::Subject;
use crate::case::Case;
use crate::formats::Codebooks;
use crate::generate::Support;
use crate::known::{Baseline, Expectation, Expectations};
use crate::numbers::Precision;
use lane::Lane;

/// How cases are judged, whichever they are.
pub struct Judging {
    pub codebooks: Codebooks,
    pub expectations: Expectations,
    /// Baselines here replace the built-in ones.
    pub baseline_folder: Option<PathBuf>,
    pub excuses: Excuses,
    /// How long one case may take before it is a hang.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuses {
    /// Expectations and the baseline make a finding known.
    Known,
    /// Nothing does.
    None,
    /// Expectations do, and so does any abort of a cell's witness, since the baseline is being rewritten.
    NewBaseline,
}

/// Which cases are run.
pub struct Suite {
    pub seed: u64,
    /// Random cases for each subject, shared out among all ops before any filter.
    pub cases: u64,
    /// Further cases are drawn until this much time has passed.
    pub budget: Option<Duration>,
    pub selection: Selection,
    pub jobs: usize,
}

/// Gives what each subject does with each cell of the selected ops.
pub fn run(
    subjects: &[Subject],
    judging: &Judging,
    suite: &Suite,
    cancel: &Cancel,
    emit: &mut (dyn FnMut(Event) + Send),
) -> anyhow::Result<Vec<Support>> {
    stages::run(&Context::new(subjects, judging, cancel, emit)?, suite)
}

/// Runs exactly these cases, in order, in one worker for each subject.
pub fn replay(
    subjects: &[Subject],
    judging: &Judging,
    cases: &[Case],
    cancel: &Cancel,
    emit: &mut (dyn FnMut(Event) + Send),
) -> anyhow::Result<()> {
    let context = Context::new(subjects, judging, cancel, emit)?;
    let mut lane = Lane::new(&context);
    for case in cases {
        let prepared = lane
            .prepare(case)?
            .map_err(|cause| Failure::Usage(format!("`{case}` is not a case: {cause}")))?;
        for (subject, trial) in lane.try_on(&prepared, 0..subjects.len())? {
            context.emit_judged(subject, case, &trial);
            if trial.judgement.verdict.is_finding() {
                context.emit(Event::Finding(context.finding(subject, case, &trial).into()));
            }
        }
    }
    Ok(())
}

/// A subject with what applies to it.
struct Judged<'a> {
    subject: &'a Subject,
    precision: &'static Precision,
    expectations: Vec<&'a Expectation>,
    baseline: Baseline,
}

/// What all lanes share.
struct Context<'a> {
    subjects: Vec<Judged<'a>>,
    judging: &'a Judging,
    cancel: &'a Cancel,
    emit: Mutex<&'a mut (dyn FnMut(Event) + Send)>,
}

impl<'a> Context<'a> {
    fn new(
        subjects: &'a [Subject],
        judging: &'a Judging,
        cancel: &'a Cancel,
        emit: &'a mut (dyn FnMut(Event) + Send),
    ) -> anyhow::Result<Self> {
        let judged = |subject: &'a Subject| -> anyhow::Result<Judged<'a>> {
            Ok(Judged {
                subject,
                precision: Precision::named(&subject.precision).map_err(anyhow::Error::msg)?,
                expectations: judging
                    .expectations
                    .iter()
                    .filter(|expectation| expectation.applies_to(subject))
                    .collect(),
                baseline: Baseline::for_subject(subject, judging.baseline_folder.as_deref())
                    .map_err(|error| Failure::Usage(format!("{error:#}")))?,
            })
        };
        Ok(Self {
            subjects: subjects.iter().map(judged).collect::<Result<_, _>>()?,
            judging,
            cancel,
            emit: Mutex::new(emit),
        })
    }

    fn emit(&self, event: Event) {
        (locked(&self.emit))(event);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("another lane has panicked")
}
