//! One file for each command: its arguments, what it prints, and its exit status.

pub mod audit;
pub mod bench;
pub mod bisect;
pub mod build;
pub mod comment;
pub mod compare;
pub mod completions;
pub mod conform;
pub mod doctor;
pub mod explore;
pub mod faults;
pub mod history;
pub mod init;
pub mod ops;
pub mod package;
pub mod plan;
pub mod publish;
pub mod replay;
pub mod report;
pub mod support;
pub mod sync;
pub mod tag;
pub mod trace;
pub mod track_issue;
