//! Running error analysis: a true value, and how far an f32 computation of it may be off.

use std::ops::{Add, Mul, Neg, Sub};

/// The unit roundoff of f32.
pub const U: f64 = f32::EPSILON as f64 / 2.0;

/// What any f32 operation may lose by flushing a denormal operand or result to zero.
pub const TINY: f64 = f32::MIN_POSITIVE as f64;

/// The relative error of `roundings` in a row, each of at most `u`.
pub fn gamma(roundings: f64, u: f64) -> f64 {
    let first_order = roundings * u;
    if first_order < 1.0 { first_order / (1.0 - first_order) } else { f64::INFINITY }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Approx {
    pub value: f64,
    pub error: f64,
}

impl Approx {
    /// Any answer is acceptable: the input is outside the contract.
    pub const ANY: Self = Self { value: 0.0, error: f64::INFINITY };

    pub const fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    pub const fn new(value: f64, error: f64) -> Self {
        Self { value, error }
    }

    /// A constant that a kernel holds as an f32.
    pub fn constant(value: f64) -> Self {
        Self::new(value, (f64::from(value as f32) - value).abs())
    }

    /// The largest magnitude that the computed value may have.
    pub fn most(self) -> f64 {
        self.value.abs() + self.error
    }

    pub fn widened(self, error: f64) -> Self {
        Self::new(self.value, self.error + error)
    }

    /// After a further relative error of `u`.
    pub fn rounded(self, u: f64) -> Self {
        // A masked logit is minus infinity exactly.
        if self.value.is_infinite() { self } else { self.widened(u * self.most() + TINY) }
    }

    /// After being stored as an f16, if it is in range.
    pub fn rounded_to_f16(self) -> Self {
        const HALF_DENORMAL_STEP: f64 = 1.0 / (1 << 25) as f64;
        self.rounded(1.0 / 2048.0).widened(HALF_DENORMAL_STEP)
    }

    pub fn abs(self) -> Self {
        Self::new(self.value.abs(), self.error)
    }

    /// Exact limits move no value further, and take away the error of one that is well past them.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.through(|x| x.min(high).max(low))
    }

    /// Through a monotonic function that is computed without error.
    pub fn through(self, function: impl Fn(f64) -> f64) -> Self {
        let value = function(self.value);
        if self.error == 0.0 {
            return Self::exact(value);
        }
        let ends = [function(self.value - self.error), function(self.value + self.error)];
        let error = (ends[0] - value).abs().max((ends[1] - value).abs());
        if ends.iter().any(|end| end.is_nan()) { Self::ANY } else { Self::new(value, error) }
    }

    /// A sum in f32, in any order: each term passes through at most `count - 1` roundings.
    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let (mut total, mut size, mut count) = (Self::exact(0.0), 0.0, 0.0_f64);
        for term in terms {
            total = Self::new(total.value + term.value, total.error + term.error);
            size += term.most();
            // Adding an exact zero rounds nothing.
            count += f64::from(term.most() > 0.0);
        }
        let additions = (count - 1.0).max(0.0);
        total.widened(gamma(additions, U) * size + additions * TINY)
    }
}

impl From<f64> for Approx {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl From<f32> for Approx {
    fn from(value: f32) -> Self {
        Self::exact(value.into())
    }
}

impl Neg for Approx {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.value, self.error)
    }
}

impl<T: Into<Approx>> Add<T> for Approx {
    type Output = Self;

    /// The rounding is measured against the operands and not their sum, so the bound also holds
    /// when a kernel or its compiler distributes a factor over the sum.
    fn add(self, other: T) -> Self {
        let other = other.into();
        let value = self.value + other.value;
        if value.is_infinite() {
            return Self::exact(value);
        }
        Self::new(value, self.error + other.error + U * (self.most() + other.most()) + TINY)
    }
}

impl<T: Into<Approx>> Sub<T> for Approx {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(-other.into())
    }
}

impl<T: Into<Approx>> Mul<T> for Approx {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let value = self.value * other.value;
        if self.error.is_infinite() || other.error.is_infinite() {
            return Self::ANY;
        }
        if value.is_infinite() {
            return Self::exact(value);
        }
        Self::new(value, self.error * other.most() + other.error * self.value.abs()).rounded(U)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::Codebooks;
    use crate::op::Draw;

    fn holds(bound: Approx, computed: f32) -> bool {
        (f64::from(computed) - bound.value).abs() <= bound.error
    }

    #[test]
    fn bounds_real_f32_arithmetic_in_either_arrangement() {
        let codebooks = Codebooks::default();
        let mut draw = Draw::new(1, &codebooks);
        for _ in 0..20_000 {
            let [a, b, c] = [(); 3].map(|()| draw.between(-4.0, 4.0) as f32);
            let bound = (Approx::from(a) - b) * c;
            assert!(holds(bound, (a - b) * c) && holds(bound, a * c - b * c), "{a} {b} {c}");
            assert!(bound.error < 70.0 * U);
        }
    }

    #[test]
    fn bounds_a_one_signed_sum_whose_errors_do_not_cancel() {
        let terms = vec![0.1_f32; 50_000];
        assert!(holds(Approx::sum(terms.iter().map(|&x| x.into())), terms.iter().sum()));
    }

    #[test]
    fn a_lone_term_and_a_clamped_value_are_exact() {
        assert_eq!(Approx::sum([0.0, 0.3, 0.0].map(Approx::exact)), Approx::exact(0.3));
        assert_eq!(Approx::new(5.0, 0.1).clamp(0.0, 1.0), Approx::exact(1.0));
    }
}
