//! Ops that carry a state from each token to the next, and the triangular solve of their chunked forms.
//!
//! Each bound is a running error. It stays small because the inputs are contractive: what a step feeds
//! back of an error is at most what its decay takes away, or nearly so over the whole sequence.
//!
//! - `sizes=model` has the head and state sizes that GPU kernels are written for.
//! - `memory=long` has decays so near 1 that the first state still shows after a chunk of 64 tokens.
//! - `snapshots` is how many states are returned, from the last token backwards.
//! - `rates` and `gates` give one decay to each head, or one to each element of a row.
//!
//! A snapshot from before the first token is not judged in SSM_SCAN, and must be left unwritten in GATED_DELTA_NET.
//! With more tokens than snapshots, GATED_DELTA_NET may leave all but the last state unwritten, as ggml 1.0 allows.

mod chunks;
mod delta_net;
mod linear_attention;
mod solve;
mod state_space;
#[cfg(test)]
mod tests;

pub use delta_net::value_shape;

use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, Key, Load};

pub fn ops() -> Vec<Definition> {
    let families = linear_attention::ops().into_iter().chain(delta_net::ops());
    families.chain([state_space::op(), solve::op()]).collect()
}

/// Many kernels are written for the sizes that models have, so those are a cell of their own.
fn sizes() -> Key {
    Key::cell("sizes", &["any", "model"])
}

fn has_model_sizes(case: &Case) -> bool {
    case.word("sizes") == "model"
}

/// The side of a head's square state.
fn head_size(model_unit: usize) -> Key {
    Key::size("head_size").multiple_of(move |c| if has_model_sizes(c) { model_unit } else { 1 }).at_most(128)
}

/// With a long memory, the first state still shows after a chunk of tokens.
fn memory() -> Key {
    Key::one_of("memory", &["short", "long"])
}

fn has_long_memory(case: &Case) -> bool {
    case.word("memory") == "long"
}

fn snapshots() -> Key {
    Key::count("snapshots", &[1, 1, 1, 2, 3, 5]).typically(2_i64)
}

/// A step costs less than an element. The large states of models get more, or none would see a second token.
fn cost(case: &Case, states: usize, tokens: usize) -> usize {
    states.saturating_mul(tokens + 2) / if has_model_sizes(case) { 12 } else { 3 }
}

fn signed(draw: &mut Draw, shape: Shape, most: f64) -> Tensor {
    draw.uniform(Type::F32, shape, -most, most)
}

/// The most that the elements of a row may be, for its squared length to be `squared_length` on average.
fn spread(squared_length: f64, elements: usize) -> f64 {
    (3.0 * squared_length / elements as f64).sqrt()
}

fn dot(state: &[Approx], vector: &[f64]) -> Approx {
    Approx::sum(state.iter().zip(vector).map(|(&state, &factor)| state * factor))
}

/// Lets the data repeat along the heads. The result holds the outputs and then the states, each with its heads
/// at another stride, so with a period the two are read through views. `scan` gives their sizes.
fn repeating_heads(mut op: Definition, scan: fn(&Case) -> Scan, axes: Vec<Axis>) -> Definition {
    let (call, reference) = op.take_steps();
    let has_period = |case: &Case| case.get("period").is_some_and(|period| period.ints() != [0]);
    let shapes = move |case: &Case| {
        let Scan { outputs: outputs @ [_, heads, _, sequences], state_length, snapshots } = scan(case);
        [outputs, [state_length, heads, sequences * snapshots, 1]]
    };
    op.axes(axes)
        .load(move |c| {
            let [outputs, states] = shapes(c).map(|shape| shape.iter().map(|n| *n as f64).product::<f64>());
            let steps = states * scan(c).outputs[2] as f64;
            Load {
                input_bytes: 20.0 * outputs + 4.0 * states,
                output_bytes: 8.0 * (outputs + states),
                products: 2.0 * steps,
                is_row_by_row: true,
            }
        })
        .call(move |c, g| {
            let (result, mut offset) = (call(c, g), 0);
            if !has_period(c) {
                return result;
            }
            let [outputs, states] = shapes(c).map(|[n0, n1, n2, n3]| {
                let [nb1, nb2, nb3, size] =
                    [n0, n0 * n1, n0 * n1 * n2, n0 * n1 * n2 * n3].map(|count| 4 * count);
                offset += size;
                g.call("ggml_view_4d", args![result, n0, n1, n2, n3, nb1, nb2, nb3, offset - size])
            });
            g.also_output(states);
            outputs
        })
        .reference(move |c, x, p| {
            let (mut result, [outputs, states]) = (reference(c, x, p), shapes(c));
            if !has_period(c) {
                return result;
            }
            let last = result.values.split_off(outputs.iter().product());
            Expected::within(Type::F32, outputs, result.values).then(Expected::within(
                Type::F32,
                states,
                last,
            ))
        })
}

#[derive(Clone, Copy)]
struct Place {
    head: usize,
    token: usize,
    sequence: usize,
}

impl Place {
    fn row(self, tensor: &Tensor) -> &[f64] {
        tensor.row(self.head, self.token, self.sequence)
    }
}

/// The result that all of these ops share: the outputs, then the states, from the last one backwards.
struct Scan {
    /// `[outputs of a head, heads, tokens, sequences]`.
    outputs: Shape,
    /// Of one head.
    state_length: usize,
    snapshots: usize,
}

impl Scan {
    /// `step` changes a head's state and fills its outputs. A snapshot from before the first token is undefined.
    fn run(
        &self,
        initial: &Tensor,
        initial_of: impl Fn(usize) -> usize,
        mut step: impl FnMut(Place, &mut [Approx], &mut [Approx]),
    ) -> Vec<Approx> {
        let ([width, heads, tokens, sequences], length) = (self.outputs, self.state_length);
        let output_count = self.outputs.iter().product();
        let mut result = vec![Approx::ANY; output_count + self.snapshots * sequences * heads * length];
        let (outputs, snapshots) = result.split_at_mut(output_count);
        for sequence in 0..sequences {
            for head in 0..heads {
                let first = (head + heads * initial_of(sequence)) * length;
                let mut state = super::types::exactly(&initial.values[first..][..length]);
                for token in 0..tokens {
                    let output =
                        &mut outputs[(head + heads * (token + tokens * sequence)) * width..][..width];
                    step(Place { head, token, sequence }, &mut state, output);
                    let age = tokens - 1 - token;
                    if age < self.snapshots {
                        snapshots[(head + heads * (sequence + sequences * age)) * length..][..length]
                            .copy_from_slice(&state);
                    }
                }
            }
        }
        result
    }
}
