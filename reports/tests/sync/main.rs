//! The record of a `sync check`, and its page.

use ggml_harness_reports::sync::{SyncRecord, SyncState};
use serde_json::Value;

const SAVED: &str = include_str!("format-1.json");

fn saved() -> SyncRecord {
    serde_json::from_str(SAVED).unwrap()
}

#[test]
fn a_record_of_format_1_is_written_as_it_was_read() {
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&saved().to_json()), parse(SAVED));
}

#[test]
fn a_list_that_is_not_known_never_passes() {
    let clean = SyncRecord { pending: Some(Vec::new()), drift: Some(Vec::new()), ..saved() };
    assert_eq!(clean.verdict(), SyncState::Clean);
    assert_eq!(SyncRecord { pending: None, ..clean.clone() }.verdict(), SyncState::Unknown);
    assert_eq!(SyncRecord { drift: None, ..clean }.verdict(), SyncState::Unknown);
}

#[test]
fn the_page_in_a_terminal_and_in_markdown() {
    let sheet = saved().sheet();
    insta::assert_snapshot!(format!("{}\n\n{}", sheet.terminal(), sheet.markdown()));
}
