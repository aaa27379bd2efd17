//! What SOFT_MAX and attention share: masks, ALiBi slopes, and the bound of a softmax.

use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, TINY, Tensor, U, gamma};
use crate::op::{Draw, Key};

/// The most keys that the pattern `few` leaves in a row.
pub const FEW_KEYS: usize = 5;

/// How a mask is filled. `rows` masks whole rows, and `one` leaves a single key in each. `padded` is causal
/// in a cache whose last cells are unused, and `window` also hides the keys that are long past.
pub fn mask_pattern() -> Key {
    Key::one_of(
        "masking",
        &["values", "causal", "scattered", "blocks", "one", "few", "rows", "padded", "window"],
    )
}

pub fn max_bias() -> Key {
    Key::real("max_bias", &[0.0, 0.0, 0.0, 1.5, 8.0])
}

/// The other patterns have zero for each key that they leave.
pub fn has_finite_values(pattern: &str) -> bool {
    !matches!(pattern, "causal" | "blocks" | "padded" | "window")
}

pub fn draw_mask(draw: &mut Draw, ty: Type, shape: Shape, pattern: &str) -> Tensor {
    let (keys, rows) = (shape[0], shape[1]);
    let (mut kept, mut hides_row, block) = (0, false, 16 << draw.below(4));
    let hidden_blocks: Vec<bool> = (0..keys.div_ceil(block)).map(|_| draw.one_in(2)).collect();
    let (unused, window) = match pattern {
        "padded" => (draw.below(256), keys),
        "window" => (draw.below(256), (8 * block).min(keys.div_ceil(4))),
        _ => (0, keys),
    };
    draw.each(ty, shape, |draw, [key, row, ..]| {
        let position = row + keys.saturating_sub(rows + unused);
        if key == 0 {
            (kept, hides_row) = (draw.below(keys), draw.one_in(3));
        }
        let is_hidden = match pattern {
            "causal" | "padded" => key > position,
            "window" => key > position || key + window <= position,
            "scattered" => key != kept && draw.one_in(2),
            "blocks" => hidden_blocks[key / block] && key + 1 != keys,
            "one" => key != kept,
            "few" => !(0..FEW_KEYS).any(|step| (kept + 37 * step * step) % keys == key),
            "rows" => hides_row,
            _ => false,
        };
        match is_hidden {
            true => f64::NEG_INFINITY,
            false if has_finite_values(pattern) => draw.between(-3.0, 1.0),
            false => 0.0,
        }
    })
}

/// The slope of a head, from a geometric sequence. The heads past the largest power of two
/// take the odd terms of the sequence for twice as many.
pub fn alibi_slope(p: &Precision, max_bias: f32, head: usize, heads: usize) -> Approx {
    if max_bias <= 0.0 {
        return Approx::exact(1.0);
    }
    let whole = 1_usize << heads.ilog2();
    let (power, divisor) = if head < whole { (head + 1, whole) } else { (2 * (head - whole) + 1, 2 * whole) };
    let value = libm::exp2(-f64::from(max_bias) * power as f64 / divisor as f64);
    // The ratio of the sequence is rounded, and then raised to the power.
    Approx::exact(value).rounded(gamma(power as f64 + 1.0, 2.0 * U * p.ulps.pow))
}

/// `logit + slope * mask`.
pub fn masked(logit: Approx, slope: Approx, mask: Option<f64>) -> Approx {
    mask.map_or(logit, |mask| logit + slope * mask)
}

/// Weights that sum to 1, each within a factor of `1 + spread` of its value before the division.
pub struct Weights {
    pub values: Vec<f64>,
    pub spreads: Vec<f64>,
    /// The relative error of the normalising sum and of dividing by it.
    pub normaliser: f64,
    /// How many weights are not masked.
    pub live: usize,
}

/// Softmax over `logits` and a sink, which takes weight and gives no output. Nothing if all are masked.
///
/// `rescalings` is how many times a kernel may multiply what it has so far by a further exponential.
pub fn softmax(p: &Precision, logits: &[Approx], sink: Option<f64>, rescalings: usize) -> Option<Weights> {
    let all = || logits.iter().copied().chain(sink.map(Approx::exact));
    let top = all().map(|logit| logit.value).fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY {
        return None;
    }
    let exp_roundoff = 2.0 * U * p.ulps.exp;
    let rescaling = rescalings as f64 * (exp_roundoff + U);
    let (mut values, mut spreads) =
        (Vec::with_capacity(logits.len() + 1), Vec::with_capacity(logits.len() + 1));
    let (mut total, mut moved, mut live) = (0.0, 0.0, 0);
    for logit in all() {
        let (mut weight, mut spread) = (0.0, 0.0);
        if logit.value > f64::NEG_INFINITY {
            // Whatever is subtracted cancels in the quotient, so only the subtraction's rounding counts.
            let distance = top - logit.value;
            let exponent = logit.error
                + U * (logit.most() + top.abs())
                + 2.0 * U * p.ulps.exp_growth * distance
                + exp_roundoff
                + rescaling;
            weight = libm::exp(-distance);
            spread =
                if exponent <= 1.0 { exponent * (1.0 + exponent) } else { libm::expm1(exponent.min(700.0)) };
            live += 1;
        }
        total += weight;
        moved += weight * spread;
        values.push(weight);
        spreads.push(spread);
    }
    values.truncate(logits.len());
    values.iter_mut().for_each(|weight| *weight /= total);
    // Each weight is at least 1 / (1 + spread) of its value, so by convexity so is the sum, on average.
    let normaliser = (1.0 + moved / total) * (1.0 + gamma(live as f64 + 1.0 + 4.0 * p.ulps.divide, U)) - 1.0;
    Some(Weights { values, spreads, normaliser, live })
}

/// The softmax of logits that have no mask and no sink.
pub fn probabilities(p: &Precision, logits: &[Approx]) -> Vec<Approx> {
    softmax(p, logits, None, 0).expect("no logit is masked").probabilities().collect()
}

impl Weights {
    pub fn probabilities(&self) -> impl Iterator<Item = Approx> + '_ {
        self.values.iter().zip(&self.spreads).map(|(&value, spread)| {
            Approx::new(value, value * (spread + self.normaliser * (1.0 + spread)) + 2.0 * TINY)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_are_geometric_for_eight_and_twelve_heads() {
        let p = Precision::named("cpu").unwrap();
        let slopes =
            |heads| (0..heads).map(|head| -alibi_slope(p, 8.0, head, heads).value.log2()).collect::<Vec<_>>();
        assert_eq!(slopes(8), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        assert!(
            slopes(12)[8..].iter().zip([0.5, 1.5, 2.5, 3.5]).all(|(got, want)| (got - want).abs() < 1e-12)
        );
    }

    #[test]
    fn a_sink_takes_weight_and_a_mask_takes_none() {
        let p = Precision::named("cpu").unwrap();
        let logits = [0.0, f64::NEG_INFINITY, 2.0_f64.ln()].map(Approx::exact);
        let weights = softmax(p, &logits, Some(0.0), 0).unwrap();
        assert!(weights.values.iter().zip([0.25, 0.0, 0.5]).all(|(got, want)| (got - want).abs() < 1e-15));
        assert!(softmax(p, &logits[1..2], None, 0).is_none());
    }
}
