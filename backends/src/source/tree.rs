//! The files of a ggml tree that a build reads, held in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use semver::Version;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::{cache, contents};

const LANDMARKS: [&str; 3] = ["include/ggml.h", "CMakeLists.txt", "src"];
/// All that ggml reads when it is built as part of another project.
const INPUTS: [&str; 4] = ["CMakeLists.txt", "cmake", "include", "src"];
/// The worker loads each backend with this function.
const OLDEST_API: &str = "ggml_backend_load";
/// Twenty times the size of ggml 0.26.
const MAX_MIB: u64 = 512;

pub(super) fn is_root(folder: &Path) -> bool {
    LANDMARKS.iter().all(|name| folder.join(name).exists())
}

/// Whether a build of the tree at `root` would read `path`.
pub(super) fn is_input(root: &Path, path: &Path) -> bool {
    INPUTS.iter().any(|name| path.starts_with(root.join(name)))
}

/// Whether `folder` holds ggml as it was laid out until June 2024.
pub(super) fn has_old_layout(folder: &Path) -> bool {
    let has = |name| folder.join(name).exists();
    has("include/ggml/ggml.h") && has("src/ggml.c")
        || has("ggml.c") && !has("ggml-backend-reg.cpp") && has("ggml.h")
}

/// What is said of a tree from before backends were plug-ins.
pub(super) fn too_old(place: impl std::fmt::Display) -> Failure {
    Failure::Usage(format!(
        "{place} is too old: ggml-harness supports ggml from December 2024 on, which has `{OLDEST_API}`"
    ))
}

pub(super) fn why_not_ggml(folder: &Path) -> String {
    let missing = LANDMARKS.iter().filter(|name| !folder.join(name).exists()).join(", no ");
    format!("{} is not ggml: it has no {missing}, and no ggml tree in a subfolder", folder.display())
}

/// Contents by relative path, with `/` between the parts on every system.
#[derive(Default)]
pub(crate) struct Tree(pub BTreeMap<String, Vec<u8>>);

impl Tree {
    pub fn read(root: &Path) -> Result<Self> {
        let read = |(name, path): (String, PathBuf)| {
            Ok((name, fs::read(&path).during(|| format!("cannot read {}", path.display()))?))
        };
        Self::files(root)?.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// The name and the path of each file.
    pub fn files(root: &Path) -> Result<Vec<(String, PathBuf)>> {
        let mut files = Vec::new();
        let mut size = 0;
        for input in INPUTS.iter().map(|name| root.join(name)).filter(|input| input.exists()) {
            let walk = WalkDir::new(input).follow_links(true).into_iter();
            for (count, found) in walk.filter_entry(|found| !is_litter(found)).enumerate() {
                // Links to folders can make a small tree endless.
                contents::check_count(count).during(|| root.display())?;
                let found = match found {
                    // An editor's lock is a link to nowhere, and a build cannot read one either.
                    Err(error) if error.path().is_some_and(|path| !path.exists()) => continue,
                    Err(error) if error.loop_ancestor().is_some() => return Err(Failure::usage(error)),
                    found => found.map_err(Failure::machine)?,
                };
                if !found.file_type().is_file() {
                    continue;
                }
                let path = found.path();
                size += path.metadata()?.len();
                let (top, shown) = (root.display(), path.display());
                ensure!(size <= MAX_MIB << 20, Usage, "{top} passes the limit of {MAX_MIB} MiB at {shown}");
                let parts = path.strip_prefix(root).map_err(Failure::internal)?.iter();
                let name = parts.map(|part| part.to_string_lossy()).join("/");
                files.push((name, path.to_owned()));
            }
        }
        Ok(files)
    }

    pub fn hash(&self) -> String {
        let mut hash = Sha256::new();
        for (name, contents) in &self.0 {
            hash.update(format!("{name}\0{}\0", contents.len()));
            hash.update(contents);
        }
        format!("{:x}", hash.finalize())
    }

    pub fn is_too_old(&self) -> bool {
        let header = self.0.get("include/ggml-backend.h");
        header.is_some_and(|header| !String::from_utf8_lossy(header).contains(OLDEST_API))
    }

    /// The tree at `root` with only one of its files.
    fn one_file(root: &Path, name: &str) -> Self {
        Self(fs::read(root.join(name)).into_iter().map(|contents| (name.to_owned(), contents)).collect())
    }

    /// Refuses the finished build in `place` if its headers, in `root`, are too old.
    pub fn check_headers(root: &Path, place: &Path) -> Result<()> {
        let is_too_old = Self::one_file(root, "include/ggml-backend.h").is_too_old();
        if is_too_old { Err(too_old(place.display())) } else { Ok(()) }
    }

    pub fn version_at(root: &Path) -> Option<Version> {
        Self::one_file(root, "CMakeLists.txt").version()
    }

    pub fn version(&self) -> Option<Version> {
        let text = String::from_utf8_lossy(self.0.get("CMakeLists.txt")?);
        let number = |part| {
            let setting = format!(r#"(?im)^\s*set\s*\(\s*GGML_VERSION_{part}\s+"?(\d+)"#);
            Regex::new(&setting).ok()?.captures(&text)?[1].parse().ok()
        };
        Some(Version::new(number("MAJOR")?, number("MINOR")?, number("PATCH")?))
    }

    /// Writes the files that differ from `present`, so that the others keep their dates.
    pub fn write_over(&self, root: &Path, present: &Self) -> Result<()> {
        let mut changed = self.0.iter().filter(|&(name, contents)| present.0.get(name) != Some(contents));
        changed.try_for_each(|(name, contents)| cache::write(&root.join(name), contents))
    }
}

/// Hidden files, editors' backups and build folders.
fn is_litter(found: &DirEntry) -> bool {
    let name = found.file_name().to_string_lossy();
    let is_build = || found.file_type().is_dir() && found.path().join("CMakeCache.txt").exists();
    found.depth() > 0 && (name.starts_with('.') || name.ends_with('~') || is_build())
}
