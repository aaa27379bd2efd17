//! What the audit of one archive found.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Provider;
use crate::escape::{clip, line};

/// For each check, on a terminal.
const MOST_SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub facts: Facts,
    pub checks: Vec<Checked>,
}

/// Read from the files themselves, whatever was claimed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// As in `linux-x64`.
    pub platforms: BTreeSet<String>,
    pub isa_levels: BTreeSet<String>,
    pub gpu_targets: BTreeSet<String>,
    /// The oldest system on which every binary loads.
    pub floor: BTreeMap<String, String>,
    pub outside: BTreeMap<String, Provider>,
    pub files: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Files,
    Links,
    Dependencies,
    SearchPaths,
    Floor,
    Instructions,
    GpuTargets,
    KernelData,
    Load,
    Cases,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub check: Check,
    pub state: State,
    /// What was looked at, or why nothing was.
    pub summary: String,
    pub problems: Vec<Problem>,
    /// What was left undecided or not run.
    pub notes: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub file: String,
    /// What is wrong, and what to change.
    pub message: String,
}

impl Checked {
    /// It has passed until it is given a problem.
    pub fn new(check: Check, summary: impl Into<String>) -> Self {
        Self { check, state: State::Passed, summary: summary.into(), problems: Vec::new(), notes: Vec::new() }
    }

    pub fn skipped(check: Check, reason: impl Into<String>) -> Self {
        Self { state: State::Skipped, ..Self::new(check, reason) }
    }

    pub fn fail(&mut self, file: &str, message: String) {
        self.state = State::Failed;
        self.problems.push(Problem { file: file.to_owned(), message });
    }

    pub fn note(&mut self, file: &str, message: String) {
        self.notes.push(Problem { file: file.to_owned(), message });
    }
}

impl Audit {
    /// The checks between the archive's name and the verdict, for a terminal.
    pub fn terminal(&self, name: &str) -> String {
        let verdict = match self.failures().map(|failed| failed.check).join(", ") {
            failed if !failed.is_empty() => format!("FAILED ({failed})"),
            _ if !self.passed() => "nothing was checked, since it has no library or program".to_owned(),
            _ if self.has_passed(Check::Cases) => "passed, and ran".to_owned(),
            _ => "passed, and was not run".to_owned(),
        };
        let mut text = format!("\n{}\n", line(name));
        for Checked { check, state, summary, problems, notes } in &self.checks {
            text += &format!("  {check:<12}  {state:<7}  {}\n", line(summary));
            for (label, items) in [("error", problems), ("note", notes)] {
                for Problem { file, message } in items.iter().take(MOST_SHOWN) {
                    text += &format!("    {label}: {}: {}\n", line(file), clip(&line(message), 800));
                }
                if items.len() > MOST_SHOWN {
                    text += &format!("    and {} more, in the JSON record\n", items.len() - MOST_SHOWN);
                }
            }
        }
        format!("{text}{}: {verdict}", line(name))
    }

    pub fn failures(&self) -> impl Iterator<Item = &Checked> {
        self.checks.iter().filter(|one| one.state == State::Failed || !one.problems.is_empty())
    }

    /// Nothing failed, and there was a binary to look at.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none() && self.has_passed(Check::Dependencies)
    }

    pub fn has_passed(&self, check: Check) -> bool {
        self.checks.iter().any(|one| one.check == check && one.state == State::Passed)
    }
}
