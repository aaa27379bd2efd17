use std::sync::Arc;

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::source::pinned;

/// The pinned `ggml-common.h`, from the cache that all tests share.
pub fn pinned_header() -> String {
    struct Silent;
    impl Observer for Silent {
        fn note(&self, _: &str) {}
        fn advance(&self, _: &str, _: u64, _: u64) {}
    }
    let context = Context {
        cache: Cache::at(concat!(env!("CARGO_TARGET_TMPDIR"), "/cache").into()),
        cancel: Cancel::default(),
        observer: Arc::new(Silent),
    };
    std::fs::read_to_string(pinned(&context).unwrap().root.join("src/ggml-common.h")).unwrap()
}
