//! Finds the ggml of a project, or says why it cannot.

use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;
use regex::regex;
use walkdir::{DirEntry, WalkDir};

use super::tree;

/// A Python sdist has ggml at `NAME/vendor/llama.cpp/ggml`.
pub(super) const MAX_DEPTH: usize = 5;
pub const PROJECT_FILE: &str = "ggml-harness.yaml";
/// Outside git, one of these marks the top of a project.
const MANIFESTS: [&str; 10] = [
    PROJECT_FILE,
    ".gitmodules",
    "CMakeLists.txt",
    "Makefile",
    "meson.build",
    "Cargo.toml",
    "pyproject.toml",
    "go.mod",
    "package.json",
    "Package.swift",
];
const ADVICE: &str = "name it with --source, or with `source` in ggml-harness.yaml";

/// Whether a path, a URL or a CMake command names ggml or a project that is known to hold it.
pub(super) fn names_ggml(text: &str) -> bool {
    let names = regex!(r"(?i)\b(ggml|llama\.cpp|whisper\.cpp|stable-diffusion\.cpp)\b");
    names.is_match(&text.replace("ggml-harness", ""))
}

/// The ggml of the project that `folder` is in. Nothing if there is no sign of one.
pub(super) fn around(folder: &Path) -> Result<Option<PathBuf>> {
    if let Some(top) = folder.ancestors().find(|it| it.join(".git").exists()) {
        return match folder.ancestors().take_while(|it| it.starts_with(top)).find_map(root_at) {
            None if may_be_searched(top) => within(top),
            found => Ok(found),
        };
    }
    let is_project =
        |folder: &Path| may_be_searched(folder) && MANIFESTS.iter().any(|name| folder.join(name).is_file());
    let mut outermost = None;
    for ancestor in folder.ancestors() {
        // A `ggml` that only lies beside a project is not that project's.
        let is_beside = ancestor != folder && (outermost.is_some() || ancestor.join("ggml/.git").is_dir());
        if is_project(ancestor) {
            outermost = Some(ancestor);
        } else if is_beside {
            continue;
        }
        if let Some(root) = root_at(ancestor) {
            return Ok(Some(root));
        }
    }
    outermost.map_or(Ok(None), within)
}

/// `folder` if it is ggml, or else the one ggml in it. Nothing if there is no sign of one.
pub(super) fn within(folder: &Path) -> Result<Option<PathBuf>> {
    if let Some(root) = root_at(folder) {
        return Ok(Some(root));
    }
    let Sightings { roots, old, partial } = Sightings::under(folder);
    let empty = empty_submodules(folder);
    let shown = folder.display();
    let relative = |path: &PathBuf| path.strip_prefix(folder).unwrap_or(path).display().to_string();
    let message = match (&roots[..], empty.first(), old.first(), partial.first()) {
        (_, Some(submodule), ..) => format!(
            "the submodule {} of {shown} is empty: run `git submodule update --init --recursive`, \
             or give another ggml with --source",
            relative(submodule)
        ),
        ([only], ..) => return Ok(Some(only.clone())),
        ([_, ..], ..) => {
            let all = roots.iter().map(relative).join(", ");
            format!("{shown} has more than one ggml: {all}. Choose one, and {ADVICE}")
        }
        (_, _, Some(old), _) => return Err(tree::too_old(old.display())),
        (.., Some(partial)) => format!("{}. Find a whole ggml, and {ADVICE}", tree::why_not_ggml(partial)),
        _ if lists_name_ggml(folder) => format!(
            "the CMakeLists.txt of {shown} uses ggml, but no ggml tree is there. Find it, and {ADVICE}. \
             `--source pinned` takes the pinned ggml"
        ),
        _ => return Ok(None),
    };
    Err(Failure::Usage(message))
}

pub(super) fn root_at(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join("ggml")].into_iter().find(|root| tree::is_root(root))
}

/// A home folder holds unrelated clones, even if it has dotfiles in git. This program's own checkout
/// judges the pinned ggml, whatever has been unpacked in it.
fn may_be_searched(folder: &Path) -> bool {
    let own = ["backends/worker/worker.h", "conformance/expectations"];
    dirs::home_dir().as_deref() != Some(folder) && !own.iter().all(|name| folder.join(name).exists())
}

#[derive(Default)]
struct Sightings {
    roots: Vec<PathBuf>,
    old: Vec<PathBuf>,
    /// Folders that have ggml's name or its header, and cannot be built.
    partial: Vec<PathBuf>,
}

impl Sightings {
    fn under(top: &Path) -> Self {
        let mut seen = Self::default();
        let walk = WalkDir::new(top).max_depth(MAX_DEPTH).follow_links(true).sort_by_file_name();
        let mut walk = walk.into_iter().filter_entry(|it| it.depth() == 0 || may_hold_source(it));
        while let Some(found) = walk.next() {
            let Ok(found) = found else { continue };
            let folder = found.path();
            if tree::is_root(folder) {
                let real = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
                seen.roots.extend((!seen.roots.contains(&real)).then_some(real));
                walk.skip_current_dir();
            } else if tree::has_old_layout(folder) {
                seen.old.push(folder.to_owned());
            } else if found.depth() > 0 && found.file_name() == "ggml" || folder.join("ggml.h").exists() {
                seen.partial.push(folder.to_owned());
            }
        }
        seen
    }
}

/// Build folders and installed packages hold copies, which are not the project's source.
fn may_hold_source(found: &DirEntry) -> bool {
    let name = found.file_name().to_string_lossy();
    let is_made =
        || ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| found.path().join(it).exists());
    found.file_type().is_dir()
        && !name.starts_with('.')
        && !["node_modules", "target"].contains(&&*name)
        && !is_made()
}

/// The submodules that would hold ggml if they were checked out, at any depth.
fn empty_submodules(folder: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(folder.join(".gitmodules")).unwrap_or_default();
    let mut empty = Vec::new();
    for section in text.split("[submodule") {
        let mut settings = section.lines().filter_map(|line| line.split_once('='));
        let Some((_, path)) = settings.find(|(key, _)| key.trim() == "path") else { continue };
        let path = folder.join(path.trim().trim_matches('"'));
        if fs::read_dir(&path).is_ok_and(|mut files| files.next().is_some()) {
            if path != folder && !path.iter().any(|part| part == "..") && !path.is_symlink() {
                empty.extend(empty_submodules(&path));
            }
        } else if section.lines().any(|line| names_ggml(line.rsplit('/').next().unwrap_or(line))) {
            empty.push(path);
        }
    }
    empty
}

/// As when the project fetches ggml while it is configured, or links an installed one.
fn lists_name_ggml(folder: &Path) -> bool {
    let text = fs::read(folder.join("CMakeLists.txt")).unwrap_or_default();
    let commands = super::host::commands(&String::from_utf8_lossy(&text));
    let mut arguments = commands.iter().filter(|it| it.name != "message").flat_map(|it| &it.arguments);
    arguments.any(|argument| names_ggml(&argument.text))
}
