//! What attention loses on a backend that holds every operand in f16.

use crate::numbers::{Approx, Tensor, gamma};
use crate::ops::logits::Weights;

pub(super) const ROUNDOFF: f64 = 1.0 / 2048.0;
/// Half the step of a subnormal f16.
pub(super) const FLOOR: f64 = 1.0 / 33_554_432.0;
/// Decoding a quantised value in f16: its scale, the product and the offset.
pub(super) const DECODING: f64 = 3.0;
/// The kernels lower the largest weight to 1/8, so that sums stay in range.
pub(super) const HEADROOM: f64 = 8.0;

pub(super) struct F16Staging {
    /// How many roundings of a logit's sum add up, if that is kept in f16 too.
    summing: Option<f64>,
    /// Q is multiplied by this before it is rounded.
    scale: f64,
    largest_value: f64,
}

impl F16Staging {
    pub fn new(summing: Option<f64>, scale: f64, v: &Tensor) -> Self {
        Self { summing, scale: scale.abs(), largest_value: v.magnitudes().fold(0.0, f64::max) }
    }

    /// Adds to the error of each element of Q, for each unit of K that it meets.
    pub fn of_query(&self, query: &[f64], errors: &mut [f64]) {
        // Q's own rounding, K's, and the product's.
        let relative = gamma(2.0 + DECODING + self.summing.unwrap_or(0.0), ROUNDOFF);
        for (error, q) in errors.iter_mut().zip(query) {
            *error += relative * (q.abs() + *error) + FLOOR / self.scale;
        }
    }

    pub fn of_logits(&self, query: &[f64], mask: Option<&[f64]>, logits: &mut [Approx]) {
        let subnormal_keys = FLOOR * query.iter().map(|q| 1.0 + self.scale * q.abs()).sum::<f64>();
        for (key, logit) in logits.iter_mut().enumerate().filter(|(_, logit)| logit.value.is_finite()) {
            // The capped product, the slope, its product with the mask, and their sum.
            let size = 2.0 * logit.most() + 3.0 * mask.map_or(0.0, |mask| mask[key].abs());
            *logit = logit.widened(subnormal_keys + self.summing.map_or(0.0, |_| ROUNDOFF * size));
        }
    }

    /// Gives the absolute error of an output, from weights and products that are subnormal.
    pub fn of_weights(&self, weights: &mut Weights) -> f64 {
        // The weight, V, and their product.
        let relative = gamma(2.0 + DECODING, ROUNDOFF);
        weights.spreads.iter_mut().for_each(|spread| *spread += relative * (1.0 + *spread));
        // The weights in the normaliser, its inverse, and the last product.
        weights.normaliser += gamma(3.0, ROUNDOFF) * (1.0 + weights.normaliser);
        HEADROOM * FLOOR * weights.live as f64 * (3.0 + 2.0 * self.largest_value)
    }
}
