//! The words that every part of ggml-harness shares: programs and their answers, verdicts and
//! findings, failures, and the one YAML reader. docs/architecture.md has the glossary.

pub mod answer;
pub mod events;
pub mod failure;
pub mod finding;
pub mod git;
pub mod program;
pub mod suggest;
pub mod timing;
pub mod verdict;
pub mod yaml;
