//! What references compute with: tensors of f64, values with an error, and precision profiles.

mod approx;
mod precision;
mod primitives;
mod tensor;

pub use approx::{Approx, TINY, U, gamma};
pub use precision::{Activations, F16Accumulator, KernelPath, Precision, Staging};
pub use tensor::{Shape, Tensor, tabulate, times, unravel};
