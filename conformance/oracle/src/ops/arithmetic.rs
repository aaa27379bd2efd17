//! Arithmetic between a tensor and another that is broadcast over it.

use super::types::{FLOATS, converted, decoded, floats_and_quantised};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, U, tabulate, times};
use crate::op::{ALL_FAMILIES, Axis, Definition, Expected, Inputs, Key};

pub fn ops() -> Vec<Definition> {
    // One IEEE operation is correctly rounded, which is what an error of zero asks for.
    let sum = |_: &Precision, a: Approx, b: f64| Approx::new(a.value + b, a.error);
    vec![
        binary("ADD", &floats_and_quantised(), sum).share(4),
        binary("SUB", &FLOATS, move |p, a, b| sum(p, a, -b)),
        binary("MUL", &FLOATS, |_, a, b| Approx::exact(a.value * b)).share(3),
        binary("DIV", &FLOATS, |p, a, b| p.divide(a, b)),
    ]
}

fn broadcasts(case: &Case) -> bool {
    case.shape("nr") != [1; 4]
}

/// `b` has the shape `ne`, and `a` is `nr` times as large.
fn binary(
    name: &'static str,
    types: &[Type],
    operation: impl Fn(&Precision, Approx, f64) -> Approx + Send + Sync + 'static,
) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    let keys = [
        Key::cell("type", types),
        Key::cell("type_b", &FLOATS),
        Key::cell("broadcast", &[false, true]),
        Key::shape("ne").blocks_of(&["type"]),
        Key::repeats("nr", 4),
        Key::one_of("data", &ALL_FAMILIES),
    ];
    Definition::new(name, keys)
        .has_inplace_form()
        .cells_where(|c| {
            FLOATS.contains(&c.ty("type")) || (c.ty("type_b") == Type::F32 && !c.flag("inplace"))
        })
        .adjust(|c| {
            if !c.flag("broadcast") {
                c.set("nr", [1; 4]);
            }
        })
        .require("`nr` above 1 needs `broadcast=1`", |c| c.flag("broadcast") || !broadcasts(c))
        .axes([1, 2, 3].into_iter().flat_map(|d| {
            let shared = Axis::new("ne", d, d).only_if(move |c| c.shape("nr")[d] == 1);
            [shared, Axis::new("nr", d, d).not_in(&["b"])]
        }))
        .inputs(&["a", "b"], |c, draw| {
            let a = draw.tensor(c.ty("type"), times(c.shape("ne"), c.shape("nr")), c.word("data"));
            Inputs::new("a", a).with("b", draw.tensor(c.ty("type_b"), c.shape("ne"), c.word("data")))
        })
        .fit(|c, forms| {
            let ((ty, a), (type_b, b)) = (forms.of("a"), forms.of("b"));
            c.set("type", ty);
            c.set("type_b", type_b);
            c.set("broadcast", a != b);
            c.set("ne", b);
            c.set("nr", [0, 1, 2, 3].map(|d| a[d] / b[d]));
        })
        .call(move |_, g| g.op(&constructor, args![g.input("a"), g.input("b")]))
        .reference(move |_, x, p| {
            let (a, b) = (&x["a"], &x["b"]);
            let mut terms = decoded(a).into_iter();
            let values = tabulate(a.shape, |index| {
                let result = operation(p, terms.next().expect("one term for each index"), b.tiled(index));
                if a.ty.is_quantized() { result.rounded(U) } else { result }
            });
            Expected::within(a.ty, a.shape, converted(a.ty, values))
        })
        .may_alias("a")
        .may_alias_if("b", |c| c.ty("type") == c.ty("type_b") && !broadcasts(c))
}
