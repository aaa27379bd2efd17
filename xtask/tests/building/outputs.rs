//! `--out` holds this run's reports or none, and never loses a file of the user's.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::Fixture;

const RUN: [&str; 4] = ["run.json", "junit.xml", "summary.md", "index.html"];

/// A whole run, as the first release wrote it.
fn record() -> Value {
    let text = include_str!("../../../reports/tests/run/fixtures/format-1.json");
    let mut record: Value = serde_json::from_str(text).unwrap();
    record["shard"] = Value::Null;
    record
}

fn names(fixture: &Fixture, folder: &str) -> Vec<String> {
    let files = fs::read_dir(fixture.path(folder)).unwrap();
    files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect()
}

fn with_reports() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("first/run.json", record().to_string());
    fixture.run_in("", "report first --out out");
    assert_eq!(names(&fixture, "out").len(), RUN.len());
    fixture
}

#[test]
fn a_file_of_the_users_stops_every_command_before_its_work() {
    let fixture = with_reports();
    for (command, files) in [
        ("ci", &RUN[..]),
        ("build", &RUN),
        ("replay ABS()", &RUN),
        ("report first", &RUN),
        ("bench --base pinned", &["bench.json", "bench.csv", "summary.md", "index.html"]),
        ("compare --base pinned", &["compare.json", "compare.md"]),
        ("sync check", &["sync.json", "sync.md"]),
        ("audit first", &["audit.json"]),
    ] {
        for name in files {
            let (path, text) = (format!("site/{name}"), "## Passed: my notes on ggml-harness\n");
            fixture.write(&path, text);
            fixture.run_in("", &format!("{command} --out site")).gave(2, &format!("did not write {name}"));
            assert_eq!(fs::read_to_string(fixture.path(&path)).unwrap(), text);
            fs::remove_file(fixture.path(&path)).unwrap();
        }
    }
    assert!(!fixture.path("the cache").exists());
}

#[test]
fn an_error_leaves_no_earlier_report_and_a_dry_run_leaves_all() {
    for command in ["ci --variant none", "build --matrix none", "replay NONE()", "report none"] {
        let fixture = with_reports();
        fixture.run_in("", "ci --dry-run --out out").gave(0, "");
        assert_eq!(names(&fixture, "out").len(), RUN.len());
        fixture.write("out/notes.txt", "mine");
        fixture.run_in("", &format!("{command} --out out")).gave(2, "");
        assert_eq!(names(&fixture, "out"), ["notes.txt"], "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_killed_run_leaves_no_earlier_report() {
    use std::io::{BufRead, BufReader};

    let fixture = with_reports();
    let mut command = fixture.command(&["ci", "--source", "my project", "--out", "out"]);
    let command = command.env("PATH", &*crate::common::PATH).stdout(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(names(&fixture, "out").is_empty());
}

#[test]
fn report_never_touches_its_input() {
    let fixture = with_reports();
    let newer = record().to_string().replacen('{', "{\"of_a_later_release\": 1,", 1);
    fixture.write("target/report/run.json", &newer);
    let mut other = record();
    (other["variants"], other["findings"]) = (json!([]), json!([]));
    fixture.write("second/run.json", other.to_string());

    fixture.run_in("", "report target/report");
    assert!(fixture.path("target/report/index.html").exists());
    fixture.run_in("", "report second target/../target/report/run.json").gave(2, "one of its parts");
    fixture.run_in("", "report target/report none").gave(2, "none");
    assert_eq!(fs::read_to_string(fixture.path("target/report/run.json")).unwrap(), newer);
}
