//! What is already known to fail: written expectations, and the generated baseline of cells.

mod baseline;
mod breadth;
mod expectations;

pub use baseline::Baseline;
pub use expectations::{Entry, Expectation, Expectations};
