//! The primitives that kernels take from a maths library, each with its profile's error.

use super::{Approx, Precision, TINY, U};
use crate::defect::Imitation;

/// One unit in the last place is at most two unit roundoffs.
fn within(x: Approx, ulps: f64) -> Approx {
    x.rounded(2.0 * U * ulps)
}

impl Precision {
    pub fn divide(&self, x: impl Into<Approx>, by: impl Into<Approx>) -> Approx {
        let (x, by) = (x.into(), by.into());
        let least = by.value.abs() - by.error;
        if least <= 0.0 || least.is_nan() {
            return Approx::ANY;
        }
        let value = x.value / by.value;
        within(Approx::new(value, (x.error + value.abs() * by.error) / least), self.ulps.divide)
    }

    pub fn sqrt(&self, x: Approx) -> Approx {
        within(x.through(|x| x.max(0.0).sqrt()), self.ulps.sqrt)
    }

    pub fn exp(&self, x: Approx) -> Approx {
        let value = libm::exp(x.value);
        if value == 0.0 && x.error < 1.0 {
            return Approx::new(0.0, TINY);
        }
        // e^d - 1 is at most d + d^2 for d up to 1, which saves a second exponential.
        let error = if x.error <= 1.0 {
            value * x.error * (1.0 + x.error)
        } else {
            libm::exp(x.value + x.error) - value
        };
        within(Approx::new(value, error), self.ulps.exp + self.ulps.exp_growth * x.value.abs().min(128.0))
    }

    pub fn expm1(&self, x: Approx) -> Approx {
        if self.cancels_near_zero { self.exp(x) - 1.0 } else { within(x.through(libm::expm1), self.ulps.exp) }
    }

    pub fn log(&self, x: Approx) -> Approx {
        self.near_zero(x.through(libm::log), self.ulps.log)
    }

    pub fn log1p(&self, x: Approx) -> Approx {
        self.near_zero(x.through(libm::log1p), self.ulps.log)
    }

    pub fn tanh(&self, x: Approx) -> Approx {
        self.near_zero(x.through(libm::tanh), self.ulps.tanh)
    }

    pub fn erf(&self, x: Approx) -> Approx {
        self.near_zero(x.through(libm::erf), self.ulps.erf)
    }

    /// Where cancellation is allowed, a small result has the absolute error of a result of 1.
    fn near_zero(&self, result: Approx, ulps: f64) -> Approx {
        within(result, ulps).widened(if self.cancels_near_zero { 2.0 * U * ulps } else { 0.0 })
    }

    /// A positive, exact base to a power.
    pub fn pow(&self, base: f64, exponent: Approx) -> Approx {
        within(exponent.through(|exponent| libm::pow(base, exponent)), self.ulps.pow)
    }

    pub fn sin_cos(&self, angle: Approx) -> (Approx, Approx) {
        let (sin, cos) = libm::sincos(angle.value);
        let reduction =
            if self.imitates(Imitation::PiOf64Bits) { libm::ldexp(1.0, -63) } else { self.angle_reduction };
        let angle = angle.widened(reduction * angle.value.abs());
        // Neither function is steeper than 1.
        let bound = |value| {
            within(Approx::new(value, angle.error.min(2.0)), self.ulps.sin_cos).widened(self.sin_cos_absolute)
        };
        (bound(sin), bound(cos))
    }

    /// `1 / (1 + e^-x)`.
    pub fn sigmoid(&self, x: Approx) -> Approx {
        // Past this the exponential is lost beside 1, or the result is denormal.
        const SATURATED: f64 = 87.0;
        if x.value - x.error > SATURATED {
            within(Approx::exact(1.0), self.ulps.divide)
        } else if x.value + x.error < -SATURATED {
            Approx::new(libm::exp(x.value), 2.0 * TINY)
        } else {
            self.divide(1.0, self.exp(-x) + 1.0)
        }
    }

    /// `log(1 + e^x)`.
    pub fn softplus(&self, x: Approx) -> Approx {
        // Past this it differs from x by less than 2^-28.
        const LINEAR: f64 = 20.0;
        if x.value > LINEAR { within(x, self.ulps.log + self.ulps.exp) } else { self.log1p(self.exp(x)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strict_profile_holds_a_good_f32_library_and_little_more() {
        let p = Precision::named("cpu").unwrap();
        for step in -900..900 {
            let x = step as f32 * 0.0973;
            let a = Approx::from(x);
            let pairs = [
                (p.exp(a), libm::expf(x)),
                (p.expm1(a), libm::expm1f(x)),
                (p.tanh(a), libm::tanhf(x)),
                (p.erf(a), libm::erff(x)),
                (p.sin_cos(a).0, libm::sinf(x)),
                (p.sigmoid(a), 1.0 / (1.0 + libm::expf(-x))),
                (p.softplus(a), libm::log1pf(libm::expf(x))),
            ];
            for (index, (bound, computed)) in pairs.into_iter().enumerate() {
                assert!((f64::from(computed) - bound.value).abs() <= bound.error, "{index} at {x}");
                assert!(bound.error <= 16.0 * U * bound.value.abs() + 4.0 * TINY, "{index} at {x}");
            }
        }
    }

    #[test]
    fn a_divisor_that_may_be_zero_promises_nothing() {
        assert_eq!(Precision::named("cpu").unwrap().divide(1.0, Approx::new(0.5, 0.5)), Approx::ANY);
    }
}
