//! Hyper-connections, which keep several residual streams: how to mix them, and the mixing.

use semver::Version;

use super::logits::probabilities;
use crate::args;
use crate::formats::Type::F32;
use crate::numbers::{Approx, Precision, U, gamma};
use crate::op::{Definition, Expected, Inputs, Key, MODERATE_FAMILIES};

/// The only number of streams that DSV4_HC_COMB takes.
const STREAMS: usize = 4;
/// The logits follow the weights of the other two ops.
const FIRST_LOGIT: usize = 2 * STREAMS;
const MIXES: usize = FIRST_LOGIT + STREAMS * STREAMS;

pub fn ops() -> Vec<Definition> {
    vec![comb(), pre(), post()]
}

fn comb() -> Definition {
    let keys = [
        Key::size("tokens"),
        Key::int("iterations", 1..=20),
        Key::real("eps", &[1e-6, 1e-3, 0.1]),
        Key::real("most_logit", &[3.0, 80.0, 1.0]),
        Key::int("spare_scales", 0..=2).quiet(),
    ];
    Definition::new("DSV4_HC_COMB", keys)
        .cost(|c| c.volume() * (MIXES + 2 * c.size("iterations")))
        .inputs(&["mixes", "scale", "base"], |c, draw| {
            let most = f64::from(c.real("most_logit"));
            Inputs::new("mixes", draw.uniform(F32, [MIXES, c.size("tokens"), 1, 1], -most, most))
                .with("scale", draw.uniform(F32, [3 + c.size("spare_scales"), 1, 1, 1], -2.0, 2.0))
                .with("base", draw.uniform(F32, [MIXES, 1, 1, 1], -2.0, 2.0))
        })
        .call(|c, g| {
            let [mixes, scale, base] = ["mixes", "scale", "base"].map(|name| g.input(name));
            g.op("ggml_dsv4_hc_comb", args![mixes, scale, base, c.real("eps"), c.int("iterations")])
        })
        .reference(|c, x, p| {
            let (scale, eps, iterations) = (x["scale"].values[2], c.real("eps"), c.size("iterations"));
            let matrices = x["mixes"].rows().flat_map(|mixes| {
                let terms = mixes.iter().zip(&x["base"].values).skip(FIRST_LOGIT);
                let logits: Vec<Approx> =
                    terms.map(|(&mix, &base)| Approx::exact(mix) * scale + base).collect();
                let weights = logits.chunks(STREAMS).flat_map(|row| probabilities(p, row));
                let matrix: Vec<Approx> = weights.map(|weight| weight + eps).collect();
                sinkhorn(p, &matrix, eps.into(), 2 * iterations - 1)
            });
            Expected::within(F32, [STREAMS, STREAMS, c.size("tokens"), 1], matrices.collect())
        })
}

/// Divides the columns and the rows in turn by their sums plus `eps`.
///
/// A running error would double with each pass. But the result is the matrix times a factor for each
/// row and column, and a new factor is the inverse of a sum of positive terms. So its relative error is
/// at most the worst of the factors before it, plus that of the matrix and of the pass itself.
fn sinkhorn(p: &Precision, matrix: &[Approx], eps: f64, passes: usize) -> Vec<Approx> {
    let mut values: Vec<f64> = matrix.iter().map(|element| element.value).collect();
    for pass in 0..passes {
        let (between, along) = if pass % 2 == 0 { (1, STREAMS) } else { (STREAMS, 1) };
        for line in 0..STREAMS {
            let places: [usize; STREAMS] = std::array::from_fn(|index| line * between + index * along);
            let total = eps + places.iter().map(|&place| values[place]).sum::<f64>();
            places.iter().for_each(|&place| values[place] /= total);
        }
    }
    let of_input = matrix.iter().map(|element| element.error / element.value).fold(0.0, f64::max);
    let of_matrix = of_input + passes as f64 * U;
    let of_pass = (STREAMS as f64 + 2.0 * p.ulps.divide) * U;
    let relative = gamma(1.0, of_matrix + 2.0 * passes as f64 * (of_matrix + of_pass));
    values.into_iter().map(|value| Approx::exact(value).rounded(relative)).collect()
}

fn of_streams(name: &'static str, mode: Key) -> Definition {
    let keys = [
        mode,
        Key::size("width"),
        // Models have four streams, and some backends take no other number.
        Key::count("streams", &[1, 2, 3, 4, 4, 4, 4, 5, 8, 9]).typically(4_i64),
        Key::size("tokens").typically(3_i64),
        Key::one_of("data", &MODERATE_FAMILIES),
    ];
    Definition::new(name, keys)
        .require("`streams` is at least 1", |c| c.int("streams") > 0)
        .cost(|c| c.volume() * c.size("streams"))
}

/// A weighted sum of the streams. When `gated`, each element has its own weight, through a sigmoid.
fn pre() -> Definition {
    of_streams("DSV4_HC_PRE", Key::cell("gated", &[false, true]))
        .key(Key::real("scale", &[1.0, 0.25]).or_within(-2.0..=2.0))
        .adjust(|c| {
            if !c.flag("gated") {
                c.set("scale", 1.0);
            }
        })
        .require("`scale` needs `gated=1`", |c| c.flag("gated") || c.real("scale") == 1.0)
        .inputs(&["x", "weights"], |c, draw| {
            let [width, streams, tokens] = ["width", "streams", "tokens"].map(|key| c.size(key));
            let weights = if c.flag("gated") { [width, streams, tokens, 1] } else { [streams, tokens, 1, 1] };
            Inputs::new("x", draw.tensor(F32, [width, streams, tokens, 1], "uniform"))
                .with("weights", draw.tensor(F32, weights, c.word("data")))
        })
        .call(|c, g| match (g.input("x"), g.input("weights")) {
            (x, gate) if c.flag("gated") => g.op("ggml_dsv4_hc_pre_gated", args![x, gate, c.real("scale")]),
            (x, weights) => g.op("ggml_dsv4_hc_pre", args![x, weights]),
        })
        .reference(|c, inputs, p| {
            let (x, weights, is_gated, scale) =
                (&inputs["x"], &inputs["weights"], c.flag("gated"), c.real("scale"));
            let [width, streams, tokens, _] = x.shape;
            Expected::each(F32, [width, tokens, 1, 1], |[i, token, ..]| {
                let terms = (0..streams).map(|stream| {
                    let weight = if is_gated {
                        p.sigmoid(weights.at([i, stream, token, 0]).into())
                    } else {
                        weights.at([stream, token, 0, 0]).into()
                    };
                    weight * x.at([i, stream, token, 0])
                });
                Approx::sum(terms) * scale
            })
        })
}

/// Each stream gets a share of `x`, and a mix of the residual streams or, without `comb`, its own.
fn post() -> Definition {
    of_streams("DSV4_HC_POST", Key::cell("comb", &[false, true]))
        .since(|c| (!c.has("comb")).then_some(Version::new(0, 26, 0)))
        .inputs(&["x", "residual", "post", "comb"], |c, draw| {
            let [width, streams, tokens] = ["width", "streams", "tokens"].map(|key| c.size(key));
            Inputs::new("x", draw.tensor(F32, [width, tokens, 1, 1], c.word("data")))
                .with("residual", draw.tensor(F32, [width, streams, tokens, 1], c.word("data")))
                .with("post", draw.tensor(F32, [streams, tokens, 1, 1], "uniform"))
                .with(
                    "comb",
                    c.has("comb").then(|| draw.tensor(F32, [streams, streams, tokens, 1], "uniform")),
                )
        })
        .call(|_, g| {
            g.op(
                "ggml_dsv4_hc_post",
                args![g.input("x"), g.input("residual"), g.input("post"), g.optional("comb")],
            )
        })
        .reference(|_, inputs, _| {
            let (x, residual, post, comb) =
                (&inputs["x"], &inputs["residual"], &inputs["post"], inputs.get("comb"));
            Expected::each(F32, residual.shape, |[i, to, token, _]| {
                let share = Approx::exact(x.at([i, token, 0, 0])) * post.at([to, token, 0, 0]);
                let stream = |from| Approx::exact(residual.at([i, from, token, 0]));
                match comb {
                    None => share + stream(to),
                    Some(comb) => {
                        let mixed =
                            (0..comb.shape[1]).map(|from| stream(from) * comb.at([to, from, token, 0]));
                        Approx::sum(mixed.chain([share]))
                    }
                }
            })
        })
}

#[cfg(test)]
mod tests {
    use super::super::worked::{assert_close, evaluate};

    #[test]
    fn many_iterations_make_the_mix_doubly_stochastic_and_one_only_its_columns() {
        let sums = |iterations: usize| {
            let mix = evaluate(&format!("DSV4_HC_COMB(iterations={iterations},eps=1e-12,most_logit=1)"), &[]);
            let rows: Vec<f64> = mix.chunks(4).map(|row| row.iter().sum()).collect();
            let columns: Vec<f64> = (0..4).map(|column| mix.iter().skip(column).step_by(4).sum()).collect();
            assert_close(&columns, &[1.0; 4], 1e-9);
            rows.iter().map(|sum| (sum - 1.0).abs()).fold(0.0, f64::max)
        };
        assert!(sums(1) > 1e-2 && sums(200) < 1e-9);
    }

    #[test]
    fn pre_weighs_the_streams() {
        let x: (_, &[f64]) = ("x", &[1.0, 2.0, 10.0, 20.0]);
        assert_eq!(evaluate("DSV4_HC_PRE(width=2,streams=2)", &[x, ("weights", &[3.0, 0.5])]), [8.0, 16.0]);
        let gated = evaluate("DSV4_HC_PRE(gated=1,width=2,streams=2,scale=4)", &[x, ("weights", &[0.0; 4])]);
        assert_eq!(gated, [22.0, 44.0]);
    }

    #[test]
    fn post_reads_comb_by_destination_and_then_source() {
        let given: [(_, &[f64]); 4] = [
            ("x", &[100.0]),
            ("residual", &[1.0, 10.0]),
            ("post", &[1.0, 2.0]),
            ("comb", &[1.0, 2.0, 3.0, 4.0]),
        ];
        assert_eq!(evaluate("DSV4_HC_POST(comb=1,streams=2)", &given), [131.0, 242.0]);
        assert_eq!(evaluate("DSV4_HC_POST(comb=0,streams=2)", &given[..3]), [101.0, 210.0]);
    }
}
