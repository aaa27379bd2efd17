//! The bound of a sum, and the data that makes a sum exact.

use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, TINY, Tensor, U, gamma};
use crate::op::{Draw, Key};

/// Past this many terms, the bound of a sum that cancels nears a tenth of its value.
const MOST_CANCELLING_TERMS: usize = 2048;

/// A sum in f32, in any order.
#[derive(Clone, Copy, Default)]
pub struct Total {
    value: f64,
    size: f64,
    terms: usize,
    has_fine_terms: bool,
}

impl Total {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> Approx {
        let mut total = Self::default();
        terms.into_iter().for_each(|term| total.add(term));
        total.bound()
    }

    pub fn add(&mut self, term: f64) {
        self.value += term;
        self.size += term.abs();
        self.terms += usize::from(term != 0.0);
        self.has_fine_terms |= (2.0 * term) as i32 as f64 != 2.0 * term;
    }

    /// If the terms are multiples of a half and their sizes sum to at most 2^23, no partial sum is rounded.
    pub fn bound(self) -> Approx {
        let is_exact = !self.has_fine_terms && self.size <= f64::from(1 << 23);
        if is_exact { Approx::exact(self.value) } else { self.rounding() }
    }

    /// Each term passes through at most one rounding for each other term.
    pub fn rounding(self) -> Approx {
        let additions = self.terms.saturating_sub(1) as f64;
        Approx::new(self.value, gamma(additions, U) * self.size + additions * TINY)
    }
}

pub fn data() -> Key {
    let families = [
        "exact", "exact", "exact", "ties", "uniform", "positive", "negative", "offset", "constant", "small",
        "large",
    ];
    Key::one_of("data", &families)
}

/// Gives exact data to a sum that is too long for a useful bound on data of both signs.
pub fn keep_conclusive(case: &mut Case, terms: usize) {
    if terms > MOST_CANCELLING_TERMS && matches!(case.word("data"), "uniform" | "small" | "large") {
        case.set("data", "exact");
    }
}

/// The family `exact` has no zero, so that any term which is dropped or repeated changes the sum.
pub fn terms(case: &Case, draw: &mut Draw, ty: Type, shape: Shape) -> Tensor {
    match case.word("data") {
        "exact" => draw.each(ty, shape, |draw, _| draw.integer(-6..=5) as f64 + 0.5),
        family => draw.tensor(ty, shape, family),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_only_while_f32_is() {
        assert_eq!(Total::of([0.5, -3.0, 8_000_000.0]), Approx::exact(7_999_997.5));
        for terms in [vec![0.5_f32, 8_388_608.0], vec![0.1; 50_000]] {
            let total = Total::of(terms.iter().map(|&term| term.into()));
            let off = (f64::from(terms.iter().sum::<f32>()) - total.value).abs();
            assert!(0.0 < off && off <= total.error);
        }
    }
}
