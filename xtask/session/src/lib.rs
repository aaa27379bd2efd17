//! From what the user chose to subjects that answer, and the jobs that are done with them.
//!
//! A [`Choice`] gives a [`Plan`], which is plain data. [`Session::open`] is the one way from there to
//! loaded subjects.

mod base;
pub mod bisect;
mod build;
mod changed;
pub mod compare;
mod debugging;
pub mod explore;
mod exports;
pub mod faults;
pub mod init;
mod input;
pub mod issue;
pub mod legs;
mod places;
mod plan;
mod project;
mod session;
pub mod speed;
mod terms;
mod test_file;
pub mod trace;
mod watch;

pub use build::build;
pub use changed::{Narrowed, narrow_to_change};
pub use input::{Input, SourceChoice};
pub use plan::{Choice, Plan, Purpose};
pub use project::ProjectFile;
pub use session::Session;
pub use test_file::TestFile;
pub use watch::Watch;
