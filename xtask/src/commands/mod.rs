//! One file for each command: its arguments, what it prints, and its exit status.

pub mod audit;
pub mod doctor;
pub mod history;
pub mod package;
pub mod publish;
pub mod report;
pub mod sync;
pub mod track_issue;
