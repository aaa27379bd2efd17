//! The chains of ops that backends fuse into one kernel, and near misses of them, which they must not.
//!
//! A chain's reference is that of its ops, each fed the values and errors of the one before. So it
//! holds whether or not the backend fuses, and a case does not need to know which it did.
//!
//! A near miss has the key `miss` at the joint `at`, counted from 0, and what it keeps is judged as a further output.
//! The routers have `read_scores` instead. The intermediate result:
//!
//! - is also an output of the graph, with `output`;
//! - has a second consumer, with `read_again`, or one behind a view, with `read_through_view`;
//! - is the destination of the next op's in-place form, with `overwritten`.
//!
//! `form_w` shapes the operand `w` of an ADD or a MUL:
//!
//! - `same` has the shape of the intermediate result.
//! - `row`, `planes`, `batches`, `column` and `scalars` are broadcast from `[n0,1,1,1]`, `[n0,1,n2,1]`, `[n0,n1,1,n3]`,
//!   `[1,n1,1,1]` and `[1,n1,n2,n3]`.
//! - `tiled` divides dimensions 1 to 3 and `split` divides the row, and both are repeated.
//! - `itself` is the intermediate result again.
//! - `apart` meets itself, in a node that follows the intermediate result without reading it.
//!
//! `swap_w=1` puts `w` on the left. It then has the same shape, except that at the end of most chains `tiled` and
//! `split` double the length of its rows, and `planes` and `batches` their number.

mod binary;
mod chain;
mod products;
mod router;
mod stages;
#[cfg(test)]
mod tests;

use super::activations::{gelu, silu, softplus};
use super::{group_norms, norms, recurrences, rope};
use crate::case::Case;
use crate::formats::Type;
use crate::formats::Type::{F16, F32};
use crate::numbers::{Approx, Precision, Shape};
use crate::op::{Axis, Definition, Inputs, Key, MODERATE_FAMILIES};
use binary::{add, mul};
use chain::{Chain, definition};

pub fn ops() -> Vec<Definition> {
    let chains = [after_norms(), elementwise(), into_caches(), products::chains()].into_iter().flatten();
    chains.map(Chain::finish).chain(router::ops()).collect()
}

fn as_keyed(case: &Case) -> (Type, Shape) {
    (case.ty("type"), case.shape("ne"))
}

fn square(_: &Precision, x: Approx) -> Approx {
    x * x
}

/// Every type of weight meets an f32 norm, on either side. Other norms meet f32 and their own type.
fn is_likely_pair(case: &Case) -> bool {
    match (case.ty("type"), case.ty("type_w")) {
        (F32, F32) => !(case.flag("inplace") && case.flag("swap_w")),
        _ if case.flag("inplace") => false,
        (F32, _) => true,
        (norm, weight) => !case.flag("swap_w") && (weight == norm || weight == F32),
    }
}

fn after_norms() -> Vec<Chain> {
    let after = |name: &'static str| {
        let first = name.split('+').next().unwrap_or(name);
        let family = if first == "GROUP_NORM" { group_norms::ops } else { norms::ops };
        Chain::after(name, definition(family, first), as_keyed)
    };
    let plain = |name| after(name).only("type", &[F32]).only("inplace", &[false]);
    // NORM turns a lone element into zero, whatever follows.
    let centred =
        |name| plain(name).with(|op| op.require("a row has at least two elements", |c| c.shape("ne")[0] > 1));
    vec![
        after("RMS_NORM+MUL")
            .binary(mul("w", "row").in_every_type())
            .with(|op| op.cells_where(is_likely_pair).share(6)),
        plain("RMS_NORM+MUL+ADD")
            .binary(mul("w", "row"))
            .binary(add("b", "same").last())
            .with(|op| op.share(2)),
        plain("RMS_NORM+MUL+ADD+MUL")
            .binary(mul("w", "row"))
            .binary(add("b", "same"))
            .binary(mul("s", "row").last())
            .fused_at("ne=[37,1,1,1] form_s=column"),
        plain("RMS_NORM+ADD").binary(add("b", "row").last()),
        plain("RMS_NORM+SCALE").scale("scale", "bias"),
        centred("NORM+MUL+ADD").binary(mul("w", "row")).binary(add("b", "row").last()).with(|op| op.share(2)),
        centred("NORM+SCALE").scale("scale", "bias"),
        plain("GROUP_NORM+MUL+ADD").binary(mul("w", "same")).binary(add("b", "same").last()),
    ]
}

/// A chain over one operand `a`.
fn over(name: &'static str, types: &[Type]) -> Chain {
    let keys = [Key::cell("type", types), Key::shape("ne"), Key::one_of("data", &MODERATE_FAMILIES)];
    let source = Definition::new(name, keys)
        .inputs(&["a"], |c, draw| Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))))
        .axes(Axis::of_rows())
        .may_alias("a");
    Chain::over(name, source, as_keyed)
}

fn elementwise() -> Vec<Chain> {
    let gate = |name, function, activation| {
        over(name, &[F32, F16]).unary(function, activation).binary(mul("b", "same").last())
    };
    let few_experts = |op: Definition| {
        op.adjust(|c| {
            let [width, experts, tokens, _] = c.shape("ne");
            c.set("ne", [width, 2 + experts % 8, tokens, 1]);
        })
        .require("`ne` is a width, 2 to 64 experts, the tokens and 1", |c| {
            matches!(c.shape("ne"), [_, 2..=64, _, 1])
        })
    };
    vec![
        over("ADD+ADD", &[F32, F16]).binary(add("b", "same")).binary(add("c", "same")).more_terms(),
        over("MUL+MUL", &[F32]).binary(mul("b", "same")).binary(mul("c", "same").last()),
        over("MUL+ADD", &[F32]).with(few_experts).binary(mul("w", "scalars")).sum_of_views(),
        over("ADD+RMS_NORM+MUL", &[F32]).binary(add("b", "same")).rms_norm().binary(mul("w", "row").last()),
        gate("SILU+MUL", "ggml_silu", silu),
        gate("GELU+MUL", "ggml_gelu", gelu),
        gate("SIGMOID+MUL", "ggml_sigmoid", Precision::sigmoid),
        gate("SOFTPLUS+MUL", "ggml_softplus", softplus),
        over("RELU+SQR", &[F32, F16])
            .unary("ggml_relu", |_, x| x.clamp(0.0, f64::INFINITY))
            .unary("ggml_sqr", square),
        over("SCALE+TANH+SCALE", &[F32])
            .scale("scale", "bias")
            .unary("ggml_tanh", Precision::tanh)
            .scale("cap", "cap_bias"),
        over("MUL+SIN+SQR+MUL+ADD", &[F32, F16])
            .binary(mul("frequency", "column"))
            .unary("ggml_sin", |p, x| p.sin_cos(x).0)
            .unary("ggml_sqr", square)
            .binary(mul("gain", "column"))
            .binary(add("b", "input"))
            .fused_at("ne=[5,3,1,1]"),
    ]
}

fn into_caches() -> Vec<Chain> {
    let rope = || definition(rope::ops, "ROPE");
    let heads = |c: &Case| {
        let [heads, tokens, batches] = c.sizes("heads_tokens_batches");
        (F32, [rope::width(c), heads, tokens, batches])
    };
    let plain = |chain: Chain| {
        chain
            .only("type", &[F32])
            .only("inplace", &[false])
            .dense(&["pos", "factors"])
            .fused_at("heads_tokens_batches=[5,3,1]")
    };
    let normed_rope = |name| {
        let normed = plain(Chain::over(name, rope(), heads)).rms_norm().binary(mul("w", "row"));
        normed.only("mode", &["norm", "neox", "imrope"]).rope(rope())
    };
    let delta_net = definition(recurrences::ops, "GATED_DELTA_NET");
    vec![
        plain(Chain::after("ROPE+SET_ROWS", rope(), heads)).into_cache(),
        normed_rope("RMS_NORM+MUL+ROPE"),
        normed_rope("RMS_NORM+MUL+ROPE+SET_ROWS").into_cache(),
        over("RMS_NORM+SET_ROWS", &[F32]).rms_norm().into_cache().fused_at("ne=[5,3,2,1]"),
        Chain::after("GATED_DELTA_NET+CPY", delta_net, |c| (F32, recurrences::value_shape(c)))
            .only("sizes", &["model"])
            .dense(&["gate", "beta", "state"])
            .states_into_cache(),
    ]
}
