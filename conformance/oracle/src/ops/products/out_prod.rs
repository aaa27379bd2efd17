//! OUT_PROD: a matrix product whose sums run down the columns of both operands.

use super::arithmetic::Arithmetic;
use super::dots::{Dots, transposed};
use super::mul_mat::matrix_of;
use super::steering::{Dice, cut_back};
use super::weights::Matrix;
use super::{data, matrix_cases};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Precision, Shape};
use crate::op::{Definition, Expected, Inputs, Key};
use crate::ops::types::floats_and_quantised;

pub(super) fn op() -> Definition {
    let keys = [
        Key::cell("type_a", &floats_and_quantised()),
        Key::cell("type_b", &[Type::F32, Type::F16]),
        Key::size("m").blocks_of(&["type_a"]),
        Key::size("n").typically(4_i64),
        Key::size("k").typically(3_i64),
        Key::sizes("bs", 2).typically([2, 2]),
        Key::repeats("nr", 2).typically([1, 1]),
        data::key(),
    ];
    Definition::new("OUT_PROD", keys)
        .cells_where(|c| c.ty("type_b") == Type::F32 || !c.ty("type_a").is_quantized())
        .favours(|c| c.ty("type_a") == Type::F32)
        .adjust(|c| {
            let dice = &mut Dice::of(c);
            // Few backends broadcast anything but f32.
            if c.ty("type_a") != Type::F32 && !dice.one_in(8) {
                c.set("nr", [1, 1]);
            }
            // Sums are unrolled, and rows taken in blocks.
            if dice.one_in(4) {
                c.set("k", dice.tiled(30, 100));
                c.set("n", dice.within(1, 40));
                cut_back(c, &[&["bs", "nr"], &["m"]]);
            }
        })
        .cost(|c| {
            let [a, b] = shapes(c).map(|shape| shape.iter().product::<usize>());
            matrix_cases::cost(a + b, b / c.size("k") * c.size("m"), 8 * c.size("k"))
        })
        .inputs(&["a", "b"], |c, draw| {
            let [a, b] = shapes(c);
            let [a, b] = data::operands(draw, c.word("data"), (c.ty("type_a"), a), (c.ty("type_b"), b));
            Inputs::new("a", a).with("b", b)
        })
        .call(|_, g| g.op("ggml_out_prod", args![g.input("a"), g.input("b")]))
        .reference(reference)
        .retests(data::pilot_retest)
        .share(5)
}

fn shapes(case: &Case) -> [Shape; 2] {
    let [m, n, k] = ["m", "n", "k"].map(|key| case.size(key));
    let ([b2, b3], [r2, r3]) = (case.sizes("bs"), case.sizes("nr"));
    [[m, k, b2, b3], [n, k, b2 * r2, b3 * r3]]
}

fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (a, b) = (&x["a"], &x["b"]);
    let ([m, k, a2, _], [n, _, b2, b3]) = (a.shape, b.shape);
    let arithmetic = &Arithmetic::of_floats(p, a.ty);
    let (weights, activations) = (transposed(&a.values, k, m), transposed(&b.values, k, n));
    let magnitudes = transposed(&a.magnitudes().collect::<Vec<_>>(), k, m);
    let values = activations.chunks(k * n * (b2 / a2)).enumerate().flat_map(|(run, activations)| {
        let start = matrix_of(run, a, b) * k * m;
        let weights = Matrix::decoded(&weights[start..][..k * m], &magnitudes[start..][..k * m]);
        Dots { k, weights, activations, arithmetic }.bounded(data::signs(case))
    });
    Expected::within(Type::F32, [m, n, b2, b3], values.collect())
}
