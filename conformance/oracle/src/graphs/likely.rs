//! The references of the paths that a node most likely took.
//!
//! A node's own bound allows every legal path on the worst data, and may be too loose to prove anything. An
//! answer within the tighter bound of one path is right. One outside all of these may still be.

use ggml_harness_vocabulary::Verdict;

use crate::judge::{Judgement, Node, compare};
use crate::numbers::{Precision, Tensor};
use crate::op::Expected;
use crate::ops::products;

/// The first likely reference that `got` passes, with that judgement.
pub(super) fn proof(node: &Node, p: &Precision, got: &Tensor) -> Option<(Judgement, Expected)> {
    let tried = |expected: Expected| {
        Some((compare(got, &expected), expected)).filter(|(judgement, _)| judgement.verdict == Verdict::Pass)
    };
    let with = |keys: &[(&str, &'static str)]| {
        let case = keys.iter().fold(node.case.clone(), |case, &(key, word)| case.and(key, word));
        Node::new(case, node.computation, node.inputs.clone())
    };
    match node.case.op.name {
        "FLASH_ATTN_EXT" => tried(with(&[("prec", "f32")]).reference(p)),
        "MUL_MAT" | "MUL_MAT_ID" => {
            let with_f32_sums = |(case, activations)| {
                let mut on_path = Node::new(case, node.computation, node.inputs.clone());
                on_path.inputs.replace("b", activations);
                tried(on_path.reference(p))
            };
            // Sums that round, with terms of random signs: of floats, and then of any activations.
            let mut rounding = p.clone();
            rounding.products.truncates = false;
            let with_own_sums = |src| tried(with(&[("data", "ranged"), ("src", src)]).reference(&rounding));
            let paths = products::likely_paths(&node.case, &node.inputs, p);
            paths
                .into_iter()
                .find_map(with_f32_sums)
                .or_else(|| ["f16", "default"].into_iter().find_map(with_own_sums))
        }
        _ => None,
    }
}
