//! The router of a mixture of experts: score the experts, take the best, and weigh them.

use ggml_harness_vocabulary::Slot;

use super::super::logits::probabilities;
use super::super::types::exactly;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor, U};
use crate::op::{Definition, Draw, Expected, Graph, Inputs, Key};

#[derive(Clone, Copy, PartialEq)]
enum Gating {
    SoftMax,
    Sigmoid,
    SqrtSoftplus,
    /// The logits choose, and the softmax is over the chosen ones.
    LateSoftMax,
}

pub fn ops() -> Vec<Definition> {
    vec![
        router("SOFT_MAX+ARGSORT+GET_ROWS", Gating::SoftMax),
        router("SIGMOID+ARGSORT+GET_ROWS", Gating::Sigmoid),
        router("SOFTPLUS+SQRT+ARGSORT+GET_ROWS", Gating::SqrtSoftplus),
        router("ARGSORT+GET_ROWS+SOFT_MAX", Gating::LateSoftMax),
    ]
}

/// `bias` moves the choice and not the weights. With `normalise` they are divided by their sum, or by
/// `least_sum` if that is more. With `read_scores` the scores are an output too.
fn router(name: &'static str, gating: Gating) -> Definition {
    let keys = [
        Key::size("experts").at_most(1024).typically(8_i64),
        Key::size("tokens").typically(3_i64),
        Key::int("used", 1..=10),
        Key::flag("bias"),
        Key::flag("normalise"),
        Key::real("least_sum", &[1.0 / 16384.0, 0.75, 1.0 / 16384.0]),
        Key::real("scale", &[1.0, 2.5]),
        Key::one_of("read_scores", &[false, false, false, true]).quiet(),
    ];
    Definition::new(name, keys)
        .adjust(|c| c.set("used", c.size("used").min(c.size("experts"))))
        .require("`used` is at most `experts`", |c| c.size("used") <= c.size("experts"))
        .sweeps(["bias", "normalise", "scale", "read_scores"])
        .cost(|c| 2 * c.volume())
        .inputs(&["logits", "bias"], inputs)
        .call(move |c, g| call(c, g, gating))
        .reference(move |c, x, p| reference(c, x, p, gating))
        .share(1)
}

/// The logits of a token are well apart, and may all be negative.
fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let (experts, tokens) = (case.size("experts"), case.size("tokens"));
    let mut logits = Vec::with_capacity(experts * tokens);
    for _ in 0..tokens {
        let least = draw.between(-6.0, 0.0);
        for rank in draw.distinct(experts, experts) {
            logits.push(least + 4.0 * (rank as f64 + draw.between(0.0, 0.5)) / experts as f64);
        }
    }
    Inputs::new("logits", Tensor::from_values(Type::F32, [experts, tokens, 1, 1], &logits))
        .with("bias", case.has("bias").then(|| draw.uniform(Type::F32, [experts, 1, 1, 1], -0.5, 0.5)))
}

fn call(case: &Case, g: &mut Graph, gating: Gating) -> Slot {
    let [experts, tokens, used] = ["experts", "tokens", "used"].map(|key| case.size(key));
    let functions: &[&str] = match gating {
        Gating::SoftMax => &["ggml_soft_max"],
        Gating::Sigmoid => &["ggml_sigmoid"],
        Gating::SqrtSoftplus => &["ggml_softplus", "ggml_sqrt"],
        Gating::LateSoftMax => &[],
    };
    let scores = functions.iter().fold(g.input("logits"), |x, function| g.call(function, args![x]));
    let merits = g.optional("bias").map_or(scores, |bias| g.call("ggml_add", args![scores, bias]));
    let chosen = g.call("ggml_argsort_top_k", args![merits, used]);
    let rows = g.call("ggml_reshape_3d", args![scores, 1_usize, experts, tokens]);
    let mut weights = g.call("ggml_get_rows", args![rows, chosen]);

    let mut by_token = |change: &dyn Fn(&mut Graph, Slot) -> Slot| {
        let rows = g.call("ggml_reshape_2d", args![weights, used, tokens]);
        let changed = change(g, rows);
        weights = g.call("ggml_reshape_3d", args![changed, 1_usize, used, tokens]);
    };
    if gating == Gating::LateSoftMax {
        by_token(&|g, rows| g.call("ggml_soft_max", args![rows]));
    }
    if case.flag("normalise") {
        by_token(&|g, rows| {
            let sums = g.call("ggml_sum_rows", args![rows]);
            let divisors = g.call("ggml_clamp", args![sums, case.real("least_sum"), f32::INFINITY]);
            g.call("ggml_div", args![rows, divisors])
        });
    }
    if case.real("scale") != 1.0 {
        weights = g.call("ggml_scale", args![weights, case.real("scale")]);
    }
    g.also_output(chosen);
    if case.flag("read_scores") {
        g.also_output(scores);
    }
    weights
}

/// The best `used`, in order. Nothing if rounding could change that order.
fn choose(merits: &[Approx], used: usize) -> Option<Vec<usize>> {
    let mut order: Vec<usize> = (0..merits.len()).collect();
    order.sort_unstable_by(|&a, &b| merits[b].value.total_cmp(&merits[a].value));
    let doubt = 2.0 * merits.iter().map(|merit| merit.rounded(U).error).fold(0.0, f64::max);
    let is_clear =
        order.windows(2).take(used).all(|pair| merits[pair[0]].value - merits[pair[1]].value > doubt);
    is_clear.then(|| order[..used].to_vec())
}

fn reference(case: &Case, x: &Inputs, p: &Precision, gating: Gating) -> Expected {
    let (logits, used, tokens) = (&x["logits"], case.size("used"), case.size("tokens"));
    let (normalises, least_sum, scale) = (case.flag("normalise"), case.real("least_sum"), case.real("scale"));
    let (mut all_weights, mut all_chosen, mut all_scores) = (Vec::new(), Vec::new(), Vec::new());
    for logits in logits.rows().map(exactly) {
        let scores = match gating {
            Gating::SoftMax => probabilities(p, &logits),
            Gating::Sigmoid => logits.iter().map(|&x| p.sigmoid(x)).collect(),
            Gating::SqrtSoftplus => logits.iter().map(|&x| p.sqrt(super::softplus(p, x))).collect(),
            Gating::LateSoftMax => logits,
        };
        let merits = match x.get("bias") {
            Some(bias) => scores.iter().zip(&bias.values).map(|(&score, &bias)| score + bias).collect(),
            None => scores.clone(),
        };
        all_scores.extend_from_slice(&scores);
        let Some(chosen) = choose(&merits, used) else {
            all_weights.extend(std::iter::repeat_n(Approx::ANY, used));
            all_chosen.extend(std::iter::repeat_n(Approx::ANY, used));
            continue;
        };
        let mut weights: Vec<Approx> = chosen.iter().map(|&expert| scores[expert]).collect();
        if gating == Gating::LateSoftMax {
            weights = probabilities(p, &weights);
        }
        let divisor = Approx::sum(weights.iter().copied()).clamp(least_sum.into(), f64::INFINITY);
        let inverse = if normalises { p.divide(1.0, divisor) } else { Approx::exact(1.0) };
        all_weights.extend(weights.iter().map(|&weight| weight * inverse * scale));
        all_chosen.extend(chosen.iter().map(|&expert| Approx::exact(expert as f64)));
    }
    let outputs = Expected::within(Type::F32, [1, used, tokens, 1], all_weights).then(Expected::within(
        Type::I32,
        [used, tokens, 1, 1],
        all_chosen,
    ));
    if case.flag("read_scores") {
        outputs.then(Expected::within(Type::F32, logits.shape, all_scores))
    } else {
        outputs
    }
}
