use std::collections::BTreeSet;

use crate::run::{Run, run, run_with};

#[test]
fn a_recording_of_the_cpu_gives_that_runs_verdicts_and_findings() {
    let live = run("conform -o CLAMP,SCALE,GRAPH -p type=f16 --cases 1000 --no-expectations --record r.gz");
    let live = live.gave(1, "Recording: r.gz");
    let path = live.folder.path().join("r.gz").display().to_string();
    let again = run(&format!("conform --source {path} --no-expectations")).gave(1, "from the recording");
    for key in ["digest", "ops", "graphs"] {
        assert_eq!(again.record()["variants"][0][key], live.record()["variants"][0][key], "{key}");
    }
    // A backtrace needs a process.
    let mut findings = live.findings();
    findings.iter_mut().for_each(|finding| drop(finding.as_object_mut().unwrap().remove("backtrace")));
    assert_eq!(again.findings(), findings);

    let finding = &live.findings()[0];
    run(&format!("replay {} --source {path}", finding["case"].as_str().unwrap()))
        .gave(1, finding["message"].as_str().unwrap());
    run(&format!("replay ABS() --source {path}")).gave(4, "the recording does not have this case");
    run(&format!("conform --source {path} --seed 2")).gave(2, "--seed cannot be used");
    run(&format!("build --source {path}")).gave(2, "has only answers");
}

#[test]
fn a_file_that_is_no_recording_is_refused() {
    run_with("conform --source a.jsonl.gz", &[("a.jsonl.gz", "This is not gzip at all.")])
        .gave(2, "gzip stream is damaged");
}

#[test]
fn an_updated_baseline_excuses_the_aborts_that_it_has() {
    let header = "# ggml-harness baseline, format 1. `conform --update-baseline` writes it.\n";
    let line = "conform -o SCALE --cases 0 --baseline .";
    run_with(line, &[("cpu-0.26.0.txt", header)]).gave(1, "SCALE abort");
    let updated =
        run_with(&format!("{line} --update-baseline"), &[("cpu-0.26.0.txt", header)]).gave(0, "Baseline:");
    run_with(line, &[("cpu-0.26.0.txt", &updated.file("cpu-0.26.0.txt"))]).gave(0, "baseline finding");
}

/// A right answer of each op, and a failure of each defect, as an NVIDIA H100 gave them on ggml 0.26.0.
#[test]
fn a_real_gpu_is_green_and_each_of_its_failures_has_a_cause() {
    for backend in ["cuda", "vulkan"] {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), crate::common::harness());
        let recording = format!("{}/tests/judging/h100/{backend}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
        command.args(["conform", "--source", &recording]).current_dir(folder.path());
        let run = Run::of(command, folder).gave(0, "Passed");
        let causes = run.findings().into_iter().map(|it| format!("{} {}", it["expectation"], it["verdict"]));
        let causes = Vec::from_iter(BTreeSet::from_iter(causes)).join("\n").replace('"', "");
        insta::assert_snapshot!(backend, format!("{}\n{causes}", run.record()["totals"]));
    }
}
