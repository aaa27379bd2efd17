//! Backtraces, and workers that run under a tool.

use crate::run::{Run, command, run, run_with};

/// ggml calls a decoder that q8_1 lacks.
const NULL_CALL: &str = "CPY(type=q8_1,type_dst=f32)";

#[test]
fn a_new_crash_or_abort_names_its_functions() {
    let findings = run(&format!("conform --no-expectations -o SCALE(type=f16),{NULL_CALL}")).findings();
    let first_frame = |verdict: &str| {
        let finding = findings.iter().find(|it| it["verdict"] == verdict).unwrap();
        finding["backtrace"][0].as_str().unwrap().to_owned()
    };
    assert!(first_frame("abort").starts_with("ggml_compute_forward_scale"), "{findings:?}");
    assert!(first_frame("crash").starts_with("ggml_compute_forward_dup"), "{findings:?}");
    run(&format!("replay {NULL_CALL}"))
        .gave(1, "| ggml_graph_compute")
        .gave(1, "--under 'gdb -ex run --args'");
}

/// The tool runs the worker, and prints its status.
fn under(case: &str, then: &str) -> (Option<i32>, String) {
    let (mut replay, _folder) = command(&format!("replay {case}"), &[]);
    let output =
        replay.arg(format!(r#"--under=sh -c '"$@"; echo "status $?"; {then}' sh"#)).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap().lines().last().unwrap().to_owned())
}

#[test]
fn the_process_that_a_tool_starts_is_the_one_that_dies() {
    assert_eq!(under(NULL_CALL, ""), (Some(1), "status 139".into()));
    assert_eq!(under("ABS() SCALE(type=f16)", ""), (Some(1), "status 134".into()));
    assert_eq!(under("GRAPH()", ""), (Some(0), "status 0".into()));
    assert_eq!(under("ABS()", "exit 9"), (Some(1), "status 0".into()));
    run("replay ABS() --under no-such-tool").gave(2, "`no-such-tool` was not found");
}

fn watched(script: &str) -> Run {
    let variant = format!("{{inherits: cpu, under: [sh, -c, '{script}', sh], fails-on: bad read}}");
    run_with(
        "replay ABS() --matrix m.yaml",
        &[("m.yaml", &format!("format: 1\nvariants: {{cpu: {variant}}}"))],
    )
}

#[test]
fn a_variants_tool_may_print_and_its_complaint_is_a_finding() {
    watched(r#"echo a banner; "$@""#).gave(0, "pass: ABS");
    // It complains once a program has begun to arrive. A worker that only says hello gets none.
    let midway = r#"[ -n "$3" ] || exec "$@"; { dd bs=1 count=1 2>&-; echo a bad read >&2; cat; } | "$@""#;
    watched(midway).gave(1, "ABS error on cpu").gave(1, "a bad read");
    watched(r#"echo a bad read; "$@""#).gave(3, "a bad read");
}
