//! Whether a run passed. Nothing else decides that.

use std::fmt;

use ggml_harness_vocabulary::Finding;
use serde::Serialize;

use super::{RunRecord, State, VariantRecord};
use crate::sheet::counted;

/// In rising order of precedence: a run with several problems gets the last that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Conclusion {
    Passed,
    /// No case passed, or a required variant or its device did not run.
    #[strum(to_string = "did not run")]
    NothingRan,
    /// A gating variant has a finding that is not known.
    #[strum(to_string = "new findings")]
    Findings,
    #[strum(to_string = "a build failed")]
    BuildFailed,
    Interrupted,
}

/// One reason why a run did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub outcome: Conclusion,
    /// `None` if it concerns the whole run.
    pub variant: Option<String>,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(variant) = &self.variant {
            write!(f, "{variant}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl RunRecord {
    pub fn outcome(&self) -> Conclusion {
        let outcomes = self.problems().into_iter().map(|problem| problem.outcome);
        outcomes.max().unwrap_or(Conclusion::Passed)
    }

    /// Whether this finding is enough to fail the run.
    pub fn fails_on(&self, finding: &Finding) -> bool {
        !finding.known && self.variant(&finding.variant).is_none_or(|variant| variant.gating)
    }

    /// Every reason why the run did not pass.
    pub fn problems(&self) -> Vec<Problem> {
        if !self.lacks_only_a_pass() {
            return self.shortfalls();
        }
        let message = "no case passed: each is a known failure, inconclusive or skipped".to_owned();
        vec![Problem { outcome: Conclusion::NothingRan, variant: None, message }]
    }

    /// Cases were executed and nothing else is wrong, but the run shows nothing to be right.
    pub fn lacks_only_a_pass(&self) -> bool {
        let counts = self.counts();
        counts.executed() > 0 && counts.passed() == 0 && self.shortfalls().is_empty()
    }

    fn shortfalls(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut add = |outcome, variant: Option<&VariantRecord>, message: &str| {
            let variant = variant.map(|variant| variant.name.clone());
            problems.push(Problem { outcome, variant, message: message.to_owned() });
        };
        if self.interrupted {
            add(Conclusion::Interrupted, None, "the run was interrupted, so these results are partial");
        }
        for variant @ VariantRecord { state, .. } in &self.variants {
            if let Some(message) = self.new_findings_of(variant) {
                add(Conclusion::Findings, Some(variant), &message);
            }
            if let State::BuildFailed { .. } = state {
                add(Conclusion::BuildFailed, Some(variant), &state.to_string());
            } else if !self.interrupted && owes_cases(variant) {
                add(Conclusion::NothingRan, Some(variant), &format!("did not run its cases ({state})"));
            }
        }
        let is_refused = |variant: &VariantRecord| matches!(variant.state, State::Refused { .. });
        let only_guards = !self.variants.is_empty() && self.variants.iter().all(is_refused);
        if !only_guards && self.counts().executed() == 0 {
            add(Conclusion::NothingRan, None, "no case was executed");
        }
        problems
    }

    fn new_findings_of(&self, variant: &VariantRecord) -> Option<String> {
        let own = self.findings.iter().filter(|finding| finding.variant == variant.name);
        match (own.filter(|finding| self.fails_on(finding)).count(), variant.counts().new_failures()) {
            (0, 0) => None,
            // The runner sends findings last, so a run that was cut short has only the counts.
            (0, cases) => variant.gating.then(|| format!("{cases} of its cases failed")),
            (findings, _) => Some(counted(findings, "new finding")),
        }
    }
}

/// A variant that is still only planned was left out with no reason, which is not a skip.
/// One that has cases though it was not loaded is a sum of shards, of which one did not run.
fn owes_cases(variant: &VariantRecord) -> bool {
    let executed = variant.counts().executed() > 0;
    match variant.state {
        State::Planned => true,
        State::Refused { .. } => executed,
        State::Loaded | State::Executed => variant.required && !executed,
        _ => variant.required || executed,
    }
}
