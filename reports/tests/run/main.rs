//! Run records, through the crate's public interface.

mod merging;
mod outcomes;
mod recording;
mod rendering;
mod samples;
mod storing;
