//! How a case fails, in enough detail to tell whether it fails worse than it did.

use std::fmt;

use ggml_harness_oracle::judge::{Deviation, Judgement};
use ggml_harness_vocabulary::Verdict;
use regex::regex;

/// Rounding cannot move an output this far, so any further rise is a change in what is computed.
const GROSS: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Symptom {
    pub verdict: Verdict,
    /// The words of an assert without its place, which moves with every edit; or a graph's kind of fault.
    cause: String,
    deviation: Deviation,
    /// The case gives other answers from one run to the next, so its values say nothing.
    pub is_unsteady: bool,
}

/// What a race, or a read or write of the wrong memory, gives by chance.
fn is_undefined(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Crash | Verdict::OutOfBounds | Verdict::Nondeterministic)
}

impl Symptom {
    pub(crate) fn of(judgement: &Judgement, is_unsteady: bool) -> Self {
        let said = (judgement.verdict == Verdict::Abort).then_some(judgement.message.as_str());
        let cause =
            regex!(r"[\w.-]+:\d+: ").replace_all(judgement.graph_fault().or(said).unwrap_or_default(), "");
        Self {
            verdict: judgement.verdict,
            cause: cause.split_whitespace().collect::<Vec<_>>().join(" "),
            deviation: judgement.deviation,
            is_unsteady: is_unsteady || judgement.verdict == Verdict::Nondeterministic,
        }
    }

    /// Whether another case could fail so by the same fault.
    pub(crate) fn is_like(&self, earlier: &Self) -> bool {
        if earlier.is_unsteady || is_undefined(earlier.verdict) {
            return is_undefined(self.verdict) || self.verdict == Verdict::Wrong;
        }
        (self.verdict, &self.cause) == (earlier.verdict, &earlier.cause)
    }

    /// For one case: whether it fails in another way, or far worse.
    pub(crate) fn is_worse_than(&self, earlier: &Self) -> bool {
        let is_same_way = earlier.is_unsteady || self.verdict == earlier.verdict;
        !(is_same_way && self.is_like(earlier)) || self.is_further_off_than(earlier)
    }

    pub(crate) fn is_further_off_than(&self, earlier: &Self) -> bool {
        let (now, before) = (self.deviation, earlier.deviation);
        let most_rise = if now.distance > GROSS { 1.25 } else { 10.0 };
        // An element that is finite now brings its error with it.
        let is_comparable = now.non_finite == before.non_finite || now.distance > GROSS;
        let has_risen = is_comparable && now.distance > most_rise * before.distance;
        [self.verdict, earlier.verdict] == [Verdict::Wrong; 2]
            && !earlier.is_unsteady
            && (now.non_finite > before.non_finite || has_risen)
    }

    /// Reads what `Display` writes.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (facts, cause) = text.split_once(" : ").unwrap_or((text, ""));
        let mut words = facts.split_whitespace();
        let verdict = words.next()?.parse().ok()?;
        let mut symptom = Self {
            verdict,
            cause: cause.trim().to_owned(),
            deviation: Deviation::default(),
            is_unsteady: false,
        };
        for word in words {
            match word.split_once('=') {
                Some(("distance", number)) => symptom.deviation.distance = number.parse().ok()?,
                Some(("non_finite", number)) => symptom.deviation.non_finite = number.parse().ok()?,
                None if word == "unsteady" => symptom.is_unsteady = true,
                _ => return None,
            }
        }
        Some(symptom)
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.verdict)?;
        if self.is_unsteady {
            write!(f, " unsteady")?;
        } else if self.verdict == Verdict::Wrong {
            write!(f, " distance={:.2e} non_finite={}", self.deviation.distance, self.deviation.non_finite)?;
        }
        if self.cause.is_empty() { Ok(()) } else { write!(f, " : {}", self.cause) }
    }
}
