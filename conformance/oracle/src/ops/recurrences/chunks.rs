//! What SSM_SCAN may lose where a long sequence is scanned by matrix products on tensor cores.
//!
//! The kernel forms the same terms as the plain recurrence, each from narrower factors. A decay is the
//! exponential of a difference between two running sums of the steps.
//!
//! It applies above the profile's `scans_by_products_above`, with one rate for each head and one snapshot. Each term
//! may then have two factors in f16 and two in TF32.

use crate::numbers::{Tensor, U, gamma};

/// Two factors of a term are rounded to f16, and two are cut to TF32.
const NARROW_FACTORS: f64 = 2.0 / 2048.0 + 2.0 / 1024.0;
const HALF_F16_STEP: f64 = 1.0 / (1 << 25) as f64;
/// The tokens that one block of threads sums, and the additions that a step meets there.
const BLOCK: usize = 256;
const ADDITIONS: usize = 13;

pub(super) struct ChunkLoss {
    /// Of each term of a state, for each head.
    pub relative: Vec<f64>,
    /// Of each output, from factors below f16's normal range.
    pub absolute: f64,
}

impl ChunkLoss {
    pub fn new([x, dt, rate, b, c]: [&Tensor; 5]) -> Self {
        let [heads, tokens, sequences, _] = dt.shape;
        let peak = |tensor: &Tensor| tensor.values.iter().fold(0.0_f64, |peak, x| peak.max(x.abs()));
        let total = |head: usize, sequence: usize| -> f64 {
            let softplus = |dt: f64| dt.max(0.0) + libm::log1p(libm::exp(-dt.abs()));
            (0..tokens).map(|token| softplus(dt.at([head, token, sequence, 0]))).sum()
        };
        let totals = (0..heads).map(|head| (0..sequences).map(|it| total(head, it)).fold(0.0, f64::max));
        let totals: Vec<f64> = totals.collect();
        let of_sums = 2.0 * gamma((ADDITIONS + tokens / BLOCK) as f64, U);
        let relative =
            |(total, rate): (&f64, &f64)| NARROW_FACTORS + libm::expm1(of_sums * total * rate.abs());
        let inputs = totals.iter().copied().fold(0.0, f64::max) * peak(x) + tokens as f64 * peak(b);
        Self {
            relative: totals.iter().zip(&rate.values).map(relative).collect(),
            absolute: HALF_F16_STEP * inputs * (1.0 + c.shape[0] as f64 * peak(c)),
        }
    }
}
