//! Small repositories side by side, in a folder with a space in its path and a home of its own.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub struct World {
    folder: tempfile::TempDir,
    clock: Cell<u64>,
}

#[derive(Clone, Copy)]
pub struct Repo<'a> {
    pub world: &'a World,
    pub name: &'a str,
}

/// Thirty lines, each different, with some replaced.
pub fn source(edits: &[(usize, &str)]) -> String {
    let line =
        |n| edits.iter().find(|edit| edit.0 == n).map_or(format!("int line_{n};"), |edit| edit.1.into());
    (1..=30).map(|n| line(n) + "\n").collect()
}

pub fn library() -> Vec<(&'static str, String)> {
    vec![
        ("CMakeLists.txt", "project(ggml)\n".into()),
        ("include/ggml.h", "void ggml_init(void);\n".into()),
        ("src/ggml.c", source(&[])),
        ("src/gguf.cpp", "int gguf;\n".into()),
        ("src/ggml-cpu/ops.cpp", "int cpu;\n".into()),
        ("src/ggml-cuda/ops.cu", "int cuda;\n".into()),
    ]
}

impl World {
    /// With a repository `ggml` of one commit.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("my work").tempdir().unwrap();
        let world = Self { folder, clock: Cell::new(1_700_000_000) };
        fs::write(world.path(".gitconfig"), "[user]\nname = Receiver\nemail = receiver@example.com\n")
            .unwrap();
        let ggml = world.init("ggml");
        ggml.write_library("", "");
        ggml.commit("first (#1)", &[("README.md", "ggml\n"), ("LICENSE", "MIT\n")]);
        world
    }

    /// Adds llama.cpp or whisper.cpp, in sync with ggml in both directions.
    pub fn partner<'a>(&'a self, name: &'a str) -> Repo<'a> {
        let (repo, project) = (self.init(name), name.trim_end_matches(".cpp"));
        repo.write_library("ggml/", "");
        repo.write(&format!("include/{project}.h"), "");
        repo.write("scripts/sync-ggml.last", self.ggml().head() + "\n");
        let first = repo.commit("begin (#1)", &[("ggml/.gitignore", "*.o\n"), ("LICENSE", "MIT\n")]);
        self.ggml()
            .commit(&format!("sync : {name}"), &[(&format!("scripts/sync-{project}.last"), &(first + "\n"))]);
        repo
    }

    pub fn ggml(&self) -> Repo<'_> {
        self.repo("ggml")
    }

    pub fn repo<'a>(&'a self, name: &'a str) -> Repo<'a> {
        Repo { world: self, name }
    }

    pub fn init<'a>(&'a self, name: &'a str) -> Repo<'a> {
        fs::create_dir(self.path(name)).unwrap();
        self.repo(name).git(&["init", "--quiet", "--template=", "--initial-branch=master"]);
        self.repo(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self, name: &str) -> String {
        format!("file://{}", self.path(name).display())
    }
}

impl<'a> Repo<'a> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.world.path(self.name).join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write_library(&self, folder: &str, without: &str) {
        for (name, text) in
            library().into_iter().filter(|(name, _)| without.is_empty() || !name.contains(without))
        {
            self.write(&format!("{folder}{name}"), text);
        }
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("GIT") || name.starts_with("GH_"))
        {
            command.env_remove(name);
        }
        command
            .envs(["HOME", "XDG_CONFIG_HOME", "GGML_HARNESS_CACHE"].map(|name| (name, self.world.path(""))));
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.path("")).args(arguments);
        command
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.command("git", &["-c", "maintenance.auto=false"]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Commits `files` and all else that has changed, a minute after the last commit anywhere.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        self.world.clock.set(self.world.clock.get() + 60);
        self.commit_at_once(message, files)
    }

    /// With the author and time of the last commit anywhere, as a sync keeps them.
    pub fn commit_at_once(&self, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(name, text)| self.write(name, text));
        self.git(&["add", "--all"]);
        let date = format!("--date={} +0530", self.world.clock.get());
        let author = "--author=Zoë Sender <sender@example.com>";
        self.git(&["commit", "--quiet", "--cleanup=verbatim", author, &date, "-m", message]);
        self.head()
    }

    pub fn subjects(&self, count: usize) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%s", &format!("-{count}")])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// `sync` with these arguments, in this repository.
    pub fn sync(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_ggml-harness"), &[&["sync"], arguments].concat())
    }

    #[track_caller]
    pub fn expect(&self, arguments: &[&str], status: i32, texts: &[&str]) -> String {
        expect(&mut self.sync(arguments), status, texts)
    }

    #[track_caller]
    pub fn check(&self, arguments: &[&str], status: i32) -> Value {
        serde_json::from_str(&self.expect(&[&["check", "--json"], arguments].concat(), status, &[])).unwrap()
    }

    /// The library is ggml's to the byte, and nothing is left uncommitted.
    #[track_caller]
    pub fn assert_has_library_of(&self, ggml: Repo) {
        let list = |repo: &Repo, tree| {
            repo.git(&["ls-tree", "-r", tree, "CMakeLists.txt", "cmake", "include", "src"])
        };
        assert_eq!(list(self, "HEAD:ggml"), list(&ggml, "HEAD"));
        assert_eq!(self.git(&["status", "--porcelain"]) + &ggml.git(&["status", "--porcelain"]), "");
    }
}

/// Checks the status and that each of `texts` was printed. Returns the standard output.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, texts: &[&str]) -> String {
    let output = command.output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{out}{error}");
    for text in texts {
        assert!(out.contains(text) || error.contains(text), "`{text}` is not in:\n{out}{error}");
    }
    out
}

/// One field of each item of a list.
#[track_caller]
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}
