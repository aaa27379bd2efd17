//! SSM_SCAN, Mamba's selective scan: `state = state exp(dt A) + B dt x`, and `y = state . C`.

use ggml_harness_vocabulary::{Arg, Slot};

use super::super::activations::softplus;
use super::super::types::FLOATS;
use super::chunks::ChunkLoss;
use super::{
    Place, Scan, cost, dot, has_long_memory, has_model_sizes, memory, repeating_heads, signed, sizes,
    snapshots,
};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape};
use crate::op::{Axis, Definition, Draw, Expected, Graph, Inputs, Key};

/// Mamba-2 has one decay rate for each head, and Mamba-1 one for each element of a state's row.
fn is_mamba2(case: &Case) -> bool {
    case.word("rates") == "per_head"
}

/// `heads` share each group's B and C. `spare` more initial states are there than sequences.
///
/// The constructor takes x, B and C with gaps only between tokens and between sequences, which no layout
/// class describes. So they have no layout, and their `gaps` keys give the unused rows and tokens.
pub fn op() -> Definition {
    let unit = |mamba1, mamba2| {
        move |c: &Case| match (has_model_sizes(c), is_mamba2(c)) {
            (false, _) => 1,
            (true, false) => mamba1,
            (true, true) => mamba2,
        }
    };
    let keys = [
        Key::cell("type", &FLOATS),
        sizes(),
        Key::cell("rates", &["per_head", "per_element"]),
        Key::size("d_state").multiple_of(unit(16, 128)),
        Key::size("head_size").multiple_of(unit(1, 16)).typically(2_i64),
        Key::size("heads").multiple_of(unit(128, 1)).typically(3_i64),
        Key::sizes("groups_tokens_sequences", 3).typically([2, 3, 2]),
        Key::int("spare", 0..=2),
        Key::ints("gaps_x", 2, 0..=2).quiet(),
        Key::ints("gaps_b", 2, 0..=2).quiet(),
        Key::ints("gaps_c", 2, 0..=2).quiet(),
        snapshots(),
        memory(),
    ];
    let op = Definition::new("SSM_SCAN", keys)
        .require("`snapshots` is at least 1", |c| c.int("snapshots") > 0)
        .adjust(|c| {
            if has_model_sizes(c) {
                c.set("d_state", c.size("d_state").min(if is_mamba2(c) { 256 } else { 16 }));
            }
            if !is_mamba2(c) {
                c.set("snapshots", 1_i64);
            }
            if has_model_sizes(c) && !is_mamba2(c) {
                let [_, tokens, sequences] = c.sizes("groups_tokens_sequences");
                c.set("groups_tokens_sequences", [1, tokens, sequences]);
                c.set("head_size", 1_i64);
            }
        })
        .require("`snapshots` above 1 need `rates=per_head`", |c| is_mamba2(c) || c.size("snapshots") == 1)
        .cost(|c| {
            let ([size, heads, tokens, sequences], spare) = (x_shape(c), c.size("spare"));
            let steps = tokens * if is_mamba2(c) { 1 } else { 2 } + c.size("snapshots") + spare;
            cost(c, (c.size("d_state") + 1) * size * heads * sequences, steps)
        })
        .inputs(&["state", "dt", "rate", "ids"], inputs)
        .call(|c, g| {
            let x = without_gaps(c, g, "x", x_shape(c));
            let [write, read] = ["b", "c"].map(|name| without_gaps(c, g, name, group_shape(c)));
            let [state, dt, rate, ids] = ["state", "dt", "rate", "ids"].map(|name| g.input(name));
            let snapshots = Arg::added(c.size("snapshots"), 1);
            g.op("ggml_ssm_scan", args![state, x, dt, rate, write, read, ids, snapshots])
        })
        .reference(reference)
        .share(3);
    let has_no_gaps = |c: &Case| ["gaps_x", "gaps_b", "gaps_c"].iter().all(|key| c.sizes(key) == [0, 0]);
    let of_heads = |key| Axis::new(key, 0, 1).at(2, &["state"]).at(0, &["dt"]).not_in(&["ids"]);
    let heads = of_heads("heads").only_if(move |c| has_no_gaps(c) && group_shape(c)[1] == 1);
    repeating_heads(op, scan, vec![heads, of_heads("groups_tokens_sequences").only_if(has_no_gaps)])
}

fn scan(case: &Case) -> Scan {
    let state_length = case.size("d_state") * case.size("head_size");
    Scan { outputs: x_shape(case), state_length, snapshots: case.size("snapshots") }
}

fn x_shape(case: &Case) -> Shape {
    let [groups, tokens, sequences] = case.sizes("groups_tokens_sequences");
    [case.size("head_size"), case.size("heads") * groups, tokens, sequences]
}

fn group_shape(case: &Case) -> Shape {
    let [groups, tokens, sequences] = case.sizes("groups_tokens_sequences");
    [case.size("d_state"), groups, tokens, sequences]
}

fn with_gaps(case: &Case, operand: &str, [n0, n1, n2, n3]: Shape) -> Shape {
    let [rows, tokens] = case.sizes(&format!("gaps_{operand}"));
    [n0, n1 + rows, n2 + tokens, n3]
}

fn without_gaps(case: &Case, graph: &mut Graph, operand: &str, shape: Shape) -> Slot {
    let ([n0, n1, n2, n3], [_, rows, tokens, _]) = (shape, with_gaps(case, operand, shape));
    let (parent, row) = (graph.input(operand), Type::F32.row_bytes(n0));
    graph.call("ggml_view_4d", args![parent, n0, n1, n2, n3, row, row * rows, row * rows * tokens, 0_usize])
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let ([size, heads, tokens, sequences], d_state) = (x_shape(case), case.size("d_state"));
    let states = sequences + case.size("spare");
    let least_rate = if has_long_memory(case) { -0.03 } else { -2.0 };
    // Softplus turns linear at 20, and a plain formula for it overflows at 89.
    let dt = draw.each(Type::F32, [heads, tokens, sequences, 1], |draw, _| match draw.below(32) {
        0 => draw.between(4.0, 24.0),
        1 => draw.between(24.0, 120.0),
        _ => draw.between(-4.0, 4.0),
    });
    let rates = if is_mamba2(case) { 1 } else { d_state };
    Inputs::new("state", draw.uniform(case.ty("type"), [d_state, size, heads, states], -2.0, 2.0))
        .with("x", signed(draw, with_gaps(case, "x", x_shape(case)), 1.0))
        .with("dt", dt)
        .with("rate", draw.uniform(Type::F32, [rates, heads, 1, 1], least_rate, 0.0))
        .with("b", signed(draw, with_gaps(case, "b", group_shape(case)), 1.0))
        .with("c", signed(draw, with_gaps(case, "c", group_shape(case)), 1.0))
        .with("ids", draw.each(Type::I32, [sequences, 1, 1, 1], |draw, _| draw.below(states) as f64))
}

fn reference(case: &Case, inputs: &Inputs, p: &Precision) -> Expected {
    let [state, x, dt, rate, b, c, ids] =
        ["state", "x", "dt", "rate", "b", "c", "ids"].map(|name| &inputs[name]);
    let (d_state, heads_per_group) = (case.size("d_state"), case.size("heads"));
    let initial_of = |sequence: usize| ids.values[sequence] as usize;
    let is_long = p.scans_by_products_above.is_some_and(|most| dt.shape[1] > most);
    let loss = (is_long && is_mamba2(case) && case.size("snapshots") == 1)
        .then(|| ChunkLoss::new([x, dt, rate, b, c]));
    let mut values = scan(case).run(state, initial_of, |at, state, output| {
        let staged = |term: Approx| loss.as_ref().map_or(term, |loss| term.rounded(loss.relative[at.head]));
        if at.token == 0 {
            state.iter_mut().for_each(|element| *element = staged(*element));
        }
        let group = Place { head: at.head / heads_per_group, ..at };
        let step = softplus(p, dt.at([at.head, at.token, at.sequence, 0]).into());
        let decays: Vec<Approx> = rate.row(at.head, 0, 0).iter().map(|&rate| p.exp(step * rate)).collect();
        for ((row, output), &x) in state.chunks_mut(d_state).zip(output).zip(at.row(x)) {
            let input = staged(step * x);
            for ((element, &decay), &b) in row.iter_mut().zip(decays.iter().cycle()).zip(group.row(b)) {
                *element = *element * decay + input * b;
            }
            *output = dot(row, group.row(c));
        }
    });
    if let Some(loss) = loss {
        values.iter_mut().for_each(|value| *value = value.widened(loss.absolute));
    }
    Expected::within(Type::F32, [values.len(), 1, 1, 1], values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lone::LoneNode;

    /// An H100 gave 53.8649597 for this case's 53.8957286.
    #[test]
    fn a_long_scan_may_use_tensor_cores_on_cuda() {
        let case = "SSM_SCAN(sizes=model,d_state=128,head_size=16,groups_tokens_sequences=[1,257,1],\
                    gaps_x=[1,0],gaps_b=[2,1],gaps_c=[1,1],memory=long,seed=2869612755)";
        let case: Case = case.parse().unwrap();
        let lone = LoneNode::new(&case, case.op.computation.as_ref().unwrap(), &Default::default()).unwrap();
        let bound = |profile| {
            let values = lone.reference(Precision::named(profile).unwrap()).values;
            values.iter().find(|it| (it.value - 53.895_728_6).abs() < 1e-6).unwrap().error
        };
        assert!(bound("hip") < 0.001 && (0.031..2.0).contains(&bound("cuda")), "{}", bound("cuda"));
    }
}
