//! ggml's own `test-backend-ops`, linked to the build with the faults.

use std::path::{Path, PathBuf};
use std::process::Command;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::worker::Launch;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::faults::{Fault, SWITCH};
use ggml_harness_vocabulary::{During, Result, bail, ensure};
use tempfile::TempDir;

pub struct Peer {
    folder: TempDir,
    launch: Launch,
    device: String,
}

impl Peer {
    pub fn build(context: &Context, source: &Path, loaded: &Loaded) -> Result<Self> {
        let (launch, device) = (loaded.launch()?, loaded.subject.device.name.clone());
        let Some(plugin) = launch.plugins.first() else { bail!(Toolchain, "the backend is not a plug-in") };
        let lib = plugin.parent().unwrap_or(Path::new("."));
        let peer = Self { folder: tempfile::tempdir()?, launch: launch.clone(), device };
        // It loads the plug-ins that lie beside it.
        for plugin in &launch.plugins {
            std::fs::copy(plugin, peer.folder.path().join(plugin.file_name().unwrap_or_default()))?;
        }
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

    /// It does worse with the fault on than off.
    pub fn catches(&self, fault: &Fault, number: usize) -> Result<bool> {
        let failures = self.failures(fault, number)?;
        Ok(failures > 0 && failures > self.failures(fault, 0)?)
    }

    /// The cases that fail. A death counts as all of them.
    fn failures(&self, fault: &Fault, switch: usize) -> Result<usize> {
        let mut command = Command::new(self.program());
        command.args(["-b", &self.device, "-o", fault.peer_ops.as_ref().unwrap_or(&fault.op)]);
        command.args(fault.peer.iter().flat_map(|pattern| ["-p", pattern]));
        command.envs(self.launch.env.iter().cloned()).env(SWITCH, switch.to_string());
        let output = command.env("GGML_NO_BACKTRACE", "1").env("OMP_WAIT_POLICY", "passive").output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        if output.status.code().is_none() {
            return Ok(usize::MAX);
        }
        // It also says OK when it has loaded no backend.
        let has_backend = text.contains(&format!("Backend {}: ", self.device));
        ensure!(has_backend, Toolchain, "test-backend-ops did not test {}", self.device);
        Ok(text.matches("FAIL").count())
    }
}
