use ggml_harness_reports::bench::{BenchRecord, csv};
use ggml_harness_reports::run::Conclusion;
use ggml_harness_vocabulary::timing::Change;

use crate::samples::{filled_with, fixture};

#[test]
fn terminal() {
    insta::assert_snapshot!(fixture().sheet().terminal());
}

#[test]
fn a_record_reads_back_as_users_save_it_and_a_bad_one_names_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let load = |text: &str| {
        std::fs::write(folder.path().join("bench.json"), text).unwrap();
        BenchRecord::load(folder.path()).map_err(|error| format!("{error:#}"))
    };
    let json = fixture().to_json().unwrap();
    assert_eq!(load(&format!("\u{feff}{json}\r\n")), Ok(fixture()));
    for (text, cause) in [
        (&json[..200], "truncated"),
        (&json.replace("\"format\":1", "\"format\":2"), "update ggml-harness"),
        (&json.replace("\"ratio\":1.25", "\"ratio\":0"), "not positive"),
        (r#"{"format":1,"totals":{}}"#, "not a benchmark record"),
    ] {
        assert!(load(text).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn only_a_slowdown_or_a_failure_fails_and_nothing_passes_untimed() {
    let only = |name: &str| {
        let mut record = fixture();
        record.variants[0].comparison.benchmarks.retain(|benchmark| benchmark.name == name);
        record
    };
    for name in ["rope", "block-moe", "norm"] {
        assert_eq!(only(name).outcome(), Conclusion::Passed);
    }
    for name in ["matmul-q4_0-batch", "swiglu"] {
        assert_eq!(only(name).outcome(), Conclusion::Findings);
    }
    assert_eq!(only("matmul-q4_0-repacked-token").outcome(), Conclusion::NothingRan);
    let mut biased = only("rope");
    biased.variants[0].comparison.control.as_mut().unwrap().verdict = Change::Faster;
    assert_eq!(biased.outcome(), Conclusion::NothingRan);
}

#[test]
fn names_and_messages_stay_text() {
    let record = filled_with("=1+1,\"\n::error::<img>##[error]|@someone\x1b[2J");
    let table = csv(&record).unwrap();
    let rows: Vec<_> = ::csv::Reader::from_reader(table.as_slice()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[1][4], &rows[1][5]), (6, "slower", "1.2500"));
    assert!(rows.iter().all(|row| row.iter().take(4).all(|cell| cell.starts_with("'=1+1,\"\\n"))));

    let markdown = record.sheet().markdown();
    assert!(!markdown.split('`').step_by(2).any(|outside| outside.contains("<img")), "{markdown}");
    for start in ["::error::", "x\n::error::", "x ##[error]", "\x1b"] {
        let terminal = filled_with(start).sheet().terminal();
        let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!terminal.lines().any(is_command) && !terminal.contains('\x1b'), "{terminal}");
    }
}
