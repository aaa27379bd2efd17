use std::fs;

use ggml_harness_reports::folder::{RUN, clear};
use ggml_harness_reports::run::write_reports;

use crate::samples::fixture;

#[test]
fn our_reports_are_cleared_even_without_the_mark_that_the_first_release_lacked() {
    let folder = tempfile::tempdir().unwrap();
    let summary = folder.path().join("summary.md");
    let table = "\n| variant | state | pass | new | known | inconclusive | skipped | bound used | digest |\n";
    let unmarked = ["## Passed: 1 case passed", "## Failed (new findings): 1 case passed"];
    for headline in unmarked.map(Some).into_iter().chain([None]) {
        write_reports(&fixture(), folder.path()).unwrap();
        headline.iter().for_each(|headline| fs::write(&summary, format!("{headline}\n{table}")).unwrap());
        clear(folder.path(), &RUN).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
