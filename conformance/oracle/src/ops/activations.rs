//! Activation functions, which the unary and GLU ops share.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::defect::Imitation;
use crate::numbers::{Approx, Precision};

/// `x * sigmoid(x)`.
pub fn silu(p: &Precision, x: Approx) -> Approx {
    x * p.sigmoid(x)
}

/// `x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))`.
pub fn gelu(p: &Precision, x: Approx) -> Approx {
    tabled(p, x, |x| {
        let inner = x * Approx::constant(FRAC_2_PI.sqrt()) * (x * x * Approx::constant(0.044715) + 1.0);
        x * 0.5 * (p.tanh(inner) + 1.0)
    })
}

/// `x * sigmoid(1.702 x)`.
pub fn gelu_quick(p: &Precision, x: Approx) -> Approx {
    if p.imitates(Imitation::TableOverflows) && x.most() >= 65520.0 {
        return Approx::ANY;
    }
    tabled(p, x, |x| x * p.sigmoid(x * Approx::constant(1.702)))
}

/// `x/2 * (1 + erf(x / sqrt 2))`.
pub fn gelu_erf(p: &Precision, x: Approx) -> Approx {
    x * 0.5 * (p.erf(x * Approx::constant(FRAC_1_SQRT_2)) + 1.0)
}

/// SOFTPLUS's own definition asks for relative accuracy near zero. As a factor it needs none.
pub fn softplus(p: &Precision, x: Approx) -> Approx {
    if x.value > 20.0 { p.softplus(x) } else { p.log(p.exp(x) + 1.0) }
}

/// A table rounds its argument and its result to f16. It cannot serve an argument past f16's range.
fn tabled(p: &Precision, x: Approx, function: impl Fn(Approx) -> Approx) -> Approx {
    if p.gelu_table && x.most() < 65520.0 {
        function(x.rounded_to_f16()).rounded_to_f16()
    } else {
        function(x)
    }
}
