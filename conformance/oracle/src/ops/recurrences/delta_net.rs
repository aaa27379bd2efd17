//! GATED_DELTA_NET: the state decays, and then moves what it recalls for a key towards the value.

use super::super::extents::elements;
use super::{
    Place, Scan, cost, dot, has_long_memory, head_size, memory, repeating_heads, signed, sizes, snapshots,
    spread,
};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, TINY, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Inputs, Key, Violation};

const OPERANDS: [&str; 6] = ["q", "k", "v", "gate", "beta", "state"];
const PENDING: [&str; 4] = ["pending_k", "pending_v", "pending_gates", "replays"];

pub fn ops() -> Vec<Definition> {
    let scan = |c: &Case| Scan {
        outputs: value_shape(c),
        state_length: c.size("head_size").pow(2),
        snapshots: c.size("snapshots"),
    };
    // Heads of the keys are shared in turn.
    let is_whole = |c: &Case| {
        c.sizes::<2>("nr")[0] == 1
            || c.sizes::<3>("heads_tokens_sequences")[0].is_multiple_of(c.size("period"))
    };
    let heads = Axis::new("heads_tokens_sequences", 0, 1).at(2, &["state"]).only_if(is_whole);
    vec![repeating_heads(with_snapshots(), scan, vec![heads]), with_replay()]
}

/// `v` has `nr` times the heads and the sequences of `q` and `k`. The key `extra` adds to the steps.
fn definition(name: &'static str, extra: Key) -> Definition {
    let key = extra.name.clone();
    let keys = [
        sizes(),
        Key::cell("gates", &["per_head", "per_element"]),
        head_size(32),
        Key::sizes("heads_tokens_sequences", 3).typically([2, 3, 2]),
        Key::repeats("nr", 2).typically([2, 1]),
        extra,
        memory(),
    ];
    Definition::new(name, keys).cost(move |c| {
        let [size, heads, tokens, sequences] = value_shape(c);
        cost(c, elements([size, size, heads, sequences]), tokens + c.size(&key) - 1)
    })
}

fn with_snapshots() -> Definition {
    definition("GATED_DELTA_NET", snapshots())
        .require("`snapshots` is at least 1", |c| c.int("snapshots") > 0)
        .inputs(&OPERANDS, inputs)
        .call(|c, g| {
            let [q, k, v, gate, beta, state] = OPERANDS.map(|name| g.input(name));
            g.op("ggml_gated_delta_net", args![q, k, v, gate, beta, state, c.int("snapshots")])
        })
        .reference(snapshots_reference)
        .share(3)
}

/// Each sequence first replays some of its `pending` tokens. With `keep`, the state after those is the result.
fn with_replay() -> Definition {
    let operands = [&OPERANDS[..], &PENDING].concat();
    definition("ggml_gated_delta_net_ext", Key::int("pending", 1..=5).typically(3_i64))
        .key(Key::flag("keep"))
        .inputs(&operands, |c, draw| {
            let inputs = inputs(c, draw);
            let ([size, heads, _, sequences], pending) = (value_shape(c), c.size("pending"));
            let (key_heads, gates) = (inputs["k"].shape[1], inputs["gate"].shape[0]);
            // The betas follow the gates, each at the start of a row.
            let gates =
                draw.each(Type::F32, [gates, heads, 2 * pending, sequences], |draw, [_, _, row, _]| {
                    draw.between(0.0, if row < pending { -1.0 } else { 1.0 })
                });
            let replays =
                draw.each(Type::I32, [sequences, 1, 1, 1], |draw, _| draw.below(pending + 1) as f64);
            inputs
                .with("pending_k", signed(draw, [size, key_heads, pending, sequences], spread(1.0, size)))
                .with("pending_v", signed(draw, [size, heads, pending, sequences], 3.0))
                .with("pending_gates", gates)
                .with("replays", replays)
        })
        .call(move |c, g| {
            let tensors = operands.iter().map(|name| g.input(name).into());
            g.op("ggml_gated_delta_net_ext", tensors.chain(args![c.flag("keep")]).collect())
        })
        .reference(replay_reference)
}

pub fn value_shape(case: &Case) -> Shape {
    let ([heads, tokens, sequences], [r1, r3]) = (case.sizes("heads_tokens_sequences"), case.sizes("nr"));
    [case.size("head_size"), heads * r1, tokens, sequences * r3]
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let shape @ [size, heads, tokens, sequences] = value_shape(case);
    let [key_heads, _, key_sequences] = case.sizes("heads_tokens_sequences");
    let key_shape = [size, key_heads, tokens, key_sequences];
    let (least_gate, key_length) =
        if has_long_memory(case) { (-0.04, (0.02 + 5.0 / tokens as f64).min(1.0)) } else { (-2.5, 1.0) };
    let gates = if case.word("gates") == "per_head" { 1 } else { size };
    Inputs::new("q", signed(draw, key_shape, 1.0))
        .with("k", signed(draw, key_shape, spread(key_length, size)))
        .with("v", signed(draw, shape, 3.0))
        .with("gate", draw.uniform(Type::F32, [gates, heads, tokens, sequences], least_gate, 0.0))
        .with("beta", draw.uniform(Type::F32, [1, heads, tokens, sequences], 0.0, 1.0))
        .with("state", signed(draw, [size, size, heads, sequences], 1.0))
}

/// Row i of the state belongs to value element i.
fn learn(p: &Precision, state: &mut [Approx], [key, values, gates]: [&[f64]; 3], beta: f64) {
    let decays: Vec<Approx> = gates.iter().map(|&gate| p.exp(gate.into())).collect();
    for (row, &value) in state.chunks_mut(key.len()).zip(values) {
        row.iter_mut().zip(decays.iter().cycle()).for_each(|(element, &decay)| *element = *element * decay);
        let correction = (Approx::exact(value) - dot(row, key)) * beta;
        row.iter_mut().zip(key).for_each(|(element, &key)| *element = *element + correction * key);
    }
}

/// `prepare` may change each state before its first token.
fn scan(
    x: &Inputs,
    p: &Precision,
    snapshots: usize,
    mut prepare: impl FnMut(Place, &mut [Approx]),
) -> Vec<Approx> {
    let [q, k, v, gate, beta, initial] = OPERANDS.map(|name| &x[name]);
    let [size, _, _, sequences] = v.shape;
    let scale = p.divide(1.0, p.sqrt(Approx::exact(size as f64)));
    let scan = Scan { outputs: v.shape, state_length: size * size, snapshots };
    scan.run(initial, std::convert::identity, |at, state, outputs| {
        if at.token == 0 {
            prepare(at, state);
        }
        // Heads are shared in turn, and sequences in runs.
        let shared =
            Place { head: at.head % k.shape[1], sequence: at.sequence / (sequences / k.shape[3]), ..at };
        learn(p, state, [shared.row(k), at.row(v), at.row(gate)], at.row(beta)[0]);
        for (output, row) in outputs.iter_mut().zip(state.chunks(size)) {
            *output = dot(row, shared.row(q)) * scale;
        }
    })
}

fn result(case: &Case, snapshots: usize, values: Vec<Approx>) -> Expected {
    let [size, heads, tokens, sequences] = value_shape(case);
    Expected::within(Type::F32, [size * heads, (tokens + snapshots * size) * sequences, 1, 1], values)
}

fn replay_reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let [k, v, gates, replays] = PENDING.map(|name| &x[name]);
    let mut replayed = Vec::new();
    let mut values = scan(x, p, 1, |first, state| {
        for token in 0..replays.values[first.sequence] as usize {
            let at = Place { token, ..first };
            let key = Place { head: at.head % k.shape[1], ..at }.row(k);
            let beta = Place { token: token + k.shape[2], ..at }.row(gates)[0];
            learn(p, state, [key, at.row(v), at.row(gates)], beta);
        }
        replayed.extend_from_slice(state);
    });
    if case.flag("keep") {
        values[x["v"].values.len()..].copy_from_slice(&replayed);
    }
    result(case, 1, values)
}

fn snapshots_reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (v, initial, snapshots) = (&x["v"], &x["state"], case.size("snapshots"));
    let (tokens, mut values) = (v.shape[2], scan(x, p, snapshots, |_, _| ()));
    // Slots from before the first token are the caller's. With more tokens than slots, ggml 1.0 lets
    // a backend leave all but the first unwritten.
    let sure = if tokens > snapshots { 1 } else { tokens };
    let first_unsure = v.values.len() + sure * initial.values.len();
    let unsure = values.split_off(first_unsure);
    values.resize(first_unsure + unsure.len(), Approx::ANY);
    result(case, snapshots, values).and(move |got| unwritten_or(got, first_unsure, &unsure))
}

/// From `first` on, each element still holds its poison, or has its value if it has one.
fn unwritten_or(got: &Tensor, first: usize, values: &[Approx]) -> Result<(), Violation> {
    for (index, want) in (first..).zip(values) {
        let has_value = want.error.is_finite();
        let is_right = has_value && (got.values[index] - want.value).abs() <= want.error + TINY;
        if !is_right && got.bytes[4 * index..][..4] != [0xFF; 4] {
            let want =
                if has_value { format!("{:.7}, or no write", want.value) } else { "no write".to_owned() };
            return Err(Violation { index, want });
        }
    }
    Ok(())
}
