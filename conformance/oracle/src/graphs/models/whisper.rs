//! A whisper encoder layer: attention with biases and no mask, then a GELU feed-forward part.

use super::{attend, enter, inner_width, layer_norm, with_row};
use crate::formats::Type;
use crate::graphs::builder::Builder;
use crate::graphs::schedule::Batch;
use crate::graphs::script::Id;

fn affine(b: &mut Builder, name: &str, x: Id, rows: usize) -> Id {
    let product = b.project(name, x, rows);
    with_row(b, "ADD", &format!("{name}.bias"), product, [-0.5, 0.5])
}

pub(super) fn layer(b: &mut Builder, layer: usize, x: Id, batch: &Batch) -> Id {
    let (width, heads, size) = (b.shape(x)[0], b.case.size("heads"), b.case.size("head_size"));
    enter(b, layer, 0);
    let normal = layer_norm(b, &format!("{layer}.attention"), x);
    let q = affine(b, &format!("{layer}.q"), normal, heads * size);
    let k = b.project(&format!("{layer}.k"), normal, heads * size);
    let v = affine(b, &format!("{layer}.v"), normal, heads * size);
    let [q, k, v] =
        [q, k, v].map(|flat| b.reshape(flat, [size, heads, batch.positions.len(), batch.sequences.len()]));
    let k = b.cast(k, Type::F16);
    let v = b.permute(v, if b.case.word("model") == "whisper_flash" { [0, 2, 1, 3] } else { [1, 2, 0, 3] });
    let operands = [b.permute(q, [0, 2, 1, 3]), b.permute(k, [0, 2, 1, 3]), b.cast(v, Type::F16)];
    let attended = attend(b, operands, None);
    let change = affine(b, &format!("{layer}.out"), attended, width);
    let x = b.binary("ADD", change, x);

    enter(b, layer, 1);
    let normal = layer_norm(b, &format!("{layer}.ffn"), x);
    let inner = affine(b, &format!("{layer}.up"), normal, inner_width(b));
    let active = b.unary("GELU", inner);
    let change = affine(b, &format!("{layer}.down"), active, width);
    b.binary("ADD", change, x)
}
