//! Cuts a large node along its op's axes, so that each piece is judged in cache and on a core of its own.

use super::decoder::Decoded;
use super::region::Region;
use crate::case::Case;
use crate::numbers::Shape;
use crate::op::Axis;

/// The elements of all of a piece's tensors. As f64, these stay in a core's cache.
const USUAL_ELEMENTS: usize = 1 << 17;
/// Shorter extents would repeat too much of the work on the operands that pieces share.
const SHORTEST_USUAL_EXTENT: usize = 64;
/// Beyond this, memory matters more.
const MOST_ELEMENTS: usize = 1 << 22;

pub(super) struct Piece {
    pub case: Case,
    /// Each axis with its whole extent, and the start and length of the piece's share.
    shares: Vec<(&'static Axis, usize, usize, usize)>,
}

impl Piece {
    /// The first index and the shape of its part of an operand, or with no name of the output.
    pub fn part(&self, operand: Option<&str>, whole: Shape) -> ([usize; 4], Shape) {
        let (mut start, mut shape) = ([0; 4], whole);
        for &(axis, extent, first, length) in &self.shares {
            if let Some(dimension) = axis.dimension(operand).filter(|it| whole[*it] > 1) {
                let each = whole[dimension] / extent;
                (start[dimension], shape[dimension]) = (first * each, length * each);
            }
        }
        (start, shape)
    }

    pub fn elements(&self, node: &Decoded) -> usize {
        node.shapes().map(|(name, whole)| self.part(name, whole).1.iter().product::<usize>()).sum()
    }
}

impl Decoded {
    fn shapes(&self) -> impl Iterator<Item = (Option<&'static str>, Shape)> {
        let of_operand = |(name, region): &(&'static str, Region)| (Some(*name), region.shape());
        self.operands.iter().map(of_operand).chain([(None, self.shape)])
    }

    /// A recurrence's outputs and states share one tensor, in which no axis is a dimension.
    fn is_cut_along(&self, axis: &Axis) -> bool {
        let extent = self.case.extent(axis);
        let divides = |(name, shape): (Option<&str>, Shape)| {
            axis.dimension(name).is_none_or(|it| shape[it] == 1 || shape[it].is_multiple_of(extent))
        };
        let is_recurrence = self.operands.iter().any(|(name, _)| *name == "state");
        extent > 1
            && axis.chooser.is_none()
            && !is_recurrence
            && (axis.applies)(&self.case)
            && self.shapes().all(divides)
    }

    pub(super) fn whole_piece(&self) -> Piece {
        let axes = self.case.op.axes.iter().filter(|axis| self.is_cut_along(axis));
        let shares = axes.map(|axis| (axis, self.case.extent(axis), 0, self.case.extent(axis)));
        Piece { case: self.case.clone(), shares: shares.collect() }
    }

    pub(super) fn pieces(&self) -> Vec<Piece> {
        let mut usual = self.whole_piece();
        while let elements = usual.elements(self)
            && elements > USUAL_ELEMENTS
        {
            let halved = |position: usize| {
                let mut shares = usual.shares.clone();
                shares[position].3 = shares[position].3.div_ceil(2);
                Piece { case: usual.case.clone(), shares }
            };
            let shortest = if elements > MOST_ELEMENTS { 1 } else { SHORTEST_USUAL_EXTENT };
            let long = (0..usual.shares.len()).filter(|position| usual.shares[*position].3 > shortest);
            // An axis that most of the elements lack only multiplies the work on them.
            let smallest = long.map(halved).min_by_key(|piece| piece.elements(self));
            match smallest.filter(|piece| 8 * piece.elements(self) < 7 * elements) {
                Some(piece) => usual = piece,
                None => break,
            }
        }
        let mut pieces = vec![Piece { case: self.case.clone(), shares: Vec::new() }];
        for (axis, extent, _, length) in usual.shares {
            let position = self.case.op.position(axis.key).expect("an axis is one of the op's keys");
            let cut = |piece: &Piece, first: usize| {
                let (mut case, length) = (piece.case.clone(), length.min(extent - first));
                case.values[position].ints_mut()[axis.component] = length as i64;
                Piece { case, shares: [&piece.shares[..], &[(axis, extent, first, length)]].concat() }
            };
            let each =
                pieces.iter().flat_map(|piece| (0..extent).step_by(length).map(|first| cut(piece, first)));
            pieces = each.collect();
        }
        pieces
    }
}
