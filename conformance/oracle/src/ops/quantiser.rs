//! `ggml_quantize_chunk`, which makes the weights of every model. It is a function and no node of a graph.

use super::types::{converted, exactly, floats_and_quantised};
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, Tensor};
use crate::op::{Definition, Expected, Inputs, Key, Violation};

pub const QUANTISER: &str = "ggml_quantize_chunk";

/// A type of any size must keep the error under this share of the weights' squares, which zeros would not.
const MOST_SHARE: f64 = 0.75;
/// Of the bits that a type has for each weight, its scales and its search may waste so many.
const WASTED_BITS: f64 = 2.0;

pub fn op() -> Definition {
    // The other two types are only for activations.
    let types: Vec<Type> =
        floats_and_quantised().into_iter().filter(|ty| ![Type::Q8_1, Type::Q8K].contains(ty)).collect();
    let keys = [
        Key::cell("type", &types),
        // `gaps` has columns that no activation reached, and `zeros` is an expert that no token reached.
        Key::cell("importance", &["none", "even", "gaps", "zeros"]),
        Key::sizes("ne", 2).blocks_of(&["type"]),
        // The rows before the chunk, which must stay as they are.
        Key::int("before", 0..=2),
        Key::one_of(
            "data",
            &["uniform", "uniform", "positive", "negative", "ties", "small", "tiny", "zeros"],
        ),
    ];
    Definition::new(QUANTISER, keys)
        // ggml takes seconds to set a codebook's quantiser up in each process, so only their named cases run.
        .cells_where(|c| !c.ty("type").needs_codebooks())
        // A search costs far more than a conversion.
        .cost(|c| {
            shape(c).iter().product::<usize>().saturating_mul(if c.ty("type").needs_codebooks() {
                32
            } else {
                4
            })
        })
        .inputs(&[], |c, draw| {
            let source = match c.word("data") {
                "tiny" => draw.uniform(Type::F32, shape(c), -1e-8, 1e-8),
                "zeros" => draw.each(Type::F32, shape(c), |_, _| 0.0),
                family => draw.tensor(Type::F32, shape(c), family),
            };
            let importance = c.has("importance").then(|| {
                draw.each(Type::F32, [shape(c)[0], 1, 1, 1], |draw, _| match c.word("importance") {
                    "zeros" => 0.0,
                    "gaps" if draw.one_in(2) => 0.0,
                    _ => draw.between(0.5, 2.0),
                })
            });
            // The chunk starts with NaN in its scales, so that a block which is not written shows.
            let (ty, mut bytes) = (c.ty("type"), draw.tensor(c.ty("type"), shape(c), "uniform").bytes);
            bytes[ty.row_bytes(shape(c)[0]) * c.size("before")..].fill(0xFF);
            let target = Tensor::from_bytes(ty, shape(c), bytes, draw.codebooks);
            Inputs::new("source", source).with("importance", importance).with("target", target)
        })
        .call(|c, g| {
            g.quantise(g.input("target"), g.input("source"), g.optional("importance"), c.size("before"))
        })
        .reference(reference)
        .share(3)
        // These two codebooks are small enough for every run.
        .always("type=iq3_xxs,importance=none,ne=[512,4]")
        .always("type=iq3_xxs,importance=even,ne=[512,3],before=1")
        .always("type=iq3_xxs,importance=zeros,ne=[512,4]")
        .always("type=iq3_s,importance=none,ne=[512,3],before=1")
        .always("type=iq3_s,importance=gaps,ne=[512,3],before=1")
}

fn shape(case: &Case) -> Shape {
    let [width, rows] = case.sizes("ne");
    [width, rows + case.size("before"), 1, 1]
}

/// What a weight loses to the least step of its scale, which is an f16 or an 8-bit float, at the largest code.
fn underflow(ty: Type) -> f64 {
    if ty == Type::NVFP4 { 6.0 / 512.0 } else { 4096.0 / 16_777_216.0 }
}

/// With no importance, each weight has the bound of a conversion. A weighted search may give up any one
/// weight for others, so there the error as a whole is held to what the type's bits can achieve: each bit
/// quarters it. Weights with no importance need only be finite.
fn reference(case: &Case, x: &Inputs, _: &Precision) -> Expected {
    let (target, start) = (&x["target"], case.size("before") * shape(case)[0]);
    let (ty, source) = (target.ty, x["source"].values[start..].to_vec());
    let is_converted = !ty.is_quantized() || !case.has("importance") && !ty.needs_codebooks();
    let chunk = if is_converted { converted(ty, exactly(&source)) } else { vec![Approx::ANY; source.len()] };
    let bits = 8.0 * ty.block_bytes() as f64 / ty.block_len() as f64;
    let share = libm::exp2(-2.0 * (bits - WASTED_BITS)).min(MOST_SHARE);
    let importance = x.get("importance").map_or(vec![1.0], |importance| importance.values.clone());
    let most =
        share * source.iter().map(|x| x * x).sum::<f64>() + underflow(ty).powi(2) * source.len() as f64;
    let check = move |got: &Tensor| {
        let errors = || got.values[start..].iter().zip(&source).map(|(got, want)| (got - want).powi(2));
        // Zero times an error that is not finite is not finite either.
        let total: f64 =
            errors().zip(importance.iter().cycle()).map(|(error, it)| error * f64::from(*it > 0.0)).sum();
        if total.is_finite() && (is_converted || total <= most) {
            return Ok(());
        }
        let worst = errors().enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).map_or(0, |it| it.0);
        let want =
            format!("about {}, and squared errors that sum to at most {most:.2e}", source[worst] as f32);
        Err(Violation { index: start + worst, want })
    };
    Expected::within(ty, target.shape, [exactly(&target.values[..start]), chunk].concat()).and(check)
}
