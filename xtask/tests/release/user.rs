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

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// Runs another program, which must succeed, and gives what it printed.
    #[track_caller]
    pub fn run(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> String {
        expect(Command::new(program).args(arguments).current_dir(self.0.path()), 0, &[])
    }

    /// Commits all of `folder`, which becomes a checkout if it is none.
    pub fn commit(&self, folder: &str, subject: &str) -> String {
        let git = |arguments: &[&str]| {
            let settings = ["-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"];
            self.run("git", &[&settings[..], arguments].concat())
        };
        git(&["init", "--quiet"]);
        git(&["add", "."]);
        git(&["commit", "--quiet", "--no-gpg-sign", "--message", subject]);
        git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    #[track_caller]
    pub fn audit(&self, arguments: &[&str], status: i32, texts: &[&str]) -> String {
        expect(self.command(&["audit"]).args(arguments), status, texts)
    }

    /// It has no token until a server gives it one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = crate::common::harness();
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
