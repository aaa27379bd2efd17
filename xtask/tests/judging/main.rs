//! `conform`, `replay` and `support`, run as a user runs them, on the pinned ggml.
//! They use the user's cache, so ggml is built once.

mod defects;
#[cfg(unix)]
mod programs;
mod repeatability;
mod run;
#[cfg(target_os = "linux")]
mod supervision;
mod usage;
