//! Elementwise ops with an op code of their own, and the gradients of two activations.

use semver::Version;

use super::extents::{elements, with_batched_cell};
use super::types::{FLOATS, converted, decoded, floats_and_quantised};
use super::unary::{mapping_with, plain};
use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor, U};
use crate::op::{ALL_FAMILIES, Axis, Definition, Expected, Inputs, Key};

pub fn ops() -> Vec<Definition> {
    vec![
        // One IEEE operation is correctly rounded, which is what an error of zero asks for.
        plain("SQR", |_, x| Approx::exact(x.value * x.value)),
        of_magnitudes(plain("SQRT", |p, x| if x.value < 0.0 { Approx::ANY } else { p.sqrt(x) })),
        of_magnitudes(plain("LOG", |p, x| if x.value > 0.0 { p.log(x) } else { Approx::ANY })),
        plain("SIN", |p, x| p.sin_cos(x).0),
        plain("COS", |p, x| p.sin_cos(x).1),
        leaky_relu(),
        fill(),
        arange(),
        add1(),
        add_cast(),
        add_id(),
        gradient("SILU_BACK", |x, sigmoid| x * (-sigmoid + 1.0) + 1.0),
        gradient("SIGMOID_BACK", |_, sigmoid| -sigmoid + 1.0),
    ]
}

/// A negative input is outside the domain.
fn of_magnitudes(op: Definition) -> Definition {
    op.inputs(&["a"], |c, draw| {
        let signed = draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"));
        Inputs::new(
            "a",
            Tensor::from_values(signed.ty, signed.shape, &signed.magnitudes().collect::<Vec<_>>()),
        )
    })
}

fn leaky_relu() -> Definition {
    let slope = Key::real("slope", &[0.5, 0.0, 1.0, 0.1]).or_within(-2.0..=3.0);
    let map = |c: &Case, _: &Precision, values: &[f64]| {
        let slope = f64::from(c.real("slope"));
        values.iter().map(|&x| Approx::exact(if x > 0.0 { x } else { x * slope })).collect()
    };
    mapping_with("LEAKY_RELU", [slope], map)
        .call(|c, g| g.call("ggml_leaky_relu", args![g.input("a"), c.real("slope"), c.flag("inplace")]))
        .has_inplace_form()
}

fn fill() -> Definition {
    let value = Key::real("value", &[1.0, 0.0, f32::NEG_INFINITY, 6e4, 1e-6, 0.3]).or_within(-9.0..=9.0);
    mapping_with("FILL", [value], |c, _, values| vec![c.real("value").into(); values.len()])
        .call(|c, g| g.op("ggml_fill", args![g.input("a"), c.real("value")]))
        .has_inplace_form()
}

/// The range stops `short` of a step before the first value that it leaves out.
fn arange() -> Definition {
    let keys = [
        Key::size("count"),
        Key::real("start", &[0.0, -7.0, 1000.0, 2.5]).or_within(-50.0..=50.0),
        Key::real("step", &[1.0, 2.0, 0.25, 0.3]).or_within(0.01..=5.0),
        Key::real("short", &[0.0, 0.1, 0.9, 0.5]),
    ];
    let stop = |c: &Case| c.real("start") + c.real("step") * (c.size("count") as f32 - c.real("short"));
    Definition::new("ARANGE", keys)
        .require("the range holds `count` values, both exactly and in f32", move |c| {
            let (start, stop, step) = (c.real("start"), stop(c), c.real("step"));
            let counts =
                [((stop - start) / step).into(), (f64::from(stop) - f64::from(start)) / f64::from(step)];
            step > 0.0 && counts.map(f64::ceil) == [c.size("count") as f64; 2]
        })
        .call(move |c, g| g.op("ggml_arange", args![c.real("start"), stop(c), c.real("step")]))
        .reference(|c, _, _| {
            let (start, step) = (c.real("start"), Approx::from(c.real("step")));
            Expected::each(Type::F32, [c.size("count"), 1, 1, 1], |[i, ..]| step * i as f64 + start)
        })
        .share(1)
}

/// Adds the scalar `b`.
fn add1() -> Definition {
    let keys = [
        Key::cell("type", &floats_and_quantised()),
        Key::cell("type_b", &FLOATS),
        Key::shape("ne").blocks_of(&["type"]),
        Key::one_of("data", &ALL_FAMILIES),
    ];
    with_batched_cell(Definition::new("ADD1", keys), 3)
        .has_inplace_form()
        .cells_where(|c| match c.ty("type") {
            ty if FLOATS.contains(&ty) => c.flag("batched"),
            // One kernel serves every quantised type.
            Type::Q8_0 => c.ty("type_b") == Type::F32,
            _ => c.ty("type_b") == Type::F32 && !c.flag("inplace") && !c.flag("batched"),
        })
        .favours(|c| FLOATS.contains(&c.ty("type")))
        .inputs(&["a"], |c, draw| {
            let a = draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"));
            Inputs::new("a", a).with("b", draw.tensor(c.ty("type_b"), [1; 4], c.word("data")))
        })
        .call(|_, g| g.op("ggml_add1", args![g.input("a"), g.input("b")]))
        .reference(|_, x, p| {
            let (a, b) = (&x["a"], x["b"].values[0]);
            let sums = decoded(a).into_iter().map(|term| Approx::new(term.value + b, term.error));
            let sums = sums.map(|sum| if a.ty.is_quantized() { sum.rounded(U) } else { sum });
            let mut values = converted(a.ty, sums.collect());
            if p.imitates(Imitation::FlatGroups) {
                let blocks = values.chunks_mut(a.ty.block_len());
                blocks.filter(|block| has_flat_group(a.ty, block)).for_each(|block| block.fill(Approx::ANY));
            }
            Expected::within(a.ty, a.shape, values)
        })
        .may_alias("a")
        .share(4)
}

/// Whether some group of a block with a searched range is positive and spans less than one step.
fn has_flat_group(ty: Type, block: &[Approx]) -> bool {
    let (length, steps) = match ty {
        Type::Q2K => (16, 3.0),
        Type::Q4K => (32, 15.0),
        _ => (32, 31.0),
    };
    block.chunks(length).any(|group| {
        let largest = group.iter().map(|x| x.value).fold(0.0, f64::max);
        group.iter().all(|x| (largest - x.value) * (steps - 1.0) < largest)
    })
}

/// A sum that is stored in another type than `a` has.
fn add_cast() -> Definition {
    let keys = [
        Key::cell("type", &[Type::F16, Type::BF16, Type::Q4_0, Type::Q8_0, Type::Q4K]),
        Key::cell("type_dst", &[Type::F32, Type::F16]),
        Key::shape("ne").blocks_of(&["type"]),
    ];
    Definition::new("ggml_add_cast", keys)
        .inputs(&["a", "b"], |c, draw| {
            let [a, b] = [c.ty("type"), Type::F32].map(|ty| draw.tensor(ty, c.shape("ne"), "uniform"));
            Inputs::new("a", a).with("b", b)
        })
        .call(|c, g| g.op("ggml_add_cast", args![g.input("a"), g.input("b"), c.ty("type_dst")]))
        .reference(|c, x, _| {
            let sums = decoded(&x["a"]).into_iter().zip(&x["b"].values).map(|(a, &b)| a + b);
            Expected::within(c.ty("type_dst"), c.shape("ne"), sums.collect())
        })
        .share(1)
}

/// Adds to each row of `a` the row of `b` that `ids` names. With `skips`, some ids are -1, which adds nothing.
fn add_id() -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("type_b", &FLOATS),
        Key::cell("skips", &[false, true]).quiet(),
        Key::shape("ne"),
        Key::size("experts"),
        Key::one_of("data", &ALL_FAMILIES),
    ];
    let biases = |c: &Case| [c.shape("ne")[0], c.size("experts"), 1, 1];
    Definition::new("ADD_ID", keys)
        .cells_where(|c| !c.flag("skips") || c.ty("type") == c.ty("type_b"))
        .since(|c| c.flag("skips").then_some(Version::new(1, 0, 0)))
        .cost(move |c| elements(c.shape("ne")).max(elements(biases(c))))
        .axes([Axis::new("ne", 2, 2).at(1, &["ids"])])
        .inputs(&["a", "b", "ids"], move |c, draw| {
            let ([_, used, tokens, _], experts, skips) = (c.shape("ne"), c.size("experts"), c.flag("skips"));
            let certain = [draw.below(used), draw.below(tokens), 0, 0];
            let ids = draw.each(Type::I32, [used, tokens, 1, 1], |draw, index| {
                if skips && (index == certain || draw.one_in(4)) { -1.0 } else { draw.below(experts) as f64 }
            });
            Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data")))
                .with("b", draw.tensor(c.ty("type_b"), biases(c), c.word("data")))
                .with("ids", ids)
        })
        .call(|_, g| g.op("ggml_add_id", args![g.input("a"), g.input("b"), g.input("ids")]))
        .reference(|_, x, _| {
            let (a, b, ids) = (&x["a"], &x["b"], &x["ids"]);
            Expected::each(a.ty, a.shape, |index @ [i0, slot, token, _]| {
                let id = ids.at([slot, token, 0, 0]);
                Approx::exact(a.at(index) + if id < 0.0 { 0.0 } else { b.at([i0, id as usize, 0, 0]) })
            })
        })
        .may_alias("a")
}

/// `grad` times an activation's slope at `x`, which is the sigmoid of `x` times a `factor` of both.
fn gradient(name: &'static str, factor: fn(Approx, Approx) -> Approx) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("type_x", &FLOATS),
        Key::shape("ne"),
        Key::one_of("data", &["uniform", "uniform", "ties", "positive", "negative", "small", "large"]),
    ];
    Definition::new(name, keys)
        .inputs(&["grad", "x"], |c, draw| {
            let grad = draw.tensor(c.ty("type"), c.shape("ne"), "uniform");
            Inputs::new("grad", grad).with("x", draw.tensor(c.ty("type_x"), c.shape("ne"), c.word("data")))
        })
        .call(move |_, g| g.op(&constructor, args![g.input("grad"), g.input("x")]))
        .reference(move |_, inputs, p| {
            let (grad, x) = (&inputs["grad"], &inputs["x"]);
            let element = |(&grad, &x): (&f64, &f64)| {
                let sigmoid = p.sigmoid(x.into());
                // This order loses most: the first product may be flushed before the factor enlarges it.
                sigmoid * grad * factor(x.into(), sigmoid)
            };
            Expected::within(grad.ty, grad.shape, grad.values.iter().zip(&x.values).map(element).collect())
        })
        .may_alias("grad")
        .may_alias_if("x", |c| c.ty("type") == c.ty("type_x"))
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{counting, evaluate};

    #[test]
    fn worked_values() {
        let of = |case| evaluate(case, &[("a", &[-2., 9.])]);
        assert_eq!(of("SQR(ne=[2,1,1,1])"), [4., 81.]);
        assert_eq!(of("LEAKY_RELU(ne=[2,1,1,1],slope=0.25)"), [-0.5, 9.]);
        assert_eq!(of("FILL(ne=[2,1,1,1],value=3)"), [3., 3.]);
        assert_eq!(evaluate("ADD1(ne=[2,1,1,1])", &[("a", &[1., 2.]), ("b", &[5.])]), [6., 7.]);
        assert_eq!(evaluate("ARANGE(count=3,start=-1,step=2)", &[]), [-1., 1., 3.]);
        let operands = [("a", &counting(4)[..]), ("b", &[10., 20., 30.]), ("ids", &[2., 0., -1., 2.])];
        assert_eq!(evaluate("ADD_ID(ne=[1,2,2,1],experts=3)", &operands), [31., 12., 3., 34.]);
    }

    #[test]
    fn a_gradient_is_the_slope_of_its_activation() {
        const STEP: f64 = 1.0 / 1024.0;
        for (activation, x) in
            ["SILU", "SIGMOID"].into_iter().flat_map(|op| [-4., -0.5, 0., 2.].map(|x| (op, x)))
        {
            let ends = evaluate(&format!("{activation}(ne=[2,1,1,1])"), &[("a", &[x - STEP, x + STEP])]);
            let gradient = evaluate(&format!("{activation}_BACK()"), &[("grad", &[3.]), ("x", &[x])])[0];
            assert!(
                (gradient - 3.0 * (ends[1] - ends[0]) / (2.0 * STEP)).abs() < 1e-6,
                "{activation} at {x}"
            );
        }
    }
}
