//! Runs a user's program with the tracer preloaded, and hands over each graph that it is about to compute.

mod graph;
#[cfg(target_os = "linux")]
mod library;
#[cfg(target_os = "linux")]
mod program;

use std::ffi::OsString;
use std::process::ExitStatus;

use ggml_harness_vocabulary::Result;

pub use self::graph::{Channel, HeldGraph, Lost};
use crate::context::Context;

/// Text that every ggml holds, even when it is stripped.
const MARK_OF_GGML: &[u8] = b"ggml_new_object";

/// Takes a graph, whose computation waits meanwhile. Graphs that are computed at once arrive at once, since
/// one may be waiting for another.
pub type Visit<'a> = &'a (dyn Fn(HeldGraph) -> Result<()> + Sync);

/// Runs `command` to its end.
#[cfg(target_os = "linux")]
pub fn run(context: &Context, command: &[OsString], visit: Visit) -> Result<ExitStatus> {
    program::run(context, command, &library::provide(context)?, visit)
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: &Context, _: &[OsString], _: Visit) -> Result<ExitStatus> {
    ggml_harness_vocabulary::bail!(Usage, "`trace` needs Linux, whose loader can preload the tracer")
}

/// Whether ggml is linked into the executable itself, where no preloaded library can stand in for it.
pub fn holds_its_own_ggml(program: &OsString) -> bool {
    let bytes = which::which(program).ok().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    bytes.windows(MARK_OF_GGML.len()).any(|text| text == MARK_OF_GGML)
}
