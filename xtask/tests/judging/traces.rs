//! `trace`, on a small program of our own and on the worker, with faults that a preloaded library plants.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::common::harness;
use crate::run::{Run, run};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/judging/traced");

static GGML: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = run("build").gave(0, ") in ").text;
    built.lines().find_map(|line| line.split_once(") in ")).unwrap().1.into()
});

fn compile(name: &str, flags: &[&str]) -> PathBuf {
    let (output, lib) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), GGML.join("lib"));
    let scratch = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap().into_temp_path();
    let mut cc = Command::new("cc");
    cc.arg(format!("{SOURCES}/{name}.c"))
        .args(flags)
        .arg("-o")
        .arg(&scratch)
        .arg("-I")
        .arg(GGML.join("include"));
    cc.arg("-L").arg(&lib).arg(format!("-Wl,-rpath,{}", lib.display()));
    assert!(cc.status().unwrap().success());
    scratch.persist(&output).unwrap();
    output
}

static MODEL: LazyLock<PathBuf> =
    LazyLock::new(|| compile("model", &["-lggml", "-lggml-base", "-lm", "-ldl"]));
static FAULTS: LazyLock<PathBuf> = LazyLock::new(|| compile("faults", &["-shared", "-fPIC", "-lm", "-ldl"]));

fn with_fault(mut command: Command, fault: &str) -> Command {
    command.env("PLUGIN", GGML.join("lib/libggml-cpu.so")).env("FAULT", fault).env("LD_PRELOAD", &*FAULTS);
    command.env("GGML_NO_BACKTRACE", "1");
    command
}

/// Also gives what the program printed.
fn trace(fault: &str, route: &str) -> (Run, Vec<u8>) {
    let (mut command, folder) = (with_fault(harness(), fault), tempfile::tempdir().unwrap());
    command.args(["trace", "--save-cases", "cases.txt", "--"]).arg(&*MODEL).args([route, "a private prompt"]);
    let output = command.current_dir(folder.path()).output().unwrap();
    (
        Run { folder, status: output.status.code(), text: String::from_utf8(output.stderr).unwrap() },
        output.stdout,
    )
}

fn follow(traced: &Run, fault: &str, arguments: &[&str]) -> Run {
    let output =
        with_fault(harness(), fault).args(arguments).current_dir(traced.folder.path()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Run { folder: tempfile::tempdir().unwrap(), status: output.status.code(), text }
}

fn first_finding(traced: &Run) -> Value {
    traced.findings().swap_remove(0)
}

#[test]
fn a_right_program_passes_by_every_route_and_prints_what_it_prints_alone() {
    for route in ["scheduler", "backend", "direct"] {
        let alone = with_fault(Command::new(&*MODEL), "none").arg(route).output().unwrap();
        let (traced, printed) = trace("none", route);
        traced.gave(0, "Passed: 30 nodes passed");
        assert!(alone.status.success() && alone.stdout.len() > 20);
        assert_eq!(printed, alone.stdout, "by {route}");
    }
}

#[test]
fn a_wrong_kernel_is_named_and_becomes_a_small_case() {
    let traced =
        trace("always", "scheduler").0.gave(1, "the first is at `gate-3` in layer 3, node 5 of graph 1");
    let finding = first_finding(&traced);
    let case = finding["node"]["replayed_by"].as_str().unwrap();
    assert!(case.starts_with("SWIGLU(type=f32,ne=[1,1,1,1]"), "{case}");
    assert_eq!((traced.findings().len(), &finding["count"]), (1, &Value::from(3)));
    assert!(!traced.file("target/report/run.json").contains("private"));
    // The fault makes each value 1% too large.
    let layer = &traced.record()["variants"][0]["layers"][1];
    let error = |side: &str| layer[side]["error"].as_f64().unwrap();
    assert_eq!((&layer["layer"], &layer["failed_nodes"]), (&Value::from(3), &Value::from(3)));
    assert!((error("failed") - 0.01).abs() < 1e-4 && error("others") > 0.0, "{layer}");
}

#[test]
fn a_fault_that_needs_the_programs_values_is_saved_apart_from_the_reports() {
    let traced = trace("rare", "scheduler").0.gave(1, "some of the model's weights");
    let finding = first_finding(&traced);
    let file = finding["node"]["replayed_by"].as_str().unwrap();
    assert!(finding.get("mismatch").is_none() && file.contains("report-operands/SWIGLU-"), "{finding}");
    let replay = ["replay", file, "--variant", "cpu", "--emit-c", "node.c"];
    follow(&traced, "none", &replay).gave(0, "pass: SWIGLU(");
    follow(&traced, "rare", &replay).gave(1, "SWIGLU wrong");
    assert!(traced.file("node.c").contains("ggml_glu("));

    let cut = traced.file(file).replace("\"name\": \"a\"", "\"name\": \"b\"");
    std::fs::write(file, cut).unwrap();
    follow(&traced, "none", &replay).gave(2, "it has no operand `a`");
}

#[test]
fn a_wrong_fusion_is_narrowed_to_its_nodes_and_one_that_only_rounds_otherwise_passes() {
    let traced = trace("fused", "scheduler").0.gave(1, "fusion or aliasing is the cause");
    let node = &first_finding(&traced)["node"];
    assert_eq!(node["name"], "normed-3");
    assert!(node["replayed_by"].as_str().unwrap().starts_with("RMS_NORM+MUL("), "{node}");

    let alone = with_fault(Command::new(&*MODEL), "rounded").arg("scheduler").output().unwrap();
    let (traced, printed) = trace("rounded", "scheduler");
    assert_eq!(
        traced.gave(0, "Passed: 33 nodes").record()["variants"][0]["ops"]["RMS_NORM+MUL"]["f32"]["verdicts"]
            ["pass"],
        3
    );
    assert_eq!(printed, alone.stdout);
}

#[test]
fn a_fusion_that_writes_nothing_or_fails_only_once_is_caught() {
    trace("unwritten", "scheduler").0.gave(1, "RMS_NORM+MUL wrong");
    trace("race", "scheduler").0.gave(1, "nondeterministic on cpu");
}

#[test]
fn a_crash_an_overwritten_tensor_and_an_overflow_each_name_their_node() {
    trace("abort", "backend").0.gave(1, "SWIGLU crash").gave(1, "SIGABRT").gave(1, "replay 'SWIGLU(");
    trace("stray", "backend").0.gave(1, "its operand `normed-3` has changed since node 2 wrote it");
    trace("none", "overflow")
        .0
        .gave(1, "the first is at `spoilt`")
        .gave(1, "it makes one from finite operands");
}

#[test]
fn a_program_that_computes_nothing_is_not_green() {
    let silent = |program: &Path| {
        let folder = tempfile::tempdir().unwrap();
        let output =
            harness().args(["trace", "--"]).arg(program).current_dir(folder.path()).output().unwrap();
        Run { folder, status: output.status.code(), text: String::from_utf8(output.stderr).unwrap() }
    };
    silent("true".as_ref()).gave(4, "computed no graph through a shared ggml");
    silent(&compile("linked_in", &[])).gave(4, "statically. Build it with -DBUILD_SHARED_LIBS=ON");
    silent("./missing".as_ref()).gave(2, "cannot start ./missing");
}

#[test]
fn the_nodes_run_again_as_cases() {
    let traced = trace("none", "scheduler").0.gave(0, "Cases: cases.txt");
    let count = traced.file("cases.txt").lines().count();
    let conform = ["conform", "--test-file", "cases.txt", "--variant", "cpu"];
    follow(&traced, "none", &conform).gave(0, &format!("Passed: {count} cases"));
    follow(&traced, "always", &conform).gave(1, "SWIGLU wrong");
}

/// The worker is a program too, and its cases have every op in every mode.
#[test]
fn every_op_is_read_as_the_case_that_built_it() {
    let listed = run("conform --cases 1500 -p seed=[0-9]{4} --list-cases cases.tsv")
        .gave(0, "Passed")
        .file("cases.tsv");
    let passed = listed.lines().filter_map(|line| line.strip_prefix("cpu\tpass\t"));
    let cases: Vec<&str> =
        passed.filter(|case| !["GRAPH", "period"].iter().any(|it| case.contains(it))).collect();
    let folder = tempfile::tempdir().unwrap();
    let mut command = harness();
    command.args(["trace", "--list-cases", "nodes.tsv", "--", env!("CARGO_BIN_EXE_ggml-harness"), "replay"]);
    let output = command.args(["--variant", "cpu"]).args(&cases).current_dir(folder.path()).output().unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    let traced = Run { folder, status: output.status.code(), text };
    // Some cases overflow on purpose.
    let is_overflow =
        |it: &Value| it["message"].as_str().unwrap().starts_with("the graph's result has a NaN");
    assert!(traced.findings().iter().all(|it| it["known"] == true || is_overflow(it)), "{}", traced.text);
    assert!(!traced.text.contains("ended with"), "{}", traced.text);
    let nodes = traced.file("nodes.tsv");
    let ops = cases.iter().map(|case| case.split_once('(').unwrap().0);
    for op in ops.filter(|op| !op.contains('+') && !op.starts_with("ggml_")) {
        assert!(nodes.contains(&format!("\tpass\t{op}(")), "no node of {op} passed");
    }
}
