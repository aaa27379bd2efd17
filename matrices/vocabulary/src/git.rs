//! The one way to run git, its URLs, and what is asked of the user's own repositories.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{During, Failure, Result, ensure};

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

/// The name that a command from [`Git::with_remote`] has for its URL.
pub const REMOTE: &str = "source";

/// One git command, which runs no hook and is not misled by the caller's environment.
pub struct Git {
    pub command: Command,
    input: Vec<u8>,
    url: Option<String>,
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
        Self { command, input: Vec::new(), url: None }
    }

    /// A command that knows `url` as [`REMOTE`], and never asks for a password. The URL may hold a token,
    /// so it travels in the environment: a command line is logged, and other users can read it.
    pub fn with_remote(folder: &Path, url: &str) -> Self {
        let remote = format!("--config-env=remote.{REMOTE}.url=GGML_HARNESS_URL");
        let mut git = Self::new(folder, [&remote, "-c", "core.autocrlf=false", "-c", "gc.auto=0"]);
        git.command.envs([("GGML_HARNESS_URL", url), ("GIT_TERMINAL_PROMPT", "0")]);
        Self { url: Some(url.to_owned()), ..git }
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
        let spawned = command.spawn().map_err(Failure::toolchain);
        let mut child = spawned.during(|| "cannot start git, which must be on PATH")?;
        let (stdin, input) = (child.stdin.take(), &self.input);
        std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            Ok(child.wait_with_output()?)
        })
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    fn failure(&self, output: &Output) -> Failure {
        let mut words = self.command.get_args().map(OsStr::to_string_lossy);
        let verb = words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        let said = trimmed(&output.stderr);
        Failure::Machine(match &self.url {
            Some(url) => {
                let shown = without_credentials(url);
                format!("git {verb} failed for {shown}: {}", said.replace(url, &shown))
            }
            None => format!("git {verb} failed ({}): {said}", output.status),
        })
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// What was printed, or nothing where git answers no with status 1.
    pub fn text_if_yes(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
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

/// Whether an argument names a remote repository and not a folder.
pub fn is_url(argument: &Path) -> bool {
    let text = argument.to_string_lossy();
    !argument.exists() && (text.contains("://") || text.starts_with("git@"))
}

/// Splits `URL@rev`. The `@` of `git@host:path` or `ssh://git@host/path` does not count.
pub fn split_revision(text: &str) -> Option<(String, String)> {
    let (url, revision) = text.rsplit_once('@')?;
    // Anything else would be an option or a refspec to git.
    if revision.is_empty() || revision.starts_with(['-', '+']) || revision.contains([':', '*']) {
        return None;
    }
    let url = match url.split_once("://") {
        Some((_, rest)) => rest.contains('/').then(|| url.to_owned())?,
        None if Path::new(url).is_dir() => dunce::canonicalize(url).ok()?.to_str()?.to_owned(),
        None => url.contains(':').then(|| url.to_owned())?,
    };
    Some((url, revision.to_owned()))
}

/// `text` without the user and password of its URL, where tokens are often put. A lone ssh user is no
/// secret, and stays so that the URL still works.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    match rest.split('/').next().and_then(|authority| authority.rsplit_once('@')) {
        Some((user, _)) if !scheme.ends_with("ssh") || user.contains(':') => {
            format!("{scheme}://{}", &rest[user.len() + 1..])
        }
        _ => text.to_owned(),
    }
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
        let (real, path, root) = (path.canonicalize()?, path.display(), found.root.display());
        let is_top = real == found.root.canonicalize()? || real == found.git_dir.canonicalize()?;
        ensure!(is_top, Usage, "{role} {path} is not a git repository, only a folder of {root}");
        Ok(found)
    }

    fn around(path: &Path, role: &str) -> Result<Self> {
        let shown = path.display();
        ensure!(path.exists(), Usage, "{role} {shown} does not exist");
        ensure!(path.is_dir(), Usage, "{role} {shown} is a file, not a git repository");
        let questions = ["--git-dir", "--git-common-dir", "--show-object-format", "--is-shallow-repository"];
        let git = Git::new(path, ["rev-parse", "--path-format=absolute", "--is-inside-work-tree"]);
        let output = git.args(questions).output()?;
        let answers = trimmed(&output.stdout);
        let [has_tree, git_dir, common_dir, format, shallow] = answers.lines().collect::<Vec<_>>()[..] else {
            return Err(Failure::Usage(match trimmed(&output.stderr) {
                _ if output.status.success() => "sync needs git 2.32 or later".to_owned(),
                error if error.contains("not a git repository") => {
                    format!("{role} {shown} is not a git repository")
                }
                error => format!("git cannot open {role} {shown}: {error}"),
            }));
        };
        let bare = has_tree != "true";
        let top = || Git::new(path, ["rev-parse", "--show-toplevel"]).text();
        Ok(Self {
            root: if bare { git_dir.into() } else { top()?.into() },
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
        let missing =
            || Failure::Usage(format!("`{revision}` is not a commit in {}{shallow}", self.root.display()));
        self.find_commit(revision)?.ok_or_else(missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_name_is_not_a_revision() {
        let pair = |url: &str, revision: &str| Some((url.to_owned(), revision.to_owned()));
        assert_eq!(split_revision("git@host:a/b@fix/x"), pair("git@host:a/b", "fix/x"));
        assert_eq!(split_revision("ssh://git@host/b@v1"), pair("ssh://git@host/b", "v1"));
        for text in ["git@host:a/b", "ssh://git@host/b", "x://h/b@", "x://h/b@--all"] {
            assert_eq!(split_revision(text), None, "{text}");
        }
    }

    #[test]
    fn credentials_are_not_shown() {
        assert_eq!(without_credentials("https://me:t@k@host/a@b"), "https://host/a@b");
        assert_eq!(without_credentials("from ssh://me:t@host/a"), "from ssh://host/a");
        for clean in ["https://host/ggml@v1", "git@host:ggml@v1", "ssh://git@host/ggml@v1"] {
            assert_eq!(without_credentials(clean), clean);
        }
    }
}
