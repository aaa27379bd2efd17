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

/// The test of the errors' slope needs evenly spread activations, or else [`likely_paths`] to clear a right answer.
pub(crate) fn promising_random_signs(case: Case, p: &Precision) -> Case {
    let has_proof = p.products.activations == Activations::ByWeightType;
    if is_matrix_product(&case) && !has_proof { case.and("data", "ranged") } else { case }
}

/// The case as each of the likely paths among its legal ones computes it, with the activations that the path
/// makes. An answer within one of their bounds is right. One outside them may still be.
pub(crate) fn likely_paths(case: &Case, inputs: &Inputs, p: &Precision) -> Vec<(Case, Tensor)> {
    if !is_matrix_product(case) {
        return Vec::new();
    }
    let (a, b, kind) = (&inputs["a"], &inputs["b"], p.products.activations);
    let with_f32_sums =
        |src: &'static str| case.clone().and("acc", "f32").and("src", src).and("data", "ranged");
    let may_quantise = kind != Activations::Float && matches!(case.word("src"), "default" | "q8" | "q4");
    let span = if a.ty.block_len() == 256 && kind == Activations::ByWeightType { 256 } else { 32 };
    let in_codes = (may_quantise && a.ty.is_quantized() && b.ty == Type::F32).then(|| rounded(b, span));
    let in_floats = (!p.products.staging.is_empty() && case.word("src") == "default").then(|| b.clone());
    let paths = [("f32", in_codes), ("f16", in_floats)].into_iter();
    paths.filter_map(|(src, activations)| Some((with_f32_sums(src), activations?))).collect()
}

/// Each value at its nearest 8-bit code, with one scale for `span` of them.
fn rounded(activations: &Tensor, span: usize) -> Tensor {
    let mut values = Vec::with_capacity(activations.values.len());
    for block in activations.values.chunks(span) {
        let peak = block.iter().fold(0.0_f32, |peak, x| peak.max(x.abs() as f32));
        let (scale, inverse) = (peak / PILOT as f32, if peak > 0.0 { PILOT as f32 / peak } else { 0.0 });
        // Only a block of 32 keeps its scale in f16.
        let scale = if span == 32 { f16::from_f32(scale).to_f32() } else { scale };
        values.extend(block.iter().map(|&x| f64::from((x as f32 * inverse).round_ties_even() * scale)));
    }
    Tensor::from_values(Type::F32, activations.shape, &values)
}
