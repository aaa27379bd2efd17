//! Running git, and what is asked of the user's own repositories.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use ggml_harness_vocabulary::failure::Failure;

/// A git hook sets the first of these, which would point every command at the hook's repository.
const MISLEADING_VARIABLES: [&str; 10] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_NAMESPACE",
];

pub struct Git {
    pub command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn new(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder);
        for name in MISLEADING_VARIABLES {
            command.env_remove(name);
        }
        command.env("LC_ALL", "C");
        // Looking must neither write to a repository nor reach its remote.
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]);
        command.envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments);
        Self { command, input: Vec::new() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn index(mut self, file: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", file);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// For a command whose status is its answer.
    pub fn output(&mut self) -> Result<Output> {
        let command = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start git, which sync needs on PATH")?;
        let (stdin, input) = (child.stdin.take(), &self.input);
        std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if !output.status.success() {
            let verb = self.command.get_args().nth(4).unwrap_or_default().display();
            bail!("git {verb} failed ({}): {}", output.status, trimmed(&output.stderr));
        }
        Ok(output.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// What was printed, or nothing where git answers no with status 1.
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => bail!("git failed ({}): {}", output.status, trimmed(&output.stderr)),
        }
    }

    /// The fields of a command that was given `-z`.
    pub fn fields(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.bytes()?).split_terminator('\0').map(str::to_owned).collect())
    }
}

pub fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Failure::Usage(message.into()).into()
}

pub struct Repository {
    /// The top of the working tree, or the bare repository itself.
    pub root: PathBuf,
    /// Particular to one working tree.
    pub git_dir: PathBuf,
    /// Where the objects are.
    pub common_dir: PathBuf,
    pub object_format: String,
    pub bare: bool,
    pub shallow: bool,
}

impl Repository {
    /// `--repo`, or else the repository around the current folder.
    pub fn given_or_current(path: Option<&Path>) -> Result<Self> {
        match path {
            Some(path) => Self::at(path, "--repo"),
            None => Self::around(&std::env::current_dir()?, "the current folder"),
        }
    }

    /// A folder inside a repository is refused: git would answer for the one around it.
    pub fn at(path: &Path, role: &str) -> Result<Self> {
        let found = Self::around(path, role)?;
        let real = path.canonicalize()?;
        if real != found.root.canonicalize()? && real != found.git_dir.canonicalize()? {
            let (path, root) = (path.display(), found.root.display());
            return Err(usage(format!("{role} {path} is not a git repository, only a folder of {root}")));
        }
        Ok(found)
    }

    fn around(path: &Path, role: &str) -> Result<Self> {
        let shown = path.display();
        if !path.is_dir() {
            let why = if path.exists() { "is a file, not a git repository" } else { "does not exist" };
            return Err(usage(format!("{role} {shown} {why}")));
        }
        let questions = ["--git-dir", "--git-common-dir", "--show-object-format", "--is-shallow-repository"];
        let mut git =
            Git::new(path, ["rev-parse", "--path-format=absolute", "--is-inside-work-tree"]).args(questions);
        let output = git.output()?;
        let answers = trimmed(&output.stdout);
        let [has_tree, git_dir, common_dir, format, shallow] = answers.lines().collect::<Vec<_>>()[..] else {
            return Err(usage(match trimmed(&output.stderr) {
                _ if output.status.success() => "sync needs git 2.32 or later".to_owned(),
                error if error.contains("not a git repository") => {
                    format!("{role} {shown} is not a git repository")
                }
                error => format!("git cannot open {role} {shown}: {error}"),
            }));
        };
        let bare = has_tree != "true";
        let root = if bare {
            git_dir.to_owned()
        } else {
            Git::new(path, ["rev-parse", "--show-toplevel"]).text()?
        };
        Ok(Self {
            root: root.into(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            object_format: format.to_owned(),
            bare,
            shallow: shallow == "true",
        })
    }

    pub fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Git {
        Git::new(&self.root, arguments)
    }

    pub fn folder_name(&self) -> String {
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        name.trim_end_matches(".git").to_owned()
    }

    pub fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        let name = format!("{revision}^{{commit}}");
        let output = self.git(["rev-parse", "--quiet", "--verify", "--end-of-options", &name]).output()?;
        Ok(output.status.success().then(|| trimmed(&output.stdout)))
    }

    pub fn commit(&self, revision: &str) -> Result<String> {
        let shallow = if self.shallow { ", which is a shallow clone" } else { "" };
        let missing = || usage(format!("`{revision}` is not a commit in {}{shallow}", self.root.display()));
        self.find_commit(revision)?.ok_or_else(missing)
    }
}
