//! Products of a real model's operands, which no family of data has shaped.
//!
//! Real activations have outliers, so 8-bit codes lose much of the rest of a block, and the bound that allows
//! for any rounding proves little. But a kernel rounds to the nearest code, and the result of that is known.

use half::f16;

use super::data::PILOT;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Activations, Precision, Tensor};
use crate::op::Inputs;

fn is_matrix_product(case: &Case) -> bool {
    matches!(case.op.name, "MUL_MAT" | "MUL_MAT_ID")
}

/// The test of the errors' slope needs evenly spread activations, or else [`as_rounded`] to clear a right answer.
pub(crate) fn promising_random_signs(case: Case, p: &Precision) -> Case {
    let has_proof = p.products.activations == Activations::ByWeightType;
    if is_matrix_product(&case) && !has_proof { case.and("data", "ranged") } else { case }
}

/// The activations at their nearest 8-bit codes, and the case that takes them as they are. An answer within
/// that case's bound is right. One outside it may still be, as other paths are legal.
pub(crate) fn as_rounded(case: &Case, inputs: &Inputs, p: &Precision) -> Option<(Case, Tensor)> {
    let is_quantising = is_matrix_product(case) && p.products.activations == Activations::ByWeightType;
    let (a, b) = is_quantising.then(|| (&inputs["a"], &inputs["b"]))?;
    (a.ty.is_quantized() && b.ty == Type::F32 && matches!(case.word("src"), "default" | "q8" | "q4"))
        .then_some(())?;
    let span = if a.ty.block_len() == 256 { 256 } else { 32 };
    let mut values = Vec::with_capacity(b.values.len());
    for block in b.values.chunks(span) {
        let peak = block.iter().fold(0.0_f32, |peak, x| peak.max(x.abs() as f32));
        let (scale, inverse) = (peak / PILOT as f32, if peak > 0.0 { PILOT as f32 / peak } else { 0.0 });
        // Only a block of 32 keeps its scale in f16.
        let scale = if span == 32 { f16::from_f32(scale).to_f32() } else { scale };
        values.extend(block.iter().map(|&x| f64::from((x as f32 * inverse).round_ties_even() * scale)));
    }
    Some((
        case.clone().and("src", "f32").and("data", "ranged"),
        Tensor::from_values(Type::F32, b.shape, &values),
    ))
}
