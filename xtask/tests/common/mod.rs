//! The cache that all tests share, so that ggml is built once and the user's own cache is left alone.
#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::tools::{CMAKE, NINJA};

pub const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

/// The shared cache, and no progress.
pub fn context() -> Context {
    struct Silent;
    impl Observer for Silent {
        fn note(&self, _: &str) {}
        fn advance(&self, _: &str, _: u64, _: u64) {}
    }
    Context { cache: Cache::at(CACHE.into()), cancel: Default::default(), observer: Arc::new(Silent) }
}

/// The binary, with the shared cache. Compiler caches and GPU drivers keep their files there too.
pub fn harness() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ggml-harness"));
    command.env("GGML_HARNESS_CACHE", CACHE);
    for name in ["CCACHE_DIR", "SCCACHE_DIR", "XDG_CACHE_HOME", "CUDA_CACHE_PATH"] {
        command.env(name, Path::new(CACHE).join(name));
    }
    command
}

/// PATH with CMake and ninja, which are installed once rather than into each test's cache.
pub static PATH: LazyLock<OsString> = LazyLock::new(|| {
    let context = context();
    let tools = [CMAKE, NINJA].map(|tool| tool.provide(&context).unwrap());
    let folders = tools.iter().map(|tool| tool.parent().unwrap().to_owned());
    let inherited = std::env::var_os("PATH").unwrap();
    std::env::join_paths(folders.chain(std::env::split_paths(&inherited))).unwrap()
});
