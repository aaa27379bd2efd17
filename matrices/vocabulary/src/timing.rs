//! What paired timing found. Every `[T; 2]` has the base first.

use serde::{Deserialize, Serialize};

use crate::verdict::Verdict;

/// Without it, an edit moves every later function within its cache line, and kernels that nobody
/// touched change speed by several percent.
pub const ALIGNMENT_FLAG: &str = "-falign-functions=64";

/// A smaller change is no change.
pub const THRESHOLD: f64 = 1.03;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Slower,
    Faster,
    Inconclusive,
    #[strum(to_string = "no change")]
    NoChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub verdict: Change,
    /// The median, and its 95% interval.
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    pub pairs: usize,
    /// The smallest slowdown that pairs with this much noise would confirm, as a ratio.
    pub resolution: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Bytes read plus bytes written, each second, by a copy that is too large for a cache.
    pub copy_bandwidth: Option<f64>,
    /// The base against itself, by the same method and in the same rounds.
    pub control: Option<Estimate>,
    pub benchmarks: Vec<Measured>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub name: String,
    pub case: String,
    #[serde(flatten)]
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Standing {
    Timed(Timing),
    /// The candidate gave a wrong answer, or died.
    Failed {
        verdict: Verdict,
        message: String,
    },
    Skipped {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The median time of one computation.
    pub nanoseconds: [f64; 2],
    pub flops: Option<u64>,
    /// The operands that are read, and the compute buffer.
    pub bytes: u64,
    pub compute_buffer_bytes: [u64; 2],
    /// Each pair's nanoseconds, in the order in which they were taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<[u64; 2]>,
}

/// What timing one build alone found.
#[derive(Clone, Debug, PartialEq)]
pub struct Speed {
    /// Of one computation: the median of the rounds, and the least and the greatest.
    pub nanoseconds: f64,
    pub range: [f64; 2],
    pub flops: Option<u64>,
    pub bytes: u64,
}

/// Why a benchmark of one build has no [`Speed`].
#[derive(Clone, Debug, PartialEq)]
pub struct Untimed {
    /// Its answer was wrong, or it died, and no known defect explains that.
    pub has_failed: bool,
    pub reason: String,
}

impl Timing {
    /// A last-level cache of a processor or a GPU can hold this much.
    pub const CACHE_BYTES: u64 = 100 << 20;

    pub fn may_fit_in_cache(&self) -> bool {
        self.bytes < Self::CACHE_BYTES
    }
}

impl Measured {
    pub fn timing(&self) -> Option<&Timing> {
        if let Standing::Timed(timing) = &self.standing { Some(timing) } else { None }
    }

    pub fn is(&self, change: Change) -> bool {
        self.timing().is_some_and(|timing| timing.estimate.verdict == change)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.standing, Standing::Failed { .. })
    }
}

impl Comparison {
    /// The control confirmed a change where there is none, so no verdict of this run counts.
    pub fn is_void(&self) -> bool {
        self.control.is_some_and(|control| matches!(control.verdict, Change::Slower | Change::Faster))
    }
}

/// # Panics
/// If there are no values.
pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
