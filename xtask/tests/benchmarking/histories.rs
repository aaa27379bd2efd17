use std::fs;

use crate::{git, harness};

const RECORD: &str = include_str!("../../../reports/tests/bench/fixtures/format-1.json");

/// A folder with an empty bare repository, and the records `1.json` to `4.json`.
fn scene() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    git(folder.path(), &["init", "--quiet", "--bare", "the data"]);
    for day in 1..=4 {
        let record = RECORD
            .replace("2026-01-01", &format!("2026-01-0{day}"))
            .replace("\"bbb\"", &format!("\"{day}\""));
        fs::write(
            folder.path().join(format!("{day}.json")),
            record.replace("\"my ggml\"", &format!("\"url@{day}\"")),
        )
        .unwrap();
    }
    folder
}

#[test]
fn writers_that_race_for_a_data_branch_lose_nothing() {
    let scene = scene();
    let (folder, place) = (scene.path(), "the data@bench-data");
    assert_eq!(harness(folder, &["history", "last", place], 0), "");
    std::thread::scope(|scope| {
        for file in ["1.json", "2.json", "3.json", "4.json"] {
            scope.spawn(move || harness(folder, &["history", "add", place, file], 0));
        }
    });
    assert!(harness(folder, &["history", "add", place, "2.json"], 0).contains("has 4 records"));
    assert_eq!(git(&folder.join("the data"), &["rev-list", "--count", "bench-data"]).trim(), "4");
    assert_eq!(harness(folder, &["history", "last", place], 0).trim(), "url@4");

    let printed = harness(folder, &["report", "4.json", "--history", place, "--out", "site"], 1);
    assert!(
        printed.contains("1 failed, 1 slower") && printed.contains("0 change points in 1 series"),
        "{printed}"
    );
    assert!(fs::read_to_string(folder.join("site/index.html")).unwrap().contains(r#"<div id="trends">"#));
}

#[test]
fn a_folder_may_have_an_at_sign_in_its_path() {
    let scene = scene();
    fs::create_dir(scene.path().join("me")).unwrap();
    for place in ["me@work/history", "you@work/new/history", "runs@2026/"] {
        harness(scene.path(), &["history", "add", place, "1.json"], 0);
        assert!(scene.path().join(place).is_dir());
        assert_eq!(
            harness(scene.path(), &["history", "last", place.trim_end_matches('/')], 0).trim(),
            "url@1"
        );
    }
}

#[test]
fn a_refused_push_and_a_bad_place_or_record_are_errors() {
    let scene = scene();
    let folder = scene.path();
    git(&folder.join("the data"), &["config", "receive.hideRefs", "refs/heads/locked"]);
    assert!(harness(folder, &["history", "add", "the data@locked", "1.json"], 3).contains("git push failed"));
    assert!(harness(folder, &["history", "add", "no such@branch", "1.json"], 2).contains("is no history"));
    assert!(
        harness(folder, &["history", "add", "kept", "1.json", "5.json"], 2).contains("cannot load 5.json")
    );
    assert!(!folder.join("kept").exists());
    assert!(harness(folder, &["report", "--history", "kept"], 2).contains("kept"));
}
