//! Chains that start with a product: its bias, its scale, its activation, and the halves of a gated unit.

use ggml_harness_vocabulary::Slot;

use super::super::activations::{gelu, silu};
use super::super::products;
use super::binary::{add, mul};
use super::chain::{Chain, Flow, definition, replacing, stored};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor};
use crate::op::{Draw, Expected, Graph, Inputs, Key};

const WEIGHTS: [Type; 4] = [Type::F32, Type::F16, Type::Q4_0, Type::Q4K];

/// From this many rows on, MUL_MAT's reference may check a result without giving its values.
const TOO_MANY_ROWS: usize = 64;

type Activation = fn(&Precision, Approx) -> Approx;

const UNITS: [(&str, &str, Activation); 3] = [
    ("swiglu", "GGML_GLU_OP_SWIGLU", silu),
    ("geglu", "GGML_GLU_OP_GEGLU", gelu),
    ("reglu", "GGML_GLU_OP_REGLU", |_, x| x.clamp(0.0, f64::INFINITY)),
];

pub fn chains() -> Vec<Chain> {
    vec![
        after("MUL_MAT+ADD").binary(add("bias", "same").last()),
        after("MUL_MAT+ADD+ADD").binary(add("bias", "same")).binary(add("residual", "same").last()),
        after("MUL_MAT+MUL_MAT+GLU").gating("MUL_MAT", false),
        after("MUL_MAT+ADD+MUL_MAT+ADD+GLU").binary(add("bias", "same")).gating("MUL_MAT", true),
        after("MUL_MAT_ID+MUL").binary(mul("w", "scalars").last()),
        after("MUL_MAT_ID+ADD_ID+MUL").expert_bias().binary(mul("w", "scalars").last()),
        after("MUL_MAT_ID+MUL_MAT_ID+GLU").gating("MUL_MAT_ID", false),
        after("MUL_MAT_ID+ADD_ID+MUL_MAT_ID+ADD_ID+GLU").expert_bias().gating("MUL_MAT_ID", true),
        after_convolution("SSM_CONV+SILU").unary("ggml_silu", silu),
        after_convolution("SSM_CONV+ADD+SILU").binary(add("bias", "row")).unary("ggml_silu", silu),
    ]
}

fn after_convolution(name: &'static str) -> Chain {
    let flow: Flow = |c| (Type::F32, [c.size("ic"), c.size("in") + 1 - c.size("kernel"), c.size("batch"), 1]);
    Chain::after(name, definition(products::ops, "SSM_CONV"), flow)
        .only("type_a", &[Type::F32])
        .only("type_b", &[Type::F32])
        .instead(Key::one_of("data", &["uniform", "pilot"]))
        .dense(&["a", "b"])
}

fn after(name: &'static str) -> Chain {
    let of_matrices: Flow = |c| {
        let ([b2, b3], [r2, r3]) = (c.sizes("bs"), c.sizes("nr"));
        (Type::F32, [c.size("m"), c.size("n"), b2 * r2, b3 * r3])
    };
    let of_experts: Flow = |c| (Type::F32, [c.size("m"), c.size("used"), c.size("n"), 1]);
    let chain = if name.starts_with("MUL_MAT_ID") {
        Chain::after(name, definition(products::ops, "MUL_MAT_ID"), of_experts).fused_at("n=1")
    } else {
        Chain::after(name, definition(products::ops, "MUL_MAT"), of_matrices)
            .only("hint", &["none"])
            .fused_at("n=1 bs=[1,1] nr=[1,1]")
    };
    chain
        .only("type_a", &WEIGHTS)
        .only("type_b", &[Type::F32])
        .only("buffer", &["none"])
        .instead(Key::one_of("acc", &["default"]))
        .instead(Key::one_of("src", &["default"]))
        .instead(Key::one_of("data", &["lattice", "pilot", "uniform", "spread", "few_blocks"]))
        .dense(&["a", "b"])
        // Backends fuse after the product with one token.
        .adjust(|c| c.set("n", if c.int("seed") % 2 == 0 { 1 } else { c.size("n").min(TOO_MANY_ROWS - 1) }))
        .with(|op| op.require("`n` is under 64", |c| c.size("n") < TOO_MANY_ROWS))
}

/// A row for each expert, or for a plain product a whole tensor.
fn draw_bias(case: &Case, draw: &mut Draw, flow: Flow) -> Tensor {
    let shape = case.get("experts").map_or(flow(case).1, |_| [case.size("m"), case.size("experts"), 1, 1]);
    draw.tensor(Type::F32, shape, "uniform")
}

fn call_bias(graph: &mut Graph, product: Slot, bias: &str) -> Slot {
    match graph.optional("ids") {
        Some(ids) => graph.call("ggml_add_id", args![product, graph.input(bias), ids]),
        None => graph.call("ggml_add", args![product, graph.input(bias)]),
    }
}

fn with_bias(mut product: Expected, x: &Inputs, bias: &str) -> Expected {
    let (bias, ids) = (&x[bias], x.get("ids"));
    let width = bias.shape[0];
    for (slot, row) in product.values.chunks_mut(width).enumerate() {
        // A slot whose id is -1 is skipped.
        if let Ok(index) = ids.map_or(Ok(slot), |ids| usize::try_from(ids.values[slot] as i64)) {
            row.iter_mut().zip(&bias.values[index * width..]).for_each(|(sum, &term)| *sum = *sum + term);
        }
    }
    product
}

fn unit(case: &Case) -> (&'static str, Activation) {
    let found = UNITS.into_iter().find(|(word, ..)| *word == case.word("unit"));
    found.map(|(_, constant, activation)| (constant, activation)).expect("the key holds a listed unit")
}

impl Chain {
    fn expert_bias(self) -> Self {
        let flow = self.flow;
        let dimension = |key| ["m", "experts"].into_iter().position(|of_bias| of_bias == key);
        self.placing(move |axis| {
            let dimension = dimension(axis.key);
            axis.at(dimension, &["bias", "second_bias"])
        })
        .draws(&[], move |c, draw, inputs| inputs.with("bias", draw_bias(c, draw, flow)))
        .stage(|_, g, joint| call_bias(g, joint.slot, "bias"), |_, x, _, flow| with_bias(flow, x, "bias"))
    }

    /// A second product of the same activations, and a gated unit of the two. `gate` is the activated one.
    fn gating(self, product: &str, is_biased: bool) -> Self {
        let (flow, mut product) = (self.flow, definition(products::ops, product));
        let (call, reference) = product.take_steps();
        // `few_blocks` is not exact, and the unit magnifies its rounding until it decides nothing.
        let (retests, is_exact) = (product.op.retests, |retest: &Case| retest.word("data") == "spread");
        self.with(|op| {
            op.key(Key::one_of("unit", &UNITS.map(|(word, ..)| word)))
                .key(Key::one_of("gate", &["first", "second"]))
                .retests(move |c| retests(c).into_iter().filter(is_exact).collect())
        })
        .placing(|axis| {
            let dimension = axis.dimension(Some("a"));
            axis.at(dimension, &["second"])
        })
        .draws(&[], move |c, draw, inputs| {
            // The same rows in reverse keep what makes a family of data exact.
            let a = &inputs["a"];
            let rows = a.bytes.rchunks(a.ty.row_bytes(a.shape[0])).flatten().copied().collect();
            let second = Tensor::from_bytes(a.ty, a.shape, rows, draw.codebooks);
            inputs.with("second", second).with("second_bias", is_biased.then(|| draw_bias(c, draw, flow)))
        })
        .stage(
            move |c, g, joint| {
                let second = g.with_input("a", g.input("second"), |g| call(c, g));
                let second = if is_biased { call_bias(g, second, "second_bias") } else { second };
                let (gate, linear) =
                    if c.word("gate") == "first" { (joint.slot, second) } else { (second, joint.slot) };
                g.call("ggml_glu_split", args![gate, linear, unit(c).0])
            },
            move |c, x, p, first| {
                let second = stored(reference(c, &replacing(x, "a", x["second"].clone()), p));
                let second = if is_biased { with_bias(second, x, "second_bias") } else { second };
                let (gate, linear) =
                    if c.word("gate") == "first" { (first, second) } else { (second, first) };
                let activation = unit(c).1;
                let values = gate.values.iter().zip(&linear.values).map(|(&x, &y)| activation(p, x) * y);
                Expected::within(gate.ty, gate.shape, values.collect())
            },
        )
    }
}
