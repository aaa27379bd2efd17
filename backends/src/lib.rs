//! ggml sources, toolchains, builds, and the worker that runs a build.

pub mod backend;
pub mod barriers;
pub mod binary;
pub mod build;
pub mod bundle;
pub mod cache;
pub mod cancel;
pub mod contents;
pub mod context;
pub mod coverage;
pub mod cpu;
pub mod devices;
pub mod job;
pub mod launch;
pub mod platform;
pub mod prebuilt;
mod prerequisites;
pub mod sdk;
pub mod source;
pub mod subject;
pub mod toolchain;
pub mod tools;
pub mod trace;
pub mod unpack;
pub mod worker;
