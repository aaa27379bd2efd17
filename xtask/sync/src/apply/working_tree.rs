//! The user's index and working tree. Only paths that the sync changes are ever written, and each
//! step can be repeated, whatever a killed run left behind.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{During, Failure, Result, ensure};

use super::commits::Conflict;
use crate::scratch::{Entry, Files, SUBMODULE_MODE, differences};

const SHOWN_PATHS: usize = 5;

pub struct WorkingTree<'a> {
    pub repository: &'a Repository,
    /// For temporary and rescued files.
    pub folder: &'a Path,
}

pub fn some_of(paths: &[String]) -> String {
    let more = if paths.len() > SHOWN_PATHS { ", ..." } else { "" };
    ggml_harness_reports::escape::line(&paths[..paths.len().min(SHOWN_PATHS)].join(", ")) + more
}

impl WorkingTree<'_> {
    pub fn branch(&self) -> Result<Option<String>> {
        self.repository.git(["symbolic-ref", "--quiet", "HEAD"]).text_if_yes()
    }

    /// The paths whose two letters of `git status` are `wanted`. Untracked files do not count.
    pub fn changed(&self, wanted: fn(&str) -> bool) -> Result<Vec<String>> {
        let options = ["--untracked-files=no", "--ignore-submodules=dirty", "--no-renames"];
        let lines = self.repository.git(["status", "--porcelain", "-z"]).args(options).fields()?;
        Ok(lines.iter().filter(|line| wanted(&line[..2])).map(|line| line[3..].to_owned()).collect())
    }

    pub fn refuse_if_busy(&self) -> Result<()> {
        let signs = [
            ("rebase-apply", "a `git am` or rebase is in progress"),
            ("rebase-merge", "a rebase is in progress"),
            ("MERGE_HEAD", "a merge is in progress"),
            ("CHERRY_PICK_HEAD", "a cherry-pick is in progress"),
            ("REVERT_HEAD", "a revert is in progress"),
            ("index.lock", "index.lock exists, so another git may be running"),
        ];
        for (name, what) in signs {
            ensure!(!self.repository.git_dir.join(name).exists(), Usage, "{what}; finish that first");
        }
        Ok(())
    }

    /// Refuses if going from the head to `tree` would overwrite a file that git does not have.
    pub fn refuse_if_in_the_way(&self, head: &Files, tree: &str, files: &Files) -> Result<()> {
        let root = &self.repository.root;
        let is_file = |path: &Path| root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        // git itself would overwrite an ignored file.
        let mut added = differences(head, files);
        added.retain(|change| change.before.is_none());
        let blocked = added.iter().filter_map(|change| {
            let found = Path::new(&change.path).ancestors().find(|path| is_file(path))?.to_str()?;
            (!head.contains_key(found)).then(|| found.to_owned())
        });
        let blocked: Vec<_> = blocked.collect();
        ensure!(blocked.is_empty(), Usage, "untracked files are in the way; move {}", some_of(&blocked));
        let (_folder, index) = self.copy_index()?;
        self.repository.git(["update-index", "-q", "--refresh"]).index(&index).output()?;
        let tried = self.repository.git(["read-tree", "-n", "-m", "-u", "HEAD", tree]).index(&index).bytes();
        tried.map(drop).map_err(Failure::usage).during(|| "a file in the working tree is in the way")
    }

    /// Makes `paths` what they are in `files`, and marks the conflicts as unmerged.
    pub fn force(&self, paths: &BTreeSet<String>, files: &Files, conflicts: &[Conflict]) -> Result<()> {
        let (_folder, index) = self.copy_index()?;
        let git = |arguments: &[&str], input: String| {
            self.repository.git(arguments.iter().copied()).index(&index).input(input).bytes()
        };
        let nothing = "0".repeat(files.values().next().map_or(0, |entry| entry.id.len()));
        let removal = |path: &str| format!("0 {nothing}\t{path}\0");
        let addition =
            |path: &str, stage, Entry { mode, id }: &Entry| format!("{mode} {id} {stage}\t{path}\0");
        let present = || paths.iter().filter_map(|path| Some((path, files.get(path)?)));

        let additions = present().map(|(path, entry)| addition(path, 0, entry));
        let lines = paths.iter().map(|path| removal(path)).chain(additions);
        git(&["update-index", "-z", "--index-info"], lines.collect())?;
        for path in paths.iter().filter(|path| !files.contains_key(*path)) {
            self.remove(path)?;
        }
        let names = present().map(|(path, _)| format!("{path}\0"));
        git(&["checkout-index", "--force", "--index", "-z", "--stdin"], names.collect())?;
        if !conflicts.is_empty() {
            let lines = conflicts.iter().flat_map(|Conflict { path, sides }| {
                let stages = sides.iter().zip(1..);
                let stages = stages.filter_map(|(side, stage)| Some(addition(path, stage, side.as_ref()?)));
                std::iter::once(removal(path)).chain(stages)
            });
            git(&["update-index", "-z", "--index-info"], lines.collect())?;
        }
        fs::rename(&index, self.repository.git_dir.join("index")).during(|| "cannot replace the index")
    }

    /// Copies aside each of `paths` that is in none of the `known` trees, before it is overwritten.
    pub fn rescue(&self, paths: &BTreeSet<String>, known: &[Files]) -> Result<Option<PathBuf>> {
        let root = &self.repository.root;
        let is_file = |path: &&String| root.join(path).symlink_metadata().is_ok_and(|found| found.is_file());
        let present: Vec<_> = paths.iter().filter(is_file).collect();
        let names: String = present.iter().map(|path| super::commits::quoted(path) + "\n").collect();
        let ids = self.repository.git(["hash-object", "--stdin-paths"]).input(names).text()?;
        let is_known =
            |path: &str, id: &str| known.iter().filter_map(|it| it.get(path)).any(|it| it.id == id);
        let edited: Vec<_> =
            present.into_iter().zip(ids.lines()).filter(|(path, id)| !is_known(path, id)).collect();
        if edited.is_empty() {
            return Ok(None);
        }
        let kept = tempfile::Builder::new().prefix("kept-").tempdir_in(self.folder)?.keep();
        for (path, _) in edited {
            ggml_harness_reports::file::write_atomically(&kept.join(path), fs::read(root.join(path))?)?;
        }
        Ok(Some(kept))
    }

    /// The index as a tree.
    pub fn staged_tree(&self) -> Result<String> {
        let (_folder, index) = self.copy_index()?;
        self.repository.git(["write-tree"]).index(&index).text()
    }

    /// Those of `paths` that still have conflict markers.
    pub fn with_markers(&self, paths: &[String], files: &Files) -> Vec<String> {
        let has_marker = |path: &&String| {
            let is_file = files.get(*path).is_some_and(|entry| entry.mode != SUBMODULE_MODE);
            let text = fs::read(self.repository.root.join(path)).unwrap_or_default();
            let is_marker =
                |line: &[u8]| line.starts_with(b"<<<<<<< here") || line.starts_with(b">>>>>>> upstream");
            is_file && text.split(|&byte| byte == b'\n').any(is_marker)
        };
        paths.iter().filter(has_marker).cloned().collect()
    }

    /// git works on a copy, so a kill leaves neither a half-made index nor a lock on the real one.
    fn copy_index(&self) -> Result<(tempfile::TempDir, PathBuf)> {
        let folder = tempfile::tempdir_in(self.folder)?;
        let (real, copy) = (self.repository.git_dir.join("index"), folder.path().join("index"));
        fs::copy(&real, &copy)?;
        // git compares this date with each file's, to know which entries it may trust.
        File::options().write(true).open(&copy)?.set_modified(real.metadata()?.modified()?)?;
        Ok((folder, copy))
    }

    /// Also removes the folders that this leaves empty, and never follows a link.
    fn remove(&self, path: &str) -> Result<()> {
        let root = &self.repository.root;
        let folders = || path.rmatch_indices('/').map(|(end, _)| root.join(&path[..end]));
        let is_folder = |path: &Path| path.symlink_metadata().map(|found| found.is_dir());
        if folders().any(|folder| matches!(is_folder(&folder), Ok(false))) {
            return Ok(());
        }
        if matches!(is_folder(&root.join(path)), Ok(false)) {
            fs::remove_file(root.join(path)).during(|| format!("cannot remove {path}"))?;
        }
        for folder in folders() {
            // It is not empty, or not there.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}
