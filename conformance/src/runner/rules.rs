//! How cases are judged, whichever they are, and what of that applies to one subject.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ggml_harness_backends::subject::Subject;
use ggml_harness_matrices::Backend;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::{Judge, Judges};
use ggml_harness_oracle::models::Models;
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Failure, Result, Verdict};

use super::base::Steadiness;
use super::seat::Attempt;
use super::station::Station;
use super::{Runner, locked};
use crate::Loaded;
use crate::known::{Baseline, Expectations, Failures};

pub struct Rules {
    pub expectations: Expectations,
    pub models: Models,
    /// Baselines here replace the built-in ones.
    pub baseline_folder: Option<PathBuf>,
    pub excuses: Excuses,
    /// How long one case may take before it is a hang.
    pub timeout: Duration,
}

impl Rules {
    pub fn built_in(timeout: Duration) -> Self {
        Self {
            expectations: Expectations::built_in(),
            models: Models::built_in(),
            baseline_folder: None,
            excuses: Excuses::Known,
            timeout,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuses {
    /// Expectations and the baseline make a finding known.
    Known,
    /// Nothing does.
    None,
    /// Every failure is known, since it is being written into the baseline.
    NewBaseline,
    /// Expectations do, and so does any abort of a probe. A built-in baseline holds nothing but cells.
    NewCells,
}

/// Why a failure is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Excuse {
    /// By its position among the run's expectations.
    Expectation(usize),
    Baseline,
    /// The base fails so too.
    Base,
}

pub(super) struct SubjectRules<'a> {
    pub loaded: &'a Loaded,
    pub judges: Judges<'a>,
    pub baseline: Baseline,
    /// ggml's constructors are the same for every backend, so the CPU's baseline says what they accept.
    cpu_baseline: Baseline,
    pub base: Option<Box<Self>>,
    /// The one that all lanes share, if the device takes only one worker.
    queue: Option<Arc<Mutex<Station>>>,
    excuses: Excuses,
    /// Whether a defect's witness still fails, by the defect's position.
    witnessed: Mutex<BTreeMap<usize, bool>>,
    /// For a base, by op.
    steadiness: Mutex<BTreeMap<&'static str, Steadiness>>,
}

fn new_station(runner: &Runner, loaded: &Loaded) -> Arc<Mutex<Station>> {
    Arc::new(Mutex::new(Station::new(loaded.executor(runner.rules.timeout, &runner.cancel))))
}

impl<'a> SubjectRules<'a> {
    pub fn new(runner: &'a Runner, loaded: &'a Loaded) -> Result<Self> {
        let Runner { rules, codebooks, .. } = runner;
        let judge = |subject: &Subject| -> Result<Judge<'a>> {
            let applying = rules.expectations.iter().filter(|expectation| expectation.applies_to(subject));
            let precision = Precision::named(&subject.precision).map_err(Failure::Usage)?;
            Ok(Judge { precision, defects: applying.map(|it| &it.defect).collect(), codebooks })
        };
        let subject = &loaded.subject;
        let judges = Judges {
            device_name: &subject.device.name,
            device: judge(subject)?,
            host: judge(&subject.host())?,
            passes_modelled_nodes: rules.excuses != Excuses::None,
        };
        let baseline = Baseline::for_subject(subject, rules.baseline_folder.as_deref())?;
        let cpu_baseline = Baseline::for_subject(&subject.host(), rules.baseline_folder.as_deref())?;
        let base = loaded.base.as_ref().map(|base| Self::new(runner, base).map(Box::new)).transpose()?;
        let (witnessed, steadiness) = Default::default();
        Ok(Self {
            loaded,
            judges,
            baseline,
            cpu_baseline,
            base,
            queue: loaded.takes_one_worker().then(|| new_station(runner, loaded)),
            excuses: rules.excuses,
            witnessed,
            steadiness,
        })
    }

    pub fn subject(&self) -> &'a Subject {
        &self.loaded.subject
    }

    pub fn is_queued(&self) -> bool {
        self.queue.is_some()
    }

    /// For one more lane.
    pub fn station(&self, runner: &Runner) -> Arc<Mutex<Station>> {
        self.queue.clone().unwrap_or_else(|| new_station(runner, self.loaded))
    }

    /// Whether cases may be left out to save restarts. A new baseline must hold only what was seen.
    pub fn is_spared(&self) -> bool {
        self.is_queued() && matches!(self.excuses, Excuses::Known | Excuses::None)
    }

    /// The judges, without the defects that have turned out to be fixed.
    pub fn current_judges(&self) -> Cow<'_, Judges<'a>> {
        let mut judges = Cow::Borrowed(&self.judges);
        for (&position, _) in locked(&self.witnessed).iter().filter(|(_, is_there)| !**is_there) {
            let Judges { device, host, .. } = judges.to_mut();
            [device, host]
                .into_iter()
                .for_each(|judge| judge.defects.retain(|it| it.id().position != position));
        }
        judges
    }

    pub fn has_defect(&self, position: usize) -> bool {
        self.judges.device.defects.iter().any(|defect| defect.id().position == position)
    }

    /// A server's threads and scratch memory are not the case's, so a witness may pass there.
    pub fn tries_witnesses(&self) -> bool {
        self.excuses != Excuses::None && self.subject().backend != Backend::Rpc
    }

    /// Nothing until the defect's witness has been tried.
    pub fn is_defect_there(&self, position: usize) -> Option<bool> {
        let can_be_tried = self.tries_witnesses() && self.has_defect(position);
        locked(&self.witnessed).get(&position).copied().or((!can_be_tried).then_some(true))
    }

    pub fn settle_defect(&self, position: usize, is_there: bool) {
        locked(&self.witnessed).entry(position).or_insert(is_there);
    }

    pub fn steadiness<T>(&self, op: &'static str, access: impl FnOnce(&mut Steadiness) -> T) -> T {
        access(locked(&self.steadiness).entry(op).or_default())
    }

    pub fn is_held_to_baseline(&self) -> bool {
        matches!(self.excuses, Excuses::Known | Excuses::None) && self.base.is_none()
    }

    /// Whether the baseline shows that this ggml's constructors must take the case.
    pub fn was_constructed(&self, case: &Case) -> bool {
        case.buffer().is_none()
            && !self.baseline.has_declined(self.subject(), case)
            && self.cpu_baseline.has_working(&self.subject().host(), case)
    }

    /// The baseline's list of cases, if the run is held to it.
    pub fn failures(&self) -> Option<&Failures> {
        self.baseline
            .failures(self.subject())
            .filter(|_| self.excuses == Excuses::Known && self.base.is_none())
    }

    /// The judge looks for a known defect even when nothing is excused, so that a run's cases stay the same.
    pub fn excuse(&self, case: &Case, attempt: &Attempt) -> Option<Excuse> {
        let is_in_baseline = || {
            attempt.own == Verdict::Abort
                && self.excuses != Excuses::NewBaseline
                && self.baseline.has_aborting(self.subject(), case)
                || self.failures().is_some_and(|listed| listed.excuses(case, &attempt.symptom()))
        };
        match attempt.judgement.defect {
            _ if self.excuses == Excuses::None || !attempt.own.is_finding() => None,
            Some(defect) => Some(Excuse::Expectation(defect.position)),
            None => is_in_baseline().then_some(Excuse::Baseline),
        }
    }
}
