//! What the judge knows of the contents of a graph's memory.

use std::borrow::Cow;

use super::script::Value;
use crate::case::Placement;
use crate::formats::{Codebooks, Type};
use crate::judge::Operand;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Draw, Expected};

/// How many ways a node that cannot be observed is moved to the ends of its bound.
const NUDGES: usize = 4;

/// The memory that one value owns, with the fields of an [`Operand`].
#[derive(Clone)]
pub(super) struct Contents<'a> {
    pub tensor: Cow<'a, Tensor>,
    pub nudged: Vec<Tensor>,
}

pub(super) fn zeros(ty: Type, shape: Shape, codebooks: &Codebooks) -> Tensor {
    Tensor::from_bytes(ty, shape, vec![0; ty.row_bytes(shape.iter().product())], codebooks)
}

impl<'a> Contents<'a> {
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
    pub fn seen_as(&self, view: &Value, codebooks: &Codebooks) -> Operand {
        let Value { ty, shape, strides, offset, .. } = *view;
        let blocks = [shape[0] / ty.block_len(), shape[1], shape[2], shape[3]];
        let placement = Placement { block_bytes: ty.block_bytes(), blocks, strides, offset };
        let part = |whole: &Tensor| {
            if whole.shape == shape && strides.is_sorted() && placement.end() == whole.bytes.len() {
                whole.clone()
            } else {
                Tensor::from_bytes(ty, shape, placement.gather(&whole.bytes).into_owned(), codebooks)
            }
        };
        Operand { tensor: part(&self.tensor), nudged: self.nudged.iter().map(part).collect() }
    }
}
