//! A recording: a device's answers, saved so that they can be judged without it. docs/recordings.md
//! gives the format.

mod read;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use ggml_harness_backends::subject::Subject;
use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{Answer, Outcome, Result};
use serde::{Deserialize, Serialize};

pub use self::read::Recording;
pub use self::write::RecordingWriter;
use crate::executor::{Executor, Request};

const FORMAT: u64 = 1;
/// The limits are of the text, since gzip can hide a thousand times its size.
const MOST_GIB: u64 = 8;
const MOST_LINE_MIB: u64 = 256;
const MOST_LINES: u64 = 10_000_000;

/// A recording starts with one of these lines for each subject.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
    #[serde(flatten)]
    subject: Subject,
}

/// One case on one subject.
#[derive(Serialize, Deserialize)]
struct Entry {
    case: String,
    /// Left out for the first subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
    #[serde(flatten)]
    first: Answer,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    further: Vec<Executed>,
}

/// Why a run had a case, where that bears on its verdict or its finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Probe,
    /// Of the expectation with this id.
    Witness(String),
    /// Of the model with this name.
    Model(String),
    /// What triage made of the failing case `of`. It is not counted among the run's cases.
    Smallest {
        of: String,
        after: Vec<String>,
    },
}

/// The answer to one of a case's programs. It also stands for later repeats that have none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Executed {
    pub mode: String,
    pub repeat: usize,
    #[serde(flatten)]
    pub answer: Answer,
}

pub(crate) struct Recorded {
    pub case: Case,
    pub role: Option<Role>,
    /// How many entries before it have the same case.
    pub occurrence: usize,
    executions: Vec<Executed>,
}

/// All that one subject answered.
#[derive(Default)]
pub struct Answers {
    pub(crate) entries: Vec<Recorded>,
    by_case: HashMap<String, Vec<usize>>,
}

impl Answers {
    pub(crate) fn has(&self, case: &Case) -> bool {
        self.by_case.contains_key(&case.to_string())
    }

    fn add(&mut self, case: Case, role: Option<Role>, executions: Vec<Executed>) {
        let positions = self.by_case.entry(case.to_string()).or_default();
        self.entries.push(Recorded { case, role, occurrence: positions.len(), executions });
        positions.push(self.entries.len() - 1);
    }
}

impl Executor for Arc<Answers> {
    fn execute(&mut self, request: &Request) -> Result<Answer> {
        let absent = |message: &str| Ok(Outcome::Absent { message: message.to_owned() }.into());
        let positions = self.by_case.get(&request.case.to_string());
        let Some(&position) =
            positions.and_then(|positions| positions.get(request.occurrence).or(positions.last()))
        else {
            return absent("the recording does not have this case");
        };
        let fits = |it: &&Executed| it.mode == request.mode && it.repeat <= request.repeat;
        match self.entries[position].executions.iter().rfind(fits) {
            Some(executed) => Ok(executed.answer.clone()),
            None => absent("the recording does not have this way of running the graph"),
        }
    }
}
