//! A temporary repository that borrows the objects of the user's. History is read and new commits
//! are made here, where no setting, attribute, hook or replacement of theirs reaches.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use ggml_harness_vocabulary::git::{Git, Repository};
use ggml_harness_vocabulary::{Failure, Result, ensure};
use itertools::Itertools;

/// A file in a tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

pub const PLAIN_MODE: &str = "100644";
pub const SUBMODULE_MODE: &str = "160000";

pub const PARTIAL_CLONE: &str = "a file's content is missing, as in a partial clone: clone without --filter";

pub type Files = BTreeMap<String, Entry>;

#[derive(Clone, Debug)]
pub struct Change {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub id: String,
    /// The author's time and email, which survive a sync.
    pub authorship: String,
    pub committed: i64,
    pub subject: String,
    /// Empty unless paths were asked for.
    pub changes: Vec<Change>,
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn over(repositories: &[&Repository]) -> Result<Self> {
        let format = &repositories[0].object_format;
        let mixed = "one repository uses SHA-1 and the other SHA-256, so their files cannot be compared";
        ensure!(repositories.iter().all(|repository| repository.object_format == *format), Usage, "{mixed}");
        let scratch = Self(tempfile::Builder::new().prefix("ggml-harness-sync").tempdir()?);
        scratch.git(["init", "--quiet", "--bare", "--template=", "--object-format", format]).bytes()?;
        let (mut alternates, mut boundaries) = (String::new(), String::new());
        for Repository { common_dir, shallow, .. } in repositories {
            alternates += &format!("{}\n", common_dir.join("objects").display());
            if *shallow {
                boundaries += &fs::read_to_string(common_dir.join("shallow"))?;
            }
        }
        fs::write(scratch.path("objects/info/alternates"), alternates)?;
        if !boundaries.is_empty() {
            fs::write(scratch.path("shallow"), boundaries)?;
        }
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn git<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Git {
        let folder = self.0.path();
        let mut git = Git::new(folder, arguments);
        let settings = ["GIT_CONFIG", "GIT_ATTR", "GIT_DIFF", "GIT_EXTERNAL", "GIT_GRAFT", "GIT_SHALLOW"];
        for (name, _) in std::env::vars_os() {
            if settings.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                git.command.env_remove(name);
            }
        }
        git.command.envs(["HOME", "XDG_CONFIG_HOME", "GIT_DIR"].map(|name| (name, folder)));
        git.command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")]);
        git
    }

    pub fn files(&self, tree: &str) -> Result<Files> {
        let lines = self.git(["ls-tree", "-r", "-z", tree]).fields()?;
        let parse = |line: &String| {
            let (facts, path) = line.split_once('\t')?;
            let (mode, id) = (facts.split(' ').next()?, facts.rsplit(' ').next()?);
            Some((path.to_owned(), Entry { mode: mode.to_owned(), id: id.to_owned() }))
        };
        let files: Option<_> = lines.iter().map(parse).collect();
        files.ok_or_else(|| Failure::machine("cannot read git's list of files"))
    }

    /// The contents of blobs or commits, in the order of `ids`.
    pub fn read_all<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<Vec<u8>>> {
        let request: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        let reply = self.git(["cat-file", "--batch"]).input(request).bytes()?;
        let (mut rest, mut objects) = (&reply[..], Vec::new());
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let header = String::from_utf8_lossy(&rest[..end]);
            let size = header.rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
            let size = size.ok_or_else(|| Failure::usage(PARTIAL_CLONE))?;
            objects.push(rest[end + 1..][..size].to_vec());
            rest = &rest[end + size + 2..];
        }
        Ok(objects)
    }

    pub fn read_text(&self, entry: &Entry) -> Result<String> {
        let bytes = self.read_all([entry.id.as_str()])?.remove(0);
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    pub fn write_blob(&self, bytes: Vec<u8>) -> Result<String> {
        self.git(["hash-object", "-w", "--stdin"]).input(bytes).text()
    }

    /// Oldest first. With `paths`, the commits that touch them and how.
    pub fn log(&self, range: &[&str], paths: &[String]) -> Result<Vec<Logged>> {
        let mut git = self.git(["log", "-z", "--reverse", "--format=%H %ct %at %ae%n%s"]).args(range);
        if !paths.is_empty() {
            git = git.args(["--date-order", "--raw", "--no-renames", "--no-abbrev"]);
        }
        let mut fields = git.args(["--"]).args(paths).fields()?.into_iter();
        let mut commits: Vec<Logged> = Vec::new();
        let unreadable = || Failure::machine("cannot read git's log");
        while let Some(field) = fields.next() {
            if let Some(raw) = field.trim_start().strip_prefix(':') {
                let change = parse_change(raw, fields.next()).ok_or_else(unreadable)?;
                commits.last_mut().ok_or_else(unreadable)?.changes.push(change);
            } else {
                let (heading, subject) = field.split_once('\n').ok_or_else(unreadable)?;
                let words = heading.splitn(3, ' ').map(str::to_owned);
                let (id, committed, authorship) = words.collect_tuple().ok_or_else(unreadable)?;
                let (committed, subject) = (committed.parse().unwrap_or(0), subject.to_owned());
                commits.push(Logged { id, authorship, committed, subject, changes: Vec::new() });
            }
        }
        Ok(commits)
    }

    /// The old and new path of each file that `commit` moves.
    pub fn renames(&self, commit: &str) -> Result<Vec<(String, String)>> {
        let only_renames = ["-M", "--diff-filter=R", "--name-status", "--no-commit-id"];
        let fields = self.git(["diff-tree", "-r", "-z"]).args(only_renames).args([commit]).fields()?;
        Ok(fields.as_chunks().0.iter().map(|[_, old, new]| (old.clone(), new.clone())).collect())
    }
}

fn parse_change(raw: &str, path: Option<String>) -> Option<Change> {
    let (old_mode, new_mode, old_id, new_id) = raw.split(' ').next_tuple()?;
    let entry = |mode: &str, id: &str| (mode != "000000").then(|| Entry { mode: mode.into(), id: id.into() });
    Some(Change { path: path?, before: entry(old_mode, old_id), after: entry(new_mode, new_id) })
}

/// How `after` differs from `before`, by path.
pub fn differences(before: &Files, after: &Files) -> Vec<Change> {
    let changes = before.keys().merge(after.keys()).dedup().filter_map(|path| {
        let (old, new) = (before.get(path), after.get(path));
        (old != new).then(|| Change { path: path.clone(), before: old.cloned(), after: new.cloned() })
    });
    changes.collect()
}

/// Reads two things at once.
pub fn both<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        Ok((first()?, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}
