//! One step of an optimiser, which changes the weights and its own state in place.

use ggml_harness_vocabulary::Slot;

use super::types::FLOATS;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Tensor};
use crate::op::{Definition, Draw, Expected, Graph, Inputs, Key, MODERATE_FAMILIES};

/// In the order of ggml's parameter tensors. A correction is `1 / (1 - beta^t)` at step `t`.
const SGD: [&str; 2] = ["rate", "decay"];
const ADAMW: [&str; 7] = ["rate", "beta1", "beta2", "eps", "decay", "correction1", "correction2"];

pub fn ops() -> Vec<Definition> {
    vec![sgd(), adamw()]
}

/// The keys that an op's operand `parameters` holds.
pub(crate) fn parameter_order(op: &str) -> &'static [&'static str] {
    if op == "OPT_STEP_SGD" { &SGD } else { &ADAMW }
}

fn optimiser(name: &'static str) -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("type_grad", &FLOATS),
        Key::shape("ne"),
        Key::one_of("data", &MODERATE_FAMILIES),
        Key::real("rate", &[1.0, 1e-3, 0.3]).or_within(0.01..=1.0),
        Key::real("decay", &[0.0, 0.01, 0.4]).or_within(0.0..=1.0),
    ];
    Definition::new(name, keys).writes("a")
}

fn operands(case: &Case, draw: &mut Draw, parameters: &[&str]) -> Inputs {
    let values: Vec<f64> = parameters.iter().map(|key| case.real(key).into()).collect();
    Inputs::new("a", draw.tensor(case.ty("type"), case.shape("ne"), "uniform"))
        .with("grad", draw.tensor(case.ty("type_grad"), case.shape("ne"), case.word("data")))
        .with("parameters", Tensor::from_values(Type::F32, [values.len(), 1, 1, 1], &values))
}

fn trained_weights(graph: &mut Graph) -> Slot {
    graph.call("ggml_set_param", args![graph.input("a")]);
    graph.input("a")
}

/// The weights decay, then move against `directions`.
fn stepped(case: &Case, a: &Tensor, directions: impl Iterator<Item = Approx>) -> Expected {
    let rate = Approx::from(case.real("rate"));
    let kept = -(rate * case.real("decay")) + 1.0;
    let values = a.values.iter().zip(directions).map(|(&weight, direction)| kept * weight - rate * direction);
    Expected::within(a.ty, a.shape, values.collect())
}

fn sgd() -> Definition {
    optimiser("OPT_STEP_SGD")
        .inputs(&["a", "grad"], |c, draw| operands(c, draw, &SGD))
        .call(|_, g| {
            let a = trained_weights(g);
            g.op("ggml_opt_step_sgd", args![a, g.input("grad"), g.input("parameters")])
        })
        .reference(|c, x, _| stepped(c, &x["a"], x["grad"].values.iter().map(|&grad| grad.into())))
        .share(1)
}

/// `m` and `v` are running means of the gradient and of its square. They are the second and third outputs.
fn adamw() -> Definition {
    optimiser("OPT_STEP_ADAMW")
        .key(Key::real("beta1", &[0.5, 0.0, 0.9]).or_within(0.0..=0.99))
        .key(Key::real("beta2", &[0.5, 0.0, 0.999, 0.8]).or_within(0.0..=0.99))
        .key(Key::real("eps", &[1.0, 1e-8, 1e-3, 0.2]))
        .key(Key::real("correction1", &[1.0, 10.0, 1.7]).or_within(1.0..=5.0))
        .key(Key::real("correction2", &[1.0, 1000.0, 2.9]).or_within(1.0..=5.0))
        .inputs(&["a", "grad", "m", "v"], |c, draw| {
            let [m, root] = [(); 2].map(|()| draw.tensor(c.ty("type"), c.shape("ne"), c.word("data")));
            let squares: Vec<f64> = root.values.iter().map(|root| root * root).collect();
            operands(c, draw, &ADAMW)
                .with("m", m)
                .with("v", Tensor::from_values(root.ty, root.shape, &squares))
        })
        .writes("m")
        .writes("v")
        .call(|_, g| {
            let (a, m, v) = (trained_weights(g), g.input("m"), g.input("v"));
            g.also_output(m);
            g.also_output(v);
            g.op("ggml_opt_step_adamw", args![a, g.input("grad"), m, v, g.input("parameters")])
        })
        .reference(|c, x, p| {
            let [_, beta1, beta2, eps, _, correction1, correction2] =
                ADAMW.map(|key| Approx::from(c.real(key)));
            let updated = |moment: &str, beta: Approx, sample: fn(Approx) -> Approx| -> Vec<Approx> {
                let pairs = x[moment].values.iter().zip(&x["grad"].values);
                pairs.map(|(&old, &grad)| beta * old + (-beta + 1.0) * sample(grad.into())).collect()
            };
            let (a, m, v) =
                (&x["a"], updated("m", beta1, |grad| grad), updated("v", beta2, |grad| grad * grad));
            let directions =
                m.iter().zip(&v).map(|(&m, &v)| p.divide(m * correction1, p.sqrt(v * correction2) + eps));
            let weights = stepped(c, a, directions);
            weights.then(Expected::within(a.ty, a.shape, m)).then(Expected::within(a.ty, a.shape, v))
        })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{evaluate, expected};

    #[test]
    fn sgd_decays_then_descends() {
        assert_eq!(evaluate("OPT_STEP_SGD(rate=0.5,decay=0.25)", &[("a", &[8.]), ("grad", &[3.])]), [5.5]);
    }

    #[test]
    fn the_first_step_of_adamw_moves_a_weight_by_the_rate() {
        let case = "OPT_STEP_ADAMW(rate=0.25,beta1=0.5,beta2=0.75,eps=0,correction1=2,correction2=4)";
        let step = expected(case, &[("a", &[8.]), ("grad", &[-6.]), ("m", &[0.]), ("v", &[0.])]);
        assert_eq!(step.outputs().map(|output| output.values[0].value).collect::<Vec<_>>(), [8.25, -3., 9.]);
    }
}
