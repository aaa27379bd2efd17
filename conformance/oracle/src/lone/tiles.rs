//! Judges the outputs of a case with a period: each copy of the tile is held to the tile's reference.

use std::borrow::Cow;
use std::collections::HashSet;

use ggml_harness_vocabulary::{Mismatch, Tiling};

use crate::formats::{self, Codebooks, Type};
use crate::judge::{Judge, Judgement, Node, Reading, accepts, error_map};
use crate::numbers::{Shape, Tensor};
use crate::op::Expected;

/// An output's elements in order. It is its own tile if nothing repeats.
pub(super) struct Whole<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub ty: Type,
    pub tile: Shape,
    pub shape: Shape,
}

impl Whole<'_> {
    fn tiling(&self) -> Tiling {
        super::operands::tiling(self.ty, self.tile, self.shape)
    }

    /// The copies of the tile, each with the index at which it starts. One that repeats an earlier one is
    /// left out, and one that is cut off is completed from the first.
    pub fn copies<'a>(&'a self, codebooks: &'a Codebooks) -> impl Iterator<Item = (Shape, Tensor)> + 'a {
        let (tiling, mut first, mut seen) = (self.tiling(), Vec::new(), HashSet::new());
        let mut copy = vec![0; tiling.tile.iter().product()];
        tiling.origins().collect::<Vec<_>>().into_iter().filter_map(move |origin @ [o0, o1, o2, o3]| {
            tiling.read(&self.bytes, origin, &mut copy);
            if first.is_empty() {
                first.clone_from(&copy);
            } else if copy == first {
                return None;
            }
            let bytes = std::mem::replace(&mut copy, first.clone());
            let start = [o0 / self.ty.block_bytes() * self.ty.block_len(), o1, o2, o3];
            let is_new = origin == [0; 4] || seen.insert(bytes.clone());
            is_new.then(|| (start, Tensor::from_bytes(self.ty, self.tile, bytes, codebooks)))
        })
    }

    /// Moves a mismatch in the copy at `start` to the whole, and maps all that is wrong there.
    fn place(&self, mismatch: &mut Mismatch, start: Shape, expected: &Expected, codebooks: &Codebooks) {
        let (&Self { ty, tile, shape, .. }, mut count) = (self, 0);
        mismatch.element = std::array::from_fn(|d| (start[d] + mismatch.element[d]).min(shape[d] - 1));
        mismatch.shape = shape;
        if mismatch.map.is_empty() {
            return;
        }
        let wrong = self.bytes.chunks(ty.row_bytes(shape[0])).enumerate().flat_map(|(row, bytes)| {
            let [i1, i2, i3] = [row % shape[1], row / shape[1] % shape[2], row / shape[1] / shape[2]];
            let source = i1 % tile[1] + tile[1] * (i2 % tile[2] + tile[2] * (i3 % tile[3]));
            let wanted = expected.values[source * tile[0]..][..tile[0]].iter().cycle();
            let pairs = formats::decode(ty, bytes, codebooks).into_iter().zip(wanted).zip(row * shape[0]..);
            pairs.filter(move |((got, want), _)| !accepts(ty, *got, **want)).map(|(_, index)| index)
        });
        let worst = mismatch.element.iter().zip(shape).rev().fold(0, |flat, (i, extent)| flat * extent + i);
        mismatch.map = error_map::draw(shape, wrong.inspect(|_| count += 1), worst);
        mismatch.wrong_elements = count;
    }
}

/// A failure that no known defect explains comes before one that is explained.
pub(super) fn judge(judge: &Judge, node: &Node, outputs: &[Whole]) -> Judgement {
    let mut copies: Vec<_> = outputs.iter().map(|output| output.copies(judge.codebooks)).collect();
    let first =
        |copies: &mut dyn Iterator<Item = (Shape, Tensor)>| Ok(copies.next().expect("it has a tile").1);
    let mut readings: Vec<Reading> = copies.iter_mut().map(|copies| first(copies)).collect();
    let rank = |it: &Judgement| (it.verdict.is_finding() && it.defect.is_none(), it.verdict.is_finding());
    let (mut worst, mut place) = (judge.node(node, &readings).0, None);
    for (number, copies) in copies.into_iter().enumerate() {
        for (start, copy) in copies {
            if rank(&worst).0 {
                break;
            }
            let first = std::mem::replace(&mut readings[number], Ok(copy));
            let judgement = judge.node(node, &readings).0;
            readings[number] = first;
            worst.bound_used = worst.bound_used.max(judgement.bound_used);
            if rank(&judgement) > rank(&worst) {
                (worst, place) = (judgement, Some((number, start)));
            }
        }
    }
    if let Some(mismatch) = &mut worst.mismatch {
        let of_first = || (outputs.iter().position(|it| it.tile == mismatch.shape).unwrap_or(0), [0; 4]);
        let ((number, start), expected) = (place.unwrap_or_else(of_first), node.expected(judge.precision));
        let expected = expected.outputs().nth(number).expect("the reference gives each output");
        outputs[number].place(mismatch, start, expected, judge.codebooks);
    }
    worst
}
