//! Ops that map each element on its own.

use super::activations::{gelu, gelu_erf, gelu_quick, silu};
use super::types::FLOATS;
use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::numbers::{Approx, Precision};
use crate::op::{ALL_FAMILIES, Axis, Definition, Expected, Inputs, Key};

pub fn ops() -> Vec<Definition> {
    let exact = |name, function: fn(f64) -> f64| plain(name, move |_, x| Approx::exact(function(x.value)));
    vec![
        exact("ABS", f64::abs),
        exact("SGN", |x| f64::from(x > 0.0) - f64::from(x < 0.0)),
        exact("NEG", |x| -x),
        exact("STEP", |x| f64::from(x > 0.0)),
        exact("RELU", |x| x.max(0.0)),
        exact("FLOOR", f64::floor),
        exact("CEIL", f64::ceil),
        plain("ROUND", |p, x| {
            let by_a_half = |x: f32| f64::from((x + 0.5_f32.copysign(x)).trunc());
            Approx::exact(if p.imitates(Imitation::AddsAHalf) {
                by_a_half(x.value as f32)
            } else {
                x.value.round()
            })
        }),
        exact("TRUNC", f64::trunc),
        plain("TANH", Precision::tanh),
        plain("ELU", |p, x| if x.value > 0.0 { x } else { p.expm1(x) }),
        plain("SIGMOID", Precision::sigmoid),
        plain("SILU", silu),
        plain("GELU", gelu),
        plain("GELU_QUICK", gelu_quick),
        plain("GELU_ERF", gelu_erf),
        plain("EXP", |p, x| unless_overflowing(x, |x| p.exp(x))),
        plain("EXPM1", |p, x| {
            unless_overflowing(
                x,
                |x| if p.imitates(Imitation::Cancels) { p.exp(x) - 1.0 } else { p.expm1(x) },
            )
        }),
        plain("SOFTPLUS", |p, x| {
            if p.imitates(Imitation::Cancels) && x.value < 20.0 {
                p.log(p.exp(x) + 1.0)
            } else {
                p.softplus(x)
            }
        }),
        mapping("HARDSIGMOID", [], |_, p, x| hard_sigmoid(p, x))
            .call(|_, g| g.op("ggml_hardsigmoid", args![g.input("a")])),
        mapping("HARDSWISH", [], |_, p, x| x * hard_sigmoid(p, x))
            .call(|_, g| g.op("ggml_hardswish", args![g.input("a")])),
        xielu(),
        clamp(),
        scale(),
    ]
}

/// An op whose element is `function` of the same element of `a`.
pub(super) fn mapping(
    name: &'static str,
    parameters: impl IntoIterator<Item = Key>,
    function: impl Fn(&Case, &Precision, Approx) -> Approx + Send + Sync + 'static,
) -> Definition {
    mapping_with(name, parameters, move |case, p, values| {
        values.iter().map(|&x| function(case, p, x.into())).collect()
    })
}

/// The same, for a function that first reads its parameters from the case.
pub(super) fn mapping_with(
    name: &'static str,
    parameters: impl IntoIterator<Item = Key>,
    map: impl Fn(&Case, &Precision, &[f64]) -> Vec<Approx> + Send + Sync + 'static,
) -> Definition {
    let keys = [Key::cell("type", &FLOATS), Key::shape("ne")].into_iter().chain(parameters);
    Definition::new(name, keys)
        .key(Key::one_of("data", &ALL_FAMILIES))
        .inputs(&["a"], |c, draw| Inputs::new("a", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))))
        .reference(move |c, x, p| Expected::within(x["a"].ty, x["a"].shape, map(c, p, &x["a"].values)))
        .axes(Axis::of_rows())
        .may_alias("a")
        .share(1)
}

/// A mapping with no parameters, whose constructor is its name in lower case.
pub(super) fn plain(
    name: &'static str,
    function: impl Fn(&Precision, Approx) -> Approx + Send + Sync + 'static,
) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    mapping(name, [], move |_, p, x| function(p, x))
        .call(move |_, g| g.op(&constructor, args![g.input("a")]))
        .has_inplace_form()
        .always("type=f32,ne=[65536,1,1,1],data=sweep")
        .always("type=f16,ne=[65536,1,1,1],data=sweep")
}

/// Far past the range of f32, an exponential is infinite, and f64 could not bound it.
fn unless_overflowing(x: Approx, function: impl Fn(Approx) -> Approx) -> Approx {
    if x.value > 100.0 { Approx::exact(f64::INFINITY) } else { function(x) }
}

fn hard_sigmoid(p: &Precision, x: Approx) -> Approx {
    p.divide(x + 3.0, 6.0).clamp(0.0, 1.0)
}

/// Quadratic above zero and exponential below it, with both alphas through softplus.
fn xielu() -> Definition {
    let parameters = [
        Key::real("alpha_n", &[0.0, 0.8]).or_within(-3.0..=4.0),
        Key::real("alpha_p", &[0.0, 1.3]).or_within(-3.0..=4.0),
        Key::real("beta", &[0.0, 0.5]).or_within(0.0..=2.0),
        Key::real("eps", &[0.0, -0.25, -1e-6]),
    ];
    let map = |c: &Case, p: &Precision, values: &[f64]| {
        // The constructor forms these on the host, as the logarithm of a sum.
        let softplus = |key| p.log(p.exp(c.real(key).into()) + 1.0);
        let (beta, eps) = (c.real("beta"), f64::from(c.real("eps")));
        let (alpha_n, alpha_p) = (softplus("alpha_n") + beta, softplus("alpha_p"));
        let element = |x: Approx| {
            let curve = if x.value > 0.0 {
                alpha_p * x * x
            } else {
                alpha_n * (p.expm1(x.value.min(eps).into()) - x)
            };
            curve + x * beta
        };
        values.iter().map(|&x| element(x.into())).collect()
    };
    mapping_with("XIELU", parameters, map).call(|c, g| {
        g.op(
            "ggml_xielu",
            args![g.input("a"), c.real("alpha_n"), c.real("alpha_p"), c.real("beta"), c.real("eps")],
        )
    })
}

fn clamp() -> Definition {
    let limits = [
        Key::real("min", &[0.0, f32::NEG_INFINITY, -1.5]).or_within(-3.0..=1.0),
        Key::real("max", &[1.0, 100.0, f32::INFINITY, 2.0]).or_within(-1.0..=3.0),
    ];
    let map = |c: &Case, _: &Precision, values: &[f64]| {
        let (min, max) = (c.real("min").into(), c.real("max").into());
        values.iter().map(|&x| Approx::exact(x).clamp(min, max)).collect()
    };
    mapping_with("CLAMP", limits, map)
        .call(|c, g| g.op("ggml_clamp", args![g.input("a"), c.real("min"), c.real("max")]))
        .require("`min` is at most `max`", |c| c.real("min") <= c.real("max"))
        .has_inplace_form()
}

fn scale() -> Definition {
    let parameters = [
        Key::real("scale", &[2.0, 1.0, 0.0, 0.3]).or_within(-4.0..=4.0),
        Key::real("bias", &[0.0, 0.0, 0.7]).or_within(-4.0..=4.0),
    ];
    let map = |c: &Case, _: &Precision, values: &[f64]| {
        let (scale, bias) = (c.real("scale"), c.real("bias"));
        values.iter().map(|&x| Approx::exact(x) * scale + bias).collect()
    };
    mapping_with("SCALE", parameters, map)
        .call(|c, g| g.op("ggml_scale_bias", args![g.input("a"), c.real("scale"), c.real("bias")]))
        .has_inplace_form()
}
