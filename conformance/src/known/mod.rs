//! What is already known to fail: written expectations, and the generated baseline of cells.

mod baseline;
mod breadth;
mod expectations;
mod failures;
mod symptom;

pub(crate) use baseline::may_lack_graph;
pub use baseline::{Baseline, Survey};
pub use expectations::{Entry, Expectation, Expectations};
pub(crate) use failures::Failures;
pub(crate) use symptom::Symptom;
