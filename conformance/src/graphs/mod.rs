//! Whole graphs, run as real programs run them and judged node by node. docs/graphs.md describes them.

mod account;
mod agreement;
mod audit;
mod builder;
mod lowering;
mod models;
mod random;
mod record;
mod run;
mod schedule;
mod script;
mod trial;
mod values;

#[cfg(test)]
mod tests;

pub(crate) use account::Account;
pub(crate) use audit::Standard;
pub(crate) use record::op;
pub use script::Script;
pub(crate) use trial::{Examiner, Tried};

/// The name that graph cases have in place of an op's.
pub const NAME: &str = "GRAPH";
