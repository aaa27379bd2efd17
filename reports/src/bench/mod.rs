//! The record of a speed comparison, the reports made from it, and the history of many.

mod alone;
mod changes;
pub mod history;
mod record;
mod summary;
mod table;
mod trends;

pub use alone::{Speeds, TimedAlone};
pub use changes::ChangePoint;
pub use record::{BenchRecord, Compared, RECORD_FILE};
pub use summary::{COLUMNS, interval, percent, row};
pub use table::csv;
pub use trends::{Line, Night, Series, Trends};
