//! Holds the source to docs/architecture.md.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The cells of the table under a heading, without their backticks.
fn table(heading: &str) -> Vec<Vec<String>> {
    let page = read_to_string(root().join("docs/architecture.md")).unwrap();
    let lines = page.lines().skip_while(|line| *line != heading).skip_while(|line| !line.starts_with('|'));
    let cells = |row: &str| row.split('|').skip(1).map(|cell| cell.trim().replace('`', "")).collect();
    lines.take_while(|line| line.starts_with('|')).skip(2).map(cells).collect()
}

/// Each Rust file of a folder, up to its tests.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let files =
        walkdir::WalkDir::new(root().join(folder)).into_iter().map(|found| found.unwrap().into_path());
    let is_source = |path: &PathBuf| {
        let inner = path.strip_prefix(root()).unwrap().with_extension("");
        path.extension().is_some_and(|it| it == "rs") && !inner.iter().any(|part| part == "tests")
    };
    let text = |path: &Path| read_to_string(path).unwrap().split("mod tests {").next().unwrap().to_owned();
    files.filter(is_source).map(|path| (path.clone(), text(&path))).collect()
}

#[track_caller]
fn assert_absent(folder: &str, pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    for (path, text) in sources(folder) {
        assert_eq!(pattern.find(&text).map(|found| found.as_str()), None, "in {}", path.display());
    }
}

/// The names under `[dependencies]`.
fn dependencies(folder: &str) -> Vec<String> {
    let manifest = read_to_string(root().join(folder).join("Cargo.toml")).unwrap();
    let lines = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
    lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.split(['.', ' ']).next().unwrap().to_owned())
        .collect()
}

#[test]
fn each_crate_uses_exactly_the_crates_in_its_row() {
    let (rows, workspace) = (table("## Crates"), read_to_string(root().join("Cargo.toml")).unwrap());
    let members = workspace.split(['[', ']']).nth(3).unwrap().split('"').skip(1).step_by(2);
    assert_eq!(members.collect::<BTreeSet<_>>(), rows.iter().map(|row| row[1].as_str()).collect());
    for row in &rows {
        let all = dependencies(&row[1]);
        let ours: BTreeSet<_> = all.iter().filter_map(|name| name.strip_prefix("ggml-harness-")).collect();
        assert_eq!(ours, row[3].split(", ").filter(|name| !name.is_empty()).collect(), "of {}", row[0]);
    }
}

#[test]
fn every_dependency_is_used() {
    for row in table("## Crates") {
        let text: String = sources(&format!("{}/src", row[1])).into_iter().map(|(_, text)| text).collect();
        for name in dependencies(&row[1]) {
            assert!(
                text.contains(&format!("{}::", name.replace('-', "_"))),
                "{} does not use {name}",
                row[0]
            );
        }
    }
}

#[test]
fn the_oracle_starts_no_process_and_reads_nothing() {
    assert_absent("conformance/oracle/src", r"\b(process|fs|env|net|io|git)::");
}

#[test]
fn only_the_binary_prints_and_no_command_uses_another() {
    for row in table("## Crates").iter().filter(|row| row[0] != "binary") {
        assert_absent(&format!("{}/src", row[1]), r"\be?print(ln)?!|io::std(out|err)\b|\bclap::");
    }
    assert_absent("xtask/src/commands", r"\b(super|commands)::");
}

#[test]
fn each_word_of_the_glossary_names_one_thing_in_the_code() {
    let crates = table("## Crates").into_iter().flat_map(|row| sources(&format!("{}/src", row[1])));
    let text: String = crates.map(|(_, text)| text).collect();
    for row in table("## Glossary") {
        let declaration = format!(r"(?m)^\s*pub(\(\w+\))? ((struct|enum|trait|fn) {0}\b|{0}: Case)", row[2]);
        assert_eq!(Regex::new(&declaration).unwrap().find_iter(&text).count(), 1, "`{}`", row[2]);
    }
}
