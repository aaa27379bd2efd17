//! What a right answer is: tensor formats, op definitions, cases, graph scripts and the judge.
//!
//! The oracle starts no process and reads no file. A [`Prepared`] case asks its caller to execute
//! programs, and judges what comes back.

pub mod case;
pub mod defect;
pub mod formats;
pub mod generate;
pub mod gradient;
pub mod graphs;
pub mod judge;
pub mod lone;
pub mod models;
pub mod numbers;
pub mod op;
pub mod ops;
pub mod pasted;
mod prepared;
pub mod shrink;
pub mod standalone;
pub mod traced;

pub use prepared::{Execute, Prepared};
