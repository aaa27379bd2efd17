//! Narrows a profile to the kernels that the backend's source can choose for one matrix product.
//!
//! More than 8 tokens against quantised weights keep f16 sums on CUDA, since some GPUs give them to cuBLAS.

use std::borrow::Cow;

use crate::case::Case;
use crate::defect::Condition;
use crate::numbers::{KernelPath, Precision};
use crate::ops;

/// `whole` is all that the backend computed, and not a tile or a piece of it, since sizes choose the kernel.
pub(crate) fn on_its_path<'a>(p: &'a Precision, whole: &Case) -> Cow<'a, Precision> {
    let first_op = whole.op.name.split('+').next().unwrap_or_default();
    let mut paths = p.product_paths.iter().filter(|path| path.ops.iter().any(|op| op == first_op));
    let Some(path) = paths.find(|path| takes(path, &as_case_of(first_op, whole))) else {
        return Cow::Borrowed(p);
    };
    let mut narrowed = p.clone();
    narrowed.products = path.products.clone();
    Cow::Owned(narrowed)
}

/// The product that a chain starts with. A condition may name a type that the chain does not take.
fn as_case_of(op: &str, whole: &Case) -> Case {
    let mut product =
        Case::simplest(ops::named(op).unwrap_or_else(|cause| panic!("precision.yaml: {cause}")));
    for key in &product.op.keys {
        whole.get(&key.name).into_iter().for_each(|value| product.set(&key.name, value.clone()));
    }
    product
}

fn takes(path: &KernelPath, case: &Case) -> bool {
    let holds = |text: &String| {
        Condition::parse(case.op, text).unwrap_or_else(|cause| panic!("precision.yaml: {cause}")).holds(case)
    };
    path.when.iter().all(holds) && path.most_weight_bytes.is_none_or(|most| matrix_bytes(case) <= most)
}

/// With the gaps of a view.
fn matrix_bytes(case: &Case) -> usize {
    let placed = case.layout("a").place(case.ty("type_a"), [case.size("k"), case.size("m"), 1, 1]);
    placed.map_or(usize::MAX, |(_, bytes)| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lone::LoneNode;
    use crate::numbers::F16Accumulator;

    fn may_sum_in_f16(profile: &str, case: &str) -> bool {
        let narrowed = on_its_path(Precision::named(profile).unwrap(), &case.parse().unwrap());
        narrowed.products.f16_accumulator == F16Accumulator::Always
    }

    #[test]
    fn a_few_tokens_are_summed_in_f32() {
        for (case, on_cuda, on_vulkan) in [
            ("MUL_MAT(type_a=q4_0,k=32,n=8)", false, true),
            ("MUL_MAT(type_a=q4_0,k=32,n=9)", true, true),
            ("MUL_MAT(type_a=q4_0,k=32,n=2,bs=[2,1])", false, true),
            ("MUL_MAT(type_a=q4_0,k=32,n=4)", false, false),
            ("MUL_MAT(type_a=q4_0,type_b=bf16,k=32)", true, false),
            ("MUL_MAT(type_a=q8_0,k=4096,m=32000)", false, true),
            ("MUL_MAT(type_a=f16)", true, false),
            ("MUL_MAT(type_a=f32,n=100)", false, true),
            ("MUL_MAT_ID(type_a=bf16)", false, true),
            ("MUL_MAT_ID+MUL(type_a=q4_0,k=32)", false, false),
            ("OUT_PROD()", true, true),
        ] {
            assert_eq!(["cuda", "vulkan"].map(|it| may_sum_in_f16(it, case)), [on_cuda, on_vulkan], "{case}");
        }
    }

    #[test]
    fn a_tile_has_the_path_of_its_whole_case() {
        let bound = |case: &str| {
            let case: Case = case.parse().unwrap();
            let lone =
                LoneNode::new(&case, case.op.computation.as_ref().unwrap(), &Default::default()).unwrap();
            lone.reference(Precision::named("vulkan").unwrap()).values[0].error
        };
        assert!(bound("MUL_MAT(k=64,m=3,n=300,period=3)") > 100.0 * bound("MUL_MAT(k=64,m=3,n=3)"));
    }
}
