//! Seeded input data. Only exact arithmetic is used, so a seed gives the same bytes everywhere.

use std::ops::{Index, RangeInclusive};

use half::f16;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::formats::{self, Codebooks, Style, Type};
use crate::numbers::{Shape, Tensor};

/// Families whose sums and squares stay far inside the range of f32. A repeat is drawn more often.
pub const MODERATE_FAMILIES: [&str; 9] =
    ["uniform", "uniform", "ties", "positive", "negative", "offset", "constant", "small", "large"];

/// Also families for long sums of squares, and for values that an f16 cannot hold.
pub fn norm_families() -> Vec<&'static str> {
    [&MODERATE_FAMILIES[..], &["outliers", "edges"]].concat()
}

/// Also families that span a type's range, for ops that treat each element alone.
pub const ALL_FAMILIES: [&str; 9] =
    ["uniform", "uniform", "ties", "positive", "negative", "small", "large", "wide", "sweep"];

/// A case's operands, by name.
#[derive(Clone, Default)]
pub struct Inputs(Vec<(&'static str, Tensor)>);

impl Inputs {
    pub fn new(operand: &'static str, tensor: Tensor) -> Self {
        Self::default().with(operand, tensor)
    }

    /// Takes a tensor, or an `Option` of one.
    pub fn with(mut self, operand: &'static str, tensor: impl Into<Option<Tensor>>) -> Self {
        self.0.extend(tensor.into().map(|tensor| (operand, tensor)));
        self
    }

    /// Gives back the tensor that the operand had.
    pub(crate) fn replace(&mut self, operand: &str, tensor: Tensor) -> Tensor {
        let found = self.0.iter_mut().find(|(name, _)| *name == operand);
        std::mem::replace(&mut found.unwrap_or_else(|| panic!("there is no `{operand}`")).1, tensor)
    }

    pub fn get(&self, operand: &str) -> Option<&Tensor> {
        self.iter().find(|(name, _)| *name == operand).map(|(_, tensor)| tensor)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Tensor)> {
        self.0.iter().map(|(name, tensor)| (*name, tensor))
    }
}

impl Index<&str> for Inputs {
    type Output = Tensor;

    fn index(&self, operand: &str) -> &Tensor {
        self.get(operand).unwrap_or_else(|| panic!("the definition draws no `{operand}`"))
    }
}

/// The source of a case's data.
pub struct Draw<'a> {
    pub rng: ChaCha8Rng,
    pub codebooks: &'a Codebooks,
}

impl<'a> Draw<'a> {
    pub fn new(seed: u64, codebooks: &'a Codebooks) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(seed), codebooks }
    }

    /// From `low` up to, but not including, `high`.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * f64::from(self.rng.next_u32()) / 4_294_967_296.0
    }

    pub fn below(&mut self, count: usize) -> usize {
        ((u64::from(self.rng.next_u32()) * count as u64) >> 32) as usize
    }

    pub fn integer(&mut self, range: RangeInclusive<i64>) -> i64 {
        range.start() + self.below((range.end() - range.start() + 1) as usize) as i64
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// Of order 1, but one in 64 is too large for an f16, as some activations of real models are.
    pub fn with_outliers(&mut self) -> f64 {
        let value = self.between(-1.0, 1.0);
        if self.one_in(64) { value.signum() * 66_000.0 + value * 3e5 } else { value }
    }

    /// `count` different numbers below `limit`, in random order.
    pub fn distinct(&mut self, count: usize, limit: usize) -> Vec<usize> {
        let mut numbers: Vec<usize> = (0..limit).collect();
        for position in 0..count {
            numbers.swap(position, position + self.below(limit - position));
        }
        numbers.truncate(count);
        numbers
    }

    /// A tensor of a plain type, with each element from its index.
    pub fn each(
        &mut self,
        ty: Type,
        shape: Shape,
        mut element: impl FnMut(&mut Self, [usize; 4]) -> f64,
    ) -> Tensor {
        Tensor::from_values(ty, shape, &crate::numbers::tabulate(shape, |index| element(self, index)))
    }

    pub fn uniform(&mut self, ty: Type, shape: Shape, low: f64, high: f64) -> Tensor {
        self.each(ty, shape, |draw, _| draw.between(low, high))
    }

    /// Random raw blocks, which reach codes that ggml's quantiser never emits.
    pub fn blocks(&mut self, ty: Type, shape: Shape, style: Style) -> Tensor {
        let bytes = formats::random_blocks(ty, shape.iter().product(), style, &mut self.rng);
        Tensor::from_bytes(ty, shape, bytes, self.codebooks)
    }

    /// A tensor of any type. The family, from the lists above, applies to floats.
    pub fn tensor(&mut self, ty: Type, shape: Shape, family: &str) -> Tensor {
        if ty.is_quantized() {
            return self.blocks(ty, shape, Style::Realistic);
        }
        if !ty.is_float() {
            let most = if family == "ties" { 2 } else { (1 << (8 * ty.block_bytes().min(4) - 2)) - 1 };
            return self.each(ty, shape, |draw, _| draw.integer(-most..=most) as f64);
        }
        match family {
            "uniform" => self.uniform(ty, shape, -3.0, 3.0),
            "positive" => self.uniform(ty, shape, 0.125, 4.0),
            "negative" => self.uniform(ty, shape, -4.0, -0.125),
            "small" => self.uniform(ty, shape, -1e-3, 1e-3),
            "large" => self.uniform(ty, shape, -150.0, 150.0),
            "outliers" => {
                self.each(ty, shape, |draw, _| draw.with_outliers().clamp(-ty.max_finite(), ty.max_finite()))
            }
            // The ends of a row weigh as much in a sum of squares as the rest, and so do the end rows of a plane.
            "edges" => self.each(ty, shape, |draw, index| {
                let weight = |d: usize| if index[d] == 0 || index[d] + 1 == shape[d] { shape[d] } else { 1 };
                draw.between(-1.0, 1.0) * libm::sqrt((weight(0) * weight(1)) as f64)
            }),
            "offset" => self.uniform(ty, shape, 19.0, 21.0),
            "ties" => {
                self.each(ty, shape, |draw, _| draw.integer(-7..=7) as f64 / 2.0 * f64::from(!draw.one_in(4)))
            }
            "constant" => {
                let value = self.between(-3.0, 3.0);
                self.each(ty, shape, |_, _| value)
            }
            "wide" => {
                let exponents = if ty.max_finite() < 1e30 { -24..=14 } else { -60..=60 };
                self.each(ty, shape, |draw, _| {
                    let sign = if draw.one_in(2) { -1.0 } else { 1.0 };
                    sign * libm::ldexp(draw.between(1.0, 2.0), draw.integer(exponents.clone()) as i32)
                })
            }
            // An odd step visits all of the 65,536 patterns before it repeats one.
            "sweep" => {
                let (mut bits, step) = (self.rng.next_u32() as u16, self.rng.next_u32() as u16 | 1);
                self.each(ty, shape, |_, _| {
                    bits = bits.wrapping_add(step);
                    Some(f16::from_bits(bits)).filter(|value| value.is_finite()).map_or(0.0, f64::from)
                })
            }
            _ => panic!("there is no family `{family}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_sweep_has_every_finite_f16() {
        let tensor = Draw::new(5, &Codebooks::default()).tensor(Type::F16, [65536, 1, 1, 1], "sweep");
        let patterns: BTreeSet<&[u8]> = tensor.bytes.chunks(2).collect();
        assert_eq!(patterns.len(), 65536 - 2048);
    }

    #[test]
    fn distinct_numbers_are_distinct() {
        let numbers: BTreeSet<usize> =
            Draw::new(1, &Codebooks::default()).distinct(9, 9).into_iter().collect();
        assert_eq!(numbers, (0..9).collect());
    }
}
