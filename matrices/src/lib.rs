//! The variant matrix and its expansion into a plan.

mod archive;
mod axes;
mod backend;
mod budget;
mod file;
mod inherit;
mod matrix;
mod release;
pub mod targets;
mod variant;

pub use archive::Archive;
pub use backend::{Backend, DeclaredBackend};
pub use file::schema;
pub use matrix::{DEFAULT_PROFILE, Matrix, Profile};
pub use release::{Release, ReleaseLeg, ReleasePlatform};
pub use variant::{Edit, Feature, Isa, Platform, Seed, Variant};
