//! The benchmark record, its reports and its history.

mod history;
mod rendering;
mod samples;
