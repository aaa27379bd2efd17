//! ggml's own `test-backend-ops`, linked to the build with the faults.

use std::path::{Path, PathBuf};
use std::process::Command;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::worker::Launch;
use ggml_harness_conformance::faults::{Fault, SWITCH};
use ggml_harness_vocabulary::{During, Result, bail, ensure};
use tempfile::TempDir;

pub struct Peer {
    folder: TempDir,
    launch: Launch,
}

impl Peer {
    pub fn build(context: &Context, source: &Path, launch: &Launch) -> Result<Self> {
        let Some(plugin) = launch.plugins.first() else {
            bail!(Toolchain, "the CPU backend is not a plug-in")
        };
        let lib = plugin.parent().unwrap_or(Path::new("."));
        let peer = Self { folder: tempfile::tempdir()?, launch: launch.clone() };
        context.observer.note(&format!("compiling {}", source.display()));
        let mut compile = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
        compile.args(["-std=c++17", "-O1", "-pthread"]).arg(source).arg("-o").arg(peer.program());
        compile.arg("-I").arg(lib.with_file_name("include")).arg("-L").arg(lib);
        compile.args(["-lggml", "-lggml-base", "-Xlinker", "-rpath", "-Xlinker"]).arg(lib);
        let status = compile.status().during(|| "cannot start the C++ compiler")?;
        ensure!(status.success(), Toolchain, "{} does not compile against the pinned ggml", source.display());
        Ok(peer)
    }

    fn program(&self) -> PathBuf {
        self.folder.path().join("test-backend-ops").with_extension(std::env::consts::EXE_EXTENSION)
    }

    /// It fails with the fault on, and passes with it off.
    pub fn catches(&self, fault: &Fault, number: usize) -> Result<bool> {
        Ok(!self.passes(fault, number)? && self.passes(fault, 0)?)
    }

    fn passes(&self, fault: &Fault, switch: usize) -> Result<bool> {
        let mut command = Command::new(self.program());
        command.args(["-b", "CPU", "-o", fault.peer_ops.as_ref().unwrap_or(&fault.op)]);
        command.args(fault.peer.iter().flat_map(|pattern| ["-p", pattern]));
        command.envs(self.launch.env.iter().cloned()).env(SWITCH, switch.to_string());
        command.env("GGML_BACKEND_PATH", &self.launch.plugins[0]).env("GGML_NO_BACKTRACE", "1");
        let output = command.env("OMP_WAIT_POLICY", "passive").output()?;
        // It also says OK when it has loaded no backend.
        let has_backend = String::from_utf8_lossy(&output.stdout).contains("Backend 1/1: CPU");
        ensure!(has_backend || !output.status.success(), Toolchain, "test-backend-ops found no CPU backend");
        Ok(output.status.success())
    }
}
