//! The build tools, for tests that start with an empty cache.

use std::ffi::OsString;
use std::sync::{Arc, LazyLock};

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::tools::{CMAKE, NINJA};

/// The user's cache, and no progress.
pub fn shared_context() -> Context {
    struct Silent;
    impl Observer for Silent {
        fn note(&self, _: &str) {}
        fn advance(&self, _: &str, _: u64, _: u64) {}
    }
    Context { cache: Cache::from_env().unwrap(), cancel: Default::default(), observer: Arc::new(Silent) }
}

/// PATH with CMake and ninja, which are installed once rather than into each test's cache.
pub static PATH: LazyLock<OsString> = LazyLock::new(|| {
    let context = shared_context();
    let tools = [CMAKE, NINJA].map(|tool| tool.provide(&context).unwrap());
    let folders = tools.iter().map(|tool| tool.parent().unwrap().to_owned());
    let inherited = std::env::var_os("PATH").unwrap();
    std::env::join_paths(folders.chain(std::env::split_paths(&inherited))).unwrap()
});
