//! What the judge knows of a tensor's contents, and what an op may give for such operands.

use std::borrow::Cow;

use super::script::{Node, Value};
use crate::case::Placement;
use crate::formats::{Codebooks, Type};
use crate::numbers::{Approx, Precision, Shape, Tensor};
use crate::op::{Draw, Expected, Inputs};

/// How many ways a node that cannot be observed is moved to the ends of its bound.
const NUDGES: usize = 4;
/// Random nudges partly cancel in an op that mixes elements. In any other, a factor of 1 is exact.
const MARGIN: f64 = 2.0;
/// Up to this, a row's sum of squares stays within f32.
const LARGEST: f64 = 1e15;

/// A tensor as the backend had it. One that was not read is the reference's value, with `nudged`
/// copies that lie at the ends of its bound.
#[derive(Clone)]
pub(super) struct Known<'a> {
    pub tensor: Cow<'a, Tensor>,
    pub nudged: Vec<Tensor>,
}

pub(super) fn zeros(ty: Type, shape: Shape, codebooks: &Codebooks) -> Tensor {
    Tensor::from_bytes(ty, shape, vec![0; ty.row_bytes(shape.iter().product())], codebooks)
}

impl<'a> Known<'a> {
    pub fn exactly(tensor: Cow<'a, Tensor>) -> Self {
        Self { tensor, nudged: Vec::new() }
    }

    /// Nothing unless every element has a value and a finite bound.
    pub fn within(expected: &Expected, codebooks: &Codebooks) -> Option<Self> {
        let Expected { ty, shape, values, .. } = expected;
        if !ty.is_float() || values.is_empty() || !values.iter().all(|value| value.most().is_finite()) {
            return None;
        }
        let mut draw = Draw::new(0, codebooks);
        let mut moved = |sign: &dyn Fn(&mut Draw, f64) -> f64| {
            let step = |value: &Approx| value.error + 2.0 * ty.unit_roundoff() * value.most();
            let values: Vec<f64> =
                values.iter().map(|it| it.value + sign(&mut draw, it.value) * step(it)).collect();
            Tensor::from_values(*ty, *shape, &values)
        };
        // A wrong scale moves a whole row one way, and rounding moves each element its own way.
        let mut nudged = vec![moved(&|_, value| value.signum())];
        nudged.extend((1..NUDGES).map(|_| moved(&|draw, _| if draw.one_in(2) { 1.0 } else { -1.0 })));
        Some(Self { tensor: Cow::Owned(moved(&|_, _| 0.0)), nudged })
    }

    /// The part of this memory that `view` shows.
    pub fn seen_as(&self, view: &Value, codebooks: &Codebooks) -> Known<'static> {
        let Value { ty, shape, strides, offset, .. } = *view;
        let blocks = [shape[0] / ty.block_len(), shape[1], shape[2], shape[3]];
        let placement = Placement { block_bytes: ty.block_bytes(), blocks, strides, offset };
        let part = |whole: &Tensor| {
            if whole.shape == shape && strides.is_sorted() && placement.end() == whole.bytes.len() {
                whole.clone()
            } else {
                Tensor::from_bytes(ty, shape, placement.gather(&whole.bytes), codebooks)
            }
        };
        Known { tensor: Cow::Owned(part(&self.tensor)), nudged: self.nudged.iter().map(part).collect() }
    }
}

/// A node's operands, and for each that was not read, the same with that one nudged.
pub(super) struct Operands {
    inputs: Inputs,
    nudged: Vec<Vec<Inputs>>,
}

impl Operands {
    pub fn new(known: Vec<(&'static str, Known<'static>)>) -> Self {
        let with = |changed: &str, nudged: &Tensor| {
            known.iter().fold(Inputs::default(), |inputs, (name, known)| {
                inputs.with(name, if *name == changed { nudged } else { &known.tensor }.clone())
            })
        };
        let unread = known.iter().filter(|(_, known)| !known.nudged.is_empty());
        let nudged =
            unread.map(|(name, known)| known.nudged.iter().map(|it| with(name, it)).collect()).collect();
        let add = |inputs: Inputs, (name, known): (&'static str, Known)| {
            inputs.with(name, known.tensor.into_owned())
        };
        Self { nudged, inputs: known.into_iter().fold(Inputs::default(), add) }
    }

    /// Whether the op has a promise to keep. A chain of products can outgrow that.
    pub fn are_in_contract(&self) -> bool {
        let is_usable = |name: &str, tensor: &Tensor| {
            name == "mask"
                || tensor.ty.is_quantized()
                || tensor.values.iter().all(|value| value.abs() <= LARGEST)
        };
        self.inputs.iter().all(|(name, tensor)| is_usable(name, tensor))
    }

    pub fn are_exact(&self) -> bool {
        self.nudged.is_empty()
    }

    /// The op's own reference, widened by how far the operands that were not read can move it.
    /// An op that is judged by a predicate must meet it however they are nudged.
    pub fn expected(&self, node: &Node, precision: &Precision) -> Expected {
        let reference = |inputs: &Inputs| (node.case.op.reference)(&node.case, inputs, precision);
        let mut expected = reference(&self.inputs);
        if expected.values.is_empty() {
            expected.checks.extend(self.nudged.iter().flatten().flat_map(|inputs| reference(inputs).checks));
            return expected;
        }
        for nudges in &self.nudged {
            expected.checks.clear();
            let mut moves = vec![0.0_f64; expected.values.len()];
            for other in nudges.iter().map(reference) {
                for ((most, at), other) in moves.iter_mut().zip(&expected.values).zip(other.values) {
                    // A nudge may also end an exactness that the first bound rested on.
                    *most = most.max((other.value - at.value).abs() + (other.error - at.error).max(0.0));
                }
            }
            let row = expected.shape[0];
            for (values, moves) in expected.values.chunks_mut(row).zip(moves.chunks(row)) {
                // An element whose nudges all cancelled by chance takes its row's mean.
                let mean = moves.iter().sum::<f64>() / row as f64;
                values
                    .iter_mut()
                    .zip(moves)
                    .for_each(|(value, most)| *value = value.widened(MARGIN * most.max(mean)));
            }
        }
        expected
    }
}
