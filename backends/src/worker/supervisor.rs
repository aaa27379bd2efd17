//! Runs programs on a worker, blames a death on the program in flight, and starts another.

use std::process::ExitStatus;
use std::time::Duration;

use ggml_harness_vocabulary::{Answer, Death, Failure, Note, Outcome, Phase, Program, Step};

use super::last_words::{assertion, complaint, died};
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
    /// What was printed during the last program that ended a process.
    pub(super) last_words: String,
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
            last_words: String::new(),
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
                Ok(Reply::Survived) => {
                    let message = assertion(&process.recent_log()).unwrap_or("ggml asserted".to_owned());
                    break Outcome::Abort(Death { message, phase: Some(phase), fatal: false });
                }
                Ok(Reply::Died(status)) => {
                    // A child that died this early may have left part of the program unread.
                    let in_step = phase != Phase::Construct || program.steps() == [Step::Exit];
                    self.last_words = process.recent_log();
                    let outcome = died(phase, &describe_wait_status(status), &self.last_words);
                    if in_step {
                        break outcome;
                    }
                    return outcome;
                }
                Ok(Reply::Hello(_) | Reply::Unstarted(_)) | Err(_) => {
                    let status = process.finish();
                    self.last_words = process.recent_log();
                    return match (status, &self.last_words) {
                        (Some(status), log) => died(phase, &status.to_string(), log),
                        // It hung while it cleared up after an assert.
                        (None, log) if !self.forks && assertion(log).is_some() => died(phase, "", log),
                        (None, _) => Outcome::Hang(Death {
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
        let watched = self.launch.fails_on.as_ref().filter(|_| matches!(outcome, Outcome::Computed { .. }));
        let complaint = watched.and_then(|text| complaint(text, &process.recent_log()));
        self.process = Some(process);
        complaint.map_or(outcome, |message| Outcome::Failed { message })
    }
}

fn describe_wait_status(status: i32) -> String {
    #[cfg(unix)]
    let status = <ExitStatus as std::os::unix::process::ExitStatusExt>::from_raw(status);
    #[cfg(windows)]
    let status = <ExitStatus as std::os::windows::process::ExitStatusExt>::from_raw(status as u32);
    status.to_string()
}
