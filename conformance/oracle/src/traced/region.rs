//! The part of a traced tensor that a node uses, and its elements once they have been read.

use std::ops::Range;

use ggml_harness_vocabulary::TracedTensor;

use crate::case::Placement;
use crate::formats::{self, Codebooks, Type};
use crate::numbers::{Shape, Tensor};

/// A request costs as much as this many bytes, so a shorter gap is read along with what is around it.
const SHORTEST_SKIPPED_GAP: usize = 1 << 14;

/// Nothing for a type that has no format here. A fork may use a known name for other blocks.
pub fn type_of(tensor: &TracedTensor) -> Option<Type> {
    let has_its_blocks =
        |ty: &Type| (ty.block_len(), ty.block_bytes()) == (tensor.block_len, tensor.block_bytes);
    Type::from_name(&tensor.type_name).filter(has_its_blocks)
}

/// The type whose bounds serve for the tensor's. The stand-ins for unknown ones have no offset and no bias.
pub(super) fn standing_type(tensor: &TracedTensor) -> Type {
    type_of(tensor).unwrap_or(match tensor.block_len {
        len if len % 256 == 0 => Type::IQ4XS,
        len if len > 1 && tensor.shape[0].is_multiple_of(32) => Type::Q8_0,
        _ => Type::BF16,
    })
}

#[derive(Clone, Debug)]
pub struct Region {
    pub tensor: TracedTensor,
    /// Only these indices of one dimension, in rising order.
    pub(super) chosen: Option<(usize, Vec<usize>)>,
}

impl From<&TracedTensor> for Region {
    fn from(tensor: &TracedTensor) -> Self {
        Self { tensor: tensor.clone(), chosen: None }
    }
}

impl Region {
    pub fn shape(&self) -> Shape {
        let mut shape = self.tensor.shape;
        self.chosen.iter().for_each(|(dimension, indices)| shape[*dimension] = indices.len());
        shape
    }

    /// It has every byte that its tensor spans, in order.
    pub fn is_dense(&self) -> bool {
        let mut runs = 0;
        self.for_each_run(|_| runs += 1);
        runs == 1 && self.chosen.is_none()
    }

    /// Visits the place of each contiguous run, in the order of the elements.
    fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        let TracedTensor { block_bytes, strides, .. } = self.tensor;
        let whole = Placement { block_bytes, blocks: self.tensor.blocks(), strides, offset: 0 };
        let Some((dimension, indices)) = &self.chosen else { return whole.for_each_run(visit) };
        let (mut inner, mut outer) = (whole.blocks, whole.blocks);
        inner[*dimension..].fill(1);
        outer[..=*dimension].fill(1);
        for [_, _, i2, i3] in crate::numbers::tabulate(outer, |index| index) {
            for index in indices {
                let offset = index * strides[*dimension] + i2 * strides[2] + i3 * strides[3];
                Placement { blocks: inner, offset, ..whole }.for_each_run(&mut visit);
            }
        }
    }

    /// Few ranges of bytes that hold all of it, in rising order.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut is_in_order) = (Vec::<Range<usize>>::new(), true);
        self.for_each_run(|run| match ranges.last_mut() {
            Some(last) if (last.start..last.end + SHORTEST_SKIPPED_GAP).contains(&run.start) => {
                last.end = last.end.max(run.end);
            }
            Some(last) if run.start < last.start || !is_in_order => is_in_order = false,
            _ => ranges.push(run),
        });
        if is_in_order { ranges } else { std::iter::once(0..self.tensor.span()).collect() }
    }

    /// Its bytes in the order of its elements. `parts` has the bytes of each of [`Self::ranges`].
    pub fn gather(&self, ranges: &[Range<usize>], mut parts: Vec<Vec<u8>>) -> Vec<u8> {
        if self.is_dense() {
            return parts.swap_remove(0);
        }
        let mut bytes = Vec::new();
        self.for_each_run(|run| {
            let part = ranges.partition_point(|range| range.start <= run.start) - 1;
            bytes.extend_from_slice(&parts[part][run.start - ranges[part].start..][..run.len()]);
        });
        bytes
    }
}

/// A region's elements, dense.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    /// How `bytes` is encoded.
    pub ty: Type,
    pub shape: Shape,
    pub bytes: Vec<u8>,
    /// The program's ggml has decoded a type that is unknown here. It is judged as this one.
    pub(super) stand_in: Option<Type>,
}

impl Held {
    /// For an unknown type, `bytes` are the f32 values that the program's ggml gives.
    pub fn new(region: &Region, bytes: Vec<u8>) -> Self {
        let known = type_of(&region.tensor);
        let stand_in = known.is_none().then(|| standing_type(&region.tensor));
        Self { ty: known.unwrap_or(Type::F32), shape: region.shape(), bytes, stand_in }
    }

    pub fn values(&self, codebooks: &Codebooks) -> Vec<f64> {
        formats::decode(self.ty, &self.bytes, codebooks)
    }

    /// The box that starts at `start`. Dimension 0 is cut only between blocks.
    pub(super) fn part(&self, start: [usize; 4], shape: Shape, codebooks: &Codebooks) -> Tensor {
        let bytes = boxed(self.ty, self.shape, start, shape).gather(&self.bytes).into_owned();
        let tensor = Tensor::from_bytes(self.ty, shape, bytes, codebooks);
        match self.stand_in {
            Some(ty) => tensor.standing_in(ty),
            None => tensor,
        }
    }
}

/// Where a box lies in a dense tensor.
pub(super) fn boxed(ty: Type, whole: Shape, start: [usize; 4], [n0, n1, n2, n3]: Shape) -> Placement {
    let row = ty.row_bytes(whole[0]);
    let strides = [ty.block_bytes(), row, row * whole[1], row * whole[1] * whole[2]];
    let offset = ty.row_bytes(start[0]) + (1..4).map(|d| start[d] * strides[d]).sum::<usize>();
    Placement { block_bytes: ty.block_bytes(), blocks: [n0 / ty.block_len(), n1, n2, n3], strides, offset }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(region: &Region) -> (usize, Vec<u8>) {
        let ranges = region.ranges();
        let parts = ranges.iter().map(|range| range.clone().map(|place| (place % 251) as u8).collect());
        (ranges.len(), region.gather(&ranges, parts.collect()))
    }

    fn bytes(shape: Shape, strides: [usize; 4]) -> TracedTensor {
        TracedTensor { block_len: 1, block_bytes: 1, shape, strides, ..TracedTensor::default() }
    }

    #[test]
    fn only_the_chosen_rows_of_each_matrix_are_read() {
        let tensor = bytes([2, 1000, 2, 1], [1, 251, 251_003, 0]);
        let (requests, got) = read(&Region { tensor, chosen: Some((1, vec![1, 900])) });
        assert_eq!((requests, got), (4, vec![0, 1, 0, 1, 3, 4, 3, 4]));
    }

    #[test]
    fn a_transposed_view_is_read_in_the_order_of_its_elements() {
        let (requests, got) = read(&(&bytes([2, 2, 1, 1], [251 * 100 + 7, 1, 0, 0])).into());
        assert_eq!((requests, got), (1, vec![0, 7, 1, 8]));
    }
}
