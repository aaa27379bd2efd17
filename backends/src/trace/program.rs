//! The traced process, and the socket on which its graphs arrive.

use std::ffi::OsString;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ggml_harness_vocabulary::{During, Failure, Result, ensure};

use super::{HeldGraph, Visit};
use crate::cancel::Cancel;
use crate::context::Context;

const POLL: Duration = Duration::from_millis(10);
/// A program gets Ctrl-C from the terminal too, and has this long to end by itself.
const TIME_TO_END: Duration = Duration::from_secs(2);

pub(super) fn run(
    context: &Context,
    command: &[OsString],
    tracer: &Path,
    visit: Visit,
) -> Result<ExitStatus> {
    // Only this user can enter the folder, and so reach the program's memory.
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("trace-").permissions(private).tempdir()?;
    let (socket, link) = (folder.path().join("socket"), folder.path().join("tracer.so"));
    let listener = UnixListener::bind(&socket).during(|| format!("cannot listen on {}", socket.display()))?;
    // The tracer finds the socket beside this link.
    std::os::unix::fs::symlink(tracer, &link)?;
    // The user's come first, as a sanitizer's runtime must.
    let mut preloads = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    preloads.extend([" ".as_ref(), link.as_os_str()]);

    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).env("LD_PRELOAD", preloads);
    let child = child.spawn().map_err(Failure::usage);
    let child = child.during(|| format!("cannot start {}", command[0].display()))?;
    let (has_ended, failure) = (AtomicBool::new(false), OnceLock::new());
    let serve = |stream: UnixStream| {
        // A process that ends before it has described its graph has computed none of it.
        HeldGraph::receive(Box::new(stream.try_clone()?), Box::new(stream)).map_or(Ok(()), visit)
    };
    let status = std::thread::scope(|scope| {
        let status = scope.spawn(|| {
            let status = wait(child, &context.cancel, &failure);
            has_ended.store(true, Ordering::SeqCst);
            // This wakes the loop below.
            let _ = UnixStream::connect(&socket);
            status
        });
        let (serve, failure) = (&serve, &failure);
        for stream in listener.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst)) {
            scope.spawn(move || stream.map_err(Failure::from).and_then(serve).map_err(|it| failure.set(it)));
        }
        // Processes that outlive the program then compute without the judge.
        drop(listener);
        status.join().expect("waiting does not panic")
    });
    let has_two = folder.path().join("two-libraries").exists();
    ensure!(!has_two, Usage, "the program has loaded two ggml libraries, and only one can be traced");
    failure.into_inner().map_or(status, Err)
}

fn wait(mut child: Child, cancel: &Cancel, failure: &OnceLock<Failure>) -> Result<ExitStatus> {
    let mut cancelled = None;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        cancelled = cancelled.or(cancel.is_requested().then(Instant::now));
        if failure.get().is_some() || cancelled.is_some_and(|at| at.elapsed() > TIME_TO_END) {
            child.kill()?;
        }
        std::thread::sleep(POLL);
    }
}
