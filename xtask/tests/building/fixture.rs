//! A folder with a fake ggml tree and an empty cache. Every path in it has a space.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::common::PATH;

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.19)
project(ggml C)
set(GGML_VERSION_MAJOR 0)
set(GGML_VERSION_MINOR 9)
set(GGML_VERSION_PATCH 4)
option(GGML_BACKEND_DL "" OFF)
option(GGML_OPENMP "" ON)
set(GGML_WORD "first-default" CACHE STRING "")
include_directories(include)
add_library(ggml-base src/base.c)
add_library(ggml-cpu MODULE src/cpu.c)
target_compile_definitions(ggml-cpu PRIVATE "WORD=\"${GGML_WORD}\"")
"#;

const GUARD: &str = r#"#if __FINITE_MATH_ONLY__
#error "these routines require non-finite math arithmetics"
#endif
"#;

const CPU: &str = r#"#include "ggml.h"
#include "vec.h"
const char *words(void) { return WORD " " HEADER " original-kernel"; }
"#;

pub const TREE: [(&str, &str); 5] = [
    ("CMakeLists.txt", LISTS),
    ("include/ggml.h", "#define HEADER \"public-header\"\n"),
    ("src/base.c", "int base(void) { return 1; }\n"),
    ("src/cpu.c", CPU),
    ("src/vec.h", GUARD),
];

pub struct Fixture(tempfile::TempDir);

impl Fixture {
    /// The tree is `my project/ggml`.
    pub fn new() -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        fixture.add_tree("my project/ggml");
        fixture
    }

    pub fn add_tree(&self, folder: &str) {
        for (name, text) in TREE {
            self.write(&format!("{folder}/{name}"), text);
        }
    }

    /// Packs a folder of the fixture under each of `places`.
    pub fn pack(&self, archive: &str, folder: &str, places: &[&str]) {
        let file = fs::File::create(self.path(archive)).unwrap();
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
        for place in places {
            tar.append_dir_all(place, self.path(folder)).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap();
    }

    pub fn git(&self, folder: &str, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        git.args(["-c", "protocol.file.allow=always"]);
        git.current_dir(self.path(folder)).args(arguments);
        Ran::of(&mut git).gave(0, "").stdout.trim().to_owned()
    }

    /// Commits all that is in the folder, which becomes a repository if it is none.
    pub fn commit(&self, folder: &str) {
        self.git(folder, &["init", "--initial-branch=main"]);
        self.git(folder, &["add", "--all"]);
        self.git(folder, &["commit", "--allow-empty", "-m", "a change"]);
    }

    /// `line` is split at spaces.
    pub fn run_in(&self, folder: &str, line: &str) -> Ran {
        let mut command = self.command(&line.split(' ').collect::<Vec<_>>());
        Ran::of(command.current_dir(self.path(folder)).env("PATH", &*PATH))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Changes a file of the tree and keeps its date, as unpacking an archive may.
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let path = self.path("my project/ggml").join(name);
        let date = fs::metadata(&path).unwrap().modified().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        fs::write(&path, text.replace(from, to)).unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(date).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = crate::common::harness();
        command.args(arguments).current_dir(self.0.path());
        command.env("GGML_HARNESS_CACHE", self.path("the cache"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The fake tree has none of ggml's functions, so no worker can be built against it.
    pub fn build_command(&self, source: &str, variant: &str) -> Command {
        let mut command = self.command(&["build", "--no-worker"]);
        command.args(["--source", source, "--variant", variant]);
        if self.path("m.yaml").exists() {
            command.args(["--matrix", "m.yaml"]);
        }
        command.env("PATH", &*PATH);
        command
    }

    pub fn build(&self, variant: &str) -> Ran {
        Ran::of(&mut self.build_command("my project", variant))
    }
}

#[derive(Debug)]
pub struct Ran {
    status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Checks the status, and that `text` was printed.
    #[track_caller]
    pub fn gave(self, status: i32, text: &str) -> Self {
        let printed = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(self.status == Some(status) && printed, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn compiled(self) -> Self {
        self.gave(0, " s) in ")
    }

    #[track_caller]
    pub fn cached(self) -> Self {
        assert!(!self.stderr.contains("building"), "{self:#?}");
        self.gave(0, "(cached)")
    }

    /// The folder that the build says it is in.
    pub fn dir(&self) -> &Path {
        Path::new(self.stdout.rsplit_once(") in ").unwrap().1.trim_end())
    }

    pub fn plugin(&self) -> PathBuf {
        let files = fs::read_dir(self.dir().join("lib")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        let is_plugin = |path: &PathBuf| path.to_string_lossy().contains("ggml-cpu.");
        paths.find(is_plugin).unwrap()
    }

    pub fn plugin_has(&self, text: &str) -> bool {
        String::from_utf8_lossy(&fs::read(self.plugin()).unwrap()).contains(text)
    }

    /// How many files the build's log says were compiled.
    pub fn compilations(&self) -> usize {
        let log = fs::read_to_string(self.dir().join("log.txt")).unwrap();
        log.matches("Building C object").count()
    }
}
