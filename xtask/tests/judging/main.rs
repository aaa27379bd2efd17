//! `conform`, `replay` and `support`, run as a user runs them, on the pinned ggml.
//! They share one cache, so ggml is built once.

mod bases;
#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod debugging;
mod defects;
mod gradients;
#[cfg(unix)]
mod issues;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod lines;
mod models;
#[cfg(unix)]
mod programs;
mod recordings;
mod repeatability;
mod run;
#[cfg(target_os = "linux")]
mod supervision;
#[cfg(target_os = "linux")]
mod traces;
mod usage;
