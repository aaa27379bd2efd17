//! How cases are judged, whichever they are, and what of that applies to one subject.

use std::path::PathBuf;
use std::time::Duration;

use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::CellState;
use ggml_harness_oracle::judge::{Judge, Judgement, Judges};
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Failure, Result, Verdict};

use super::Runner;
use crate::Loaded;
use crate::known::{Baseline, Expectations};

pub struct Rules {
    pub expectations: Expectations,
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
    /// Expectations do, and so does any abort of a probe, since the baseline is being rewritten.
    NewBaseline,
}

/// Why a failure is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Excuse {
    /// By its position among the run's expectations.
    Expectation(usize),
    Baseline,
}

pub(super) struct SubjectRules<'a> {
    pub loaded: &'a Loaded,
    pub judges: Judges<'a>,
    pub baseline: Baseline,
    excuses: Excuses,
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
        Ok(Self { loaded, judges, baseline, excuses: rules.excuses })
    }

    pub fn subject(&self) -> &'a Subject {
        &self.loaded.subject
    }

    /// The judge looks for a known defect even when nothing is excused, so that a run's cases stay the same.
    pub fn excuse(&self, case: &Case, judgement: &Judgement) -> Option<Excuse> {
        let aborts_in_baseline = || {
            let states = self.baseline.states(self.subject(), case);
            states.is_some_and(|states| states.touched_by(case).any(|state| state == CellState::Aborts))
        };
        match judgement.defect {
            _ if self.excuses == Excuses::None => None,
            Some(defect) => Some(Excuse::Expectation(defect.position)),
            None => (judgement.verdict == Verdict::Abort && aborts_in_baseline()).then_some(Excuse::Baseline),
        }
    }
}
