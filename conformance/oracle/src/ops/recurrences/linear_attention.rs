//! RWKV_WKV6, GATED_LINEAR_ATTN and RWKV_WKV7. Each head keeps a decaying sum of key-value products.

use super::super::extents::elements;
use super::super::types::FLOATS;
use super::{
    Place, Scan, cost, dot, has_long_memory, head_size, memory, repeating_heads, signed, sizes, spread,
};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Forms, Inputs, Key};

pub fn ops() -> Vec<Definition> {
    let heads = || vec![Axis::new("heads_tokens_sequences", 0, 1).at(0, &["state"])];
    [wkv6(), gated(), wkv7()].map(|op| repeating_heads(op, scan_of, heads())).into()
}

fn definition(name: &'static str) -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        sizes(),
        head_size(64),
        Key::sizes("heads_tokens_sequences", 3).typically([3, 2, 2]),
        memory(),
    ];
    let fit = |c: &mut Case, forms: &Forms| {
        let ((ty, [size, heads, tokens, _]), sequences) = (forms.of("k"), forms.of("state").1[1]);
        c.set("type", ty);
        c.set("head_size", size);
        c.set("heads_tokens_sequences", [heads, tokens / sequences, sequences]);
    };
    Definition::new(name, keys).fit(fit).cost(|c| {
        let [heads, tokens, sequences] = c.sizes("heads_tokens_sequences");
        cost(c, elements([c.size("head_size"), c.size("head_size"), heads, sequences]), tokens)
    })
}

/// The sequences follow one another in dimension 2.
fn token_shape(case: &Case) -> Shape {
    let [heads, tokens, sequences] = case.sizes("heads_tokens_sequences");
    [case.size("head_size"), heads, tokens * sequences, 1]
}

fn shared_inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let (shape, [heads, _, sequences]) = (token_shape(case), case.sizes("heads_tokens_sequences"));
    let least_decay = if has_long_memory(case) { 0.96 } else { 0.0 };
    let per_token = ["k", "v", "q"].into_iter();
    per_token
        .fold(Inputs::default(), |inputs, name| {
            inputs.with(name, draw.uniform(case.ty("type"), shape, -1.0, 1.0))
        })
        .with("decay", draw.uniform(case.ty("type"), shape, least_decay, 1.0))
        .with("state", signed(draw, [shape[0] * shape[0] * heads, sequences, 1, 1], 2.0))
}

fn scan_of(case: &Case) -> Scan {
    let (size, [heads, tokens, sequences]) = (case.size("head_size"), case.sizes("heads_tokens_sequences"));
    Scan { outputs: [size, heads, tokens, sequences], state_length: size * size, snapshots: 1 }
}

/// `step` gets the place in the per-token operands.
fn scan(case: &Case, x: &Inputs, mut step: impl FnMut(Place, &mut [Approx], &mut [Approx])) -> Expected {
    let scan = scan_of(case);
    let [size, heads, tokens, sequences] = scan.outputs;
    let values = scan.run(&x["state"], std::convert::identity, |at, state, output| {
        step(Place { token: at.token + tokens * at.sequence, sequence: 0, ..at }, state, output);
    });
    Expected::within(Type::F32, [size * heads, (tokens + size) * sequences, 1, 1], values)
}

fn rows<const N: usize>(at: Place, tensors: [&Tensor; N]) -> [&[f64]; N] {
    tensors.map(|tensor| at.row(tensor))
}

fn shared(x: &Inputs) -> [&Tensor; 4] {
    ["k", "v", "q", "decay"].map(|name| &x[name])
}

/// Row i of the state belongs to key element i. `q` reads the state before the token, plus the token
/// itself with the weight `bonus`.
fn wkv6() -> Definition {
    definition("RWKV_WKV6")
        .inputs(&["k", "v", "q", "bonus", "decay", "state"], |c, draw| {
            let [size, heads, ..] = token_shape(c);
            shared_inputs(c, draw).with("bonus", signed(draw, [size, heads, 1, 1], 2.0))
        })
        .call(|_, g| {
            g.op(
                "ggml_rwkv_wkv6",
                ["k", "v", "q", "bonus", "decay", "state"].map(|name| g.input(name).into()).into(),
            )
        })
        .reference(|c, x, _| {
            let (tensors, bonus) = (shared(x), &x["bonus"]);
            scan(c, x, |at, state, output| {
                let ([k, v, q, decay], bonus) = (rows(at, tensors), bonus.row(at.head, 0, 0));
                for (j, output) in output.iter_mut().enumerate() {
                    *output = Approx::sum(state.chunks_mut(k.len()).enumerate().map(|(i, row)| {
                        let (before, new) = (row[j], Approx::exact(k[i]) * v[j]);
                        row[j] = before * decay[i] + new;
                        (before + new * bonus[i]) * q[i]
                    }));
                }
            })
        })
}

/// As RWKV_WKV6, but `q` is scaled and reads the state after the token.
fn gated() -> Definition {
    definition("GATED_LINEAR_ATTN")
        .key(Key::real("scale", &[1.0, 0.125]).or_within(-2.0..=2.0))
        .inputs(&["k", "v", "q", "decay", "state"], shared_inputs)
        .call(|c, g| {
            let [k, v, q, decay, state] = ["k", "v", "q", "decay", "state"].map(|name| g.input(name));
            g.op("ggml_gated_linear_attn", args![k, v, q, decay, state, c.real("scale")])
        })
        .reference(|c, x, _| {
            let (tensors, scale) = (shared(x), c.real("scale"));
            scan(c, x, |at, state, output| {
                let [k, v, q, decay] = rows(at, tensors);
                for (j, output) in output.iter_mut().enumerate() {
                    let terms = state.chunks_mut(k.len()).enumerate().map(|(i, row)| {
                        row[j] = row[j] * decay[i] + Approx::exact(k[i]) * v[j];
                        row[j] * q[i]
                    });
                    *output = Approx::sum(terms) * scale;
                }
            })
        })
}

/// Row i of the state belongs to value element i, and becomes `row * decay + v_i k + (row . a) b`.
fn wkv7() -> Definition {
    const OPERANDS: [&str; 7] = ["q", "decay", "k", "v", "a", "b", "state"];
    definition("RWKV_WKV7")
        .inputs(&OPERANDS, |c, draw| {
            let (shape, [_, tokens, _]) = (token_shape(c), c.sizes("heads_tokens_sequences"));
            let feedback = if has_long_memory(c) { 0.01 } else { 0.25 } + 2.0 / (tokens + 1) as f64;
            let most = spread(feedback, shape[0]);
            shared_inputs(c, draw).with("a", signed(draw, shape, most)).with("b", signed(draw, shape, most))
        })
        .call(|_, g| g.op("ggml_rwkv_wkv7", OPERANDS.map(|name| g.input(name).into()).into()))
        .reference(|c, x, _| {
            let (tensors, feedback) = (shared(x), [&x["a"], &x["b"]]);
            scan(c, x, |at, state, output| {
                let ([k, v, q, decay], [a, b]) = (rows(at, tensors), rows(at, feedback));
                for ((row, output), &v) in state.chunks_mut(k.len()).zip(output).zip(v) {
                    let along_a = dot(row, a);
                    for (j, element) in row.iter_mut().enumerate() {
                        *element =
                            Approx::sum([*element * decay[j], Approx::exact(v) * k[j], along_a * b[j]]);
                    }
                    *output = dot(row, q);
                }
            })
        })
}
