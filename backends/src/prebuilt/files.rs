//! Finds ggml's libraries in a CMake build folder, an install prefix or a release.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use regex::regex;
use walkdir::{DirEntry, WalkDir};

use crate::{binary, cache};

pub(super) const BASE: &str = "ggml-base";
/// The library with the registry of backends.
pub(super) const REGISTRY: &str = "ggml";
pub(super) const CMAKE_CACHE: &str = "CMakeCache.txt";
/// Where installs, distributions and releases keep the libraries and the plug-ins.
const IN_PREFIX: [&str; 7] = ["", "lib", "lib64", "bin", "libexec", "build/bin", MULTIARCH];
const MULTIARCH: &str =
    if cfg!(target_arch = "aarch64") { "lib/aarch64-linux-gnu" } else { "lib/x86_64-linux-gnu" };
/// As in `build/third_party/llama.cpp/ggml/src/ggml-cuda/Release`.
pub(super) const MAX_DEPTH: usize = 7;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Library {
    pub path: PathBuf,
    /// Such as `ggml-cpu-haswell`.
    pub name: String,
    /// On Windows, that is also the import library of a shared one.
    pub is_archive: bool,
}

impl Library {
    fn at(path: PathBuf) -> Option<Self> {
        // A wheel's tools add a hash to the name.
        let pattern = regex!(
            r"^(?:lib)?(ggml(?:-[\w.-]+?)??)(?:-[0-9a-f]{8})?(?:(\.a|\.lib|\.dll\.a)|\.so[.\d]*|[.\d]*\.dylib|\.dll)$"
        );
        let parts = pattern.captures(path.file_name()?.to_str()?)?;
        let (name, is_archive) = (parts[1].to_owned(), parts.get(2).is_some());
        Some(Self { path, name, is_archive })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// `cpu` for `ggml-cpu-haswell`.
    pub fn backend(&self) -> Option<&str> {
        self.name.split('-').nth(1).filter(|_| self.name != BASE)
    }

    /// `haswell` for `ggml-cpu-haswell`.
    pub fn level(&self) -> Option<&str> {
        self.name.strip_prefix("ggml-cpu-")
    }

    pub fn is_plugin(&self) -> bool {
        binary::read_headers(&self.path).iter().any(|binary| binary.is_plugin)
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.path.metadata().and_then(|file| file.modified()).ok()
    }
}

/// The shortest name comes first, since it is the link to the current version.
fn libraries(paths: impl Iterator<Item = PathBuf>) -> Vec<Library> {
    let found = paths.filter_map(Library::at).filter(|library| library.path.is_file());
    found.sorted_by_key(|library| library.path.file_name().map(|name| name.len())).collect()
}

pub(super) fn in_folder(folder: &Path) -> Vec<Library> {
    libraries(cache::list(folder).into_iter().flatten())
}

/// Debian has the plug-ins further down, in `ggml/backends0`.
pub(super) fn in_prefix(prefix: &Path) -> Vec<Library> {
    let is_ggmls = |found: &DirEntry| {
        let name = found.file_name().to_string_lossy();
        found.depth() == 0 || name.contains("ggml") || name.starts_with("backends")
    };
    let walk = |folder| WalkDir::new(prefix.join(folder)).max_depth(3).sort_by_file_name().into_iter();
    let found = IN_PREFIX.iter().flat_map(|folder| walk(folder).filter_entry(is_ggmls).flatten());
    libraries(found.map(DirEntry::into_path))
}

pub(super) fn in_build_folder(top: &Path) -> Vec<Library> {
    let is_own = |found: &DirEntry| {
        let is_other_build = || found.file_type().is_dir() && found.path().join(CMAKE_CACHE).exists();
        found.depth() == 0 || found.file_name() != "CMakeFiles" && !is_other_build()
    };
    let walk = WalkDir::new(top).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    libraries(walk.filter_entry(is_own).flatten().map(DirEntry::into_path))
}

/// The base library that `folder` stands for.
pub(super) fn base(folder: &Path) -> Option<Library> {
    let bases = |all: Vec<Library>| all.into_iter().filter(|library| library.name == BASE);
    let shared_first = |all| bases(all).min_by_key(|library| library.is_archive);
    if !folder.join(CMAKE_CACHE).exists() {
        return shared_first(in_folder(folder)).or_else(|| shared_first(in_prefix(folder)));
    }
    // A build folder keeps what its earlier configurations made.
    let all = in_build_folder(folder);
    let has_dll = all.iter().any(|library| library.path.extension().is_some_and(|it| it == "dll"));
    let current = bases(all).filter(|library| !(has_dll && library.is_archive));
    // Copies of one library may differ in their dates, so only the folder and the kind are taken from it.
    let current: Vec<_> = current.collect();
    let newest = current.iter().max_by_key(|library| library.modified())?;
    current.iter().find(|it| (it.folder(), it.is_archive) == (newest.folder(), newest.is_archive)).cloned()
}

/// One library of each name: the one that lies nearest to `base`, or is of its configuration.
pub(super) fn nearest(base: &Library, all: impl Iterator<Item = Library>) -> Vec<Library> {
    let nearness = |library: &Library| {
        let (own, wanted) = (library.folder(), base.folder());
        Reverse((own == wanted, own.file_name() == wanted.file_name()))
    };
    let chosen = all.sorted_by_key(nearness).unique_by(|library| library.name.clone());
    chosen.sorted_by(|one, other| one.name.cmp(&other.name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_by_its_name_on_every_system() {
        let read = |file: &str| Library::at(file.into()).map(|library| (library.name, library.is_archive));
        for (file, name, is_archive) in [
            ("libggml.so.0.12.0", "ggml", false),
            ("libggml-base.0.9.5.dylib", "ggml-base", false),
            ("libggml-cpu-armv8.2_1.so", "ggml-cpu-armv8.2_1", false),
            ("libggml-1a2b3c4d.so.0", "ggml", false),
            ("libggml-cpu-1a2b3c4d.so", "ggml-cpu", false),
            ("ggml-cuda.dll", "ggml-cuda", false),
            ("libggml-base.dll.a", "ggml-base", true),
            ("libggml-vulkan.a", "ggml-vulkan", true),
        ] {
            assert_eq!(read(file), Some((name.to_owned(), is_archive)), "{file}");
        }
        assert_eq!(["libllama.so", "ggml.h", "libggml-base.so.debug"].map(read), [None, None, None]);
    }
}
