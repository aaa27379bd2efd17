//! Sums along rows, over repetitions and by index.

use std::array::from_fn;

use super::total::{Total, data, keep_conclusive, terms};
use crate::args;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, Tensor, tabulate, times};
use crate::op::{Definition, Expected, Inputs, Key};
use crate::ops::extents::elements;
use crate::ops::types::FLOATS;

pub fn ops() -> Vec<Definition> {
    let row_length = |shape: Shape| shape[0];
    vec![
        reduction("SUM", elements, |a, _| {
            Expected::within(a.ty, [1; 4], vec![Total::of(a.values.iter().copied())])
        }),
        reduction("SUM_ROWS", row_length, |a, _| by_row(a, a.ty, |sum| sum)),
        reduction("MEAN", row_length, |a, p| by_row(a, Type::F32, |sum| p.divide(sum, a.shape[0] as f64))),
        reduction("CUMSUM", row_length, |a, _| {
            Expected::within(a.ty, a.shape, a.rows().flat_map(running).collect())
        }),
        repeat_back(),
        get_rows_back(),
    ]
}

fn reduction(
    name: &'static str,
    length: fn(Shape) -> usize,
    reduce: fn(&Tensor, &Precision) -> Expected,
) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    Definition::new(name, [Key::cell("type", &FLOATS), Key::shape("ne"), data()])
        .adjust(move |c| keep_conclusive(c, length(c.shape("ne"))))
        .inputs(&["a"], |c, draw| Inputs::new("a", terms(c, draw, c.ty("type"), c.shape("ne"))))
        .call(move |_, g| g.op(&constructor, args![g.input("a")]))
        .reference(move |_, x, p| reduce(&x["a"], p))
        .always("ne=[66001,2,1,1]")
}

fn by_row(a: &Tensor, ty: Type, finish: impl Fn(Approx) -> Approx) -> Expected {
    let [_, n1, n2, n3] = a.shape;
    Expected::within(
        ty,
        [1, n1, n2, n3],
        a.rows().map(|row| finish(Total::of(row.iter().copied()))).collect(),
    )
}

fn running(row: &[f64]) -> impl Iterator<Item = Approx> {
    row.iter().scan(Total::default(), |total, &term| {
        total.add(term);
        Some(total.bound())
    })
}

/// Adds each element of `a` to the element of the output that `target` names.
fn scattered(a: &Tensor, ty: Type, shape: Shape, target: impl Fn([usize; 4]) -> [usize; 4]) -> Expected {
    let mut totals = vec![Total::default(); elements(shape)];
    for ([i0, i1, i2, i3], &term) in tabulate(a.shape, target).into_iter().zip(&a.values) {
        totals[i0 + shape[0] * (i1 + shape[1] * (i2 + shape[2] * i3))].add(term);
    }
    Expected::within(ty, shape, totals.into_iter().map(Total::bound).collect())
}

/// The output has the shape `ne`, and `a` is `nr` times as large.
fn repeat_back() -> Definition {
    let keys =
        [Key::cell("type", &FLOATS), Key::shape("ne"), Key::shape("nr").typically([2, 3, 2, 2]), data()];
    Definition::new("REPEAT_BACK", keys)
        .adjust(|c| keep_conclusive(c, elements(c.shape("nr"))))
        .inputs(&["a"], |c, draw| {
            Inputs::new("a", terms(c, draw, c.ty("type"), times(c.shape("ne"), c.shape("nr"))))
        })
        .call(|c, g| {
            let [n0, n1, n2, n3] = c.shape("ne");
            let template = g.call("ggml_new_tensor_4d", args![c.ty("type"), n0, n1, n2, n3]);
            g.op("ggml_repeat_back", args![g.input("a"), template])
        })
        .reference(|c, x, _| {
            let ne = c.shape("ne");
            scattered(&x["a"], x["a"].ty, ne, |index| from_fn(|d| index[d] % ne[d]))
        })
}

/// Adds each of `rows` rows to the row of a matrix `ne` that its index names. An index may repeat.
fn get_rows_back() -> Definition {
    Definition::new(
        "GET_ROWS_BACK",
        [Key::cell("type", &FLOATS), Key::sizes("ne", 2), Key::size("rows"), data()],
    )
    .cost(|c| c.volume() / c.size("rows").min(c.sizes::<2>("ne")[1]))
    .adjust(|c| keep_conclusive(c, c.size("rows")))
    .inputs(&["a", "ids"], |c, draw| {
        let ([n0, n1], rows) = (c.sizes("ne"), c.size("rows"));
        let ids = draw.each(Type::I32, [rows, 1, 1, 1], |draw, _| draw.below(n1) as f64);
        Inputs::new("a", terms(c, draw, c.ty("type"), [n0, rows, 1, 1])).with("ids", ids)
    })
    .call(|c, g| {
        let [n0, n1] = c.ints("ne");
        let template = g.call("ggml_new_tensor_2d", args![Type::F32, n0, n1]);
        g.op("ggml_get_rows_back", args![g.input("a"), g.input("ids"), template])
    })
    .reference(|c, x, _| {
        let ([n0, n1], ids) = (c.sizes("ne"), &x["ids"].values);
        scattered(&x["a"], Type::F32, [n0, n1, 1, 1], |[i0, row, ..]| [i0, ids[row] as usize, 0, 0])
    })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{accepts, counting, dot, evaluate, expected, scattered};

    #[test]
    fn worked_values() {
        let of = |op| evaluate(&format!("{op}(ne=[3,2,1,1])"), &[("a", &counting(6))]);
        assert_eq!(of("SUM"), [21.]);
        assert_eq!(of("SUM_ROWS"), [6., 15.]);
        assert_eq!(of("MEAN"), [2., 5.]);
        assert_eq!(of("CUMSUM"), [1., 3., 6., 4., 9., 15.]);
    }

    #[test]
    fn one_term_dropped_from_a_long_sum_is_caught() {
        let sum = expected("SUM(ne=[66000,1,1,1])", &[]);
        let value = sum.values[0].value;
        assert!(accepts(&sum, &[value]) && !accepts(&sum, &[value - 0.5]));
    }

    #[test]
    fn each_backward_op_is_the_adjoint_of_its_forward_op() {
        let (x, y, keys) = (counting(12), scattered(144), "(ne=[3,2,1,2],nr=[2,1,3,2])");
        let forward = evaluate(&format!("REPEAT{keys}"), &[("a", &x)]);
        assert_eq!(dot(&forward, &y), dot(&x, &evaluate(&format!("REPEAT_BACK{keys}"), &[("a", &y)])));

        let (ids, y) = (("ids", &[2., 0., 2., 3., 2.][..]), scattered(15));
        let forward = evaluate("GET_ROWS(ne=[3,4,1,1],rows=5)", &[("a", &x), ids]);
        assert_eq!(
            dot(&forward, &y),
            dot(&x, &evaluate("GET_ROWS_BACK(ne=[3,4],rows=5)", &[("a", &y), ids]))
        );
    }
}
