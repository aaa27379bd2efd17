//! SOFT_MAX, with a scale, a mask, ALiBi and sinks.

use super::logits::{alibi_slope, draw_mask, mask_pattern, masked, max_bias, softmax};
use super::types::FLOATS;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, tabulate, times};
use crate::op::{Axis, Definition, Expected, Inputs, Key, MODERATE_FAMILIES};

/// The mask has the shape `ne` with `spare` more rows, and `a` has `nr` times its heads and batches.
pub fn op() -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("mask", &["none", "f32", "f16"]),
        Key::shape("ne"),
        Key::repeats("nr", 2),
        Key::int("spare", 0..=3),
        Key::real("scale", &[1.0, 0.125]).or_within(-2.0..=2.0),
        max_bias(),
        mask_pattern(),
        Key::flag("sinks"),
        Key::one_of("data", &MODERATE_FAMILIES),
    ];
    Definition::new("SOFT_MAX", keys)
        .has_inplace_form()
        .adjust(|c| {
            if !c.has("mask") {
                c.set("max_bias", 0.0);
            }
        })
        .require("`max_bias` needs a mask", |c| c.has("mask") || c.real("max_bias") == 0.0)
        .cost(|c| c.volume() / c.shape("ne")[1] * (c.shape("ne")[1] + c.size("spare")))
        .axes([
            Axis::new("ne", 1, 1).only_if(|c| c.size("spare") == 0),
            // ALiBi gives each head a slope of its own.
            Axis::new("nr", 0, 2).not_in(&["mask"]).at(0, &["sinks"]).only_if(|c| c.real("max_bias") == 0.0),
        ])
        .inputs(&["a", "mask", "sinks"], |c, draw| {
            let ([n0, n1, n2, n3], [r2, r3]) = (c.shape("ne"), c.sizes("nr"));
            let mask = Type::from_name(c.word("mask"))
                .map(|ty| draw_mask(draw, ty, [n0, n1 + c.size("spare"), n2, n3], c.word("masking")));
            Inputs::new("a", draw.tensor(c.ty("type"), times(c.shape("ne"), [1, 1, r2, r3]), c.word("data")))
                .with("mask", mask)
                .with("sinks", c.has("sinks").then(|| draw.uniform(Type::F32, [n2 * r2, 1, 1, 1], -4.0, 6.0)))
        })
        .fit(|c, forms| {
            let ((ty, a), mask) = (forms.of("a"), forms.get("mask"));
            let [_, rows, n2, n3] = mask.map_or(a, |(_, shape)| shape);
            c.set("type", ty);
            c.set("mask", mask.map_or("none", |(ty, _)| ty.name()));
            c.set("ne", [a[0], a[1], n2, n3]);
            c.set("nr", [a[2] / n2, a[3] / n3]);
            c.set("spare", rows - a[1]);
            c.set("sinks", forms.get("sinks").is_some());
        })
        .call(|c, g| {
            let result = g.op(
                "ggml_soft_max_ext",
                args![g.input("a"), g.optional("mask"), c.real("scale"), c.real("max_bias")],
            );
            if let Some(sinks) = g.optional("sinks") {
                g.call("ggml_soft_max_add_sinks", args![result, sinks]);
            }
            result
        })
        .reference(reference)
        .may_alias("a")
        .share(6)
}

fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (a, scale, max_bias) = (&x["a"], case.real("scale"), case.real("max_bias"));
    let [keys, rows, heads, batches] = a.shape;
    let mut values = Vec::with_capacity(a.values.len());
    for [row, head, batch, _] in tabulate([rows, heads, batches, 1], |index| index) {
        let slope = alibi_slope(p, max_bias, head, heads);
        let mask = x.get("mask").map(|mask| mask.row(row, head % mask.shape[2], batch % mask.shape[3]));
        let logit =
            |(key, &x): (usize, &f64)| masked(Approx::exact(x) * scale, slope, mask.map(|mask| mask[key]));
        let logits: Vec<Approx> = a.row(row, head, batch).iter().enumerate().map(logit).collect();
        match softmax(p, &logits, x.get("sinks").map(|sinks| sinks.values[head]), 0) {
            Some(weights) => values.extend(weights.probabilities()),
            // A fully masked row with no sink is outside the contract.
            None => values.extend(std::iter::repeat_n(Approx::ANY, keys)),
        }
    }
    Expected::within(a.ty, a.shape, values)
}
