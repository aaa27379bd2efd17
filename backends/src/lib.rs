//! ggml sources, toolchains, builds, and the worker that runs a build.

pub mod cancel;
pub mod worker;
