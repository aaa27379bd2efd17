//! Weights as a kernel meets them: not only their values, but the parts that it may sum separately.

use std::borrow::Cow;

use half::f16;

use super::arithmetic::Arithmetic;
use super::block_losses::BlockLoss;
use crate::formats::{Codebooks, Type, scales_and_offsets};
use crate::numbers::Tensor;

/// What a kernel may add to each code to make it unsigned, and take away again after summing.
fn code_bias(ty: Type) -> f64 {
    match ty {
        Type::Q1_0 | Type::Q2_0 | Type::TQ1_0 | Type::TQ2_0 => 1.0,
        Type::Q3K => 4.0,
        Type::Q4_0 => 8.0,
        Type::Q5_0 => 16.0,
        Type::Q6K => 32.0,
        _ => 0.0,
    }
}

/// The IQ types other than IQ1_M start with it.
fn block_scale(block: &[u8]) -> f64 {
    f16::from_le_bytes([block[0], block[1]]).to_f64()
}

/// The size of each group's scale, which is its bias too. Decoding the block would take the codebooks.
fn iq1_s_scales(block: &[u8]) -> impl Iterator<Item = f64> {
    block[34..].chunks(2).map(|word| block_scale(block).abs() * f64::from(2 * (word[1] >> 4 & 7) + 1))
}

pub(super) struct Weights<'a> {
    values: &'a [f64],
    magnitudes: Cow<'a, [f64]>,
    biases: Vec<f64>,
    offsets: Vec<f64>,
    block_scales: Vec<(f64, f64)>,
}

/// Some whole rows of weights.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    pub values: &'a [f64],
    /// The size of the terms that make up each weight. Its sign is ignored.
    pub magnitudes: &'a [f64],
    /// One for each group that shares a scale, if the type has any.
    pub biases: &'a [f64],
    pub offsets: &'a [f64],
    /// The stored scale and offset that each 32 weights have, if the kernel loses something by them.
    pub block_scales: &'a [(f64, f64)],
}

impl<'a> Weights<'a> {
    pub fn of(tensor: &'a Tensor, by: &Arithmetic) -> Self {
        let (ty, bias) = (tensor.ty, code_bias(tensor.ty));
        let groups = || scales_and_offsets(ty, &tensor.bytes, &Codebooks::default()).into_iter();
        // An IQ1 offset is an eighth of its scale, so the values already show its lowest bit.
        let hides_offsets = ty.has_offset() && !ty.needs_codebooks();
        Self {
            values: &tensor.values,
            magnitudes: if ty.has_offset() { tensor.magnitudes().collect() } else { (&tensor.values).into() },
            biases: if bias > 0.0 {
                groups().map(|(scale, _)| bias * scale.abs()).collect()
            } else if ty == Type::IQ1S && by.biased_codes {
                tensor.bytes.chunks(ty.block_bytes()).flat_map(iq1_s_scales).collect()
            } else {
                Vec::new()
            },
            offsets: if hides_offsets { groups().map(|(_, offset)| offset).collect() } else { Vec::new() },
            block_scales: match by.block_loss {
                None => Vec::new(),
                Some(BlockLoss::F16Products) => groups().collect(),
                Some(BlockLoss::IntegerDivision) => {
                    let each = |block| std::iter::repeat_n((block_scale(block), 0.0), ty.block_len() / 32);
                    tensor.bytes.chunks(ty.block_bytes()).flat_map(each).collect()
                }
            },
        }
    }

    /// One of `count` equal parts.
    pub fn matrix(&self, index: usize, count: usize) -> Matrix<'_> {
        let [values, magnitudes, biases, offsets] =
            [self.values, &self.magnitudes, &self.biases, &self.offsets]
                .map(|all| &all[all.len() / count * index..][..all.len() / count]);
        let length = self.block_scales.len() / count;
        let block_scales = &self.block_scales[length * index..][..length];
        Matrix { values, magnitudes, biases, offsets, block_scales }
    }
}

impl<'a> Matrix<'a> {
    /// Weights that a kernel decodes before it multiplies them.
    pub fn decoded(values: &'a [f64], magnitudes: &'a [f64]) -> Self {
        Self { values, magnitudes, biases: &[], offsets: &[], block_scales: &[] }
    }

    /// The most that the two sums of a biased kernel exceed a weight by.
    pub fn hidden_size(&self) -> f64 {
        2.0 * self.biases.iter().copied().fold(0.0, f64::max)
    }
}
