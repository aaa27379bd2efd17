//! Small blocks that are wired as real models are.
//!
//! To add a block, write its layer with the builder's `node`, `view`, `matrix` and `state`, and add its name to the key
//! `model`. A node is any op with its parameters, whose definition's `fit` gives it types and sizes, so a block needs
//! no reference of its own.

mod llama;
mod moe;
mod rwkv;
mod whisper;

use ggml_harness_vocabulary::Side;

use super::builder::{Builder, op};
use super::schedule::{Batch, Form};
use super::script::{Id, Rows};
use crate::formats::Type;

const VOCABULARY: usize = 48;

pub(super) fn build(b: &mut Builder, batches: &[Batch], index: usize) -> Option<Rows> {
    let (batch, model) = (&batches[index], b.case.word("model"));
    let layers = if batch.form == Form::Short { 1 } else { b.case.size("layers") };
    let mut choices = Vec::new();
    let mut x = embed(b, batch);
    let attention = model.starts_with("llama").then(|| llama::Attention::new(b, batches, index));
    for layer in 0..layers {
        x = match (&attention, model) {
            (Some(attention), _) => llama::layer(b, layer, x, attention),
            (_, "moe") => moe::layer(b, layer, x, &mut choices),
            (_, "rwkv") => rwkv::layer(b, layer, x, batches, index),
            _ => whisper::layer(b, layer, x, batch),
        };
    }
    if batch.form != Form::Short {
        x = rms_norm(b, "output", x);
    }
    b.node_mut(x).is_output = true;
    Some(Rows { result: x, is_causal: !model.starts_with("whisper"), choices })
}

/// As in llama.cpp, the table stays on the host whatever is on the device.
fn embed(b: &mut Builder, batch: &Batch) -> Id {
    b.side = Side::Host;
    let table = b.matrix("embedding", [b.case.size("width"), VOCABULARY, 1, 1]);
    let token = |text: usize, position: usize| b.draw(&format!("token {text} {position}")).below(VOCABULARY);
    let tokens: Vec<usize> =
        batch.tokens().map(|(sequence, position)| token(sequence.text, position)).collect();
    let tokens = b.indices("tokens", Type::I32, tokens);
    b.get_rows(table, tokens)
}

/// Starts one of a layer's two halves. A split leaves the first half of all of them on the host.
fn enter(b: &mut Builder, layer: usize, half: usize) {
    b.side = match b.case.word("route") {
        "host" => Side::Host,
        "split" if 2 * layer + half < b.case.size("layers") => Side::Host,
        _ => Side::Device,
    };
}

/// Random blocks have values of order 1, so it is a norm's gain that keeps the next product there.
fn gain(b: &Builder, x: Id) -> f64 {
    1.5 / (b.shape(x)[0] as f64).sqrt()
}

/// `op` of `x` and a new row of weights between these limits.
fn with_row(b: &mut Builder, op: &str, name: &str, x: Id, [low, high]: [f64; 2]) -> Id {
    let row = b.vector(name, [b.shape(x)[0], 1, 1, 1], low, high);
    b.binary(op, x, row)
}

fn rms_norm(b: &mut Builder, name: &str, x: Id) -> Id {
    let (normal, gain) = (b.unary("RMS_NORM", x), gain(b, x));
    with_row(b, "MUL", &format!("{name}.gain"), normal, [0.5 * gain, 1.5 * gain])
}

fn layer_norm(b: &mut Builder, name: &str, x: Id) -> Id {
    let (normal, gain) = (b.unary("NORM", x), gain(b, x));
    let scaled = with_row(b, "MUL", &format!("{name}.gain"), normal, [0.5 * gain, 1.5 * gain]);
    with_row(b, "ADD", &format!("{name}.shift"), scaled, [-0.3 * gain, 0.3 * gain])
}

/// The width of a feed-forward part.
fn inner_width(b: &Builder) -> usize {
    b.case.size("width").next_multiple_of(128)
}

/// Attention over `[head size, tokens, heads, sequences]`. Without flash attention `v` is transposed.
/// Gives one row for each query.
fn attend(b: &mut Builder, [q, k, v]: [Id; 3], mask: Option<Id>) -> Id {
    let [size, queries, heads, sequences] = b.shape(q);
    let scale = 1.0 / (size as f32).sqrt();
    let with_mask =
        |operands: &[(&'static str, Id)]| [operands, mask.map(|mask| ("mask", mask)).as_slice()].concat();
    let merged = if b.case.word("model").ends_with("flash") {
        // llama.cpp asks for f32 sums, and whisper.cpp does not.
        let prec = if mask.is_some() { "f32" } else { "default" };
        let attention = op("FLASH_ATTN_EXT").and("scale", scale).and("prec", prec);
        b.node(attention, &with_mask(&[("q", q), ("k", k), ("v", v)]), [size, heads, queries, sequences])
    } else {
        let logits = b.mul_mat(k, q);
        let weights =
            b.node(op("SOFT_MAX").and("scale", scale), &with_mask(&[("a", logits)]), b.shape(logits));
        let by_head = b.mul_mat(v, weights);
        let by_query = b.permute(by_head, [0, 2, 1, 3]);
        b.unary("CONT", by_query)
    };
    b.reshape(merged, [size * heads, queries * sequences, 1, 1])
}
