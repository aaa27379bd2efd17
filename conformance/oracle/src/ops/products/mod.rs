//! Matrix products and convolutions. `dots` derives their bounds.
//!
//! The references read only the operands that they are given, so they can judge data that they did
//! not draw: `data=uniform` promises random signs and no more, and `data=one_signed` promises
//! nothing. [`mul_mat`] gives the same bounds without a case.
//!
//! In every op here `a` is the weights or the filter, and `b` the activations. In MUL_MAT_ID, `n` tokens each use
//! `used` of `experts`, with `b_rows` rows of `b`. A convolution has `in`, `kernel`, `stride`, `pad` and `dilation` for
//! each dimension, `ic` and `oc` channels, and `batch`. A composite is judged as the function that it stands for,
//! whatever graph it builds, and may hold both operands in f16.

mod arithmetic;
mod block_losses;
mod checks;
mod columns;
mod convolutions;
mod data;
mod dots;
mod matrix_cases;
mod mul_mat;
mod mul_mat_id;
mod out_prod;
mod paths;
mod real_data;
mod sparse;
mod steering;
#[cfg(test)]
mod tests;
mod weights;
mod window;

pub use arithmetic::Hints;
pub use dots::Signs;
pub(super) use dots::dot;
pub use mul_mat::mul_mat;
pub(crate) use paths::on_its_path;
pub(crate) use real_data::{likely_paths, promising_random_signs};

use crate::op::Definition;

pub(super) fn ops() -> Vec<Definition> {
    let matrices = [mul_mat::op(), mul_mat_id::op(), out_prod::op()];
    matrices.into_iter().chain(convolutions::ops()).chain(columns::ops()).collect()
}
