//! What `sync check` found, and the page that shows it.

mod page;
mod record;

pub use record::{
    Cause, Commit, Drift, DriftStatus, FORMAT, Identified, MarkerState, Patch, PatchState, Place, Style,
    SyncRecord, SyncState,
};
