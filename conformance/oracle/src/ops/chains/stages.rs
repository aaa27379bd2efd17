//! The stages of chains, other than ADD and MUL by an operand.

use super::super::norms::{eps, rms_normalised};
use super::super::types::exactly;
use super::chain::{Chain, replacing};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor, U};
use crate::op::{Axis, Definition, Expected, Key};

/// Enough for a chain to be longer than any that a backend fuses.
const TERMS: [&str; 10] = ["t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8", "t9"];

fn mapped(mut flow: Expected, function: impl Fn(Approx) -> Approx) -> Expected {
    flow.values.iter_mut().for_each(|x| *x = function(*x));
    flow
}

impl Chain {
    pub fn unary(self, function: &'static str, reference: fn(&Precision, Approx) -> Approx) -> Self {
        self.stage(
            move |_, g, joint| joint.call(g, function, Vec::new()),
            move |_, _, p, flow| mapped(flow, |x| reference(p, x)),
        )
    }

    /// Backends fuse a SCALE only if it has no bias.
    pub fn scale(self, scale: &'static str, bias: &'static str) -> Self {
        self.with(|op| {
            op.key(Key::real(scale, &[2.0, 30.0, 0.02]).or_within(-4.0..=4.0))
                .key(Key::real(bias, &[0.0, 0.7, 0.0]).quiet())
        })
        .stage(
            move |c, g, joint| joint.call(g, "ggml_scale_bias", args![c.real(scale), c.real(bias)]),
            move |c, _, _, flow| {
                let (scale, bias) = (c.real(scale), c.real(bias));
                mapped(flow, |x| x * scale + bias)
            },
        )
    }

    pub fn rms_norm(self) -> Self {
        self.with(|op| op.key(eps())).stage(
            |c, g, joint| joint.call(g, "ggml_rms_norm", args![c.real("eps")]),
            |c, _, p, flow| {
                let eps = c.real("eps");
                let rows = flow.values.chunks(flow.shape[0]).flat_map(|row| rms_normalised(p, row, eps));
                Expected::within(flow.ty, flow.shape, rows.collect())
            },
        )
    }

    /// As many ADDs as `terms` says, each of a dense operand of the same shape.
    pub fn more_terms(self) -> Self {
        let flow = self.flow;
        let names = |case: &Case| TERMS.into_iter().take(case.size("terms"));
        self.with(|op| {
            op.key(Key::int("terms", 0..=TERMS.len() as i64))
                .require("`terms` is at most 10", |c| c.size("terms") <= TERMS.len())
                .cost(|c| c.volume() * (2 + c.size("terms")) / 2)
        })
        .draws(&[], move |c, draw, inputs| {
            names(c)
                .fold(inputs, |inputs, name| inputs.with(name, draw.tensor(flow(c).0, flow(c).1, "uniform")))
        })
        .stage(
            move |c, g, joint| {
                names(c).fold(joint.slot, |sum, name| g.call("ggml_add", args![sum, g.input(name)]))
            },
            move |c, x, _, flow| {
                names(c).fold(flow, |mut sum, name| {
                    sum.values.iter_mut().zip(&x[name].values).for_each(|(sum, &term)| *sum = *sum + term);
                    super::chain::stored(sum)
                })
            },
        )
    }

    /// The op of `rope`, whose keys and operands the chain has.
    pub fn rope(self, mut rope: Definition) -> Self {
        let (call, reference) = rope.take_steps();
        self.stage(
            move |c, g, joint| g.with_input("a", joint.slot, |g| call(c, g)),
            move |c, x, p, flow| {
                let values: Vec<f64> = flow.values.iter().map(|x| x.value).collect();
                let mut rotated =
                    reference(c, &replacing(x, "a", Tensor::from_values(flow.ty, flow.shape, &values)), p);
                // An output is two inputs of its row, each times at most the gain, which YaRN may raise.
                let yarn = 1.0 + 0.1 * libm::log(c.real("freq_scale").into()).abs();
                let gain = 2.0 * (f64::from(c.real("attn_factor")).abs() * yarn).max(1.0);
                for (row, before) in
                    rotated.values.chunks_mut(flow.shape[0]).zip(flow.values.chunks(flow.shape[0]))
                {
                    let doubt = before.iter().map(|x| x.rounded(U).error).fold(0.0, f64::max);
                    row.iter_mut().for_each(|x| *x = x.widened(gain * doubt));
                }
                Expected::within(flow.ty, flow.shape, rotated.values)
            },
        )
    }

    /// Writes each token's heads as one row of a cache that has `spare` more.
    pub fn into_cache(self) -> Self {
        let flow = self.flow;
        self.with(|op| {
            op.key(Key::cell("type_cache", &[Type::F32, Type::F16]))
                .key(Key::one_of("type_ids", &[Type::I64, Type::I64, Type::I32]))
                .key(Key::int("spare", 0..=3))
                .writes("cache")
                .axes([])
        })
        .unaliased()
        .draws(&["cache", "ids"], move |c, draw, inputs| {
            let [width, heads, tokens, batches] = flow(c).1;
            let rows = tokens + c.size("spare");
            let ids: Vec<f64> = draw.distinct(tokens, rows).into_iter().map(|row| row as f64).collect();
            inputs
                .with("cache", draw.tensor(c.ty("type_cache"), [width * heads, rows, 1, batches], "uniform"))
                .with("ids", Tensor::from_values(c.ty("type_ids"), [tokens, 1, 1, 1], &ids))
        })
        .stage(
            move |c, g, joint| {
                let (ty, [width, heads, tokens, batches]) = flow(c);
                let (row, batch) = (ty.row_bytes(width * heads), ty.row_bytes(width * heads * tokens));
                let view =
                    args![joint.slot, width * heads, tokens, 1_usize, batches, row, batch, batch, 0_usize];
                let rows = g.call("ggml_view_4d", view);
                g.call("ggml_set_rows", args![g.input("cache"), rows, g.input("ids")])
            },
            |_, x, _, flow| {
                let (cache, ids) = (&x["cache"], &x["ids"].values);
                let [width, rows, ..] = cache.shape;
                let mut values = exactly(&cache.values);
                for (number, row) in flow.values.chunks(width).enumerate() {
                    let target = ids[number % ids.len()] as usize + rows * (number / ids.len());
                    values[target * width..][..width].copy_from_slice(row);
                }
                Expected::within(cache.ty, cache.shape, values)
            },
        )
    }

    /// Adds up dimension 1, as a model adds up its experts: a view of each, and a chain of ADDs.
    pub fn sum_of_views(self) -> Self {
        let flow = self.flow;
        self.unaliased()
            .with(|op| {
                op.axes([Axis::new("ne", 2, 1).at(2, &["a", "w"]).only_if(|c| c.option("miss").is_none())])
            })
            .stage(
                move |c, g, joint| {
                    let (ty, [width, experts, tokens, _]) = flow(c);
                    let row = ty.row_bytes(width);
                    let views: Vec<_> = (0..experts)
                        .map(|expert| {
                            g.call(
                                "ggml_view_2d",
                                args![joint.slot, width, tokens, row * experts, row * expert],
                            )
                        })
                        .collect();
                    views[1..].iter().fold(views[0], |sum, &view| g.call("ggml_add", args![sum, view]))
                },
                |_, _, _, flow| {
                    let [width, experts, tokens, _] = flow.shape;
                    Expected::each(flow.ty, [width, tokens, 1, 1], |[i, token, ..]| {
                        Approx::sum(
                            (0..experts).map(|expert| flow.values[i + width * (expert + experts * token)]),
                        )
                    })
                },
            )
    }

    /// Copies the states of GATED_DELTA_NET into a cache. Its outputs are read through a view.
    pub fn states_into_cache(self) -> Self {
        let flow = self.flow;
        let cache_shape = move |case: &Case| {
            let [size, heads, tokens, sequences] = flow(case).1;
            [size * size * heads, sequences, tokens.min(case.size("snapshots")), 1]
        };
        self.with(|op| op.writes("cache").axes([]))
            .draws(&["cache"], move |c, draw, inputs| {
                inputs.with("cache", draw.tensor(Type::F32, cache_shape(c), "uniform"))
            })
            .stage(
                move |c, g, joint| {
                    let (outputs, [length, sequences, slots, _]) =
                        (flow(c).1.iter().product(), cache_shape(c));
                    let [state, slot, offset] =
                        [length, length * sequences, outputs].map(|n| Type::F32.row_bytes(n));
                    let view = g.call("ggml_view_1d", args![joint.slot, outputs, 0_usize]);
                    let read = g.call("ggml_cont", args![view]);
                    g.also_output(read);
                    let states = g.call(
                        "ggml_view_3d",
                        args![joint.slot, length, sequences, slots, state, slot, offset],
                    );
                    g.call("ggml_cpy", args![states, g.input("cache")])
                },
                move |c, x, _, result| {
                    let (outputs, states) = result.values.split_at(flow(c).1.iter().product());
                    let cache = &x["cache"];
                    Expected::within(cache.ty, cache.shape, states[..cache.values.len()].to_vec())
                        .then(Expected::within(result.ty, [outputs.len(), 1, 1, 1], outputs.to_vec()))
                },
            )
    }
}
