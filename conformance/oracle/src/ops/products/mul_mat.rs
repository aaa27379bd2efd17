//! MUL_MAT: each row of `a` times each row of `b`, with `a` broadcast over both batch dimensions.

use super::arithmetic::{Arithmetic, Format, Hints};
use super::checks::{Freivalds, coherence, slope};
use super::data;
use super::dots::{Dots, Signs};
use super::matrix_cases as cases;
use super::steering::{Dice, cut_back};
use super::weights::Weights;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Shape, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Inputs, Key, Load, Violation};

/// Freivalds' check pays once both sides of a product have this many rows.
const LEAST_FOR_FREIVALDS: usize = 64;

pub(super) fn op() -> Definition {
    let keys = [
        Key::size("n").typically(9_i64),
        Key::sizes("bs", 2).typically([2, 2]),
        Key::repeats("nr", 2).typically([2, 1]),
        Key::cell("hint", &["none", "hadamard"]).quiet(),
        data::matrix_key(),
    ];
    Definition::new("MUL_MAT", cases::leading_keys().into_iter().chain(keys).chain(cases::hint_keys(true)))
        .weights("a")
        .cells_where(|c| {
            let takes_hint = c.ty("type_a") == Type::F32 && c.ty("type_b") != Type::BF16 && !c.has("buffer");
            cases::is_cell(c, true) && (takes_hint || !c.has("hint"))
        })
        .require("a Hadamard matrix is f32 and square, and its size is a power of two", |c| {
            let k = c.size("k");
            !c.has("hint") || (c.ty("type_a") == Type::F32 && c.size("m") == k && k.is_power_of_two())
        })
        .favours(cases::has_many_paths)
        .adjust(adjust)
        .cost(|c| {
            let [a, b] = shapes(c).map(|shape| shape.iter().product::<usize>());
            cases::cost(a + b, b / c.size("k") * c.size("m"), c.size("k")) + 8 * b / c.size("k") / c.size("n")
        })
        .axes([
            Axis::new("m", 0, 0).at(1, &["a"]).not_in(&["b"]).only_if(|c| !c.has("hint")),
            Axis::new("n", 0, 1).not_in(&["a"]),
            Axis::new("bs", 0, 2),
            Axis::new("bs", 1, 3),
        ])
        .load(|c| {
            let [[k, m, a2, a3], [_, n, b2, b3]] = shapes(c);
            let bytes = c.ty("type_a").row_bytes(k) * m * a2 * a3 + c.ty("type_b").row_bytes(k) * n * b2 * b3;
            Load::of([bytes], [4, m, n, b2, b3], [k, m, n, b2, b3])
        })
        .retests(cases::retests)
        .inputs(&["a", "b"], inputs)
        .fit(|c, forms| {
            let ((type_a, [k, m, a2, a3]), (type_b, [_, n, b2, b3])) = (forms.of("a"), forms.of("b"));
            c.set("type_a", type_a);
            c.set("type_b", type_b);
            [("k", k), ("m", m), ("n", n)].into_iter().for_each(|(key, size)| c.set(key, size));
            c.set("bs", [a2, a3]);
            c.set("nr", [b2 / a2, b3 / a3]);
        })
        .call(|c, g| {
            let result = g.op("ggml_mul_mat", args![g.input("a"), g.input("b")]);
            if c.has("hint") {
                g.call("ggml_mul_mat_set_hint", args![result, "GGML_HINT_SRC0_IS_HADAMARD"]);
            }
            cases::with_hints(c, g, result)
        })
        .reference(reference)
        // A quantised row is too long for the drawn cases to have more than 65,535 of them.
        .always("type_a=q4_0,m=65544,n=2,data=lattice,threads=3")
        .always("type_a=q8_0,m=2,n=65539,data=pilot,threads=2")
        .always("type_a=q4_K,k=66048,m=3,n=9,data=pilot,threads=2")
        .always("type_a=q4_0,m=65544,n=5,data=lattice,buffer=CPU_REPACK,threads=3")
        .always("type_a=q6_K,k=512,m=531,n=277,data=pilot,threads=1")
        .always("type_a=f16,k=96,m=272,n=301,data=lattice,threads=4")
        .always("hint=hadamard,k=1024,m=1024,n=3,threads=2")
        // Kernels for one token are chosen by both layouts together, as a cache and its queries have them.
        .grid(
            "type_a=f16|f32|q8_0 k=64 m=5 n=1 bs=[3,1]|[3,2] nr=[2,1] data=lattice seed=1 \
             layout_a=gap800|gap010|perm0213 layout_b=gap800|gap010|gap001|perm0213",
        )
        // Each type has a function for each size of tile, down to the corner that is left over.
        .grid("type_a=q4_0|q5_0|q8_0|iq4_nl k=96 m=5|6|7 n=5|6|7 data=lattice seed=1")
        .grid("type_a=f32|f16|bf16 k=64 m=4|8|16 n=2|3|4|5|6|7|11 data=lattice seed=1")
        .share(48)
}

fn shapes(case: &Case) -> [Shape; 2] {
    let ([k, m, n], [b2, b3], [r2, r3]) =
        (["k", "m", "n"].map(|key| case.size(key)), case.sizes("bs"), case.sizes("nr"));
    [[k, m, b2, b3], [k, n, b2 * r2, b3 * r3]]
}

fn adjust(case: &mut Case) {
    let dice = &mut Dice::of(case);
    let chosen = cases::choose_extents(case, dice);
    if let Some(n) = chosen {
        case.set("n", n);
        case.set("bs", case.sizes::<2>("bs").map(|extent| extent.min(3)));
        if dice.one_in(3) {
            case.set("bs", [1, 1]);
            case.set("nr", [1, 1]);
        }
        cut_back(case, &[&["bs", "nr"], &["k"]]);
    }
    if case.has("hint") {
        let size = if dice.is_probe() { 64 } else { 1_usize << dice.within(0, 8) };
        case.set("k", size);
        case.set("m", size);
        case.set("bs", [1, 1]);
        cut_back(case, &[&["n", "nr"]]);
    }
    // Weights in an extra buffer type are one matrix, and a model's activations have three dimensions.
    if case.has("buffer") && !dice.one_in(16) {
        let [r2, r3] = case.sizes("nr");
        case.set("bs", [1, 1]);
        case.set("nr", [r2, if dice.one_in(6) { r3 } else { 1 }]);
    }
    cases::suit_buffer(case, dice);
    if case.has("buffer") && chosen.is_none() {
        cut_back(case, &[&["n", "k"]]);
    }
    cases::suit_data(case);
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let [shape_a, shape_b] = shapes(case);
    let [mut a, b] =
        data::matrix_operands(case, draw, (case.ty("type_a"), shape_a), (case.ty("type_b"), shape_b));
    if case.has("hint") {
        // Sylvester's matrix, scaled to keep lengths.
        let size = 1.0 / (shape_a[0] as f64).sqrt();
        a = draw.each(
            a.ty,
            shape_a,
            |_, [i, j, ..]| if (i & j).count_ones() % 2 == 0 { size } else { -size },
        );
    }
    Inputs::new("a", a).with("b", b)
}

fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (a, b) = (&x["a"], &x["b"]);
    let mut arithmetic = cases::arithmetic(case, p, a.ty, b.ty);
    if case.has("hint") {
        // The kernel works the scale out for itself.
        arithmetic.roundings += 2.0 * (p.ulps.sqrt + p.ulps.divide);
        arithmetic.is_never_exact = true;
    }
    let (product, shape) = (Product::new(a, b, &arithmetic), result_shape(a, b));
    let ([k, m, ..], n) = (a.shape, b.shape[1]);
    if matches!(case.word("data"), "pilot" | "lattice")
        && m.min(n) >= LEAST_FOR_FREIVALDS
        && let Some(parts) = product.parts().map(|dots| Freivalds::new(&dots)).collect::<Option<Vec<_>>>()
    {
        return Expected::such_that(Type::F32, shape, move |got| {
            let mut start = 0;
            for part in &parts {
                let shifted = |Violation { index, want }| Violation { index: start + index, want };
                part.check(&got.values[start..][..part.outputs()]).map_err(shifted)?;
                start += part.outputs();
            }
            Ok(())
        });
    }
    let values = product.bounded(data::signs(case));
    let rows_per_matrix = b.values.len() / k / (a.shape[2] * a.shape[3]);
    with_slope(case, [a, b], &arithmetic, shape, values, (m + rows_per_matrix) as f64 / k as f64)
}

/// Adds the slope test where its statistics hold: enough random terms, and scales that f16 holds well.
pub(super) fn with_slope(
    case: &Case,
    [a, b]: [&Tensor; 2],
    arithmetic: &Arithmetic,
    shape: Shape,
    values: Vec<Approx>,
    sharing: f64,
) -> Expected {
    let least_peak = 127.0 * Type::F16.min_normal();
    let applies = case.word("data") == "uniform"
        && arithmetic.weights.is_quantized()
        && arithmetic.accumulator.roundoff < Format::F16.roundoff
        && b.values.chunks(32).all(|block| block.iter().any(|x| x.abs() >= least_peak));
    let check = applies.then(|| slope(values.clone(), sharing * coherence(a)));
    check.into_iter().fold(Expected::within(Type::F32, shape, values), Expected::and)
}

/// Each element of `ggml_mul_mat(a, b)`, with what a backend of this precision may lose on it.
///
/// It holds for any finite operands whose signs are as `signs` says, and is exact where it can be.
pub fn mul_mat(p: &Precision, a: &Tensor, b: &Tensor, hints: Hints, signs: Signs) -> Vec<Approx> {
    Product::new(a, b, &Arithmetic::of_matrices(p, a.ty, b.ty, hints)).bounded(signs)
}

fn result_shape(a: &Tensor, b: &Tensor) -> Shape {
    [a.shape[1], b.shape[1], b.shape[2], b.shape[3]]
}

/// The matrix of `a` that a run of consecutive matrices of `b` shares.
pub(super) fn matrix_of(run: usize, a: &Tensor, b: &Tensor) -> usize {
    let [_, _, a2, a3] = a.shape;
    run % a2 + run / a2 / (b.shape[3] / a3) * a2
}

struct Product<'a> {
    a: &'a Tensor,
    b: &'a Tensor,
    weights: Weights<'a>,
    arithmetic: &'a Arithmetic,
}

impl<'a> Product<'a> {
    fn new(a: &'a Tensor, b: &'a Tensor, arithmetic: &'a Arithmetic) -> Self {
        Self { a, b, weights: Weights::of(a, arithmetic), arithmetic }
    }

    /// Each run of `b` that meets one matrix of `a`, in the result's order.
    fn parts(&self) -> impl Iterator<Item = Dots<'_>> {
        let ([k, _, a2, a3], [_, n, b2, _]) = (self.a.shape, self.b.shape);
        self.b.values.chunks(k * n * (b2 / a2)).enumerate().map(move |(run, activations)| {
            let weights = self.weights.matrix(matrix_of(run, self.a, self.b), a2 * a3);
            Dots { k, weights, activations, arithmetic: self.arithmetic }
        })
    }

    fn bounded(&self, signs: Signs) -> Vec<Approx> {
        self.parts().flat_map(|dots| dots.bounded(signs)).collect()
    }
}
