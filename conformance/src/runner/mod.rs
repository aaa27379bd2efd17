//! Runs cases on subjects.

mod base;
mod budget;
mod cells;
mod counting;
mod coverage;
mod filter;
mod findings;
mod inspection;
mod lane;
mod listed;
mod models;
mod recorded;
mod rules;
mod seat;
mod sparing;
mod stages;
mod station;
#[cfg(test)]
pub(crate) mod tests;
mod triage;

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::source;
use ggml_harness_matrices::Profile;
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::Codebooks;
use ggml_harness_oracle::models::Builders;
use ggml_harness_vocabulary::{CaseVerdict, During, Event, Failure, Result};

use crate::known::Survey;

pub use self::coverage::{uncovered_ops, uncovered_types};
pub use self::filter::CaseFilter;
pub(crate) use self::filter::Wanted;
use self::lane::Lane;
pub use self::lane::check_memory;
use self::rules::SubjectRules;
pub use self::rules::{Excuses, Rules};
use crate::Loaded;
use crate::recording::RecordingWriter;

/// Which cases are run. A recording brings its own, of which `filter` chooses.
pub struct Suite {
    pub seed: u64,
    /// Random cases for each subject, shared out among all ops before any filter.
    pub cases: u64,
    /// A slow subject takes only the first of them: their number divided by its slowdown.
    pub spares_slow_subjects: bool,
    /// Further cases are drawn until this much time has passed.
    pub budget: Option<Duration>,
    /// The models' cases whose operands pass 2 GiB are run too.
    pub has_large_cases: bool,
    /// New findings are run again alone, and shrunk.
    pub triages: bool,
    pub filter: CaseFilter,
    pub jobs: usize,
}

impl Suite {
    /// The profile's own run, with its seed unless there is another.
    pub fn of_profile(profile: &Profile, seed: Option<u64>, filter: CaseFilter, jobs: usize) -> Self {
        Self {
            seed: seed.unwrap_or_else(|| profile.seed.draw()),
            cases: profile.cases,
            spares_slow_subjects: true,
            budget: None,
            has_large_cases: profile.large,
            triages: true,
            filter,
            jobs,
        }
    }
}

pub type Emit<'a> = dyn FnMut(Event) + Send + 'a;

pub struct Runner {
    pub rules: Rules,
    pub codebooks: Codebooks,
    pub(crate) cancel: Cancel,
}

impl Runner {
    pub fn new(context: &Context, rules: Rules) -> Result<Self> {
        // Always from the pinned source: taken from the tree under test, a damaged table would judge itself.
        let path = source::codebook_header(context)?;
        let header = std::fs::read_to_string(&path).during(|| format!("cannot read {}", path.display()))?;
        let codebooks = Codebooks::from_header(&header).map_err(|it| Failure::Toolchain(it.to_string()))?;
        Ok(Self { rules, codebooks, cancel: context.cancel.clone() })
    }

    /// A run that is cancelled still reports what it has found.
    pub fn run(
        &self,
        subjects: &[Loaded],
        suite: &Suite,
        recording: Option<&RecordingWriter>,
        emit: &mut Emit,
    ) -> Result<Vec<Survey>> {
        stages::run(&Run::new(self, subjects, recording, emit)?, suite)
    }

    /// Runs exactly these cases, in order, on one executor for each subject.
    pub fn replay(&self, subjects: &[Loaded], cases: &[Case], emit: &mut Emit) -> Result<()> {
        let run = Run::new(self, subjects, None, emit)?;
        let mut lane = Lane::new(&run);
        for case in cases.iter().take_while(|_| !run.is_cancelled()) {
            let prepared = lane.prepare_named(case)?;
            lane.replay(&prepared)?;
        }
        Ok(())
    }

    /// As [`Self::replay`], for cases that are made up on the way. Those that cannot be built are passed over.
    pub fn try_each(
        &self,
        subjects: &[Loaded],
        cases: &mut dyn Iterator<Item = Case>,
        emit: &mut Emit,
    ) -> Result<()> {
        let run = Run::new(self, subjects, None, emit)?;
        let mut lane = Lane::new(&run);
        for case in cases.take_while(|_| !run.is_cancelled()).filter(|case| check_memory(case).is_ok()) {
            if let Ok(prepared) = lane.prepare(&case)? {
                lane.replay(&prepared)?;
            }
        }
        Ok(())
    }

    /// As [`Self::replay`], for one case with operands that a trace has saved.
    pub fn replay_prepared(&self, subjects: &[Loaded], prepared: &Prepared, emit: &mut Emit) -> Result<()> {
        Lane::new(&Run::new(self, subjects, None, emit)?).replay(prepared)
    }

    /// Replays the cases, and gives the last one's verdict on each subject.
    pub fn last_verdicts(&self, subjects: &[Loaded], cases: &[Case]) -> Result<Vec<CaseVerdict>> {
        let mut all = Vec::new();
        self.replay(subjects, cases, &mut |event| {
            if let Event::Judged(judged) = event {
                all.push(judged);
            }
        })?;
        if self.cancel.is_requested() {
            return Err(Failure::Interrupted);
        }
        Ok(all.split_off(all.len().saturating_sub(subjects.len())))
    }
}

/// What all the lanes of one run share.
struct Run<'a> {
    runner: &'a Runner,
    subjects: Vec<SubjectRules<'a>>,
    recording: Option<&'a RecordingWriter>,
    emit: Mutex<&'a mut Emit<'a>>,
    builders: OnceLock<Builders<'a>>,
    /// Held while a large case runs, so that a run's memory does not grow with its lanes.
    large_case: Mutex<()>,
}

impl<'a> Run<'a> {
    fn new(
        runner: &'a Runner,
        subjects: &'a [Loaded],
        recording: Option<&'a RecordingWriter>,
        emit: &'a mut Emit<'a>,
    ) -> Result<Self> {
        let subjects = subjects.iter().map(|loaded| SubjectRules::new(runner, loaded));
        let (subjects, (builders, large_case)) = (subjects.collect::<Result<_>>()?, Default::default());
        Ok(Self { runner, subjects, recording, emit: Mutex::new(emit), builders, large_case })
    }

    fn emit(&self, event: Event) {
        (locked(&self.emit))(event);
    }

    fn remark(&self, subject: usize, text: String) {
        self.emit(Event::Remark { variant: self.subjects[subject].subject().variant.clone(), text });
    }

    fn is_cancelled(&self) -> bool {
        self.runner.cancel.is_requested()
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no lane has panicked")
}
