//! Ops that move or select elements: each is an index map, and is judged exactly.

mod padding;
mod regions;
mod tiling;
mod triangles;
mod windows;

use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor};
use crate::op::{Definition, Draw, Expected, Inputs};

/// One type of each kind that a kernel which only moves elements could take.
const MOVABLE: [Type; 4] = [Type::F32, Type::F16, Type::BF16, Type::I32];

pub fn ops() -> Vec<Definition> {
    [padding::ops(), regions::ops(), tiling::ops(), triangles::ops(), windows::ops()]
        .into_iter()
        .flatten()
        .collect()
}

/// The operand `a`, with elements that tell one another apart.
fn source(case: &Case, draw: &mut Draw, shape: Shape) -> Inputs {
    Inputs::new("a", draw.tensor(case.ty("type"), shape, "uniform"))
}

/// Each element is the one of `a` that `origin` names, or zero.
fn gathered(a: &Tensor, shape: Shape, origin: impl Fn([usize; 4]) -> Option<[usize; 4]>) -> Expected {
    Expected::each(a.ty, shape, |index| Approx::exact(origin(index).map_or(0.0, |origin| a.at(origin))))
}
