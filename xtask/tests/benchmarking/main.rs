//! `bench`, `bisect` and `history`, run as a user runs them. The first two build the pinned ggml with
//! faults planted in one small file, in the tests' cache.

#[path = "../common/mod.rs"]
mod common;
mod histories;
mod planted;

use std::path::Path;
use std::process::Command;

/// Checks the status, and gives all that was printed.
#[track_caller]
fn harness(folder: &Path, arguments: &[&str], status: i32) -> String {
    let output =
        common::harness().current_dir(folder).args(arguments).env("PATH", &*common::PATH).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    printed
}

/// With fixed dates, so that the same commits come out, and the cache holds each once.
#[track_caller]
fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["-c", "commit.gpgsign=false", "-c", "core.compression=0"]).args(arguments);
    for role in ["AUTHOR", "COMMITTER"] {
        for (name, value) in [("NAME", "test"), ("EMAIL", "test@invalid"), ("DATE", "2026-01-01T00:00:00Z")] {
            git.env(format!("GIT_{role}_{name}"), value);
        }
    }
    let output = git.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
