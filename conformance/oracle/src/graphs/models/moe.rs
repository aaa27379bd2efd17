//! A mixture-of-experts layer: a router picks experts for each token, and their results are mixed.

use super::{enter, rms_norm};
use crate::formats::Type;
use crate::graphs::builder::{Builder, op};
use crate::graphs::script::Id;

const EXPERTS: usize = 8;
const USED: usize = 3;
const EXPERT_WIDTH: usize = 32;

/// Gives the chosen experts, and their shares as `[1, USED, tokens]`.
fn route(b: &mut Builder, layer: usize, x: Id) -> (Id, Id) {
    let [width, tokens, ..] = b.shape(x);
    let router = b.vector(&format!("{layer}.router"), [width, EXPERTS, 1, 1], -1.0, 1.0);
    let logits = b.mul_mat(router, x);
    let odds = b.unary("SOFT_MAX", logits);
    let ranked = b.typed_node(op("ARGSORT").and("order", "desc"), &[("a", odds)], Type::I32, b.shape(odds));
    let chosen = b.view(ranked, [USED, tokens, 1, 1], [EXPERTS, EXPERTS * tokens, EXPERTS * tokens], 0);
    let odds = b.reshape(odds, [1, EXPERTS, tokens, 1]);
    let shares = b.get_rows(odds, chosen);
    let shares = b.reshape(shares, [USED, tokens, 1, 1]);
    let sum = b.node(op("SUM_ROWS"), &[("a", shares)], [1, tokens, 1, 1]);
    let sum = b.unary_with(op("CLAMP").and("min", 1.0 / 16384.0).and("max", f32::INFINITY), sum);
    let shares = b.binary("DIV", shares, sum);
    (chosen, b.reshape(shares, [1, USED, tokens, 1]))
}

fn experts(b: &mut Builder, name: &str, x: Id, chosen: Id, rows: usize) -> Id {
    let [width, _, tokens, _] = b.shape(x);
    let matrices = b.matrix(name, [width, rows, EXPERTS, 1]);
    let product = b.product("MUL_MAT_ID", matrices);
    b.node(product, &[("a", matrices), ("b", x), ("ids", chosen)], [rows, USED, tokens, 1])
}

/// A split leaves the experts on the host first, as people do with a model that does not fit.
pub(super) fn layer(b: &mut Builder, layer: usize, x: Id, choices: &mut Vec<Id>) -> Id {
    let [width, tokens, ..] = b.shape(x);
    enter(b, layer, 1);
    let normal = rms_norm(b, &format!("{layer}.ffn"), x);
    let (chosen, shares) = route(b, layer, normal);
    choices.push(chosen);

    enter(b, layer, 0);
    let normal = b.reshape(normal, [width, 1, tokens, 1]);
    let [gate, up] =
        ["gate", "up"].map(|name| experts(b, &format!("{layer}.{name}"), normal, chosen, EXPERT_WIDTH));
    let gated = b.binary("SWIGLU", gate, up);
    let results = experts(b, &format!("{layer}.down"), gated, chosen, width);
    let results = b.binary("MUL", results, shares);

    let whole = width * USED * tokens;
    let parts: [Id; USED] = std::array::from_fn(|used| {
        b.view(results, [width, tokens, 1, 1], [width * USED, whole, whole], used * width)
    });
    parts[1..].iter().chain([&x]).fold(parts[0], |sum, &part| b.binary("ADD", sum, part))
}
