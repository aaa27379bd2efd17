//! The C worker: its sources, its protocol and its supervisor.

mod backtrace;
mod call_table;
mod compiling;
mod inspect;
mod last_words;
mod process;
mod reply;
mod start;
mod supervisor;
mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{During, Result};

pub use backtrace::backtrace;
pub use inspect::run_under;
pub(crate) use process::withheld_variables;
pub use reply::{Device, Hello, Rejection};
pub use start::{StartFailed, hello};
pub use supervisor::Worker;

/// How to start the worker of one build.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    /// An emulator and its arguments, put before `program`.
    pub launcher: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    /// Backend plug-ins, each loaded by path. A static build has none.
    pub plugins: Vec<PathBuf>,
    /// As in a variant.
    pub under: Vec<String>,
    pub fails_on: Option<String>,
    /// The worker's last arguments, which `inspect.c` describes.
    pub options: Vec<OsString>,
    /// A bundle has no headers, and so none.
    pub linking: Option<Box<Linking>>,
}

/// How another C program is compiled against the same build.
#[derive(Clone, Debug)]
pub struct Linking {
    /// The compiler and its flags.
    pub before: Vec<String>,
    /// The libraries.
    pub after: Vec<String>,
}

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../worker/", $name)))),*] };
}

/// The worker's files, by name, for the ggml whose headers are in `ggml_include_dir`.
pub(crate) fn sources(ggml_include_dir: &Path) -> Result<Vec<(&'static str, String)>> {
    let header = call_table::Header::parse(&read(&ggml_include_dir.join("ggml.h"))?);
    let written = embedded![
        "worker.h",
        "main.c",
        "data.c",
        "wire.c",
        "calls.c",
        "run.c",
        "survive.c",
        "breakpoints.c",
        "devices.c",
        "fence.h",
        "fence.c",
        "graph.h",
        "graph.c",
        "passes.c",
        "timing.c",
        "apart.c",
        "inspect.c",
        "endian.c"
    ];
    let mut files: Vec<_> = written.map(|(name, text)| (name, text.to_owned())).into();
    files.push(("calls.inc", header.call_table()));
    files.push(("features.inc", header.features(&read(&ggml_include_dir.join("ggml-backend.h"))?)));
    Ok(files)
}

/// The C that defines `open_cpu_apart`, for a program other than the worker.
pub fn second_cpu() -> String {
    format!("\n{}", include_str!("../../worker/apart.c").replace("#include \"worker.h\"\n", ""))
}

/// One more file for a build whose source is at hand. It lets a worker split a graph on the CPU alone.
pub(crate) fn backend_internals(ggml_root: &Path) -> Option<(&'static str, String)> {
    const NAME: &str = "ggml-backend-impl.h";
    Some((NAME, read(&ggml_root.join("src").join(NAME)).ok()?))
}

fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).during(|| format!("cannot read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
