//! The variant matrix and its expansion into a plan.

mod axes;
mod file;
mod matrix;
pub mod suggest;
mod variant;
pub mod yaml;

pub use file::schema;
pub use matrix::{DEFAULT_PROFILE, Error, Matrix, Profile};
pub use variant::{Backend, Isa, Seed, Variant};
