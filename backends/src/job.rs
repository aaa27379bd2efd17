//! Runs slow tools with their output in a log, and stops them, with their children, on request.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ggml_harness_vocabulary::{During, Failure, JobFailed, Result};
use itertools::Itertools;
use process_wrap::std::{ChildWrapper, CommandWrap};
use regex::Regex;
use xshell::Shell;

use crate::cache::Locked;
use crate::context::Context;

/// The log's name in a job's folder.
pub(crate) const LOG: &str = "log.txt";
const POLL: Duration = Duration::from_millis(20);

/// How a tool is set apart from this process.
enum Apart {
    FromTerminal,
    Group,
}

/// A series of commands that work in one locked folder and share one log.
pub(crate) struct Job<'a> {
    context: &'a Context,
    folder: &'a Locked,
    label: String,
    pub log: PathBuf,
}

impl<'a> Job<'a> {
    pub fn start(context: &'a Context, folder: &'a Locked, label: String) -> Result<Self> {
        let log = folder.dir.join(LOG);
        crate::cache::write(&log, "")?;
        Ok(Self { context, folder, label, log })
    }

    /// Runs `command` and returns what it printed. A bad status is a [`JobFailed`].
    ///
    /// It has no terminal, so a tool that wants a password fails instead of waiting unseen.
    pub fn run(&self, command: impl Into<Command>) -> Result<String> {
        self.run_in(command.into(), Apart::FromTerminal)
    }

    /// As [`Self::run`], in our Unix session, since Linux would exempt a new one from the user's `nice`.
    pub fn compile(&self, command: impl Into<Command>) -> Result<String> {
        self.run_in(command.into(), Apart::Group)
    }

    fn run_in(&self, mut command: Command, apart: Apart) -> Result<String> {
        self.context.stop_if_cancelled()?;
        let program = command.get_program().display().to_string();
        let mut log = File::options().append(true).open(&self.log)?;
        writeln!(log, "$ {program} {:?}", command.get_args().collect_vec())?;
        let mut output = BufReader::new(File::open(&self.log)?);
        output.seek_relative(fs::metadata(&self.log)?.len().cast_signed())?;

        command.stdin(self.folder.share()?);
        command.stdout(log.try_clone()?).stderr(log);
        let mut command = CommandWrap::from(command);
        match apart {
            #[cfg(unix)]
            Apart::FromTerminal => command.wrap(process_wrap::std::ProcessSession),
            #[cfg(unix)]
            Apart::Group => command.wrap(process_wrap::std::ProcessGroup::leader()),
            #[cfg(windows)]
            Apart::FromTerminal | Apart::Group => command.wrap(process_wrap::std::JobObject),
        };
        let spawned = command.spawn().map_err(Failure::toolchain);
        let mut child = Running(spawned.during(|| format!("cannot start {program}"))?);

        let mut printed = Vec::new();
        let status = loop {
            self.context.stop_if_cancelled()?;
            let status = child.0.try_wait()?;
            let mut start = printed.len();
            while output.read_until(b'\n', &mut printed)? > 0 {
                if let Some((done, total)) = ninja_progress(&printed[start..]) {
                    self.context.observer.advance(&self.label, done, total);
                }
                start = printed.len();
            }
            match status {
                Some(status) => break status,
                None => std::thread::sleep(POLL),
            }
        };
        let printed = String::from_utf8_lossy(&printed).into_owned();
        if status.success() {
            return Ok(printed);
        }
        let mut errors = errors_in(&printed);
        if errors.is_empty() {
            let tail = printed.lines().tail(8).join("\n");
            errors.push(format!("{tail}\n{program} ended with {status}"));
        }
        Err(JobFailed { label: self.label.clone(), errors, log: self.log.clone() }.into())
    }
}

/// A child that does not outlive this value.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        let has_ended = |child: &mut dyn ChildWrapper| !matches!(child.try_wait(), Ok(None));
        // MSVC leaves mspdbsrv and vctip running in the build folder, which Windows then cannot remove.
        if has_ended(&mut *self.0) && !cfg!(windows) {
            return;
        }
        // ninja gives each compiler a process group of its own, so only ninja can stop them.
        #[cfg(unix)]
        {
            const SIGTERM: i32 = 15;
            let _ = self.0.signal(SIGTERM);
            let deadline = std::time::Instant::now() + Duration::from_secs(5);
            while !has_ended(&mut *self.0) && std::time::Instant::now() < deadline {
                std::thread::sleep(POLL);
            }
        }
        let _ = self.0.kill();
    }
}

pub(crate) fn shell() -> Result<Shell> {
    Shell::new().map_err(Failure::machine)
}

/// Finds a program that the user must supply.
pub(crate) fn require(program: &str, purpose: &str) -> Result<PathBuf> {
    which::which(program)
        .map_err(|_| Failure::Toolchain(format!("{program} is needed {purpose}, and is not on PATH")))
}

fn ninja_progress(line: &[u8]) -> Option<(u64, u64)> {
    let (counts, _) = str::from_utf8(line).ok()?.strip_prefix('[')?.split_once(']')?;
    let (done, total) = counts.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}

/// The errors of compilers, linkers, CMake, git, cargo and pip, without warnings or echoed commands.
fn errors_in(output: &str) -> Vec<String> {
    let kinds = [
        // CMake and cargo explain themselves in an indented paragraph.
        r"^CMake Error.*(?:\n+ +\S.*){0,12}",
        r"^error: .*(?:\n+(?:Caused by:| +\S).*){0,8}",
        r"^\S.*?: (?:fatal |internal compiler )?error(?: [A-Z]+\d+)?: .*",
        r"^(?:fatal|ERROR): .*",
        r"^\S.*(?:undefined reference to|multiple definition of|ld: cannot find|No space left).*",
    ];
    let error = Regex::new(&format!("(?m){}", kinds.join("|"))).expect("the pattern is valid");
    error.find_iter(&output.replace("\r\n", "\n")).map(|e| e.as_str().replace("\n\n", "\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_and_echoed_lines_are_not_errors() {
        let output = "\
[1/3] Building C object error.c.o
FAILED: a.c.o
/usr/bin/cc -Werror=implicit-int -c a.c
a.c:1:2: warning: #warning careful
    3 |     puts(\"x: error: y\");
a.c:4:2: error: #error stop
b.cpp(7): fatal error C1189: #error: stop
b.c:(.text+0x5): undefined reference to `f'
";
        let lines: Vec<_> = output.lines().collect();
        assert_eq!(errors_in(output), lines[5..]);
    }

    #[test]
    fn a_cmake_error_keeps_its_explanation() {
        let output = "-- ok\r\nCMake Error at x:1 (message):\r\n  no good\r\n\r\n-- Configuring\r\n";
        assert_eq!(errors_in(output), ["CMake Error at x:1 (message):\n  no good"]);
    }
}
