//! Weights as a kernel meets them: not only their values, but the parts that it may sum separately.

use std::borrow::Cow;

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

pub(super) struct Weights<'a> {
    values: &'a [f64],
    magnitudes: Cow<'a, [f64]>,
    biases: Vec<f64>,
    offsets: Vec<f64>,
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
}

impl<'a> Weights<'a> {
    pub fn of(tensor: &'a Tensor) -> Self {
        let (ty, bias) = (tensor.ty, code_bias(tensor.ty));
        let groups = || scales_and_offsets(ty, &tensor.bytes, &Codebooks::default()).into_iter();
        // An IQ1 offset is an eighth of its scale, so the values already show its lowest bit.
        let hides_offsets = ty.has_offset() && !ty.needs_codebooks();
        Self {
            values: &tensor.values,
            magnitudes: if ty.has_offset() { tensor.magnitudes().collect() } else { (&tensor.values).into() },
            biases: if bias > 0.0 {
                groups().map(|(scale, _)| bias * scale.abs()).collect()
            } else {
                Vec::new()
            },
            offsets: if hides_offsets { groups().map(|(_, offset)| offset).collect() } else { Vec::new() },
        }
    }

    /// One of `count` equal parts.
    pub fn matrix(&self, index: usize, count: usize) -> Matrix<'_> {
        let [values, magnitudes, biases, offsets] =
            [self.values, &self.magnitudes, &self.biases, &self.offsets]
                .map(|all| &all[all.len() / count * index..][..all.len() / count]);
        Matrix { values, magnitudes, biases, offsets }
    }
}

impl<'a> Matrix<'a> {
    /// Weights that a kernel decodes before it multiplies them.
    pub fn decoded(values: &'a [f64], magnitudes: &'a [f64]) -> Self {
        Self { values, magnitudes, biases: &[], offsets: &[] }
    }

    /// The most that the two sums of a biased kernel exceed a weight by.
    pub fn hidden_size(&self) -> f64 {
        2.0 * self.biases.iter().copied().fold(0.0, f64::max)
    }
}
