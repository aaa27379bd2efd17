//! The record of a conformance run, and the reports made from it.

mod annotations;
mod builder;
mod causes;
mod changes;
mod counts;
mod finding;
mod html;
mod issue;
mod junit;
mod keys;
mod layers;
mod markdown;
mod merge;
mod outcome;
mod overview;
mod record;
mod store;
mod terminal;

pub use annotations::annotations;
pub use builder::{Finished, RecordBuilder};
pub use changes::{ChangedLine, LineState};
pub use counts::{Counts, Digest};
pub use finding::{finding_id, finding_text, has_own_case, worst_issue_command};
pub use html::Page;
pub use issue::{Issue, Reproducer};
pub use markdown::comment;
pub use merge::merge;
pub use outcome::{Conclusion, Problem};
pub use record::{FORMAT, Filters, Header, RunRecord, Source, State, Terms, VariantRecord};
pub(crate) use store::RECORD_FILE;
pub use store::{load, render_reports, write_reports};
pub use terminal::terminal_summary;
