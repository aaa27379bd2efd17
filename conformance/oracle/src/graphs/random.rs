//! Random graphs. The seed fixes a plan of steps, and the key `nodes` says which of them are built.
//!
//! Every value has the shape `[width, heads, tokens]`, so any step can read any earlier one.

use ggml_harness_vocabulary::Side;

use super::builder::{Builder, op};
use super::keys::MOST_NODES;
use super::schedule::{Batch, Form};
use super::script::{Id, Rows};
use crate::case::Case;
use crate::formats::Type;
use crate::op::Draw;

/// What backends fuse, and a few lone ops. Each step reads the one before it, except after a `|`:
/// that reads the chain's start, and the next step takes both. Lower case is a step with a view or a weight.
const CHAINS: [&str; 24] = [
    "RMS_NORM MUL",
    "RMS_NORM MUL",
    "RMS_NORM MUL ADD",
    "RMS_NORM MUL ROPE",
    "RMS_NORM MUL ROPE store",
    "ADD RMS_NORM MUL",
    "RMS_NORM SCALE",
    "NORM MUL ADD",
    "ADD ADD ADD",
    "MUL MUL",
    "SUB MUL ADD",
    "product ADD",
    "product ADD ADD",
    "product | product SWIGLU",
    "product | product GEGLU",
    "wide_product",
    "ROPE store",
    "SILU MUL",
    "SIGMOID MUL",
    "RELU SQR",
    "SCALE TANH SCALE",
    "SOFT_MAX SCALE",
    "permute",
    "GELU",
];

const INPUTS: usize = 3;

/// Past this a value is normalised before it is used again, so that all stay far inside f16's range.
const LARGEST: f64 = 40.0;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Spacing {
    Dense,
    RowGaps,
    Permuted,
}

/// A value that steps may read. The first few are the inputs, and each step adds one.
#[derive(Clone, Copy)]
struct Planned {
    spacing: Spacing,
    /// Roughly how large its elements are.
    size: f64,
}

#[derive(Clone, Copy)]
enum Second {
    /// A value, whole or only its first row.
    Value { index: usize, is_row: bool },
    /// Weights for each element of a row, or of a token.
    Weight { per_head: bool },
}

struct Step {
    op: &'static str,
    first: usize,
    second: Second,
    is_swapped: bool,
    is_output: bool,
    side: Side,
}

struct Planner<'a> {
    draw: Draw<'a>,
    values: Vec<Planned>,
    steps: Vec<Step>,
    side: Side,
}

/// What every backend's kernel takes. The op's own cases try the other layouts.
fn loosest(op: &str) -> Spacing {
    match op {
        "ADD" | "SUB" | "MUL" | "RMS_NORM" | "NORM" | "ROPE" | "CONT" | "permute" | "product"
        | "wide_product" => Spacing::Permuted,
        "SWIGLU" | "GEGLU" => Spacing::RowGaps,
        _ => Spacing::Dense,
    }
}

impl Planner<'_> {
    /// Mostly a recent value, so that graphs are deep, but any can get a further reader.
    fn pick(&mut self) -> usize {
        let reach = if self.draw.one_in(2) { 3 } else { self.values.len() };
        self.values.len() - 1 - self.draw.below(reach)
    }

    fn chain(&mut self) {
        let mut start = if self.draw.one_in(3) { self.pick() } else { self.values.len() - 1 };
        if self.values[start].size > LARGEST {
            start = self.step("RMS_NORM", start, None);
        }
        let (mut last, mut set_aside, mut is_branch) = (start, None, false);
        for op in CHAINS[self.draw.below(CHAINS.len())].split(' ') {
            if op == "|" {
                (set_aside, last, is_branch) = (Some(last), start, true);
                continue;
            }
            last = match set_aside.take_if(|_| !std::mem::take(&mut is_branch)) {
                Some(gate) => self.step(op, gate, Some(last)),
                None => self.step(op, last, None),
            };
        }
    }

    fn step(&mut self, op: &'static str, mut first: usize, given: Option<usize>) -> usize {
        if self.values[first].spacing > loosest(op) {
            first = self.step("CONT", first, None);
        }
        let other = self.pick();
        let second = match (given, self.draw.below(6)) {
            (Some(index), _) => Second::Value { index, is_row: false },
            (None, choice @ 0..3) if self.values[other].size <= LARGEST => {
                Second::Value { index: other, is_row: choice == 0 }
            }
            (None, choice) => Second::Weight { per_head: choice == 5 },
        };
        let a = self.values[first].size;
        let b = if let Second::Value { index, .. } = second { self.values[index].size } else { 1.0 };
        let size = match op {
            "RMS_NORM" | "NORM" | "SIGMOID" | "TANH" | "SOFT_MAX" => 1.0,
            "ADD" | "SUB" => a + b,
            "MUL" | "SWIGLU" | "GEGLU" => 2.0 * a * b,
            "SQR" => 2.0 * a * a,
            "product" | "wide_product" => 8.0 * a,
            _ => a,
        };
        let spacing = match op {
            "wide_product" => Spacing::RowGaps,
            "permute" => Spacing::Permuted,
            _ => Spacing::Dense,
        };
        if self.draw.one_in(4) {
            self.side = if self.side == Side::Host { Side::Device } else { Side::Host };
        }
        // Both of these make a near miss of a fused chain, and so does a second reader.
        let (is_swapped, is_output) = (self.draw.one_in(4), self.draw.one_in(10));
        self.steps.push(Step { op, first, second, is_swapped, is_output, side: self.side });
        self.values.push(Planned { spacing, size });
        self.values.len() - 1
    }
}

fn plan(draw: Draw) -> Planner {
    let values = vec![Planned { spacing: Spacing::Dense, size: 1.0 }; INPUTS];
    let mut planner = Planner { draw, values, steps: Vec::new(), side: Side::Host };
    while planner.steps.len() < MOST_NODES {
        planner.chain();
    }
    planner
}

pub(super) fn build(b: &mut Builder, batches: &[Batch], pass: usize) -> Option<Rows> {
    let (batch, plan) = (&batches[pass], plan(b.draw("plan")));
    let mut kept: Vec<usize> = b.case.subset("nodes").members().collect();
    if batch.form == Form::Short {
        kept.truncate(kept.len().div_ceil(2));
    }
    let shape = [b.case.size("width"), b.case.size("heads"), batch.count(), 1];
    let fresh = |b: &mut Builder, index: usize| {
        let tensor = b.draw(&format!("input {pass} {index}")).uniform(Type::F32, shape, -2.0, 2.0);
        b.input("input", tensor)
    };
    let mut values: Vec<Id> = (0..INPUTS).map(|index| fresh(b, index)).collect();
    let positions = b.indices("positions", Type::I32, batch.tokens().map(|(_, position)| position));
    let mut unread = Vec::new();

    for (number, step) in plan.steps.iter().enumerate().take(kept.last().map_or(0, |last| last + 1)) {
        // A step that is left out hands its operand on, so that a chain can lose a link.
        if !kept.contains(&number) {
            let is_dense = plan.values[step.first].spacing == Spacing::Dense;
            values.push(if is_dense { values[step.first] } else { fresh(b, values.len()) });
            continue;
        }
        let route = b.case.word("route");
        b.side = match route {
            "host" => Side::Host,
            "split" => step.side,
            _ => Side::Device,
        };
        let (node, value) = build_step(b, step, number, &values, positions, (batches, pass));
        let operands = b.node_mut(node).operands.clone();
        unread.retain(|&earlier| operands.iter().all(|&(_, operand)| b.value(operand).root != earlier));
        let pinned = Some(b.side).filter(|_| route != "host");
        let built = b.node_mut(node);
        (built.number, built.is_output, built.pinned) = (number, step.is_output, pinned);
        unread.push(node);
        values.push(value);
    }
    for node in unread {
        b.node_mut(node).is_output = true;
    }
    None
}

/// Gives the node, and the value that later steps read.
fn build_step(
    b: &mut Builder,
    step: &Step,
    number: usize,
    values: &[Id],
    positions: Id,
    (batches, pass): (&[Batch], usize),
) -> (Id, Id) {
    let (a, form) = (values[step.first], batches[pass].form);
    let name = format!("{}weight {number}", if form == Form::Moved { "other " } else { "" });
    let shape @ [width, heads, tokens, _] = b.shape(a);
    let (row, whole) = (width * heads, width * heads * tokens);
    let node = match step.op {
        "ADD" | "SUB" | "MUL" | "SWIGLU" | "GEGLU" => {
            let second = match step.second {
                Second::Value { .. } if form == Form::Rewired => {
                    Second::Value { index: step.first, is_row: false }
                }
                second => second,
            };
            let (a, other) = match second {
                Second::Value { index, is_row: false } if step.is_swapped => (values[index], a),
                Second::Value { index, is_row: false } => (a, values[index]),
                // Mostly the last row, since a copy between backends must keep a view's offset.
                Second::Value { index, .. } => {
                    let offset = if step.is_swapped { 0 } else { whole - width };
                    (a, b.view(values[index], [width, 1, 1, 1], [width; 3], offset))
                }
                Second::Weight { per_head } => {
                    (a, b.vector(&name, [width, if per_head { heads } else { 1 }, 1, 1], -1.5, 1.5))
                }
            };
            b.binary(step.op, a, other)
        }
        "product" => b.project(&name, a, width),
        "wide_product" => {
            let wide = b.project(&name, a, 2 * width);
            let offset = if step.is_swapped { 0 } else { width };
            return (wide, b.view(wide, shape, [2 * width, 2 * row, 2 * whole], offset));
        }
        "permute" => {
            let by_head = b.permute(a, [0, 2, 1, 3]);
            let copy = b.unary("CONT", by_head);
            return (copy, b.permute(copy, [0, 2, 1, 3]));
        }
        "store" => {
            let rows = batches.iter().map(Batch::count).max().unwrap_or(0) + 1;
            let cache = b.state(&format!("cache {number}"), Type::F16, [row, rows, 1, 1]);
            let ids = b.indices("rows", Type::I64, (0..tokens).map(|token| (token + pass) % rows));
            let flat = b.view(a, [row, tokens, 1, 1], [row, whole, whole], 0);
            return (b.set_rows(cache, flat, ids), a);
        }
        "ROPE" => {
            let mode = if step.is_swapped { "neox" } else { "norm" };
            b.node(op("ROPE").and("mode", mode).and("n_dims", width), &[("a", a), ("pos", positions)], shape)
        }
        "SCALE" if step.is_swapped => b.unary_with(op("SCALE").and("scale", 0.7).and("bias", 0.3), a),
        "SCALE" => b.unary_with(op("SCALE").and("scale", 0.9), a),
        name => b.unary(name, a),
    };
    if form == Form::Retuned {
        retune(&mut b.node_mut(node).case);
    }
    (node, node)
}

/// Changes what a kernel takes by value, and no tensor.
fn retune(node: &mut Case) {
    for (key, value) in [("eps", 0.25), ("scale", 0.5), ("freq_base", 100.0)] {
        if node.get(key).is_some() {
            node.set(key, value);
        }
    }
}
