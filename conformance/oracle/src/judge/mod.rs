//! The one judge. A lone op, a chain and a graph's node all pass through [`Judge::node`].

mod accuracy;
mod compare;
pub(crate) mod error_map;
mod node;
mod read;

use std::rc::Rc;

use ggml_harness_vocabulary::{Death, Mismatch, Outcome, Output, Phase, Verdict};

pub use accuracy::{Accuracy, Deviation};
pub(crate) use compare::{accepts, bound_of, compare};
pub(crate) use node::{Node, Operand, is_mask};
pub(crate) use read::{Reading, elements, read};

use crate::case::Case;
use crate::defect::{Defect, DefectId, Imitation};
use crate::formats::Codebooks;
use crate::graphs::GraphDetails;
use crate::numbers::Precision;
use crate::op::Expected;

/// A verdict, with what it rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub message: String,
    pub phase: Option<Phase>,
    pub mismatch: Option<Mismatch>,
    pub bound_used: f64,
    /// Of a wrong output.
    pub deviation: Deviation,
    /// The known defect that explains the failure.
    pub defect: Option<DefectId>,
    pub graph: Option<Box<GraphDetails>>,
    /// The retest that failed, where the case's own data showed nothing.
    pub shown_by: Option<Case>,
}

impl Judgement {
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            verdict,
            message,
            phase: None,
            mismatch: None,
            bound_used: 0.0,
            deviation: Deviation::default(),
            defect: None,
            graph: None,
            shown_by: None,
        }
    }

    pub(crate) fn nondeterministic() -> Self {
        Self::new(Verdict::Nondeterministic, "two runs on the same inputs gave different bits")
    }

    /// What tells one failure of a graph from another. Its message cannot, as it names the nodes.
    pub fn graph_fault(&self) -> Option<&str> {
        self.graph.as_ref().map(|details| details.fault.as_str())
    }

    /// It is wrong in exactly the way that the reference models for a known defect.
    pub fn is_modelled(&self) -> bool {
        self.defect.is_some_and(|defect| defect.is_modelled)
    }

    /// Gives the outputs if there are any to judge, and otherwise the verdict.
    pub fn of_outcome(outcome: Outcome) -> Result<Vec<Output>, Box<Self>> {
        let died = |verdict, Death { message, phase, .. }| Self { phase, ..Self::new(verdict, message) };
        Err(Box::new(match outcome {
            Outcome::Computed { outputs } => return Ok(outputs),
            Outcome::Absent { message } => Self::new(Verdict::Absent, message),
            Outcome::Refused { message } => Self::new(Verdict::Refused, message),
            Outcome::Declined { message } => Self::new(Verdict::Declined, message),
            Outcome::Failed { message } => Self::new(Verdict::Error, message),
            Outcome::Overwritten { message } => Self::new(Verdict::OutOfBounds, message),
            Outcome::Abort(death) => died(Verdict::Abort, death),
            Outcome::Crash(death) => died(Verdict::Crash, death),
            Outcome::Hang(death) => died(Verdict::Hang, death),
        }))
    }
}

/// Judges the nodes that one device computes.
#[derive(Clone)]
pub struct Judge<'a> {
    pub precision: &'static Precision,
    /// The known defects of this device. The first that fits a failure explains it.
    pub defects: Vec<&'a Defect>,
    pub codebooks: &'a Codebooks,
}

/// The judges of one subject.
#[derive(Clone)]
pub struct Judges<'a> {
    /// ggml's name for the subject's device.
    pub device_name: &'a str,
    pub device: Judge<'a>,
    /// Judges the nodes of a graph that run on the CPU beside the device.
    pub host: Judge<'a>,
    /// A graph passes if its nodes fail only by modelled defects, which their ops' own cases report.
    pub passes_modelled_nodes: bool,
}

impl Judge<'_> {
    /// Judges what was read of each of a node's outputs. Also gives what they were held to, which is
    /// the defect's imitation if one explains them.
    pub(crate) fn node(&self, node: &Node, readings: &[Reading]) -> (Judgement, Rc<Expected>) {
        let mut expected = node.expected(self.precision);
        let mut judgement = compare_outputs(readings, &expected);
        if judgement.mismatch.is_some() && expected.values.is_empty() && !node.has_exact_operands() {
            // A close call that an unread operand's rounding may have decided.
            judgement = Judgement::new(Verdict::Inconclusive, "");
        }
        let judgement = self.explain_with(&node.case, judgement, |imitation| {
            let modelled = node.expected_with(self.precision, imitation);
            let under_imitation = compare_outputs(readings, &modelled);
            under_imitation.verdict.is_right().then(|| {
                expected = modelled.clone();
                under_imitation.is_close()
            })
        });
        (judgement, expected)
    }

    /// Looks for the known defect behind a failure that left no values to hold against an imitation.
    pub fn explain(&self, case: &Case, judgement: Judgement) -> Judgement {
        self.explain_with(case, judgement, |_| None)
    }

    /// `is_proven_by` gives nothing if the output does not fit an imitation, and else whether the fit is close.
    fn explain_with(
        &self,
        case: &Case,
        judgement: Judgement,
        mut is_proven_by: impl FnMut(Imitation) -> Option<bool>,
    ) -> Judgement {
        let mut fitting = self.defects.iter().filter(|defect| defect.describes(case, &judgement));
        let found = fitting.find_map(|defect| {
            let is_proven = defect.imitation().map_or(Some(true), &mut is_proven_by)?;
            Some(DefectId { is_proven, ..defect.id() })
        });
        Judgement { defect: found.or(judgement.defect), ..judgement }
    }
}

/// The first output that fails decides.
fn compare_outputs(readings: &[Reading], expected: &Expected) -> Judgement {
    assert_eq!(readings.len(), expected.outputs().count(), "the reference gives each output");
    let mut overall = Judgement::new(Verdict::Pass, "");
    for (number, (reading, expected)) in readings.iter().zip(expected.outputs()).enumerate() {
        let mut judgement = match reading {
            Ok(got) => compare(got, expected),
            Err(unreadable) => Judgement::clone(unreadable),
        };
        if judgement.verdict.is_finding() {
            if number > 0 {
                judgement.message = format!("in output {}, {}", number + 1, judgement.message);
            }
            return judgement;
        }
        overall.verdict = overall.verdict.max(judgement.verdict);
        overall.deviation.distance = overall.deviation.distance.max(judgement.deviation.distance);
        overall.bound_used = overall.bound_used.max(judgement.bound_used);
    }
    overall
}
