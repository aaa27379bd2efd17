//! Runs cases on subjects and judges the answers with the oracle: executors, recordings, known defects,
//! triage and paired timing. It emits events and never prints.

pub mod bench;
mod executor;
pub mod faults;
pub mod known;
pub mod recording;
pub mod runner;
pub mod trace;

pub use executor::{Access, Loaded};

static EXPECTATIONS: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/expectations");
