//! Seeded cases, the reference that judges them, and the runner.

pub mod bench;
pub mod case;
mod error_map;
pub mod faults;
pub mod formats;
pub mod generate;
pub mod graphs;
mod judge;
pub mod known;
pub mod lowering;
pub mod numbers;
pub mod op;
pub mod ops;
pub mod pasted;
pub mod runner;
mod shrink;
pub mod standalone;
mod subject;

pub use subject::Subject;

static EXPECTATIONS: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/expectations");
