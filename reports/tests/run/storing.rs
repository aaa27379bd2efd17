use ggml_harness_reports::run::{load, write_reports};
use serde_json::{Value, json};

use crate::samples::{fixture, fixture_path, header, run};

fn load_error(contents: impl AsRef<[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("run.json"), contents).unwrap();
    let error = format!("{:#}", load(folder.path()).unwrap_err());
    error.split_once("run.json: ").unwrap().1.to_owned()
}

fn fixture_text() -> String {
    std::fs::read_to_string(fixture_path()).unwrap()
}

/// The fixture stands for the records that users have. If this fails, fix the code.
#[test]
fn format_1_opens_whole() {
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    assert_eq!(parse(fixture().to_json().unwrap()), parse(fixture_text()));
}

#[test]
fn a_written_folder_has_four_files_and_loads_back() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("my out");
    write_reports(&fixture(), &folder).unwrap();
    let mut names: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["index.html", "junit.xml", "run.json", "summary.md"]);
    assert_eq!(load(&folder).unwrap(), fixture());
}

#[test]
fn an_empty_run_still_has_a_total_of_passes() {
    let text = run(header(), vec![], vec![], vec![]).to_json().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["totals"], json!({"pass": 0}));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", fixture_text().replace('\n', "\r\n"))).unwrap();
    assert_eq!(load(file.path()).unwrap(), fixture());
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let text = fixture_text();
    let table = [
        (text[..text.len() / 2].to_owned(), "it is truncated"),
        (String::new(), "it is truncated"),
        ("<testsuites/>".to_owned(), "it is not a run record"),
        (r#"{"format": 1}"#.to_owned(), "it is not a run record"),
        (r#"{"format": 2}"#.to_owned(), "it has format 2, and this version reads format 1"),
        (text.replace("\"seed\"", "\"sead\""), "the record is damaged: missing field `seed`"),
        (
            text.replace("\"name\": \"cpu\"", "\"name\": \"x\""),
            "the record is damaged: a finding is on \"cpu\"",
        ),
    ];
    for (contents, cause) in table {
        let error = load_error(contents);
        assert!(error.starts_with(cause), "{error}");
    }
    assert!(load_error(b"\xff\xfe{\0}\0").contains("UTF-16"));
    let empty = tempfile::tempdir().unwrap();
    assert!(load(empty.path()).unwrap_err().to_string().contains("run.json: "));
}
