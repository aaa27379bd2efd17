//! What is kept of the cases, in a size that does not depend on how many there were.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::num::ParseIntError;
use std::ops::AddAssign;

use ggml_harness_vocabulary::{CaseVerdict, Verdict};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The verdicts of a set of cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Cases that no expectation or baseline covers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub verdicts: BTreeMap<Verdict, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub known: BTreeMap<Verdict, u64>,
    /// The largest share of its bound that a case used without failing. A failure's share
    /// would hide how tight the bound is for the others.
    pub bound_used: f32,
}

impl Counts {
    pub(super) fn add_case(&mut self, judged: &CaseVerdict) {
        let side = if judged.known { &mut self.known } else { &mut self.verdicts };
        *side.entry(judged.verdict).or_default() += 1;
        let share = judged.bound_used as f32;
        if !judged.verdict.is_finding() && share.is_finite() {
            self.bound_used = self.bound_used.max(share);
        }
    }

    /// The cases, known or not, whose verdict is `wanted`.
    pub fn cases(&self, wanted: impl Fn(Verdict) -> bool) -> u64 {
        total(&self.verdicts, &wanted) + total(&self.known, &wanted)
    }

    pub fn passed(&self) -> u64 {
        self.cases(|verdict| matches!(verdict, Verdict::Pass | Verdict::AgreesWithCpu))
    }

    pub fn inconclusive(&self) -> u64 {
        self.cases(|verdict| verdict == Verdict::Inconclusive)
    }

    pub fn skipped(&self) -> u64 {
        self.cases(Verdict::is_skip)
    }

    /// The cases that the backend was asked to compute.
    pub fn executed(&self) -> u64 {
        self.cases(was_executed)
    }

    pub fn new_failures(&self) -> u64 {
        total(&self.verdicts, Verdict::is_finding)
    }

    pub fn known_failures(&self) -> u64 {
        total(&self.known, Verdict::is_finding)
    }
}

pub(super) fn was_executed(verdict: Verdict) -> bool {
    !verdict.is_skip() && verdict != Verdict::Dropped
}

fn total(counts: &BTreeMap<Verdict, u64>, wanted: impl Fn(Verdict) -> bool) -> u64 {
    let chosen = counts.iter().filter(|(verdict, _)| wanted(**verdict));
    chosen.map(|(_, count)| count).sum()
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        for (mine, theirs) in [(&mut self.verdicts, &other.verdicts), (&mut self.known, &other.known)] {
            for (verdict, count) in theirs {
                *mine.entry(*verdict).or_default() += count;
            }
        }
        self.bound_used = self.bound_used.max(other.bound_used);
    }
}

impl<'a> Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Counts>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// As in `40 pass, 2 wrong, 3 known abort`.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = self.verdicts.iter().map(|(verdict, n)| format!("{n} {verdict}"));
        let known = self.known.iter().map(|(verdict, n)| format!("{n} known {verdict}"));
        f.write_str(&plain.chain(known).collect::<Vec<_>>().join(", "))
    }
}

/// A sum of hashes of (case, verdict) pairs, so that neither order nor sharding changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(into = "String", try_from = "String")]
#[display("{_0:016x}")]
pub struct Digest(u64);

impl Digest {
    pub fn of(case: &str, verdict: Verdict) -> Self {
        Self::of_text(&[case, verdict.name()].join("\n"))
    }

    pub fn of_text(text: &str) -> Self {
        let hash = Sha256::digest(text);
        Self(u64::from_be_bytes(*hash.first_chunk().expect("SHA-256 has 32 bytes")))
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&hex, 16).map(Self)
    }
}
