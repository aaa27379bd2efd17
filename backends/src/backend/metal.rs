//! Apple GPUs.

use std::path::Path;

use super::{BackendFacts, CPU, GpuQuery, switches};
use crate::devices::Api;
use crate::sdk::{self, Sdk, Search};

pub(super) static METAL: BackendFacts = BackendFacts {
    registry: "MTL",
    only_on: Some(("macos", "macOS")),
    // The embedded library is source that the driver compiles, so Xcode's Metal compiler is not needed.
    options: |_| switches(&["GGML_METAL", "GGML_METAL_EMBED_LIBRARY"], &[]),
    sdk: Some(Search {
        name: "the macOS SDK",
        variables: &[],
        program: Some("xcrun"),
        usual: &[],
        oldest: [13, 0],
        open,
        pinned: None,
        advice: "run `xcode-select --install`",
    }),
    // ggml lists a device even where Metal has none, as in some virtual machines.
    gpu_query: Some(GpuQuery { api: Api::Metal, is_usable: |_| true, wanted: "Metal device" }),
    ..CPU
};

fn open(root: &Path) -> Option<Sdk> {
    let xcrun = sdk::program(&root.join("bin"), "xcrun")?;
    let path = sdk::ask(&xcrun, "--show-sdk-path", r"(/.*\S)")?;
    Some(Sdk::new(Path::new(&path), sdk::ask(&xcrun, "--show-sdk-version", r"(\d+\.\d+)")?))
}
