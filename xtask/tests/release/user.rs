//! A user's folder, with a space in its path, and the commands that they run there.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::server::TOKEN;

pub struct User(tempfile::TempDir);

impl User {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("my folder").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// It has no token until a server gives it one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ggml-harness"));
        command.args(arguments).current_dir(self.0.path());
        command.env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN");
        command
    }
}

/// Runs `command`, checks its status and that it printed each of `texts`, and returns what it printed.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, texts: &[&str]) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    assert!(!printed.contains(TOKEN), "{printed}");
    for text in texts {
        assert!(printed.contains(text), "`{text}` is not in:\n{printed}");
    }
    printed
}
