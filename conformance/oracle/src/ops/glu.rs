//! Gated linear units: an activation of one half, times the other half.

use super::activations::{gelu, gelu_erf, gelu_quick, silu};
use super::types::FLOATS;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor, times};
use crate::op::{ALL_FAMILIES, Axis, Definition, Expected, Inputs, Key};

type Gate = Box<dyn Fn(Approx, Approx) -> Approx>;

pub fn ops() -> Vec<Definition> {
    vec![
        standard("REGLU", "GGML_GLU_OP_REGLU", |_, x| x.clamp(0.0, f64::INFINITY)),
        standard("GEGLU", "GGML_GLU_OP_GEGLU", gelu),
        standard("SWIGLU", "GGML_GLU_OP_SWIGLU", silu),
        standard("GEGLU_ERF", "GGML_GLU_OP_GEGLU_ERF", gelu_erf),
        standard("GEGLU_QUICK", "GGML_GLU_OP_GEGLU_QUICK", gelu_quick),
        swiglu_oai(),
        swiglu_clamp(),
    ]
}

/// With `b` left out, `a` holds both halves side by side.
fn gated(
    name: &'static str,
    parameters: impl IntoIterator<Item = Key>,
    gate: impl Fn(&Case, &Precision) -> Gate + Send + Sync + 'static,
) -> Definition {
    let keys = [Key::cell("type", &FLOATS), Key::shape("ne")].into_iter().chain(parameters);
    Definition::new(name, keys)
        .key(Key::one_of("data", &ALL_FAMILIES))
        .axes(Axis::of_rows())
        .inputs(&["a", "b"], |c, draw| {
            let (ty, shape) = (c.ty("type"), c.shape("ne"));
            let (activated, linear) =
                (draw.tensor(ty, shape, c.word("data")), draw.tensor(ty, shape, "uniform"));
            if c.has("b") {
                return Inputs::new("a", activated).with("b", linear);
            }
            let (left, right) = if c.flag("swapped") { (linear, activated) } else { (activated, linear) };
            let both: Vec<f64> = left
                .rows()
                .zip(right.rows())
                .flat_map(|(left, right)| left.iter().chain(right))
                .copied()
                .collect();
            Inputs::new("a", Tensor::from_values(ty, times(shape, [2, 1, 1, 1]), &both))
        })
        .reference(move |c, x, p| {
            let (a, gate) = (&x["a"], gate(c, p));
            let width = if x.get("b").is_some() { a.shape[0] } else { a.shape[0] / 2 };
            let halves: Vec<(&[f64], &[f64])> = match x.get("b") {
                Some(b) => a.rows().zip(b.rows()).collect(),
                None if c.flag("swapped") => a.rows().map(|row| (&row[width..], &row[..width])).collect(),
                None => a.rows().map(|row| row.split_at(width)).collect(),
            };
            let values = halves.into_iter().flat_map(|(activated, linear)| activated.iter().zip(linear));
            Expected::within(
                a.ty,
                [width, a.shape[1], a.shape[2], a.shape[3]],
                values.map(|(&x, &y)| gate(x.into(), y.into())).collect(),
            )
        })
        .share(1)
}

fn standard(
    name: &'static str,
    constant: &'static str,
    activation: fn(&Precision, Approx) -> Approx,
) -> Definition {
    let gate = move |c: &Case, p: &Precision| -> Gate {
        let (p, is_f16) = (p.clone(), c.ty("type") == Type::F16);
        // Unfused, the activation would be a tensor of the operands' type.
        Box::new(move |x, y| if is_f16 { activation(&p, x).rounded_to_f16() } else { activation(&p, x) } * y)
    };
    gated(name, [Key::cell("b", &[false, true]), Key::flag("swapped")], gate)
        .call(move |c, g| match g.optional("b") {
            Some(b) => g.op("ggml_glu_split", args![g.input("a"), b, constant]),
            None => g.op("ggml_glu", args![g.input("a"), constant, c.flag("swapped")]),
        })
        .fit(|c, forms| {
            let ((ty, [n0, n1, n2, n3]), is_split) = (forms.of("a"), forms.get("b").is_some());
            c.set("type", ty);
            c.set("ne", [if is_split { n0 } else { n0 / 2 }, n1, n2, n3]);
            c.set("b", is_split);
        })
        .adjust(|c| c.set("swapped", c.flag("swapped") && !c.has("b")))
}

fn limit() -> Key {
    Key::real("limit", &[7.0, 100.0, 1.5]).or_within(0.25..=4.0)
}

/// `x * sigmoid(alpha x) * (y + 1)`, with x held under the limit and y within it.
fn swiglu_oai() -> Definition {
    let gate = |c: &Case, p: &Precision| -> Gate {
        let (p, alpha, limit) = (p.clone(), c.real("alpha"), f64::from(c.real("limit")));
        Box::new(move |x, y| {
            let x = x.clamp(f64::NEG_INFINITY, limit);
            x * p.sigmoid(x * alpha) * (y.clamp(-limit, limit) + 1.0)
        })
    };
    gated("SWIGLU_OAI", [Key::real("alpha", &[1.0, 1.702]).or_within(0.25..=3.0), limit()], gate).call(
        |c, g| g.op("ggml_swiglu_oai", args![g.input("a"), g.input("b"), c.real("alpha"), c.real("limit")]),
    )
}

fn swiglu_clamp() -> Definition {
    let gate = |c: &Case, p: &Precision| -> Gate {
        let (p, limit) = (p.clone(), f64::from(c.real("limit")));
        Box::new(move |x, y| silu(&p, x.clamp(f64::NEG_INFINITY, limit)) * y.clamp(-limit, limit))
    };
    gated("SWIGLU_CLAMP", [limit()], gate)
        .call(|c, g| g.op("ggml_swiglu_clamp", args![g.input("a"), g.input("b"), c.real("limit")]))
}
