//! The names, files and links of an archive or a folder.
//!
//! An archive's names never touch the disk while it is read: each file is kept under a number, and a
//! link is only text. So nothing can be written outside, whatever the names are.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ggml_harness_vocabulary::{During, Result, bail, ensure};
use tempfile::TempDir;

const MOST_ENTRIES: usize = 100_000;
const LONGEST_PATH: usize = 1024;
const MOST_DEPTH: usize = 64;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Folder,
    /// Where its bytes are on this machine.
    File(PathBuf),
    Link(String),
}

#[derive(Clone, Default)]
pub struct Contents {
    /// By relative path, with `/` between the parts.
    pub entries: BTreeMap<String, Entry>,
    pub is_zip: bool,
    /// They hold the files of archives.
    pub stores: Vec<Rc<TempDir>>,
}

/// Why a path leads to nothing inside.
#[derive(Debug, PartialEq)]
pub enum Lost {
    Outside,
    Missing,
    Circle,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `.` at the top.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// On any system, since the archive may be unpacked on any.
fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.split('/').any(|part| part.as_bytes().get(1) == Some(&b':'))
}

impl Contents {
    /// Adds an entry under the name that an archive gives it, and the folders that lead to it.
    pub fn add(&mut self, name: &str, entry: Entry) -> Result<()> {
        ensure!(name.len() <= LONGEST_PATH, Usage, "a path is longer than the limit of {LONGEST_PATH} bytes");
        let path = plain_path(name)?;
        let depth = path.split('/').count();
        ensure!(depth <= MOST_DEPTH, Usage, "a path is deeper than the limit of {MOST_DEPTH} folders");
        if let Entry::Link(target) = &entry {
            ensure!(
                target.len() <= LONGEST_PATH,
                Usage,
                "the link {name} is longer than the limit of {LONGEST_PATH} bytes"
            );
        }
        let folders = path.rmatch_indices('/').map(|(end, _)| (&path[..end], Entry::Folder));
        let is_new = |(path, _): &(&str, Entry)| self.entries.get(*path) != Some(&Entry::Folder);
        let folders = Vec::from_iter(folders.take_while(is_new)).into_iter().rev();
        for (path, entry) in folders.chain([(path.as_str(), entry)]).filter(|(path, _)| !path.is_empty()) {
            match self.entries.insert(path.to_owned(), entry.clone()) {
                None => {}
                Some(Entry::Folder) if entry == Entry::Folder => {}
                Some(Entry::Link(_)) => bail!(Usage, "{name} would be written through the link {path}"),
                Some(_) => bail!(Usage, "it has {path} twice"),
            }
        }
        check_count(self.entries.len())
    }

    pub fn add_text(&mut self, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
        let store = tempfile::tempdir()?;
        let place = store.path().join("text");
        fs::write(&place, text)?;
        self.stores.push(store.into());
        self.add(name, Entry::File(place))
    }

    /// Drops the one folder that an archive wraps everything in.
    pub(super) fn unwrap_top(&mut self) {
        let Some((top, Entry::Folder)) = self.entries.first_key_value() else { return };
        let prefix = format!("{top}/");
        let is_layout = ["bin", "lib", "lib64", "usr"].contains(&top.as_str());
        if !is_layout && self.entries.keys().skip(1).all(|path| path.starts_with(&prefix)) {
            let inner = std::mem::take(&mut self.entries).into_iter().skip(1);
            self.entries = inner.map(|(path, entry)| (path[prefix.len()..].to_owned(), entry)).collect();
        }
    }

    /// As if `companion` were unpacked into the same folder.
    pub fn with(mut self, companion: &Self) -> Result<Self> {
        for (path, entry) in &companion.entries {
            if !self.entries.contains_key(path) {
                self.add(path, entry.clone())?;
            }
        }
        self.stores.extend(companion.stores.iter().cloned());
        Ok(self)
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::File(place) => Some((path.as_str(), place.as_path())),
            _ => None,
        })
    }

    /// The paths of files and links.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|(_, entry)| **entry != Entry::Folder).map(|(path, _)| path.as_str())
    }

    /// The file or folder that `path` ends at, following links as the system would.
    pub fn resolve(&self, path: &str) -> Result<String, Lost> {
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let (mut reached, mut followed) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => continue,
                ".." => _ = reached.pop().ok_or(Lost::Outside)?,
                _ => reached.push(part),
            }
            if reached.is_empty() {
                continue;
            }
            if let Entry::Link(target) = self.entries.get(&reached.join("/")).ok_or(Lost::Missing)? {
                followed += 1;
                if is_absolute(target) || target.contains('\\') {
                    return Err(Lost::Outside);
                } else if followed > MOST_LINKS {
                    return Err(Lost::Circle);
                }
                reached.pop();
                pending.extend(target.rsplit('/'));
            }
        }
        Ok(reached.join("/"))
    }

    /// Where the bytes of the file at `path` are.
    pub fn place(&self, path: &str) -> Option<&Path> {
        match self.entries.get(&self.resolve(path).ok()?)? {
            Entry::File(place) => Some(place),
            _ => None,
        }
    }

    /// The file of the shared library `name`, in any system's spelling and with any version.
    pub fn library(&self, name: &str) -> Option<&str> {
        self.named(name, &[".so", ".dylib", ".dll"]).into_iter().find(|path| !path.ends_with(".a"))
    }

    /// What a Windows linker wants in place of the DLL.
    pub fn import_library(&self, name: &str) -> Option<&str> {
        self.named(name, &[".dll.a", ".lib"]).first().copied()
    }

    fn named(&self, name: &str, kinds: &[&str]) -> Vec<&str> {
        let fits = |path: &&str| {
            let rest = file_name(path).trim_start_matches("lib").strip_prefix(name);
            rest.is_some_and(|rest| rest.starts_with('.') && kinds.iter().any(|kind| rest.contains(kind)))
        };
        self.files().map(|(path, _)| path).filter(fits).collect()
    }

    /// Copies everything under `root`, with its real names. A link to a file becomes a hard link, which
    /// every system can make, and other links are left out.
    pub fn lay_out(&self, root: &Path) -> Result<()> {
        for (path, place) in self.files() {
            fs::create_dir_all(root.join(folder_of(path)))?;
            fs::copy(place, root.join(path)).during(|| format!("cannot unpack {path}"))?;
        }
        for path in self.names().filter(|path| self.place(path).is_some()) {
            if let Some(target) = self.resolve(path).ok().filter(|target| target != path) {
                fs::create_dir_all(root.join(folder_of(path)))?;
                fs::hard_link(root.join(target), root.join(path))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn check_count(entries: usize) -> Result<()> {
    ensure!(entries <= MOST_ENTRIES, Usage, "it passes the limit of {MOST_ENTRIES} entries");
    Ok(())
}

/// `name` without `.` parts, or an error if it could lead out of a folder.
pub(super) fn plain_path(name: &str) -> Result<String> {
    // PowerShell writes backslashes into a zip.
    let slashed = name.replace('\\', "/");
    let parts: Vec<_> = slashed.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let stays_inside = !is_absolute(&slashed) && !parts.contains(&"..");
    ensure!(stays_inside, Usage, "the path {name} leads out of the folder");
    Ok(parts.join("/"))
}
