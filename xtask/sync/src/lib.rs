//! Which ggml a project has, and taking a newer one in. Trees give the verdict; commit titles only
//! explain it.
//!
//! [`check`] and [`Lint`] only read. [`apply`] alone changes the user's repository.

mod apply;
mod drift;
mod fork;
mod identify;
mod layout;
mod lint;
mod marker;
mod merge;
mod numbering;
mod pair;
mod queue;
mod route;
mod scratch;
mod survey;
mod title;
mod twins;

pub use apply::{Action, Applied, ApplyOptions, apply};
pub use lint::Lint;
pub use pair::Repositories;
pub use survey::check;
