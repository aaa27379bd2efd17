//! Whole graphs, run as real programs run them and judged node by node. docs/cases.md describes them.

mod agreement;
mod builder;
mod contents;
mod diagnosis;
mod execution;
mod exhibit;
mod keys;
mod likely;
mod lowering;
mod models;
mod nodes;
mod random;
mod schedule;
mod script;
mod wording;

#[cfg(test)]
mod tests;

pub(crate) use diagnosis::judge;
pub(crate) use exhibit::{Exhibit, exhibit};
pub(crate) use keys::op;
pub use script::Script;
pub use wording::GraphDetails;
