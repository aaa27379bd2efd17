use std::fs;

use ggml_harness_reports::folder::{RUN, clear, marked};
use ggml_harness_reports::run::write_reports;

use crate::samples::{fixture, run_with};

#[test]
fn our_reports_are_cleared_even_without_the_mark_that_the_first_release_lacked() {
    let folder = tempfile::tempdir().unwrap();
    let summary = folder.path().join("summary.md");
    for (record, keeps_mark) in [(fixture(), true), (fixture(), false), (run_with(vec![]), false)] {
        write_reports(&record, folder.path()).unwrap();
        if !keeps_mark {
            fs::write(&summary, fs::read_to_string(&summary).unwrap().replace(&marked(""), "")).unwrap();
        }
        clear(folder.path(), &RUN).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
