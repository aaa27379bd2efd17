//! FLASH_ATTN_EXT: softmax(scale QK + mask) V, with grouped heads, ALiBi, a soft cap and sinks.

use super::attention_staging::F16Staging;
use super::logits::{FEW_KEYS, Weights, alibi_slope, draw_mask, mask_pattern, masked, max_bias, softmax};
use super::products::dot;
use super::types::floats_and_quantised;
use crate::args;
use crate::case::Case;
use crate::defect::Model;
use crate::formats::{Type, round_to};
use crate::numbers::{Approx, F16Accumulator, Precision, TINY, Tensor, U, gamma, tabulate};
use crate::op::{Definition, Draw, Expected, Forms, Inputs, Key};

/// The types that llama.cpp offers for its cache, which are also tried in every pairing.
const CACHE_TYPES: [Type; 4] = [Type::F32, Type::F16, Type::Q8_0, Type::Q4_0];

/// Head sizes of K and V that GPU kernels are specialised for.
const MODEL_HEADS: [(usize, usize); 8] =
    [(64, 64), (128, 128), (80, 80), (96, 96), (40, 40), (256, 256), (192, 128), (576, 512)];

/// What `adjust` cuts a case back to.
const MOST_ADJUSTED_COST: usize = 80_000;

pub fn ops() -> Vec<Definition> {
    let keys = [
        Key::cell("type_k", &floats_and_quantised()),
        Key::cell("type_v", &floats_and_quantised()),
        Key::size("keys").typically(7_i64),
        Key::size("queries").typically(3_i64),
        Key::size("dk").blocks_of(&["type_k"]).at_most(576).typically(64_i64),
        Key::size("dv").blocks_of(&["type_v"]).at_most(512).typically(64_i64),
        Key::size("kv_heads").typically(2_i64),
        Key::size("batches").typically(2_i64),
        Key::repeats("group", 1),
        Key::one_of("prec", &["f32", "default"]),
        Key::real("scale", &[1.0, 0.125]).or_within(0.02..=0.5),
        Key::one_of("mask", &["none", "shared", "shared", "per_batch", "per_head"]).typically("per_batch"),
        mask_pattern(),
        max_bias().typically(0.0),
        Key::real("softcap", &[0.0, 0.0, 0.0, 1.5, 30.0]).typically(0.0),
        Key::flag("sinks"),
        // The backend is told the most keys that any row of the mask leaves.
        Key::one_of("sparse", &[false, false, true]).quiet(),
        Key::one_of("data", &["uniform", "uniform", "pilot", "pilot", "flat", "peaked"]).typically("pilot"),
    ];
    let op = Definition::new("FLASH_ATTN_EXT", keys)
        .cells_where(|c| {
            let (k, v) = (c.ty("type_k"), c.ty("type_v"));
            k == v || (CACHE_TYPES.contains(&k) && CACHE_TYPES.contains(&v))
        })
        .adjust(adjust)
        .require("`max_bias` needs a mask", |c| c.has("mask") || c.real("max_bias") == 0.0)
        .require("`sparse` needs a mask", |c| c.has("mask") || !c.flag("sparse"))
        .cost(cost)
        .inputs(&["q", "k", "v", "mask", "sinks"], inputs)
        .fit(fit)
        .call(|c, g| {
            let (q, k, v, mask) = (g.input("q"), g.input("k"), g.input("v"), g.optional("mask"));
            let result = g.op(
                "ggml_flash_attn_ext",
                args![q, k, v, mask, c.real("scale"), c.real("max_bias"), c.real("softcap")],
            );
            if let Some(sinks) = g.optional("sinks") {
                g.call("ggml_flash_attn_ext_add_sinks", args![result, sinks]);
            }
            if c.flag("sparse") {
                g.call("ggml_flash_attn_ext_set_n_kv_max", args![result, most_live_keys(c)]);
            }
            if c.word("prec") == "f32" {
                g.call("ggml_prec_set_acc", args![result, "GGML_PREC_F32"]);
            }
            result
        })
        .reference(reference);
    // A long context as llama.cpp runs it, which few drawn cases are large enough to be.
    let op = op
        .always("type_k=f16,type_v=f16,keys=1200,queries=2,dk=64,dv=64,prec=f32,scale=0.125,data=uniform")
        .always("type_k=f16,type_v=f16,keys=2048,dk=128,dv=128,prec=f32,scale=0.125,data=peaked,threads=4");
    vec![op.share(16)]
}

fn cost(case: &Case) -> usize {
    let [keys, queries, dk, dv, kv_heads, batches, group] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"].map(|key| case.size(key));
    let for_each_query = keys * (1 + (dk + dv) / 32) + dk + dv;
    kv_heads * batches * (keys * (dk + dv) / 2 + group * queries * for_each_query) / 2
}

/// Kernels switch on several extents at once, which independent draws would rarely line up.
fn adjust(case: &mut Case) {
    let seed = case.size("seed");
    let (shape, heads, rest) = (seed % 8, seed / 8 % 3, seed / 24);
    let mut may_cut = vec!["kv_heads", "batches"];
    match shape {
        // A prompt: more queries than a tile.
        2 | 3 => {
            case.set("queries", 64 + rest % 70);
            case.set("keys", case.size("keys").max(rest / 70 % 200));
            may_cut.push("keys");
        }
        // One token against a long cache, which is split among threads.
        4 => {
            case.set("queries", 1_i64);
            case.set("batches", 1_i64);
            case.set("keys", 512 + rest % 600);
        }
        _ => may_cut.extend(["keys", "queries"]),
    }
    let (dk, dv) = MODEL_HEADS[rest / 7 % MODEL_HEADS.len()];
    if heads == 1 && dk % case.ty("type_k").block_len() == 0 && dv % case.ty("type_v").block_len() == 0 {
        case.set("dk", dk);
        case.set("dv", dv);
    }
    for key in may_cut {
        while cost(case) > MOST_ADJUSTED_COST && case.size(key) > 1 {
            case.set(key, case.size(key) / 2);
        }
    }
    if !case.has("mask") {
        case.set("max_bias", 0.0);
        case.set("sparse", false);
    }
}

fn fit(case: &mut Case, forms: &Forms) {
    let [(_, [dk, queries, heads, batches]), (type_k, [_, keys, kv_heads, _]), (type_v, [dv, ..])] =
        ["q", "k", "v"].map(|name| forms.of(name));
    case.set("type_k", type_k);
    case.set("type_v", type_v);
    let names = ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"];
    for (key, size) in names.into_iter().zip([keys, queries, dk, dv, kv_heads, batches, heads / kv_heads]) {
        case.set(key, size);
    }
    let mask = match forms.get("mask") {
        None => "none",
        Some((_, [.., 1, 1])) => "shared",
        Some((_, [.., 1, _])) => "per_batch",
        Some(_) => "per_head",
    };
    case.set("mask", mask);
    case.set("sinks", forms.get("sinks").is_some());
}

fn most_live_keys(case: &Case) -> usize {
    match case.word("masking") {
        "one" => 1,
        "few" => FEW_KEYS.min(case.size("keys")),
        _ => case.size("keys"),
    }
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let [keys, queries, dk, dv, kv_heads, batches] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches"].map(|key| case.size(key));
    let (heads, family, type_v) = (kv_heads * case.size("group"), case.word("data"), case.ty("type_v"));
    // A power of two near 1 / sqrt(dk) keeps the logits of order 1.
    let step = libm::ldexp(1.0, if family == "peaked" { -3 } else { -6 } - dk.ilog2() as i32 / 2);
    let mut pilot = 0;
    let q = draw.each(Type::F32, [dk, queries, heads, batches], |draw, [i, ..]| {
        if i % 32 == 0 {
            pilot = draw.below(32);
        }
        step * match family {
            "flat" => 0.0,
            "uniform" => draw.between(-127.0, 127.0),
            // With one 127 in each 32 values, Q survives every conversion, even to 8 bits.
            _ if i % 32 == pilot => 127.0,
            _ => draw.integer(-61..=61) as f64,
        }
    });
    let v_shape = [dv, keys, kv_heads, batches];
    let v = match family {
        "flat" if type_v.is_float() => draw.each(type_v, v_shape, |draw, _| draw.integer(1..=3) as f64),
        _ => draw.tensor(type_v, v_shape, "uniform"),
    };
    let mask_shape = match case.word("mask") {
        "per_head" => [keys, queries, heads, batches],
        "per_batch" => [keys, queries, 1, batches],
        _ => [keys, queries, 1, 1],
    };
    Inputs::new("q", q)
        .with("k", draw.tensor(case.ty("type_k"), [dk, keys, kv_heads, batches], "uniform"))
        .with("v", v)
        .with("mask", case.has("mask").then(|| draw_mask(draw, Type::F16, mask_shape, case.word("masking"))))
        .with("sinks", case.has("sinks").then(|| draw.uniform(Type::F32, [heads, 1, 1, 1], -4.0, 6.0)))
}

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

fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (q, k, v) = (&x["q"], &x["k"], &x["v"]);
    let ([_, queries, heads, batches], keys, dv) = (q.shape, k.shape[1], v.shape[0]);
    let (scale, softcap, max_bias) = (case.real("scale"), case.real("softcap"), case.real("max_bias"));
    let may_use_f16 = case.word("prec") != "f32" || p.models(Model::IgnoresF32Hint);
    let is_staged = p.attention.f16_staging;
    let is_f16 = (v.ty == Type::F16 || is_staged) && p.attention.f16_accumulator && may_use_f16;
    let accumulator = Accumulator {
        roundoff: if is_f16 { Type::F16.unit_roundoff() } else { U },
        floor: if is_f16 { Type::F16.unit_roundoff() * Type::F16.min_normal() } else { 4.0 * TINY },
        is_in_order: is_f16 && !is_staged && case.word("prec") == "f32",
        is_one_signed: case.word("data") == "flat",
    };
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
            // Unlike SOFT_MAX, a fully masked row is inside the contract.
            None => values.extend(std::iter::repeat_n(Approx::exact(0.0), dv)),
        }
    }
    Expected::within(Type::F32, [dv, heads, queries, batches], values)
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
