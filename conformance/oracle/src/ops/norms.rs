//! Normalisation of rows. The bound is a sum's bound, carried through the division.

use super::types::{FLOATS, exactly};
use crate::args;
use crate::numbers::{Approx, Precision};
use crate::op::{Axis, Definition, Expected, Inputs, Key, norm_families};

pub fn ops() -> Vec<Definition> {
    vec![of_rows("NORM", normalised).share(3), of_rows("RMS_NORM", rms_normalised).may_alias("a").share(3)]
}

/// Large enough to matter as well as too small to.
pub(super) fn eps() -> Key {
    Key::real("eps", &[1e-5, 0.0, 1e-6, 1e-3, 10.0, 0.1])
}

pub(super) fn of_rows(
    name: &'static str,
    normalise: fn(&Precision, &[Approx], f32) -> Vec<Approx>,
) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    Definition::new(
        name,
        [Key::cell("type", &FLOATS), Key::shape("ne"), eps(), Key::one_of("data", &norm_families())],
    )
    .axes(Axis::of_rows())
    .has_inplace_form()
    .inputs(&["a"], |c, draw| Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))))
    .call(move |c, g| g.op(&constructor, args![g.input("a"), c.real("eps")]))
    .reference(move |c, x, p| {
        let (a, eps) = (&x["a"], c.real("eps"));
        Expected::within(a.ty, a.shape, a.rows().flat_map(|row| normalise(p, &exactly(row), eps)).collect())
    })
}

pub(super) fn mean(p: &Precision, terms: impl ExactSizeIterator<Item = Approx>) -> Approx {
    let count = terms.len() as f64;
    p.divide(Approx::sum(terms), count)
}

/// `1 / sqrt(mean(x^2) + eps)`.
pub(super) fn inverse_rms(p: &Precision, row: &[Approx], eps: f32) -> Approx {
    p.divide(1.0, p.sqrt(mean(p, row.iter().map(|&x| x * x)) + eps))
}

pub(super) fn rms_normalised(p: &Precision, row: &[Approx], eps: f32) -> Vec<Approx> {
    let scale = inverse_rms(p, row, eps);
    row.iter().map(|&x| x * scale).collect()
}

/// The root mean square of the deviations is the standard deviation.
pub(super) fn standardised(p: &Precision, row: &[Approx], eps: f32) -> Vec<Approx> {
    let centre = mean(p, row.iter().copied());
    rms_normalised(p, &row.iter().map(|&x| x - centre).collect::<Vec<_>>(), eps)
}

fn normalised(p: &Precision, row: &[Approx], eps: f32) -> Vec<Approx> {
    if !p.one_pass_variance {
        return standardised(p, row, eps);
    }
    let centre = mean(p, row.iter().copied());
    let variance = mean(p, row.iter().map(|&x| x * x)) - centre * centre;
    let scale = p.divide(1.0, p.sqrt(variance + eps));
    row.iter().map(|&x| (x - centre) * scale).collect()
}
