//! A finding: the failures that have one cause, shown by one case.

use serde::{Deserialize, Serialize};

use crate::Whereabouts;
use crate::answer::Phase;
use crate::verdict::Verdict;

/// The worst element of a wrong output. Numbers are text, since JSON has no NaN or infinity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub element: [usize; 4],
    pub got: String,
    pub want: String,
    pub bound: String,
    pub shape: [usize; 4],
    pub wrong_elements: usize,
    /// Rows of `.` right, `+` partly wrong, `#` wrong and `X` worst. Empty if a check judged the whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub map: Vec<String>,
}

/// All the failures of one subject that share a signature or an expectation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub variant: String,
    pub op: Topic,
    /// The smallest case that fails this way. `mismatch` and `message` describe it.
    pub case: String,
    /// The same case, without the keys that have their defaults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub short_case: Option<String>,
    pub verdict: Verdict,
    /// An expectation, the baseline or the base covers it.
    pub known: bool,
    /// In a run against a base, the verdicts of the case on the base and on the candidate alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sides: Option<[Verdict; 2]>,
    /// The case gives other answers from one run to the next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsteady: bool,
    /// The generated case that `case` was shrunk from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
    /// How many cases failed this way.
    pub count: u64,
    /// What the worker was doing when it died.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<Mismatch>,
    /// The functions that a crash or an abort was in, the innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<String>,
    #[serde(rename = "expectation", default, skip_serializing_if = "Option::is_none")]
    pub known_as: Option<KnownAs>,
    /// Why it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The case passes alone and failed after these. `replay` takes them in order, then `case`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Nothing for a finding about a build or a whole graph.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// For a finding of a trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Whereabouts>,
}

/// What a finding means for the listed models. The most serious comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[display("{_0} runs a case that fails this way")]
    Fails(String),
    #[display("{_0} builds this op with these types and layouts, at other sizes")]
    Builds(String),
    #[display("a corner: no listed model builds this op with these types, layouts and hints")]
    Corner,
}

impl Finding {
    /// A finding that no case shows, since it is about a build or about an op that has no cases.
    pub fn about(variant: &str, topic: Topic, verdict: Verdict, message: String) -> Self {
        Self {
            variant: variant.to_owned(),
            case: format!("{}()", topic.name()),
            short_case: None,
            op: topic,
            verdict,
            known: false,
            sides: None,
            unsteady: false,
            original: None,
            count: 1,
            phase: None,
            message,
            mismatch: None,
            known_as: None,
            reason: None,
            backtrace: Vec::new(),
            after: Vec::new(),
            reach: None,
            node: None,
        }
    }

    /// The shortest name of its case.
    pub fn short_name(&self) -> &str {
        self.short_case.as_ref().unwrap_or(&self.case)
    }

    /// For sorting: those that a model runs into come first, and corners last.
    pub fn remoteness(&self) -> u8 {
        match self.reach {
            Some(Reach::Fails(_)) => 0,
            Some(Reach::Builds(_)) => 1,
            None => 2,
            Some(Reach::Corner) => 3,
        }
    }

    /// The id of the written expectation that makes it known.
    pub fn expectation(&self) -> Option<&str> {
        match &self.known_as {
            Some(KnownAs::Expectation(id)) => Some(id),
            _ => None,
        }
    }
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Topic {
    #[serde(rename = "BUILD")]
    Build,
    #[serde(untagged)]
    Op(String),
}

/// What makes a finding known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownAs {
    Baseline,
    Base,
    /// By its id.
    #[serde(untagged)]
    Expectation(String),
}

impl Topic {
    /// Its row in the reports.
    pub fn name(&self) -> &str {
        match self {
            Self::Build => "BUILD",
            Self::Op(name) => name,
        }
    }
}

impl std::fmt::Display for KnownAs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
