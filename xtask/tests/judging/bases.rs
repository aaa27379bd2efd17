use crate::run::{run, run_with};

const RECORD: &str = "conform -o EXPM1,SCALE --cases 2000 --record base.gz";

#[test]
fn what_the_base_fails_too_needs_no_expectation() {
    let ran = run("conform -o EXPM1,SCALE --base pinned --no-expectations").gave(0, "inherited finding");
    assert!(ran.findings().iter().all(|it| it["known"] == true && it["sides"][0] == it["sides"][1]));
    assert_eq!(ran.record()["base"]["version"], "0.26.0");
}

#[test]
fn a_recording_as_the_base_gives_the_cases() {
    let recorded = run(RECORD).gave(0, "Recording");
    let base = recorded.folder.path().join("base.gz");
    let line = format!("conform --base {}", base.display());
    let ran = run(&line).gave(0, "against ggml 0.26.0 from the recording");
    assert_eq!(ran.record()["totals"]["pass"], recorded.record()["totals"]["pass"]);
    run(&format!("{line} --seed 3")).gave(2, "--seed cannot be used");
}

#[test]
fn shards_against_a_base_do_not_merge_with_those_without() {
    let shards = ["1/2 --base pinned", "2/2"].map(|shard| {
        run(&format!("conform -o ABS --seed 1 --shard {shard}"))
            .gave(0, "Passed")
            .file("target/report/run.json")
    });
    let (mut command, folder) = (crate::common::harness(), tempfile::tempdir().unwrap());
    for (name, text) in ["a.json", "b.json"].into_iter().zip(shards) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let output = command.args(["report", "a.json", "b.json"]).current_dir(&folder).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("differ in their base"), "{output:?}");
}

#[test]
fn a_baseline_is_not_written_against_a_base() {
    run_with("conform --base pinned --update-baseline --baseline .", &[]).gave(2, "cannot be used with");
}
