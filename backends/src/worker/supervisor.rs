//! Runs programs on a worker, blames a death on the program in flight, and starts another.

use std::process::ExitStatus;

use std::time::Duration;

use ggml_harness_vocabulary::{Answer, Death, Failure, Note, Outcome, Phase, Program, Step};
use regex::regex;

use super::process::Process;
use super::reply::Reply;
use super::start::start;
use super::{Launch, wire};
use crate::cancel::Cancel;

/// A worker on one device. On Linux its process ends with the thread that started it.
pub struct Worker {
    launch: Launch,
    device: String,
    forks: bool,
    timeout: Duration,
    cancel: Cancel,
    process: Option<Process>,
    has_all_steps: bool,
    frame: Vec<u8>,
    notes: Vec<Note>,
}

impl Worker {
    pub fn new(launch: &Launch, device: &str, timeout: Duration, cancel: &Cancel) -> Self {
        Self {
            launch: launch.clone(),
            device: device.to_owned(),
            // A driver's state does not survive a fork.
            forks: device == "CPU" && cfg!(target_os = "linux"),
            timeout,
            cancel: cancel.clone(),
            process: None,
            has_all_steps: true,
            frame: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Fails only if no worker can be started, or the run is cancelled.
    pub fn run(&mut self, program: &Program) -> Result<Answer, Failure> {
        let process = match self.process.take() {
            Some(process) => Ok(process),
            None => start(&self.launch, &self.device, self.forks, &self.cancel).map(|(process, hello)| {
                self.has_all_steps = hello.has_all_steps;
                process
            }),
        };
        let outcome = process.map(|process| self.exchange(process, program));
        if self.cancel.is_requested() {
            return Err(Failure::Interrupted);
        }
        Ok(Answer { outcome: outcome?, notes: std::mem::take(&mut self.notes) })
    }

    pub fn restarts_cheaply(&self) -> bool {
        self.forks
    }

    /// Makes the next program run in a process that has computed nothing.
    pub fn restart(&mut self) {
        if let Some(process) = self.process.take().filter(|_| self.forks) {
            let mut exit = Program::default();
            exit.push(Step::Exit);
            self.exchange(process, &exit);
        }
    }

    /// Keeps `process` for the next program if it can take one.
    fn exchange(&mut self, mut process: Process, program: &Program) -> Outcome {
        self.notes.clear();
        if !self.has_all_steps && program.steps().iter().any(|step| matches!(step, Step::Quantise { .. })) {
            self.process = Some(process);
            return Outcome::Declined { message: "this bundle's worker cannot quantise".to_owned() };
        }
        wire::encode(program, self.has_all_steps, &mut self.frame);
        let timeout = self.timeout.saturating_mul(1 + program.heavy_seconds);
        process.set_timeout(Some(timeout));
        let mut phase = Phase::Construct;
        let mut outputs = Vec::new();
        let mut reply = process.send(&self.frame).and_then(|()| process.receive());
        let outcome = loop {
            match reply {
                Ok(Reply::Phase(next)) => phase = next,
                Ok(Reply::Tensor(output)) => outputs.push(output),
                Ok(Reply::Note(note)) => self.notes.push(note),
                Ok(Reply::Done) => break Outcome::Computed { outputs },

                Ok(Reply::Refused(why)) => {
                    break Outcome::Refused { message: assertion(&why).unwrap_or(why) };
                }
                Ok(Reply::Ended(outcome)) => break outcome,
                Ok(Reply::Died(status)) => {
                    // A child that died this early may have left part of the program unread.
                    let in_step = phase != Phase::Construct || program.steps() == [Step::Exit];
                    let outcome = died(phase, &describe_wait_status(status), &process.recent_log());
                    if in_step {
                        break outcome;
                    }
                    return outcome;
                }
                Ok(Reply::Hello(_) | Reply::Unstarted(_)) | Err(_) => {
                    return match process.finish() {
                        Some(status) => died(phase, &status.to_string(), &process.recent_log()),
                        None => Outcome::Hang(Death {
                            phase: Some(phase),
                            fatal: true,
                            message: format!("no answer within {timeout:?}"),
                        }),
                    };
                }
            }
            reply = process.receive();
        };
        process.set_timeout(None);
        self.process = Some(process);
        outcome
    }
}

fn describe_wait_status(status: i32) -> String {
    #[cfg(unix)]
    let status = <ExitStatus as std::os::unix::process::ExitStatusExt>::from_raw(status);
    #[cfg(windows)]
    let status = <ExitStatus as std::os::windows::process::ExitStatusExt>::from_raw(status as u32);
    status.to_string()
}

fn died(phase: Phase, status: &str, log: &str) -> Outcome {
    let death = |message| Death { message, phase: Some(phase), fatal: true };
    match assertion(log) {
        Some(message) if phase == Phase::Construct => Outcome::Refused { message },
        Some(message) => Outcome::Abort(death(message)),
        None => {
            // qemu adds a line that only repeats the status.
            let is_news = |line: &&str| !line.trim().is_empty() && !line.starts_with("qemu: uncaught");
            let lines: Vec<&str> = log.lines().filter(is_news).collect();
            let sanitizer = lines.iter().find(|line| line.starts_with("SUMMARY:"));
            let sanitizer = sanitizer.map(|line| without_folder(line));
            let said = sanitizer.as_deref().or(lines.last().copied());
            let said = said.map_or(String::new(), |line| format!(": {line}"));
            Outcome::Crash(death(format!("{status}{said}")))
        }
    }
}

/// A sanitizer names a file by its place in the cache, which differs by machine.
fn without_folder(summary: &str) -> String {
    match (summary.split_once(" /"), summary.rsplit_once('/')) {
        (Some((before, _)), Some((_, after))) => format!("{before} {after}"),
        _ => summary.to_owned(),
    }
}

/// The first `file:line: text` that `ggml_abort` printed, less the folder, which differs by machine.
fn assertion(log: &str) -> Option<String> {
    let assertion = regex!(r"[A-Za-z0-9_.-]+\.(?:c|cpp|h|hpp|cu|cuh|m):[0-9]+: [^\r\n]*");
    assertion.find(log).map(|found| found.as_str().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "note\n/a b/src/ops.cpp:12: GGML_ASSERT(n > 0) failed\r\n/a b/src/ops.cpp:99: later\n";

    #[test]
    fn an_abort_keeps_the_first_message_without_its_folder() {
        let Outcome::Abort(death) = died(Phase::Compute, "signal 6", LOG) else { panic!() };
        assert_eq!(death.message, "ops.cpp:12: GGML_ASSERT(n > 0) failed");
    }

    #[test]
    fn a_sanitizer_is_quoted_without_its_folder() {
        let log = "SUMMARY: UndefinedBehaviorSanitizer: invalid-shift-base /a b/src/quants.c:34:69 in\nlater";
        let Outcome::Crash(death) = died(Phase::Compute, "status 1", log) else { panic!() };
        assert!(death.message.ends_with(": invalid-shift-base quants.c:34:69 in"), "{}", death.message);
    }

    #[test]
    fn an_abort_in_a_constructor_is_a_refusal() {
        assert!(matches!(died(Phase::Construct, "signal 6", LOG), Outcome::Refused { .. }));
    }

    #[test]
    fn a_crash_keeps_the_status_and_the_last_words() {
        let Outcome::Crash(death) =
            died(Phase::Read, "signal 6", "a\nfree(): invalid size\n\nqemu: uncaught target signal 6")
        else {
            panic!()
        };
        assert_eq!(death.message, "signal 6: free(): invalid size");
    }
}
