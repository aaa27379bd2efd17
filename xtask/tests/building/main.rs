//! `plan`, `build` and `doctor`, run as a user runs them, on a tiny stand-in for ggml.

mod builds;
mod fixture;
#[cfg(unix)]
mod interruptions;
mod plans;
mod sources;
