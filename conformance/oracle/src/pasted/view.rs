//! Follows the views and permutations that a test makes of a tensor, and gives the layout that they end in.

use std::array::from_fn;
use std::fmt;

use crate::formats::Type;

pub(super) type Extents = [i64; 4];
pub(super) type Order = [usize; 4];

pub(super) const IN_ORDER: Order = [0, 1, 2, 3];
pub(super) const TRANSPOSED: Order = [1, 0, 2, 3];
pub(super) const HEADS_OUTSIDE: Order = [0, 2, 1, 3];

pub(super) fn times(shape: Extents, factors: Extents) -> Extents {
    from_fn(|d| shape[d].saturating_mul(factors[d]))
}

/// It is displayed as its layout.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub shape: Extents,
    /// The parent's extent along each of the view's dimensions.
    parent: Extents,
    /// The dimensions, from the fastest in memory to the slowest.
    order: Order,
    /// In blocks.
    offset: i64,
    block_len: i64,
}

impl View {
    pub fn dense(shape: Extents) -> Self {
        Self { shape, parent: shape, order: IN_ORDER, offset: 0, block_len: 1 }
    }

    /// Only a type with blocks needs to be given.
    pub fn of(self, ty: Type) -> Self {
        Self { block_len: ty.block_len() as i64, ..self }
    }

    /// The same shape, with its dimensions in this order in memory.
    pub fn stored(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The same shape, in the first corner of a larger parent.
    pub fn within(self, parent: Extents) -> Self {
        Self { parent, ..self }
    }

    /// The parent grows by these factors, if the test asks for a view.
    pub fn spaced_if(self, is_view: bool, factors: Extents) -> Self {
        if is_view { self.within(times(self.parent, factors)) } else { self }
    }

    /// Each row of the parent grows by so many elements.
    pub fn padded(mut self, elements: i64) -> Self {
        self.parent[0] += elements;
        self
    }

    /// The first corner of this tensor.
    pub fn corner(self, shape: Extents) -> Self {
        Self { shape, ..self }
    }

    /// It starts so far into its parent along each dimension. The first counts blocks.
    pub fn starting_at(self, index: Extents) -> Self {
        let extents = [self.parent[0] / self.block_len, self.parent[1], self.parent[2], self.parent[3]];
        let inward = |offset: i64, &d: &usize| offset.saturating_mul(extents[d]).saturating_add(index[d]);
        Self { offset: self.order.iter().rev().fold(0, inward), ..self }
    }

    pub fn offset_by(self, blocks: i64) -> Self {
        self.starting_at([blocks, 0, 0, 0])
    }

    /// As `ggml_permute`: dimension `d` becomes dimension `axes[d]`.
    pub fn permuted(self, axes: Order) -> Self {
        let mut result = Self { order: self.order.map(|d| axes[d]), ..self };
        for (d, axis) in axes.into_iter().enumerate() {
            (result.shape[axis], result.parent[axis]) = (self.shape[d], self.parent[d]);
        }
        result
    }

    pub fn permuted_if(self, is_permuted: bool, axes: Order) -> Self {
        if is_permuted { self.permuted(axes) } else { self }
    }

    pub fn is_transposed(self) -> bool {
        self.order[0] != 0
    }

    /// The keys of an op whose operand `a` has the shape `ne`.
    pub fn as_a(self) -> String {
        format!("ne={:?},layout_a={self}", self.shape)
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [d0, d1, d2, d3] = self.order;
        let [g0, g1, g2] = [d0, d1, d2].map(|d| self.parent[d].saturating_sub(self.shape[d]));
        write!(f, "perm{d0}{d1}{d2}{d3}+gap{}.{g1}.{g2}+off{}", g0 / self.block_len, self.offset)
    }
}
