//! The cross-entropy loss, and the gradients of it, of SOFT_MAX and of RMS_NORM.

use super::logits::probabilities;
use super::norms::{eps, inverse_rms, mean};
use super::types::{FLOATS, exactly};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor};
use crate::op::{Definition, Draw, Expected, Inputs, Key, MODERATE_FAMILIES};

pub fn ops() -> Vec<Definition> {
    vec![rms_norm_back(), soft_max_back(), cross_entropy(), cross_entropy_back()]
}

/// An op on two tensors of one shape. `second_type` is the key of the second one's type.
fn of_pairs(name: &'static str, second_type: &str) -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell(second_type, &[Type::F32, Type::F16]),
        Key::shape("ne"),
        Key::one_of("data", &MODERATE_FAMILIES),
    ];
    Definition::new(name, keys)
}

fn row_by_row(first: &Tensor, second: &Tensor, row: impl Fn(&[f64], &[f64]) -> Vec<Approx>) -> Vec<Approx> {
    first.rows().zip(second.rows()).flat_map(|(first, second)| row(first, second)).collect()
}

fn products<'a>(left: &'a [f64], right: &'a [f64]) -> impl ExactSizeIterator<Item = Approx> + 'a {
    left.iter().zip(right).map(|(&left, &right)| Approx::exact(left) * right)
}

/// With `r` the inverse root mean square of x: `r (dy - x r^2 mean(x dy))`.
fn rms_norm_back() -> Definition {
    of_pairs("RMS_NORM_BACK", "type_x")
        .key(eps())
        .inputs(&["dy", "x"], |c, draw| {
            Inputs::new("dy", draw.tensor(c.ty("type"), c.shape("ne"), "uniform"))
                .with("x", draw.tensor(c.ty("type_x"), c.shape("ne"), c.word("data")))
        })
        .call(|c, g| g.op("ggml_rms_norm_back", args![g.input("dy"), g.input("x"), c.real("eps")]))
        .reference(|c, inputs, p| {
            let (dy, eps) = (&inputs["dy"], c.real("eps"));
            let values = row_by_row(dy, &inputs["x"], |dy, x| {
                let scale = inverse_rms(p, &exactly(x), eps);
                let along_x = mean(p, products(x, dy)) * scale * scale;
                dy.iter().zip(x).map(|(&dy, &x)| (Approx::exact(dy) - along_x * x) * scale).collect()
            });
            Expected::within(dy.ty, dy.shape, values)
        })
        .may_alias("dy")
        .may_alias_if("x", |c| c.ty("type") == c.ty("type_x"))
}

/// `scale y (dy - y . dy)`. A mask is added to the logits, so its slope has no part in the gradient.
fn soft_max_back() -> Definition {
    of_pairs("SOFT_MAX_BACK", "type_y")
        .key(Key::cell("max_bias", &[0.0_f32, 8.0]))
        .key(Key::real("scale", &[1.0, 0.125]).or_within(-2.0..=2.0))
        .has_inplace_form()
        .inputs(&["dy", "y"], |c, draw| {
            // Rows add up to 1 on average, and a masked key has no weight.
            let most = 2.5 / c.shape("ne")[0] as f64;
            let y =
                draw.each(c.ty("type_y"), c.shape("ne"), |draw, _| draw.between(-most / 8.0, most).max(0.0));
            Inputs::new("dy", draw.tensor(c.ty("type"), c.shape("ne"), c.word("data"))).with("y", y)
        })
        .call(|c, g| {
            g.op(
                "ggml_soft_max_ext_back",
                args![g.input("dy"), g.input("y"), c.real("scale"), c.real("max_bias")],
            )
        })
        .reference(|c, x, _| {
            let (dy, scale) = (&x["dy"], c.real("scale"));
            let values = row_by_row(dy, &x["y"], |dy, y| {
                let average = Approx::sum(products(y, dy));
                dy.iter().zip(y).map(|(&dy, &y)| (Approx::exact(dy) - average) * y * scale).collect()
            });
            Expected::within(dy.ty, dy.shape, values)
        })
        .may_alias("dy")
        .may_alias_if("y", |c| c.ty("type") == c.ty("type_y"))
}

/// Each row of labels adds up to 1.
fn logits_and_labels(case: &Case, draw: &mut Draw) -> Inputs {
    let shape = case.shape("ne");
    let (classes, is_one_hot) = (shape[0], case.flag("one_hot"));
    let mut labels = vec![0.0; shape.iter().product()];
    for row in labels.chunks_mut(classes) {
        if !is_one_hot {
            row.fill_with(|| draw.between(-0.25, 1.0).max(0.0));
        }
        row[draw.below(classes)] = 1.0;
        let total: f64 = row.iter().sum();
        row.iter_mut().for_each(|label| *label /= total);
    }
    Inputs::new("logits", draw.tensor(case.ty("type"), shape, case.word("data")))
        .with("labels", Tensor::from_values(case.ty("type_labels"), shape, &labels))
}

fn of_labels(name: &'static str) -> Definition {
    of_pairs(name, "type_labels")
        .key(Key::one_of("one_hot", &[false, false, true]))
        .require("there are at least two classes", |c| c.shape("ne")[0] > 1)
}

fn log_softmax(p: &Precision, logits: &[f64]) -> Vec<Approx> {
    let top = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let shifted: Vec<Approx> = logits.iter().map(|&logit| Approx::exact(logit) - top).collect();
    let log_total = p.log(Approx::sum(shifted.iter().map(|&logit| p.exp(logit))));
    shifted.into_iter().map(|logit| logit - log_total).collect()
}

/// The mean over the rows of `-labels . log softmax(logits)`.
fn cross_entropy() -> Definition {
    of_labels("CROSS_ENTROPY_LOSS")
        .inputs(&["logits", "labels"], logits_and_labels)
        .call(|_, g| g.op("ggml_cross_entropy_loss", args![g.input("logits"), g.input("labels")]))
        .reference(|_, x, p| {
            let logits = &x["logits"];
            let terms = row_by_row(logits, &x["labels"], |logits, labels| {
                log_softmax(p, logits).into_iter().zip(labels).map(|(log, &label)| log * label).collect()
            });
            let loss = -Approx::sum(terms) * p.divide(1.0, logits.rows().len() as f64);
            Expected::within(logits.ty, [1; 4], vec![loss])
        })
}

/// `(softmax(logits) - labels) dloss / rows`.
fn cross_entropy_back() -> Definition {
    of_labels("CROSS_ENTROPY_LOSS_BACK")
        .inputs(&["logits", "labels", "dloss"], |c, draw| {
            logits_and_labels(c, draw).with("dloss", draw.uniform(Type::F32, [1; 4], -3.0, 3.0))
        })
        .call(|_, g| {
            g.op(
                "ggml_cross_entropy_loss_back",
                args![g.input("dloss"), g.input("logits"), g.input("labels")],
            )
        })
        .reference(|_, x, p| {
            let logits = &x["logits"];
            let gain = p.divide(x["dloss"].values[0], logits.rows().len() as f64);
            let values = row_by_row(logits, &x["labels"], |logits, labels| {
                let weights = probabilities(p, &exactly(logits));
                weights.into_iter().zip(labels).map(|(weight, &label)| (weight - label) * gain).collect()
            });
            Expected::within(logits.ty, logits.shape, values)
        })
}

#[cfg(test)]
mod tests {
    use super::super::worked::{assert_close, evaluate};

    const X: [f64; 6] = [0.5, -1.25, 2.0, 0.75, 1.5, -0.25];
    const DY: [f64; 6] = [1.0, -2.0, 0.5, 3.0, 0.25, -1.5];
    const LABELS: [f64; 6] = [0.25, 0.0, 0.75, 0.5, 0.375, 0.125];

    /// The gradient at `X` of `forward . dy`, by central differences.
    fn slopes(dy: &[f64], forward: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
        const STEP: f64 = 1.0 / 4096.0;
        let moved = |index: usize, by: f64| -> f64 {
            let mut x = X;
            x[index] += by;
            forward(&x).iter().zip(dy).map(|(y, dy)| y * dy).sum()
        };
        (0..X.len()).map(|index| (moved(index, STEP) - moved(index, -STEP)) / (2.0 * STEP)).collect()
    }

    #[test]
    fn rms_norm_back_is_the_gradient_of_rms_norm() {
        let want = slopes(&DY, |x| evaluate("RMS_NORM(ne=[3,2,1,1],eps=0.5)", &[("a", x)]));
        assert_close(
            &evaluate("RMS_NORM_BACK(ne=[3,2,1,1],eps=0.5)", &[("dy", &DY), ("x", &X)]),
            &want,
            1e-6,
        );
    }

    #[test]
    fn soft_max_back_is_the_gradient_of_soft_max() {
        let forward = |x: &[f64]| evaluate("SOFT_MAX(ne=[3,2,1,1],scale=0.75)", &[("a", x)]);
        let got = evaluate("SOFT_MAX_BACK(ne=[3,2,1,1],scale=0.75)", &[("dy", &DY), ("y", &forward(&X))]);
        assert_close(&got, &slopes(&DY, forward), 1e-6);
    }

    #[test]
    fn cross_entropy_back_is_the_gradient_of_the_loss() {
        let want = slopes(&[3.0], |x| {
            evaluate("CROSS_ENTROPY_LOSS(ne=[3,2,1,1])", &[("logits", x), ("labels", &LABELS)])
        });
        let given: [(_, &[f64]); 3] = [("logits", &X), ("labels", &LABELS), ("dloss", &[3.0])];
        assert_close(&evaluate("CROSS_ENTROPY_LOSS_BACK(ne=[3,2,1,1])", &given), &want, 1e-6);
    }

    #[test]
    fn equal_logits_lose_the_logarithm_of_the_classes() {
        let got = evaluate("CROSS_ENTROPY_LOSS(ne=[3,2,1,1])", &[("logits", &[7.0; 6]), ("labels", &LABELS)]);
        assert_close(&got, &[3.0_f64.ln()], 1e-12);
    }
}
