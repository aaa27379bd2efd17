//! The runner against a scripted executor, with no ggml.

mod base;
mod baselines;
mod false_greens;
mod models;
mod queue;
mod recordings;
mod simulation;
mod triage;

use std::sync::Arc;
use std::time::Duration;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::subject::{BuildFacts, CpuKernels, Revision, Subject};
use ggml_harness_backends::worker::{Device, Hello};
use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::Codebooks;
use ggml_harness_oracle::models::{Models, Pace};
use ggml_harness_oracle::numbers::{Precision, Tensor};
use ggml_harness_vocabulary::{
    Answer, CaseVerdict, Death, Event, Finding, Outcome, Output, Program, Result, Step, Verdict,
};

use super::{CaseFilter, Excuses, Rules, Runner, Suite};
use crate::executor::{Executor, Request};
use crate::known::{Expectations, Survey};
use crate::recording::RecordingWriter;
use crate::{Access, Loaded};

/// What a script is told of an execution.
pub struct Turn<'a> {
    pub case: &'a Case,
    pub program: &'a Program,
    pub repeat: usize,
    /// The cases since the last restart or death.
    pub earlier: &'a [Case],
}

pub enum Reply {
    /// The reference's values, each times this.
    Scaled(f64),
    Outcome(Outcome),
    Answer(Answer),
}

pub const RIGHT: Reply = Reply::Scaled(1.0);
pub const WRONG: Reply = Reply::Scaled(2.0);

pub fn death(message: &str) -> Death {
    Death { message: message.to_owned(), phase: None, fatal: true }
}

#[derive(Clone)]
pub struct Scripted {
    script: Arc<dyn Fn(&Turn) -> Reply + Send + Sync>,
    earlier: Vec<Case>,
}

impl Executor for Scripted {
    fn execute(&mut self, request: &Request) -> Result<Answer> {
        let &Request { case, program, repeat, .. } = request;
        let reply = (self.script)(&Turn { case, program, repeat, earlier: &self.earlier });
        self.earlier.push(case.clone());
        let answer = match reply {
            Reply::Scaled(factor) => Outcome::Computed { outputs: vec![scaled(request, factor)] }.into(),
            Reply::Outcome(outcome) => outcome.into(),
            Reply::Answer(answer) => answer,
        };
        if super::station::fatal_message(&answer).is_some() {
            self.restart();
        }
        Ok(answer)
    }

    fn restart(&mut self) {
        self.earlier.clear();
    }
}

fn scaled(request: &Request, factor: f64) -> Output {
    let Ok(Prepared::Lone(lone)) = Prepared::new(request.case, &Codebooks::default()) else { panic!() };
    let expected = lone.reference(Precision::named("cpu").unwrap());
    let values: Vec<f64> = expected.values.iter().map(|it| it.value * factor).collect();
    let Tensor { ty, shape, bytes, .. } = Tensor::from_values(expected.ty, expected.shape, &values);
    let slots = request.program.steps().iter().filter_map(|step| match step {
        Step::Output(slot) => Some(*slot),
        _ => None,
    });
    let strides = std::array::from_fn(|d| ty.block_bytes() * shape[..d].iter().product::<usize>());
    let (slot, type_name) = (slots.into_iter().next().unwrap(), ty.name().to_owned());
    Output { slot, root: None, type_name, shape, strides, offset: 0, memory: bytes }
}

/// A Metal device, since no built-in baseline or expectation is about one, that is judged as a CPU is.
pub fn scripted(name: &str, script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Loaded {
    scripted_as(Backend::Metal, name, script)
}

pub fn scripted_as(
    backend: Backend,
    name: &str,
    script: impl Fn(&Turn) -> Reply + Send + Sync + 'static,
) -> Loaded {
    let variant = Variant { precision: "cpu".into(), software: true, ..Variant::new(name, backend) };
    let source = Revision { version: "0.26.0".parse().ok(), content_hash: "scripted".into() };
    let facts =
        BuildFacts { variant: &variant, kernels: CpuKernels::default(), compiler: "cc".into(), source };
    let device = Device { name: "MTL0".into(), description: "a script".into(), ..Device::default() };
    let access = Access::Scripted(Scripted { script: Arc::new(script), earlier: Vec::new() });
    Loaded::new(Subject::new(&facts, &Hello::default(), &device), access)
}

pub fn runner() -> Runner {
    let rules = Rules {
        expectations: Expectations::default(),
        models: Models::default(),
        baseline_folder: None,
        excuses: Excuses::Known,
        timeout: Duration::from_secs(1),
    };
    Runner { rules, codebooks: Codebooks::default(), cancel: Cancel::default() }
}

/// `defects` are the entries of an expectations file.
pub fn runner_expecting(defects: &[&str]) -> Runner {
    let (mut runner, defects) = (runner(), defects.join("}, {"));
    let text = format!("{{format: 1, backend: metal, defects: [{{{defects}}}]}}");
    runner.rules.expectations.add("defects.yaml", &text).unwrap();
    runner
}

pub fn suite(ops: &str) -> Suite {
    let filter = CaseFilter::new(Some(ops), None, None).unwrap();
    Suite {
        seed: 1,
        cases: 8000,
        spares_slow_subjects: false,
        budget: None,
        has_large_cases: false,
        triages: true,
        filter,
        jobs: 1,
    }
}

#[derive(Default)]
pub struct Seen {
    pub cases: Vec<CaseVerdict>,
    pub findings: Vec<Finding>,
    pub remarks: Vec<String>,
    pub surveys: Vec<Survey>,
}

impl Seen {
    pub fn of(
        runner: &Runner,
        subjects: &[Loaded],
        suite: &Suite,
        recording: Option<&RecordingWriter>,
    ) -> Self {
        let mut seen = Self::default();
        let surveys = runner.run(subjects, suite, recording, &mut |event| match event {
            Event::Judged(judged) => seen.cases.push(judged),
            Event::Remark { text, .. } => seen.remarks.push(text),
            Event::Finding(finding) => seen.findings.push(*finding),
            _ => {}
        });
        Self { surveys: surveys.unwrap(), ..seen }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|it| it.verdict == verdict).count()
    }

    pub fn new_findings(&self) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| !finding.known).collect()
    }

    #[track_caller]
    pub fn only_finding(&self) -> &Finding {
        assert_eq!(self.findings.len(), 1, "{:#?}", self.findings);
        &self.findings[0]
    }
}

/// One run of these ops on one script, with nothing expected.
pub fn run(ops: &str, script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Seen {
    Seen::of(&runner(), &[scripted("fake", script)], &suite(ops), None)
}

pub fn declined() -> Reply {
    Reply::Outcome(Outcome::Declined { message: "no".into() })
}

pub fn row_length(case: &Case) -> usize {
    case.shape("ne")[0]
}

pub fn is_f32(case: &Case) -> bool {
    case.main_type().name() == "f32"
}
