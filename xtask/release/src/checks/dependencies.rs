//! Each library that a binary needs is inside where the loader will look, or someone is named to supply it.

use std::collections::BTreeMap;

use ggml_harness_backends::binary::Binary;
use ggml_harness_reports::release::{Check, Checked, Facts, Provider};
use object::BinaryFormat;

use super::search_paths::expand;
use super::{OpenArchive, list, outside};
use crate::contents::{file_name, folder_of};

pub(super) fn check(archive: &OpenArchive, facts: &mut Facts) -> Checked {
    let mut checked = Checked::new(Check::Dependencies, "");
    let mut lacks: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for binary in &archive.binaries {
        for need in &binary.needs {
            match supply(archive, binary, need) {
                Ok(provider) => facts.outside.extend(provider.map(|provider| (need.clone(), provider))),
                Err(why) => lacks.entry(format!("needs {need}, {why}")).or_default().push(&binary.path),
            }
        }
    }
    for (lack, users) in lacks {
        let more = if users.len() > 1 { format!(" ({} files need it)", users.len()) } else { String::new() };
        checked.fail(users[0], lack + &more);
    }
    let others = facts.outside.iter().filter(|(_, provider)| **provider != Provider::Os);
    let others = list(others.map(|(name, provider)| format!("{name} ({provider})")));
    let others = if others.is_empty() { others } else { format!("; from outside the OS: {others}") };
    let (count, platforms) = (archive.binaries.len(), list(&facts.platforms));
    checked.summary = format!("{count} read, for {platforms}{others}");
    checked
}

/// `None` if the archive itself has it.
fn supply(archive: &OpenArchive, binary: &Binary, need: &str) -> Result<Option<Provider>, String> {
    let is_named = |path: &&str| match binary.format {
        BinaryFormat::Pe => file_name(path).eq_ignore_ascii_case(need),
        _ => file_name(path) == file_name(need),
    };
    let copies: Vec<&str> = archive.whole.names().filter(is_named).collect();
    // A plug-in is loaded into a process that has ggml-base already.
    let is_loaded = binary.is_plugin && need.contains("ggml-base");
    let folders = folders(archive, binary, need);
    let is_in =
        |path: &str, folder: &str| archive.whole.resolve(folder) == archive.whole.resolve(folder_of(path));
    let is_reached = |path: &&&str| is_loaded || folders.iter().any(|folder| is_in(path, folder));
    if let Some(path) = copies.iter().find(is_reached) {
        let target =
            archive.whole.resolve(path).map_err(|_| "which is a broken link; pack the library".to_owned())?;
        let mut built_for = archive.binaries.iter().filter(|other| other.path == target).peekable();
        if built_for.peek().is_some() && built_for.all(|other| other.platform() != binary.platform()) {
            return Err(format!("which is not built for {}; pack the right one", binary.platform()));
        }
        return Ok((!archive.contents.entries.contains_key(*path)).then_some(Provider::Companion));
    }
    if let Some(provider) = outside::provider(need, &archive.claims) {
        return Ok(Some(provider));
    }
    let Some(copy) = copies.first() else {
        let advice = "bundle it, give the --companion that has it, or declare it";
        let how = format!("`outside` in the matrix, or --outside {}=toolkit", file_name(need));
        return Err(format!("which is not in the archive; {advice} ({how})"));
    };
    let advice = match binary.format {
        BinaryFormat::Pe => "put the two in one folder",
        BinaryFormat::MachO => "link it through @rpath, and set CMAKE_INSTALL_RPATH=@loader_path",
        _ => "set CMAKE_INSTALL_RPATH to $ORIGIN, or to the way there from $ORIGIN",
    };
    Err(format!("and the loader will not look at {copy}; {advice}"))
}

/// The folders of the archive in which the loader looks for `need`.
fn folders(archive: &OpenArchive, binary: &Binary, need: &str) -> Vec<String> {
    let programs = archive.binaries.iter().filter(|other| other.is_program);
    if binary.format == BinaryFormat::Pe {
        let beside = programs.chain([binary]).map(|one| folder_of(&one.path).to_owned());
        return beside.chain(crate::wheel::dll_folders(&archive.whole)).collect();
    }
    if need.contains('/') && !need.starts_with("@rpath/") {
        return expand(binary, folder_of(need)).into_iter().collect();
    }
    // A RUNPATH ends the inheritance.
    let inherits = binary.search.is_empty() || binary.search_is_inherited;
    let needs_this = |other: &Binary| other.needs.iter().any(|need| file_name(need) == binary.name());
    let is_loader =
        |other: &&Binary| inherits && other.search_is_inherited && (other.is_program || needs_this(other));
    let searchers = archive.binaries.iter().filter(is_loader).chain([binary]);
    let own = searchers.flat_map(|one| one.search.iter().filter_map(|entry| expand(one, entry)));
    // A distribution's package is unpacked at the root, where these are searched by default.
    let is_system = |folder: &&String| {
        matches!(folder.as_str(), "usr/lib" | "usr/lib64")
            || folder_of(folder) == "usr/lib" && folder.contains("-linux-")
    };
    own.chain(archive.whole.entries.keys().filter(is_system).cloned()).collect()
}
