//! Compares an output's elements with what the reference accepts.

use ggml_harness_vocabulary::{Mismatch, Verdict};

use super::{Deviation, Judgement, error_map};
use crate::formats::{self, Type};
use crate::numbers::{Approx, TINY, Tensor, unravel};
use crate::op::Expected;

/// A bound above this share of the output's root mean square proves nothing.
const LOOSEST_USEFUL_BOUND: f64 = 0.1;

/// Rounding is monotonic, so a value within the bound is stored between the rounded ends.
pub(crate) fn accepts(ty: Type, got: f64, want: Approx) -> bool {
    if !ty.is_float() {
        return want.error == f64::INFINITY;
    }
    let (low, high) = (want.value - want.error - TINY, want.value + want.error + TINY);
    want.error == f64::INFINITY || (formats::round_to(ty, low)..=formats::round_to(ty, high)).contains(&got)
}

/// The bound with the output's own rounding.
#[inline]
pub(crate) fn bound_of(ty: Type, want: Approx) -> f64 {
    if !ty.is_float() {
        return want.error;
    }
    want.error + ty.unit_roundoff() * want.most() + TINY.max(ty.unit_roundoff() * ty.min_normal())
}

pub(crate) fn compare(got: &Tensor, expected: &Expected) -> Judgement {
    let ty = expected.ty;

    let (mut wrong_places, mut worst, mut bound_used) = (Vec::new(), (0, 0.0), 0.0_f64);
    let (mut signal, mut noise, mut bounded) = (0.0, 0.0, 0);
    for (index, (&got, &want)) in got.values.iter().zip(&expected.values).enumerate() {
        let off = (got - want.value).abs();
        if !(off <= want.error || accepts(ty, got, want)) {
            wrong_places.push(index);
            let excess =
                Some(off / bound_of(ty, want)).filter(|excess| !excess.is_nan()).unwrap_or(f64::INFINITY);
            if wrong_places.len() == 1 || excess > worst.1 {
                worst = (index, excess);
            }
        } else if want.error < f64::INFINITY {
            bounded += 1;
            if off < f64::INFINITY {
                signal += want.value * want.value;
                noise += want.error * want.error;
                if want.error > 0.0 && off > bound_used * bound_of(ty, want) {
                    bound_used = off / bound_of(ty, want);
                }
            }
        }
    }

    if !wrong_places.is_empty() {
        let want = expected.values[worst.0];
        let bound = if want.error == 0.0 { "0".to_owned() } else { format!("{:.2e}", bound_of(ty, want)) };
        let deviation = Deviation::of(got, expected);
        return Judgement { deviation, ..wrong(got, worst.0, number(want.value), bound, &wrong_places) };
    }
    if let Some(violation) = expected.checks.iter().find_map(|check| check(got).err()) {
        let deviation = Deviation::of(got, expected);
        return Judgement {
            deviation,
            ..wrong(got, violation.index, violation.want, "none".to_owned(), &[])
        };
    }
    // A quantised output's bound is its format's own step, and denormals are allowed to flush.
    let is_loose =
        !ty.is_quantized() && noise > LOOSEST_USEFUL_BOUND.powi(2) * signal + bounded as f64 * 1e-60;
    let proves_nothing = expected.checks.is_empty() && bounded == 0;
    let verdict = if is_loose || proves_nothing { Verdict::Inconclusive } else { Verdict::Pass };
    let deviation = match verdict {
        _ if proves_nothing => Deviation { distance: f64::INFINITY, non_finite: 0 },
        Verdict::Inconclusive => Deviation::of(got, expected),
        _ => Deviation::default(),
    };
    Judgement { bound_used: bound_used.min(1.0), deviation, ..Judgement::new(verdict, "") }
}

impl Judgement {
    /// It passes, or is as close as a useful bound would ask although its own bound is looser.
    pub(super) fn is_close(&self) -> bool {
        self.verdict.is_right() && self.deviation.distance <= LOOSEST_USEFUL_BOUND
    }
}

/// `places` has every wrong element, or none if a check stopped at the first.
fn wrong(got: &Tensor, index: usize, want: String, bound: String, places: &[usize]) -> Judgement {
    let size = got.ty.block_bytes();
    let is_poison = got.bytes[index / got.ty.block_len() * size..][..size].iter().all(|&byte| byte == 0xFF);
    let message = if is_poison {
        "an element is poison: it was never written, or was read from outside an input"
    } else {
        "an element is outside its bound"
    };
    let mismatch = Mismatch {
        element: unravel(got.shape, index),
        got: number(got.values[index]),
        want,
        bound,
        shape: got.shape,
        wrong_elements: places.len().max(1),
        map: if places.is_empty() {
            Vec::new()
        } else {
            error_map::draw(got.shape, places.iter().copied(), index)
        },
    };
    Judgement { mismatch: Some(mismatch), ..Judgement::new(Verdict::Wrong, message) }
}

/// Nine digits tell any two f32 values apart.
fn number(value: f64) -> String {
    let shown: f64 = if value.fract() == 0.0 && value.abs() < 1e15 {
        value
    } else {
        format!("{value:.8e}").parse().unwrap_or(value)
    };
    if shown == 0.0 || (1e-4..1e15).contains(&shown.abs()) { shown.to_string() } else { format!("{shown:e}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(ty: Type, got: f64, want: Approx) -> Verdict {
        compare(&Tensor::from_values(ty, [1; 4], &[got]), &Expected::within(ty, [1; 4], vec![want])).verdict
    }

    #[test]
    fn an_exact_value_must_be_rounded_to_nearest() {
        let step = 1.0 / 1024.0;
        let want = Approx::exact(1.0 + 0.7 * step);
        assert_eq!(verdict(Type::F16, 1.0 + step, want), Verdict::Pass);
        assert_eq!(verdict(Type::F16, 1.0, want), Verdict::Wrong);
        assert_eq!(verdict(Type::I32, 7.0, Approx::exact(8.0)), Verdict::Wrong);
    }

    #[test]
    fn nan_and_infinity_pass_only_where_they_are_right() {
        assert_eq!(verdict(Type::F32, f64::NAN, Approx::new(1.0, 1e30)), Verdict::Wrong);
        assert_eq!(verdict(Type::F32, f64::INFINITY, Approx::new(1e5, 1.0)), Verdict::Wrong);
        assert_eq!(verdict(Type::F16, f64::INFINITY, Approx::new(1e5, 1.0)), Verdict::Pass);
        assert_eq!(verdict(Type::F32, f64::NEG_INFINITY, Approx::exact(f64::NEG_INFINITY)), Verdict::Pass);
        assert_eq!(verdict(Type::F32, 1.0, Approx::exact(f64::NAN)), Verdict::Wrong);
    }

    #[test]
    fn a_loose_or_missing_bound_is_no_pass() {
        assert_eq!(verdict(Type::F32, 1.0, Approx::new(1.0, 0.11)), Verdict::Inconclusive);
        assert_eq!(verdict(Type::F32, 1.0, Approx::new(1.0, 0.09)), Verdict::Pass);
        assert_eq!(verdict(Type::F32, f64::NAN, Approx::ANY), Verdict::Inconclusive);
    }

    #[test]
    fn shows_the_worst_element() {
        let got = Tensor::from_values(Type::F32, [2, 2, 1, 1], &[1.0, 1.5, 1.0, 3.0]);
        let judgement = compare(&got, &Expected::each(Type::F32, got.shape, |_| Approx::new(1.0, 0.01)));
        let want = Mismatch {
            element: [1, 1, 0, 0],
            got: "3".into(),
            want: "1".into(),
            bound: "1.00e-2".into(),
            shape: got.shape,
            wrong_elements: 2,
            map: vec![".#".into(), ".X".into()],
        };
        assert_eq!(judgement.mismatch, Some(want));
    }
}
