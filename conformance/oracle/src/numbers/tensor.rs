//! A dense tensor: the bytes that a backend gets, and their exact values.

use crate::formats::{self, Codebooks, Type};

/// Extents in ggml's order: dimension 0 is the fastest.
pub type Shape = [usize; 4];

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub ty: Type,
    pub shape: Shape,
    pub bytes: Vec<u8>,
    /// Decoded from `bytes`, so that storing an input is never counted as error.
    pub values: Vec<f64>,
    /// Kept only where it differs from the size of the values.
    offset_magnitudes: Option<Vec<f64>>,
}

impl Tensor {
    pub fn from_bytes(ty: Type, shape: Shape, bytes: Vec<u8>, codebooks: &Codebooks) -> Self {
        let values = formats::decode(ty, &bytes, codebooks);
        assert_eq!(values.len(), shape.iter().product::<usize>(), "one value for each element of {shape:?}");
        let offset_magnitudes = ty.has_offset().then(|| formats::magnitudes(ty, &bytes, codebooks));
        Self { ty, shape, bytes, values, offset_magnitudes }
    }

    /// `|scale x code| + |offset|` of each element: the size of the terms that a kernel rounds.
    pub fn magnitudes(&self) -> impl Iterator<Item = f64> + '_ {
        self.offset_magnitudes.as_ref().unwrap_or(&self.values).iter().map(|value| value.abs())
    }

    /// These values as if they were of a type whose format is not known. Any of a block's values may be
    /// the difference of terms as large as its peak.
    pub(crate) fn standing_in(self, ty: Type) -> Self {
        let peaks = self.values.chunks(ty.block_len()).flat_map(|block| {
            std::iter::repeat_n(block.iter().fold(0.0_f64, |peak, x| peak.max(x.abs())), block.len())
        });
        Self { ty, offset_magnitudes: Some(peaks.collect()), ..self }
    }

    /// Rounds `values` to a plain type.
    pub fn from_values(ty: Type, shape: Shape, values: &[f64]) -> Self {
        Self::from_bytes(ty, shape, formats::encode(ty, values), &Codebooks::default())
    }

    /// A float tensor of -1, 0 and 1, which costs no conversion for each element.
    pub fn of_signs(ty: Type, shape: Shape, signs: &[i8]) -> Self {
        let (size, codes) = (ty.block_bytes(), formats::encode(ty, &[-1.0, 1.0]));
        let (mut bytes, mut values) = (vec![0; size * signs.len()], vec![0.0; signs.len()]);
        for (position, &sign) in signs.iter().enumerate().filter(|(_, sign)| **sign != 0) {
            bytes[position * size..][..size].copy_from_slice(&codes[usize::from(sign > 0) * size..][..size]);
            values[position] = sign.signum().into();
        }
        Self { ty, shape, bytes, values, offset_magnitudes: None }
    }

    fn position(&self, [i0, i1, i2, i3]: [usize; 4]) -> usize {
        i0 + self.shape[0] * (i1 + self.shape[1] * (i2 + self.shape[2] * i3))
    }

    pub fn at(&self, index: [usize; 4]) -> f64 {
        self.values[self.position(index)]
    }

    /// The element at `index` when the tensor is repeated without end, as ggml broadcasts.
    pub fn tiled(&self, index: [usize; 4]) -> f64 {
        self.at(std::array::from_fn(|d| {
            if index[d] < self.shape[d] { index[d] } else { index[d] % self.shape[d] }
        }))
    }

    pub fn row(&self, i1: usize, i2: usize, i3: usize) -> &[f64] {
        &self.values[self.position([0, i1, i2, i3])..][..self.shape[0]]
    }

    /// The first `width` elements of each row, which are whole blocks.
    pub fn row_starts(&self, width: usize) -> Self {
        fn starts<T: Copy>(all: &[T], row: usize, kept: usize) -> Vec<T> {
            all.chunks(row).flat_map(|row| &row[..kept]).copied().collect()
        }
        let (ty, [row, n1, n2, n3]) = (self.ty, self.shape);
        Self {
            ty,
            shape: [width, n1, n2, n3],
            bytes: starts(&self.bytes, ty.row_bytes(row), ty.row_bytes(width)),
            values: starts(&self.values, row, width),
            offset_magnitudes: self.offset_magnitudes.as_ref().map(|all| starts(all, row, width)),
        }
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.shape[0])
    }
}

/// `element` of every index of `shape`, in memory order.
pub fn tabulate<T>(shape: Shape, mut element: impl FnMut([usize; 4]) -> T) -> Vec<T> {
    let mut all = Vec::with_capacity(shape.iter().product());
    for i3 in 0..shape[3] {
        for i2 in 0..shape[2] {
            for i1 in 0..shape[1] {
                all.extend((0..shape[0]).map(|i0| element([i0, i1, i2, i3])));
            }
        }
    }
    all
}

/// The index of the element at a flat position.
pub fn unravel(shape: Shape, mut position: usize) -> [usize; 4] {
    shape.map(|extent| {
        let index = position % extent;
        position /= extent;
        index
    })
}

/// A shape with each extent multiplied by its own factor.
pub fn times(shape: Shape, factors: [usize; 4]) -> Shape {
    std::array::from_fn(|d| shape[d] * factors[d])
}
