//! Whole graphs on the pinned ggml, as a user runs them.

mod common;

use serde_json::Value;

/// Gives the exit status, the output and `run.json`.
fn run(arguments: &[&str]) -> (Option<i32>, String, Value) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = common::harness();
    command.args(arguments).args(["--variant", "cpu", "--out", "out"]).current_dir(folder.path());
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let record = std::fs::read(folder.path().join("out/run.json")).unwrap_or_else(|_| b"null".to_vec());
    (output.status.code(), text, serde_json::from_slice(&record).unwrap())
}

#[test]
fn a_split_runs_on_both_backends_and_the_record_says_where_and_in_how_much_memory() {
    let case = "GRAPH(model=llama,type=q4_0,route=split,drive=decode,width=32,tokens=4,interrupt=2,threads=2,seed=0)";
    let (status, text, record) = run(&["replay", case]);
    assert_eq!(status, Some(0), "{text}");
    assert!(text.contains("node 1 = RMS_NORM(node 0): f32 [32, 4, 1, 1] on CPU\n"), "{text}");
    let graph = &record["variants"][0]["graphs"][case];
    assert_eq!(graph["ran_on"], Value::from(["CPU: 0-14; CPU-apart: 15-24"; 5].as_slice()));
    // The device holds at least the gate and the up product: 128 floats each, for 4 tokens.
    assert!(graph["compute_bytes"]["CPU-apart"].as_u64().unwrap() >= 2 * 128 * 4 * 4, "{graph}");
}

#[test]
fn a_stale_plan_shrinks_to_two_nodes_and_is_traced_to_the_second() {
    let case = "GRAPH(model=random,type=q8_0,drive=rewire,nodes=0-15,width=64,tokens=2,seed=3233351784)";
    let (status, text, record) = run(&["conform", "-o", case, "--no-expectations"]);
    assert_eq!(status, Some(1), "{text}");
    let finding = |key: &str| record["findings"][0][key].as_str().unwrap();
    assert!(finding("case").contains("nodes=6+8,"), "{text}");
    assert!(finding("message").contains("node 8 on CPU (MUL) fails through state carried"), "{text}");
}

#[test]
fn a_graph_past_a_limit_is_refused_with_the_cause() {
    for (keys, cause) in [
        ("nodes=0-30", "`nodes` takes numbers below 30"),
        ("model=llama,layers=5", "`layers` is at most 4"),
        ("model=llama,width=1000000", "the limit is"),
        ("model=whisper,drive=decode", "a whisper block has no `drive=decode`"),
    ] {
        let (status, text, _) = run(&["replay", &format!("GRAPH({keys})")]);
        assert!(status == Some(2) && text.contains(cause), "{text}");
    }
}
