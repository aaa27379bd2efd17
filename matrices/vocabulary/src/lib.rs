//! The words that every part of ggml-harness shares: programs and their answers, verdicts and
//! findings, failures, and the one YAML reader. docs/architecture.md has the glossary.

mod answer;
pub mod escape;
mod events;
mod failure;
mod finding;
pub mod git;
mod program;
mod shard;
pub mod suggest;
mod tiling;
pub mod timing;
mod traced;
mod verdict;
pub mod yaml;

pub use answer::{Answer, Death, Note, Outcome, Output, Phase, base64_text};
pub use events::{CaseVerdict, Event, GraphFacts};
pub use failure::{During, Failure, JobFailed, Result};
pub use finding::{Finding, KnownAs, Mismatch, Reach, Topic};
pub use program::{
    Arg, FORMER_REPACK, GRADIENT, GRADIENT_SOURCE, GraphStep, Program, Route, Side, Slot, Step,
};
pub use shard::Shard;
pub use tiling::Tiling;
pub use traced::{LayerErrors, NodeError, TracedNode, TracedTensor, Whereabouts};
pub use verdict::Verdict;
