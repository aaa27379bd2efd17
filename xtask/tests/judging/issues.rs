//! `report --issue`, and the programs in its bug reports.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::harness;
use crate::run::{Run, run};

/// Its text is stdout and then stderr.
fn report(folder: &Path, arguments: &[&str]) -> Run {
    let mut command = harness();
    command.arg("report").args(arguments).current_dir(folder);
    Run::of(command, tempfile::tempdir().unwrap())
}

fn issue(arguments: &[&str]) -> Run {
    report(tempfile::tempdir().unwrap().path(), &[&["--issue"], arguments].concat())
}

fn block<'a>(text: &'a str, language: &str) -> &'a str {
    let rest = text.split_once(&format!("```{language}\n")).unwrap_or_else(|| panic!("{text}")).1;
    rest.split_once("\n```").unwrap().0
}

/// Runs the report's last command, with the cached build in the place of one in a checkout.
fn follow(report: &Run) -> (Option<i32>, String) {
    let built = run("build").gave(0, ") in ").text;
    let ggml = PathBuf::from(built.lines().find_map(|line| line.split_once(") in ")).unwrap().1);
    let folder = report.folder.path();
    std::fs::write(folder.join("repro.c"), block(&report.text, "c")).unwrap();
    std::fs::create_dir(folder.join("build")).unwrap();
    symlink(ggml.join("include"), folder.join("include")).unwrap();
    symlink(ggml.join("lib"), folder.join("build/src")).unwrap();
    let line = format!("{} build/src/libggml-cpu.so", block(&report.text, "sh").lines().last().unwrap());
    let output = Command::new("sh").args(["-c", &line]).current_dir(folder).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_known_defects_program_fails_as_its_report_says() {
    let report =
        issue(&["expm1-cancels"]).gave(0, "It is computed as exp(x) - 1").gave(0, "- ggml: `0.26.0`");
    assert!(report.text.starts_with("cpu: EXPM1 gives wrong results"), "{}", report.text);
    let report = report.gave(0, "`src/ggml-cpu/unary-ops.cpp:");
    let got = report.text.split_once("- Got: `").unwrap().1.split('`').next().unwrap();
    let (status, printed) = follow(&report);
    let mut values = printed.lines().filter_map(|line| line.split_once("got ")?.1.split(',').next());
    assert!(status == Some(1) && values.any(|value| value.parse::<f32>() == got.parse()), "{printed}");
    assert!(!block(&report.text, "c").contains(crate::common::CACHE));
}

#[test]
fn a_run_gives_the_command_for_its_worst_finding() {
    let ran = run("conform --no-expectations -o SCALE(type=f16) --out out").gave(1, "For a bug report: ");
    let line = ran.text.lines().find_map(|line| line.split_once(" report out ")).unwrap().1;
    let saved = ran.file("out/run.json");
    let arguments = Vec::from_iter(["out"].into_iter().chain(line.split(' ')));
    let written = report(ran.folder.path(), &arguments).gave(0, "cpu: SCALE aborts (type=f16)");
    let written = written.gave(0, "`src/ggml-cpu/ops.cpp:");
    assert!(follow(&written).1.contains("fatal error"));
    assert_eq!(ran.file("out/run.json"), saved);

    // The source that a record names is not built unasked.
    let other = saved
        .replace("\"pinned\": true", "\"pinned\": false")
        .replace("\"content_hash\": \"", "\"content_hash\": \"0");
    std::fs::write(
        ran.folder.path().join("out/run.json"),
        other.replace("\"argument\": null", "\"argument\": \"theirs\""),
    )
    .unwrap();
    let partial =
        report(ran.folder.path(), &arguments).gave(0, "give --source theirs").gave(0, "fatal error");
    assert!(!partial.text.contains("repro.c"));
}

#[test]
fn a_recording_stands_in_for_a_device_that_is_not_here() {
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/judging/h100/cuda.jsonl.gz");
    let report = issue(&["cuda-add-id-fourth-dimension", "--source", recording]).gave(0, "H100");
    report.gave(0, "`src/ggml-cuda/add-id.cu`").gave(0, "-DGGML_CUDA=ON").gave(0, "open_device(\"CUDA0\"");
}

#[test]
fn nothing_is_written_for_an_unknown_id_or_a_defect_that_does_not_show() {
    issue(&["expm1-cancel"]).gave(2, "did you mean `expm1-cancels`");
    issue(&["0123abcd"]).gave(2, "no finding in target/report");
    issue(&["k-quant-pairs-at-512-bits"]).gave(4, "gives `pass` on cpu").gave(4, "sve512");
}
