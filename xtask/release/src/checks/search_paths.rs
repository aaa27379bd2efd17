//! A binary looks for libraries only relative to itself, and only inside the archive.

use ggml_harness_backends::binary::Binary;
use ggml_harness_reports::release::{Check, Checked};
use object::BinaryFormat;

use super::OpenArchive;
use crate::contents::folder_of;

/// The folder in the archive that `entry` names, unless it is not relative to the binary.
pub(super) fn expand(binary: &Binary, entry: &str) -> Option<String> {
    let (first, rest) = entry.split_once('/').unwrap_or((entry, ""));
    let is_relative = match binary.format {
        BinaryFormat::MachO => first == "@loader_path" || first == "@executable_path" && binary.is_program,
        _ => matches!(first, "$ORIGIN" | "${ORIGIN}"),
    };
    is_relative.then(|| format!("{}/{rest}", folder_of(&binary.path)))
}

fn climbs_out(folder: &str) -> bool {
    let step = |depth: usize, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    folder.split('/').try_fold(0, step).is_none()
}

pub(super) fn check(archive: &OpenArchive) -> Checked {
    if archive.binaries.iter().all(|binary| binary.format == BinaryFormat::Pe) {
        return Checked::skipped(Check::SearchPaths, "Windows binaries have none");
    }
    let count: usize = archive.binaries.iter().map(|binary| binary.search.len()).sum();
    let mut checked = Checked::new(Check::SearchPaths, format!("{count} read"));
    for binary in &archive.binaries {
        let (kind, origin) = match binary.format {
            BinaryFormat::MachO => ("LC_RPATH", "@loader_path"),
            _ if binary.search_is_inherited => ("RPATH", "$ORIGIN"),
            _ => ("RUNPATH", "$ORIGIN"),
        };
        // An empty list is harmless; an empty entry among others is the current folder.
        for entry in binary.search.iter().filter(|_| binary.search != [""]) {
            let what = match expand(binary, entry) {
                Some(folder) if !climbs_out(&folder) => continue,
                Some(_) => format!("{entry}, which leads out of the archive"),
                None if entry.is_empty() => "an empty entry, which means the user's current folder".into(),
                None => format!("{entry}, which is not relative to the file"),
            };
            let advice =
                format!("build with CMAKE_INSTALL_RPATH={origin} and CMAKE_BUILD_WITH_INSTALL_RPATH=ON");
            checked.fail(&binary.path, format!("its {kind} has {what}; {advice}"));
        }
    }
    checked
}
