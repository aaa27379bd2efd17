//! From what the user chose to subjects that answer, and the jobs that are done with them.
//!
//! A [`Choice`] gives a [`Plan`], which is plain data. [`Session::open`] is the one way from there to
//! loaded subjects.

pub mod bisect;
mod build;
pub mod compare;
mod exports;
pub mod faults;
pub mod legs;
mod plan;
mod session;
pub mod speed;

pub use build::build;
pub use plan::{Choice, Input, Plan, Purpose, SourceChoice, load_matrix};
pub use session::Session;
