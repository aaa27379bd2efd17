//! The reference of attention, with a bound for any data.

use std::borrow::Cow;

use super::spread;
use super::staging::F16Staging;
use crate::case::Case;
use crate::defect::Imitation;
use crate::formats::{Type, round_to};
use crate::numbers::{Approx, F16Accumulator, Precision, TINY, Tensor, U, gamma, tabulate};
use crate::op::{Expected, Inputs};
use crate::ops::logits::{Weights, alibi_slope, masked, softmax};
use crate::ops::products::dot;

/// For each element of a query, the error of its product with a K element of magnitude 1:
/// the query is converted to suit K's type, and the products are summed in f32.
fn query_errors(query: &[f64], type_k: Type) -> Vec<f64> {
    const F16_ROUNDOFF: f64 = 1.0 / 2048.0;
    let summing = gamma(query.len() as f64 + 4.0, U);
    if !type_k.is_quantized() {
        let staged = if type_k == Type::F8E4M3 { Type::F16 } else { type_k };
        return query.iter().map(|&q| (q - round_to(staged, q)).abs() + summing * q.abs()).collect();
    }
    // An 8-bit block has an f16 scale, and beside it an f16 sum, which meets K's offsets.
    let of_sum = if type_k.has_offset() { F16_ROUNDOFF } else { 0.0 };
    let block_errors = |block: &[f64]| -> Vec<f64> {
        let step = block.iter().fold(0.0_f64, |most, q| most.max(q.abs())) / 127.0;
        let is_exact =
            step == 0.0 || (libm::frexp(step).0 == 0.5 && block.iter().all(|q| (q / step).fract() == 0.0));
        let converting = |q: f64| {
            if is_exact { 0.0 } else { (step / 2.0 + F16_ROUNDOFF * q.abs()) * (1.0 + F16_ROUNDOFF) }
        };
        block.iter().map(|&q| converting(q) + (summing + of_sum) * (q.abs() + step)).collect()
    };
    query.chunks(if type_k.block_len() == 256 { 256 } else { 32 }).flat_map(block_errors).collect()
}

/// A product of a query and a key whose sums are kept in vectors of at least eight f16 lanes.
fn summed_in_f16(product: Approx, query: &[f64], key: &[f64]) -> Approx {
    let (terms, roundoff) = (query.len() as f64, Type::F16.unit_roundoff());
    let size = query.iter().zip(key).map(|(q, k)| (q * k).abs()).sum::<f64>() + product.error;
    product.widened(gamma(terms / 8.0 + 4.0, roundoff) * size + terms * roundoff * Type::F16.min_normal())
}

/// One head of K or V: each row's values, and their magnitudes.
fn head_rows<'a>(
    tensor: &'a Tensor,
    magnitudes: &'a [f64],
    head: usize,
    batch: usize,
) -> impl Iterator<Item = (&'a [f64], &'a [f64])> {
    let [width, keys, heads, _] = tensor.shape;
    let head = (head + heads * batch) * width * keys..(head + 1 + heads * batch) * width * keys;
    tensor.values[head.clone()].chunks(width).zip(magnitudes[head].chunks(width))
}

/// How the weighted sum of V is rounded.
struct Accumulator {
    roundoff: f64,
    floor: f64,
    /// Equal terms round the same way each time, so their errors add up instead of cancelling.
    is_one_signed: bool,
    /// The keys are added in order, so each rounding is of a sum of neighbouring terms.
    is_in_order: bool,
}

impl Accumulator {
    /// How many of `count` roundings in a row add up. For random data this is the Higham-Mary bound.
    fn effective(&self, count: usize) -> f64 {
        let count = count as f64;
        if self.is_one_signed { count } else { count.min(8.0 * count.sqrt()) }
    }

    fn weighted_sum<'a>(
        &self,
        weights: &Weights,
        rows: impl Iterator<Item = (&'a [f64], &'a [f64])>,
        width: usize,
    ) -> Vec<Approx> {
        // Each key may rescale the sum and then add to it, and decoding V rounds up to three times.
        let summing = gamma(self.effective(2 * weights.live) + 1.0, self.roundoff) + 4.0 * U;
        if summing == f64::INFINITY {
            return vec![Approx::ANY; width];
        }
        let (mut values, mut errors) = (vec![0.0; width], vec![0.0; width]);
        let mut extremes = vec![(0.0_f64, 0.0_f64); if self.is_in_order { width } else { 0 }];
        // In order, only the product of a weight and a value is rounded at the size of its term.
        let of_term = if self.is_in_order { 4.0 * self.roundoff } else { summing };
        for ((row, magnitudes), (&weight, &spread)) in
            rows.zip(weights.values.iter().zip(&weights.spreads)).filter(|(_, (weight, _))| **weight > 0.0)
        {
            let doubt = weight * (spread + of_term * (1.0 + spread));
            values.iter_mut().zip(row).for_each(|(value, v)| *value += weight * v);
            errors.iter_mut().zip(magnitudes).for_each(|(error, magnitude)| *error += doubt * magnitude);
            extremes.iter_mut().zip(&values).for_each(|(it, &sum)| *it = (it.0.min(sum), it.1.max(sum)));
        }
        for (error, (least, most)) in errors.iter_mut().zip(extremes) {
            *error += summing * (most - least + *error);
        }
        let floor = 2.0 * weights.live as f64 * self.floor;
        values
            .into_iter()
            .zip(errors)
            .map(|(value, error)| Approx::new(value, error + floor).rounded(weights.normaliser))
            .collect()
    }
}

pub(super) fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (q, k) = (&x["q"], &x["k"]);
    let v = &*x.get("v").map_or_else(|| Cow::Owned(k.row_starts(case.size("dv"))), Cow::Borrowed);
    let ([_, queries, heads, batches], keys, dv) = (q.shape, k.shape[1], v.shape[0]);
    let (scale, softcap, max_bias) = (case.real("scale"), case.real("softcap"), case.real("max_bias"));
    let may_use_f16 = case.word("prec") != "f32" || p.imitates(Imitation::IgnoresF32Hint);
    let is_staged = p.attention.f16_staging;
    let is_f16 = (v.ty == Type::F16 || is_staged) && p.attention.f16_accumulator && may_use_f16;
    let accumulator = Accumulator {
        roundoff: if is_f16 { Type::F16.unit_roundoff() } else { U },
        floor: if is_f16 { Type::F16.unit_roundoff() * Type::F16.min_normal() } else { 4.0 * TINY },
        is_in_order: is_f16 && !is_staged && case.word("prec") == "f32",
        is_one_signed: case.word("data") == "flat",
    };
    let shape = [dv, heads, queries, batches];
    if case.word("data") == "spread"
        && let Some(values) = spread::reference(case, x, v, p, accumulator.roundoff)
    {
        return Expected::within(Type::F32, shape, values);
    }
    let staging = is_staged.then(|| {
        let sums_in_f16 = case.word("prec") != "f32";
        let factor = if softcap == 0.0 { scale } else { scale / softcap };
        F16Staging::new(sums_in_f16.then(|| accumulator.effective(k.shape[0])), factor.into(), v)
    });
    let has_f16_logits =
        k.ty == Type::F16 && p.products.f16_accumulator == F16Accumulator::F16Weights && may_use_f16;
    let product = |row: &[f64], errors: &[f64], (values, magnitudes): (&[f64], &[f64])| {
        let product = Approx::new(dot(row, values), dot(errors, magnitudes));
        if has_f16_logits { summed_in_f16(product, row, values) } else { product }
    };
    let (k_magnitudes, v_magnitudes): (Vec<f64>, Vec<f64>) =
        (k.magnitudes().collect(), v.magnitudes().collect());
    let capped = |product: Approx| {
        if softcap == 0.0 { product * scale } else { p.tanh(product * p.divide(scale, softcap)) * softcap }
    };

    let mut values = Vec::with_capacity(dv * heads * queries * batches);
    for [head, query, batch, _] in tabulate([heads, queries, batches, 1], |index| index) {
        let kv_head = head / (heads / k.shape[2]);
        let slope = alibi_slope(p, max_bias, head, heads);
        let mask = x.get("mask").map(|mask| mask.row(query, head % mask.shape[2], batch % mask.shape[3]));
        let (row, mut errors) = (q.row(query, head, batch), query_errors(q.row(query, head, batch), k.ty));
        staging.iter().for_each(|staging| staging.of_query(row, &mut errors));
        let logit = |(key, of_key)| match mask.map(|mask: &[f64]| mask[key]) {
            Some(f64::NEG_INFINITY) => Approx::exact(f64::NEG_INFINITY),
            mask => masked(capped(product(row, &errors, of_key)), slope, mask),
        };
        let mut logits: Vec<Approx> =
            head_rows(k, &k_magnitudes, kv_head, batch).enumerate().map(logit).collect();
        staging.iter().for_each(|staging| staging.of_logits(row, mask, &mut logits));
        let rescalings = accumulator.effective(keys) as usize;
        match softmax(p, &logits, x.get("sinks").map(|sinks| sinks.values[head]), rescalings) {
            Some(mut weights) => {
                let floor = staging.as_ref().map_or(0.0, |staging| staging.of_weights(&mut weights));
                let sums =
                    accumulator.weighted_sum(&weights, head_rows(v, &v_magnitudes, kv_head, batch), dv);
                values.extend(sums.into_iter().map(|sum| sum.widened(floor)));
            }
            None if p.imitates(Imitation::MaskedRowIsNan) => {
                values.extend(std::iter::repeat_n(Approx::ANY, dv))
            }
            // Unlike SOFT_MAX, a fully masked row is inside the contract.
            None => values.extend(std::iter::repeat_n(Approx::exact(0.0), dv)),
        }
    }
    Expected::within(Type::F32, shape, values)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_2;

    use crate::ops::worked::{assert_close, evaluate};

    const LN_3: f64 = 1.098_612_288_668_11;

    /// One head whose query is 1, so that each key is its own product, over the values 10 and 20.
    fn of_two_keys(keys: &str, given: &[(&str, &[f64])]) -> Vec<f64> {
        let shared: [(&str, &[f64]); 2] = [("q", &[1.0]), ("v", &[10.0, 20.0])];
        evaluate(&format!("FLASH_ATTN_EXT(keys=2,{keys})"), &[given, &shared].concat())
    }

    #[test]
    fn weighs_the_values_by_the_softmax_of_the_scaled_products() {
        // The weights are 1/4 and 3/4.
        assert_close(&of_two_keys("", &[("k", &[0.0, LN_3])]), &[17.5], 1e-6);
        assert_close(&of_two_keys("scale=0.25", &[("k", &[0.0, 4.0 * LN_3])]), &[17.5], 1e-6);
    }

    #[test]
    fn a_mask_is_added_and_a_fully_masked_row_gives_zero() {
        let masked = |mask: &[f64]| of_two_keys("mask=shared", &[("k", &[1.0, 3.0]), ("mask", mask)]);
        assert_close(&masked(&[0.0, -2.0]), &[15.0], 1e-12);
        assert_eq!([masked(&[0.0, f64::NEG_INFINITY]), masked(&[f64::NEG_INFINITY; 2])], [[10.0], [0.0]]);
    }

    #[test]
    fn a_sink_takes_its_share_and_adds_no_value() {
        let sunk = of_two_keys("sinks=1,scale=0.5", &[("k", &[0.0, 0.0]), ("sinks", &[LN_2])]);
        assert_close(&sunk, &[7.5], 1e-6);
    }

    #[test]
    fn the_soft_cap_comes_after_the_scale_and_before_the_mask() {
        // 2 tanh(ln 3 / 2) is 1, which the mask takes away again.
        let given: [(&str, &[f64]); 2] = [("k", &[0.0, 2.0 * LN_3]), ("mask", &[0.0, -1.0])];
        assert_close(&of_two_keys("softcap=2,scale=0.5,mask=shared", &given), &[15.0], 1e-6);
    }

    #[test]
    fn each_head_scales_the_mask_by_its_own_slope() {
        // With two heads and a bias of 2, the slopes are 1/2 and 1/4.
        let given: [(&str, &[f64]); 3] = [("q", &[1.0, 0.5]), ("k", &[0.0, 2.0]), ("mask", &[0.0, -4.0])];
        let first = of_two_keys("group=2,max_bias=2,mask=shared", &given);
        assert_close(&first, &[15.0, 15.0], 1e-12);
    }

    #[test]
    fn neighbouring_heads_share_a_cache_head_and_the_output_has_heads_before_queries() {
        let given: [(&str, &[f64]); 1] = [("v", &[1.0, 2.0, 3.0, 4.0])];
        let one_key = evaluate("FLASH_ATTN_EXT(dv=2,kv_heads=2,group=2,queries=2)", &given);
        assert_eq!(one_key, [1., 2., 1., 2., 3., 4., 3., 4.].repeat(2));
    }
}
