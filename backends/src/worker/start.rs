//! Starts a worker, and says why one does not start.

use std::time::Duration;

use ggml_harness_vocabulary::Failure;

use super::Launch;
use super::last_words::complaint;
use super::process::Process;
use super::reply::{Hello, Rejection, Reply};
use crate::cancel::Cancel;

/// Drivers compile their kernels at start-up.
const START_TIMEOUT: Duration = Duration::from_secs(600);
const MOST_STARTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct StartFailed {
    /// The worker's own word. One that crashed gives none, and nor does one in an old bundle.
    pub rejection: Option<Rejection>,
    /// The library that the system's loader did not find, where it names one.
    pub missing_library: Option<String>,
    /// How the worker ended, and what it printed.
    message: String,
}

impl From<StartFailed> for Failure {
    fn from(failed: StartFailed) -> Self {
        Self::Toolchain(failed.message)
    }
}

/// Asks a build for its devices, ops and types.
pub fn hello(launch: &Launch, cancel: &Cancel) -> Result<Hello, StartFailed> {
    start(launch, "", false, cancel).map(|(_, hello)| hello)
}

pub(super) fn start(
    launch: &Launch,
    device: &str,
    forks: bool,
    cancel: &Cancel,
) -> Result<(Process, Hello), StartFailed> {
    let failed = |rejection, how: String| StartFailed {
        rejection,
        missing_library: missing_library(&how),
        message: format!("cannot start the worker {}{how}", launch.program.display()),
    };
    let mut starts = 0;
    loop {
        starts += 1;
        let mut process = Process::spawn(launch, device, forks, cancel)
            .map_err(|cause| failed(None, format!(": {cause}")))?;
        process.set_timeout(Some(START_TIMEOUT));
        let rejection = match process.receive() {
            Ok(Reply::Hello(hello)) => {
                // No case is to blame for this.
                return match launch.fails_on.as_ref().and_then(|text| complaint(text, &process.recent_log()))
                {
                    Some(words) => Err(failed(None, format!(": {words}"))),
                    None => Ok((process, hello)),
                };
            }
            Ok(Reply::Unstarted(rejection)) => {
                // Waiting for the end of its output keeps our kill out of its status.
                let _ = process.receive();
                Some(rejection)
            }
            _ => None,
        };
        let (status, log) = (process.finish(), process.recent_log());
        // Once in thousands of starts, wine ends so before it runs the worker, which always gives a reason.
        let launcher_failed = !launch.launcher.is_empty()
            && status.is_some_and(|it| it.code() == Some(1))
            && log.trim().is_empty();
        if !launcher_failed || starts == MOST_STARTS {
            let end = status.map_or("no answer".to_owned(), |status| status.to_string());
            return Err(failed(rejection, format!(" ({end})\n{}", log.trim())));
        }
    }
}

/// The loader says this only in words, and for the worker's own libraries it does so before `main`.
fn missing_library(log: &str) -> Option<String> {
    let (before, _) = log.split_once(": cannot open shared object")?;
    before.rsplit(": ").next().map(str::to_owned)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn scripted(script: &str) -> Result<Hello, StartFailed> {
        let folder = tempfile::tempdir().unwrap();
        let launcher = ["sh", "-c", script].map(Into::into).into();
        hello(
            &Launch { program: folder.path().join("mark"), launcher, ..Launch::default() },
            &Cancel::default(),
        )
    }

    #[test]
    fn only_a_launcher_that_fails_without_a_word_is_started_again() {
        let starts = |first_time: &str| {
            let greets = r"printf '\1\0\0\0\0\0\0\0\1'; read -r _";
            scripted(&format!(r#"[ -e "$0" ] || {{ {first_time}; exit 1; }}; {greets}"#)).is_ok()
        };
        assert!(starts(r#": >"$0""#));
        assert!(!starts(r#": >"$0"; echo cannot load >&2"#));
        assert!(!starts(":"));
    }

    #[test]
    fn the_rejection_comes_from_the_frame_and_a_worker_may_send_none() {
        let complains = "echo 'failed to load a b.so: libx.so.1: cannot open shared object file' >&2";
        let frame = r"printf '\11\0\0\0\0\0\0\0\13\1\0\0\0\0\0\0\0'";
        for (frame, rejection) in [(frame, Some(Rejection::Unloadable)), (":", None)] {
            let failed = scripted(&format!("{complains}; {frame}; exit 1")).unwrap_err();
            assert_eq!((failed.rejection, failed.missing_library.as_deref()), (rejection, Some("libx.so.1")));
            assert!(failed.to_string().contains("failed to load a b.so"), "{failed}");
        }
    }
}
