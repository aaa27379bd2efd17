//! The variant matrix and its expansion into a plan.

pub mod suggest;
pub mod yaml;
