//! Runs the binary in an empty folder, and reads what it wrote.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub struct Run {
    pub folder: TempDir,
    pub status: Option<i32>,
    pub text: String,
}

/// Files are written into the folder first. `line` is split at spaces.
pub fn command(line: &str, files: &[(&str, &str)]) -> (Command, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut command = crate::common::harness();
    command.args(line.split(' ')).args(["--variant", "cpu"]).current_dir(folder.path());
    (command, folder)
}

pub fn run(line: &str) -> Run {
    run_with(line, &[])
}

pub fn run_with(line: &str, files: &[(&str, &str)]) -> Run {
    let (command, folder) = command(line, files);
    Run::of(command, folder)
}

impl Run {
    pub fn of(mut command: Command, folder: TempDir) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { folder, status: output.status.code(), text }
    }

    #[track_caller]
    pub fn gave(self, status: i32, text: &str) -> Self {
        assert!(self.status == Some(status) && self.text.contains(text), "{:?}\n{}", self.status, self.text);
        self
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn record(&self) -> Value {
        serde_json::from_str(&self.file("target/report/run.json")).unwrap()
    }

    pub fn findings(&self) -> Vec<Value> {
        self.record()["findings"].as_array().unwrap().clone()
    }
}
