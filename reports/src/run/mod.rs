//! The record of a conformance run, and the reports made from it.

mod counts;
mod outcome;
mod record;
mod recorder;

pub use counts::{Counts, Digest};
pub use outcome::{Outcome, Problem};
pub use record::{FORMAT, Filters, Header, RunRecord, Shard, Source, State, Variant};
pub use recorder::{Finished, Recorder};
