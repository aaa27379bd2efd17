//! `plan`, `build` and `doctor`, run as a user runs them, on a tiny stand-in for ggml.

mod backends;
mod builds;
mod bundles;
mod changes;
#[path = "../common/mod.rs"]
mod common;
mod fixture;
mod hosts;
#[cfg(unix)]
mod interruptions;
mod legs;
mod locating;
mod outputs;
mod plans;
mod prebuilt;
mod printing;
mod projects;
mod revisions;
mod sources;
