//! An RWKV-6 layer: a recurrence over time, then a mix of channels, both with a shift by one token.
//!
//! State is kept in tables whose first row is zeros, and no row is written twice. So a pass that
//! was interrupted can simply be run again.

use super::{enter, inner_width, layer_norm, with_row};
use crate::formats::Type;
use crate::graphs::builder::{Builder, op};
use crate::graphs::schedule::Batch;
use crate::graphs::script::Id;

const HEAD_SIZE: usize = 64;

/// The previous token's row of `x`, less this token's.
fn step_back(b: &mut Builder, name: &str, x: Id, batches: &[Batch], index: usize) -> Id {
    let owners: Vec<_> = batches.iter().flat_map(Batch::tokens).collect();
    let row_of = |owner| owners.iter().position(|&other| other == owner).map_or(0, |row| row + 1);
    let tokens = || batches[index].tokens();
    let table = b.state(name, Type::F32, [b.shape(x)[0], owners.len() + 1, 1, 1]);
    let rows = b.indices("rows", Type::I64, tokens().map(row_of));
    let before = tokens().map(|(sequence, position)| row_of((sequence, position.wrapping_sub(1))));
    let before = b.indices("rows_before", Type::I32, before);
    let table = b.set_rows(table, x, rows);
    let previous = b.get_rows(table, before);
    b.binary("SUB", previous, x)
}

/// A product of something between this token's row and the previous one's.
fn mixed(b: &mut Builder, name: &str, [x, step]: [Id; 2], rows: usize) -> Id {
    let part = with_row(b, "MUL", &format!("{name}.mix"), step, [0.0, 1.0]);
    let between = b.binary("ADD", part, x);
    b.project(name, between, rows)
}

fn recur(b: &mut Builder, layer: usize, per_token: [Id; 4], batches: &[Batch], index: usize) -> Id {
    let (batch, [width, tokens, ..]) = (&batches[index], b.shape(per_token[0]));
    let (heads, sequences, state_size) = (width / HEAD_SIZE, batch.sequences.len(), HEAD_SIZE * width);
    let ends = |batch: &Batch, at| batch.sequences.iter().map(|&sequence| (sequence, at)).collect::<Vec<_>>();
    let owners: Vec<_> = batches.iter().flat_map(|batch| ends(batch, batch.positions.end)).collect();
    let row_of = |owner| owners.iter().position(|&other| other == owner).map_or(0, |row| row + 1);
    let before =
        b.indices("states_before", Type::I32, ends(batch, batch.positions.start).into_iter().map(row_of));
    let after =
        b.indices("states_after", Type::I64, ends(batch, batch.positions.end).into_iter().map(row_of));

    let table = b.state(&format!("{layer}.states"), Type::F32, [state_size, owners.len() + 1, 1, 1]);
    let state = b.get_rows(table, before);
    let bonus = b.vector(&format!("{layer}.bonus"), [HEAD_SIZE, heads, 1, 1], -1.0, 1.0);
    let [q, k, v, decay] = per_token.map(|flat| b.reshape(flat, [HEAD_SIZE, heads, tokens, 1]));
    let operands = [("k", k), ("v", v), ("q", q), ("bonus", bonus), ("decay", decay), ("state", state)];
    let both = b.node(
        op("RWKV_WKV6").and("sizes", "model"),
        &operands,
        [width, tokens + HEAD_SIZE * sequences, 1, 1],
    );
    let (outputs, states) = (width * tokens, state_size * sequences);
    let state = b.view(both, [state_size, sequences, 1, 1], [state_size, states, states], outputs);
    b.set_rows(table, state, after);
    b.view(both, [HEAD_SIZE, heads, tokens, 1], [HEAD_SIZE, width, outputs], 0)
}

pub(super) fn layer(b: &mut Builder, layer: usize, x: Id, batches: &[Batch], index: usize) -> Id {
    let (shape, name) = (b.shape(x), |part: &str| format!("{layer}.{part}"));
    enter(b, layer, 0);
    let normal = layer_norm(b, &name("time"), x);
    let pair = [normal, step_back(b, &name("time.previous"), normal, batches, index)];
    let [q, k, v, gate, decay] =
        ["q", "k", "v", "gate", "decay"].map(|part| mixed(b, &name(part), pair, shape[0]));
    let decay = with_row(b, "ADD", &name("decay.bias"), decay, [-4.0, -1.0]);
    let decay = ["EXP", "NEG", "EXP"].into_iter().fold(decay, |decay, op| b.unary(op, decay));
    let by_head = recur(b, layer, [q, k, v, decay], batches, index);
    let by_head = b.unary_with(op("NORM").and("eps", 6.4e-4), by_head);
    let flat = b.reshape(by_head, shape);
    let gate = b.unary("SILU", gate);
    let gated = b.binary("MUL", flat, gate);
    let change = b.project(&name("out"), gated, shape[0]);
    let x = b.binary("ADD", change, x);

    enter(b, layer, 1);
    let normal = layer_norm(b, &name("channel"), x);
    let pair = [normal, step_back(b, &name("channel.previous"), normal, batches, index)];
    let inner = mixed(b, &name("up"), pair, inner_width(b));
    let inner = ["RELU", "SQR"].into_iter().fold(inner, |inner, op| b.unary(op, inner));
    let change = b.project(&name("down"), inner, shape[0]);
    let openness = mixed(b, &name("open"), pair, shape[0]);
    let openness = b.unary("SIGMOID", openness);
    let change = b.binary("MUL", openness, change);
    b.binary("ADD", change, x)
}
