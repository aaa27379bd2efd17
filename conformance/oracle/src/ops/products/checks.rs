//! Checks of a product as a whole: Freivalds' for a large exact one, and the slope of the errors.
//!
//! The slope is checked on `uniform` data with quantised weights, and must stay under its statistical limit plus 2^-9.
//! With centred weights, a thousand outputs show a common factor of half a percent, which no single element does.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::dots::Dots;
use crate::numbers::{Approx, Tensor};
use crate::op::Violation;

/// Judges an exact product in time proportional to its operands and its result.
///
/// The weights' rows are summed with random 64-bit factors, and so is each row of the result. A wrong
/// element is off by under 2^26 steps, so the sums agree by chance less than once in 2^38 times.
pub(super) struct Freivalds {
    k: usize,
    /// In whole steps, as is everything else.
    weights: Vec<i32>,
    activations: Vec<i32>,
    step: f64,
}

impl Freivalds {
    /// Nothing unless the product is provably exact.
    pub fn new(dots: &Dots) -> Option<Self> {
        let steps = dots.proof().filter(|_| !dots.arithmetic.approximate_scale)?.steps;
        // A value too large for this faces only zeros, or the proof would have failed.
        let whole = |values: &[f64], step: f64| values.iter().map(|x| (x / step) as i32).collect();
        let (weights, activations) =
            (whole(dots.weights.values, steps[0]), whole(dots.activations, steps[1]));
        Some(Self { k: dots.k, weights, activations, step: steps[0] * steps[1] })
    }

    pub fn outputs(&self) -> usize {
        self.weights.len() / self.k * (self.activations.len() / self.k)
    }

    pub fn check(&self, got: &[f64]) -> Result<(), Violation> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let factors: Vec<i64> = self.weights.chunks(self.k).map(|_| rng.next_u64() as i64).collect();
        let add = |sum: i64, factor: i64, x: i32| sum.wrapping_add(factor.wrapping_mul(x.into()));
        let mut mixed = vec![0; self.k];
        for (row, &factor) in self.weights.chunks(self.k).zip(&factors) {
            mixed.iter_mut().zip(row).for_each(|(sum, &w)| *sum = add(*sum, factor, w));
        }
        let whole = |y: f64| Some((y / self.step) as i32).filter(|&steps| f64::from(steps) * self.step == y);
        let m = factors.len();
        for (j, (got, row)) in got.chunks(m).zip(self.activations.chunks(self.k)).enumerate() {
            let want = mixed.iter().zip(row).fold(0, |sum, (&w, &x)| add(sum, w, x));
            if got.iter().zip(&factors).try_fold(0, |sum, (&y, &f)| Some(add(sum, f, whole(y)?)))
                == Some(want)
            {
                continue;
            }
            for (i, (weights, &y)) in self.weights.chunks(self.k).zip(got).enumerate() {
                let steps = weights.iter().zip(row).fold(0, |sum, (&w, &x)| add(sum, w.into(), x));
                let want = steps as f64 * self.step;
                if y != want {
                    return Err(Violation { index: j * m + i, want: want.to_string() });
                }
            }
        }
        Ok(())
    }
}

/// How many neighbouring weights act as one. Codes that are not centred, and offsets, give a whole group
/// one mean, so that every row meets the same few sums of the activations' errors.
pub(super) fn coherence(weights: &Tensor) -> f64 {
    let energy = |span: usize| -> f64 {
        weights.values.chunks(span).map(|group| group.iter().sum::<f64>().powi(2)).sum()
    };
    (energy(32).max(energy(weights.ty.block_len())) / energy(1)).max(1.0)
}

/// Finds a result that is too large or too small throughout, by less than each element's bound.
///
/// Each bound is a multiple of its error's standard deviation, and so is the limit made from them.
/// `sharing` counts the outputs that share one operand's errors, for each term of a sum.
pub(super) fn slope(wanted: Vec<Approx>, sharing: f64) -> impl Fn(&Tensor) -> Result<(), Violation> {
    // An f16 scale is shared by a block, and values under half a step all shrink to zero.
    const SYSTEMATIC: f64 = 1.0 / 512.0;
    move |got| {
        let (mut drift, mut signal, mut noise, mut largest) = (0.0, 0.0, 0.0, (0, 0.0));
        for (index, (got, want)) in got.values.iter().zip(&wanted).enumerate() {
            if want.error.is_finite() {
                drift += (got - want.value) * want.value;
                signal += want.value * want.value;
                noise += (want.error * want.value).powi(2);
                if want.value.abs() > largest.1 {
                    largest = (index, want.value.abs());
                }
            }
        }
        let limit = (noise * (1.0 + sharing)).sqrt() + SYSTEMATIC * signal;
        if drift.abs() <= limit {
            return Ok(());
        }
        let (value, slope, limit) = (wanted[largest.0].value as f32, drift / signal, limit / signal);
        let want =
            format!("{value}, and no common factor beyond {limit:.1e}: the output is off by {slope:.1e}");
        Err(Violation { index: largest.0, want })
    }
}
