//! The C worker: its sources, its protocol and its supervisor.

use std::ffi::OsString;
use std::path::PathBuf;

/// How to start the worker of one build.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    /// An emulator and its arguments, put before `program`.
    pub launcher: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    /// Backend plug-ins, each loaded by path. A static build has none.
    pub plugins: Vec<PathBuf>,
}
