//! One worker process, with its log and a watchdog.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};
use tempfile::NamedTempFile;

use super::Launch;
use super::compiling::{Patience, touched_pages};
use super::reply::Reply;
use crate::cancel::Cancel;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
const MOST_LOG_BYTES: u64 = 1 << 16;

pub(super) struct Process {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    log: File,
    watched: Arc<Mutex<Watched>>,
}

struct Watched {
    child: Box<dyn ChildWrapper>,
    /// Since when it has been waited for.
    waiting: Option<(Instant, Patience)>,
    /// Its device has a driver.
    may_compile: bool,
    timed_out: bool,
    reaped: bool,
}

impl Watched {
    fn is_overdue(&mut self) -> bool {
        let pages = || self.may_compile.then(|| touched_pages(self.child.id())).flatten();
        self.waiting.as_mut().is_some_and(|(since, patience)| patience.is_over(since.elapsed(), pages))
    }

    /// Once reaped, its id may belong to another process.
    fn kill(&mut self) {
        if !self.reaped {
            // It fails only if the process is already gone.
            let _ = self.child.start_kill();
        }
    }
}

/// A case must not depend on the shell that it is run from.
fn is_withheld(variable: &str) -> bool {
    ["GGML_", "OMP_", "GOMP_"].iter().any(|prefix| variable.starts_with(prefix))
}

/// The user's variables that reach a worker only if its variant sets them, apart from this program's own.
pub(crate) fn withheld_variables() -> impl Iterator<Item = (String, String)> {
    let all = std::env::vars_os();
    all.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| is_withheld(name) && !name.starts_with("GGML_HARNESS_"))
}

/// Moves the replies to descriptor 3, so that what a tool prints goes to the log.
const WRAPPER: [&str; 4] = ["sh", "-c", r#"exec "$@" 3>&1 >&2"#, "sh"];

pub(super) fn command(launch: &Launch, device: &str, forks: bool) -> Command {
    let is_wrapped = !launch.under.is_empty();
    let tool = WRAPPER.into_iter().filter(|_| is_wrapped).chain(launch.under.iter().map(String::as_str));
    let launcher = tool.map(OsStr::new).chain(launch.launcher.iter().map(OsStr::new));
    let mut words = launcher.chain([launch.program.as_os_str()]);
    let mut command = Command::new(words.next().expect("the program is always there"));
    command.args(words).arg(if forks { "fork" } else { "single" }).arg(device).args(&launch.plugins);
    command.args(&launch.options).args(is_wrapped.then_some("--wrapped"));
    for (name, _) in std::env::vars_os() {
        if is_withheld(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command
        .env("GGML_NO_BACKTRACE", "1")
        // Cases use more threads than there are cores, where a spinning barrier wastes a time slice.
        .env("OMP_WAIT_POLICY", "passive")
        .envs(launch.env.iter().cloned());
    command
}

impl Process {
    pub(super) fn spawn(launch: &Launch, device: &str, forks: bool, cancel: &Cancel) -> io::Result<Self> {
        // Two handles, so that reading the log does not move the worker's position in it.
        let file = NamedTempFile::new()?;
        let log = file.reopen()?;
        let mut command = command(launch, device, forks);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(file.into_file());

        // Its own group keeps Ctrl-C from looking like a crash, and lets one kill reach a launcher's children.
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let mut child = command.spawn()?;

        let requests = child.stdin().take().expect("stdin is piped");
        let replies = BufReader::new(child.stdout().take().expect("stdout is piped"));
        let may_compile = device != "CPU";
        let watched = Watched { child, waiting: None, may_compile, timed_out: false, reaped: false };
        let watched = Arc::new(Mutex::new(watched));
        let (weak, cancel) = (Arc::downgrade(&watched), cancel.clone());
        std::thread::spawn(move || watch(&weak, &cancel));
        Ok(Self { requests, replies, log, watched })
    }

    fn watched(&self) -> MutexGuard<'_, Watched> {
        self.watched.lock().expect("the watchdog does not panic")
    }

    pub(super) fn set_timeout(&self, timeout: Option<Duration>) {
        self.watched().waiting = timeout.map(|timeout| (Instant::now(), Patience::new(timeout)));
    }

    pub(super) fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        self.log.seek(SeekFrom::End(0))?;
        self.requests.write_all(frame)
    }

    pub(super) fn receive(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.replies)
    }

    /// What the worker has printed since the last `send`.
    pub(super) fn recent_log(&mut self) -> String {
        let mut bytes = Vec::new();
        // A log that cannot be read only makes a message shorter.
        let _ = (&mut self.log).take(MOST_LOG_BYTES).read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Ends the process. Gives its exit status, or nothing if the watchdog had to end it.
    pub(super) fn finish(&mut self) -> Option<ExitStatus> {
        let mut watched = self.watched();
        watched.kill();
        watched.reaped = true;
        watched.child.wait().ok().filter(|_| !watched.timed_out)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.finish();
    }
}

fn watch(watched: &Weak<Mutex<Watched>>, cancel: &Cancel) {
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        let Some(watched) = watched.upgrade() else {
            return;
        };
        let mut watched = watched.lock().expect("the supervisor does not panic while it holds this");
        watched.timed_out = watched.is_overdue();
        if watched.timed_out || cancel.is_requested() {
            return watched.kill();
        }
    }
}
