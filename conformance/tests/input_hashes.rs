//! Users keep names and recordings, so a name must give the same bytes in every release. Lines may be
//! added to `input_hashes.txt`, and none may change.

mod common;

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::formats::Codebooks;
use ggml_harness_oracle::{Prepared, ops};
use ggml_harness_vocabulary::{GraphStep, Step};
use sha2::{Digest, Sha256};

fn pinned() -> impl Iterator<Item = (&'static str, Case)> {
    let lines = include_str!("input_hashes.txt").lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(hash, name)| (hash, name.parse().unwrap()))
}

/// Of every input with its gaps, and of the slots by which a recording names the outputs.
fn hash(case: &Case, codebooks: &Codebooks) -> String {
    let program = match Prepared::new(case, codebooks).unwrap() {
        Prepared::Lone(lone) => lone.program,
        Prepared::Graph(script) => script.program(),
    };
    let mut hash = Sha256::new();
    for step in program.steps() {
        match step {
            Step::Data { bytes, tiling, .. } => {
                hash.update(tiling.map_or_else(|| bytes.clone(), |tiling| tiling.repeat(bytes)))
            }
            Step::Output(slot) | Step::Graph(GraphStep::Node { slot, .. }) => {
                hash.update((slot.0 as u64).to_le_bytes());
            }
            _ => {}
        }
    }
    format!("{:x}", hash.finalize())[..12].to_owned()
}

#[test]
fn a_name_fixes_every_input_byte() {
    let codebooks = Codebooks::from_header(&common::pinned_header()).unwrap();
    let lines = pinned().map(|(wanted, case)| (wanted, hash(&case, &codebooks), case));
    let changed: Vec<_> = lines
        .filter(|(wanted, got, _)| wanted != got)
        .map(|(_, got, case)| format!("{got} {case}"))
        .collect();
    assert!(changed.is_empty(), "these now give other bytes:\n{}", changed.join("\n"));
}

#[test]
fn every_op_has_a_pinned_case() {
    let cases: Vec<Case> = pinned().map(|(_, case)| case).collect();
    for op in ops::all() {
        assert!(cases.iter().any(|case| case.op.name == op.name), "add a line for {}", op.name);
    }
}
