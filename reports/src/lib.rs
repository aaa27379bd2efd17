//! Run records and the reports made from them.

pub mod bench;
pub mod compare;
pub mod escape;
pub mod file;
pub mod folder;
pub mod records;
pub mod release;
pub mod run;
pub mod sheet;
pub mod support;
pub mod sync;
