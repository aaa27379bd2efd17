//! Runs programs in one process under the user's own tool, such as a debugger, which has the terminal.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use ggml_harness_vocabulary::{During, Failure, Program, Result};

use super::{Launch, process, wire};
use crate::cancel::Cancel;

const POLL: Duration = Duration::from_millis(20);

/// `tool` takes the place of the variant's own, and of its emulator. `root` is that of ggml's source.
pub fn run_under(
    tool: &[String],
    launch: &Launch,
    device: &str,
    programs: &[Program],
    root: &Path,
    cancel: &Cancel,
) -> Result<ExitStatus> {
    let (mut file, mut frame) = (tempfile::NamedTempFile::new()?, Vec::new());
    for program in programs {
        wire::encode(program, true, &mut frame);
        file.write_all(&frame)?;
    }
    let mut launcher = Vec::from_iter(tool.iter().map(Into::into));
    if tool[0].ends_with("gdb") {
        // Builds name each file from `ggml` on, so that they are the same in any folder.
        let root = root.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('\n', "");
        launcher.splice(1..1, ["-iex".into(), format!("set substitute-path ggml \"{root}\"").into()]);
    }
    let options = vec![format!("--programs={}", file.path().display()).into()];
    let launch = Launch { launcher, options, under: Vec::new(), ..launch.clone() };
    let started = process::command(&launch, device, false).spawn();
    let mut child = started.map_err(Failure::usage).during(|| format!("cannot start {}", tool[0]))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // On a terminal, Ctrl-C is meant for the tool.
        if cancel.is_requested() && !io::stdin().is_terminal() {
            child.kill()?;
        }
        std::thread::sleep(POLL);
    }
}
