//! How accurate an answer is, whatever its backend's profile would allow.

use std::collections::HashSet;

use ggml_harness_vocabulary::{Mismatch, Verdict};

use super::compare::{accepts, bound_of, compare};
use crate::numbers::Tensor;
use crate::op::Expected;

/// An error within this share of the f32 bound is plain rounding, however much smaller it is.
const ROUNDING: f64 = 0.25;
/// No smaller rise is reported, on any evidence.
const LEAST_RISE: f64 = 4.0;

/// How far an output is from the reference as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// The root mean square of the finite errors over that of the right values.
    pub distance: f64,
    /// Elements that are NaN or infinite, and should not be.
    pub non_finite: usize,
}

impl Deviation {
    pub(crate) fn of(got: &Tensor, expected: &Expected) -> Self {
        let (mut errors, mut signal, mut non_finite) = (0.0, 0.0, 0);
        for (&got, &want) in got.values.iter().zip(&expected.values).filter(|(_, it)| it.error.is_finite()) {
            if (got - want.value).is_finite() {
                errors += (got - want.value).powi(2);
                signal += want.value.powi(2);
            } else if !accepts(expected.ty, got, want) {
                non_finite += 1;
            }
        }
        Self { distance: if errors > 0.0 { (errors / signal).sqrt() } else { 0.0 }, non_finite }
    }
}

/// Answers measured against what f32 arithmetic allows in any order.
#[derive(Clone, Debug, Default)]
pub struct Accuracy {
    /// The largest error, as a multiple of that bound.
    excess: f64,
    /// The rows that were measured, with equal ones counted once. A row's errors often have one source.
    pub rows: usize,
    pub distance: f64,
    /// The worst element, if it is outside that bound.
    pub mismatch: Option<Mismatch>,
}

impl Accuracy {
    pub(crate) fn of(got: &Tensor, strict: &Expected) -> Self {
        let (judgement, width) = (compare(got, strict), strict.shape[0]);
        if strict.values.is_empty() {
            let excess = if judgement.verdict == Verdict::Wrong { f64::INFINITY } else { 0.0 };
            return Self {
                excess,
                rows: got.values.len() / width,
                distance: 0.0,
                mismatch: judgement.mismatch,
            };
        }
        let excesses = got.values.iter().zip(&strict.values).map(|(&got, &want)| {
            let excess = (got - want.value).abs() / bound_of(strict.ty, want);
            match accepts(strict.ty, got, want) || got == want.value {
                true if excess.is_finite() => excess.min(1.0),
                true => 0.0,
                false if excess.is_nan() => f64::INFINITY,
                false => excess,
            }
        });
        let bounded = strict.values.chunks(width).filter(|row| row.iter().any(|it| it.error.is_finite()));
        let sums: HashSet<u64> =
            bounded.map(|row| row.iter().map(|it| it.value.abs()).sum::<f64>().to_bits()).collect();
        Self {
            excess: excesses.fold(0.0, f64::max),
            rows: sums.len(),
            distance: Deviation::of(got, strict).distance,
            mismatch: judgement.mismatch,
        }
    }

    pub(crate) fn without_rows(self) -> Self {
        Self { rows: 0, ..self }
    }

    /// Takes in another output, or the same case on other data. What is shown stays the first that is wrong.
    pub fn pool(&mut self, other: Self) {
        if self.mismatch.is_none() {
            (self.mismatch, self.distance) = (other.mismatch, self.distance.max(other.distance));
        }
        (self.excess, self.rows) = (self.excess.max(other.excess), self.rows + other.rows);
    }

    /// How many times the base's largest error this one's is.
    pub fn rise_over(&self, base: &Self) -> f64 {
        if self.excess == base.excess { 1.0 } else { self.excess / base.excess.max(ROUNDING) }
    }

    /// Whether more evidence could show it to be less accurate. Reordered f32 sums never get this far.
    pub fn may_be_worse_than(&self, base: &Self) -> bool {
        self.rise_over(base) > LEAST_RISE
    }

    /// If the errors of both are noise of one size, the chance that the largest of n is r times the
    /// other's largest is about (2 / r)^n. The rise must make that less than 1e-8.
    pub fn is_worse_than(&self, base: &Self) -> bool {
        self.may_be_worse_than(base) && self.rise_over(base) > 2.0 * 1e8_f64.powf(1.0 / base.rows as f64)
    }
}
