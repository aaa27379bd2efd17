//! Run records, through the crate's public interface.

mod building;
mod clearing;
mod listing;
mod merging;
mod outcomes;
mod rendering;
mod samples;
mod storing;
