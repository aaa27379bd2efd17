//! A Python wheel, as pip installs it.

use ggml_harness_vocabulary::Result;
use regex::regex;

use crate::contents::{Contents, Entry};

/// pip moves what is under `NAME.data/platlib` and `NAME.data/purelib` to the top.
pub fn installed(mut contents: Contents) -> Result<Contents> {
    let moved = regex!(r"^[^/]+-[^/]+\.data/(?:platlib|purelib)/(.+)");
    let entries: Vec<_> = contents.entries.extract_if(.., |path, _| moved.is_match(path)).collect();
    for (path, entry) in entries.into_iter().filter(|(_, entry)| *entry != Entry::Folder) {
        let path = moved.replace(&path, "$1");
        // A later file takes the place of an earlier one.
        contents.entries.remove(&*path);
        contents.add(&path, entry)?;
    }
    Ok(contents)
}

/// The folders in which delvewheel puts DLLs. The package adds them to the search path when it is imported.
pub fn dll_folders(contents: &Contents) -> impl Iterator<Item = String> {
    let is_repaired = contents.names().any(|path| path.ends_with(".dist-info/DELVEWHEEL"));
    contents.entries.keys().filter(move |path| is_repaired && path.ends_with(".libs")).cloned()
}
