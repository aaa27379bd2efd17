//! No binary needs a newer system than the archive promises.

use ggml_harness_backends::binary::Requirement;
use ggml_harness_reports::release::{Check, Checked, Facts};
use itertools::Itertools;

use super::{OpenArchive, list};
use crate::contents::file_name;

/// Each thing that can have a floor, and how to build for an older one.
const FLOORS: [(&str, &str); 5] = [
    ("glibc", "build in a container with that glibc"),
    ("glibcxx", "build with an older GCC, or link with -static-libstdc++"),
    ("cxxabi", "build with an older GCC, or link with -static-libstdc++"),
    ("macos", "set CMAKE_OSX_DEPLOYMENT_TARGET"),
    ("windows", "lower the linker's subsystem version"),
];

/// For a floor that a user gives.
pub fn check_floor(of: &str, floor: &str) -> Result<(), String> {
    if !FLOORS.iter().any(|(name, _)| *name == of) {
        return Err(format!("`{of}` has no floor; there are {}", list(FLOORS.map(|(name, _)| name))));
    }
    let malformed = || format!("the floor `{floor}` of {of} is not a version such as 2.28");
    version(floor).map(drop).ok_or_else(malformed)
}

fn version(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// Without zeros at the end, so that 14 equals 14.0.0.
fn significant(version: &[u32]) -> &[u32] {
    &version[..version.iter().rposition(|part| *part != 0).map_or(0, |last| last + 1)]
}

fn text(version: &[u32]) -> String {
    version.iter().take(significant(version).len().max(2)).join(".")
}

pub(super) fn check(archive: &OpenArchive, facts: &mut Facts) -> Checked {
    let mut checked = Checked::new(Check::Floor, "");
    let is_bundled = |library: &String| archive.whole.names().any(|path| file_name(path) == library);
    let mut declared = Vec::new();
    for (of, advice) in FLOORS {
        let floor = archive.claims.floor.get(of);
        let mut highest = None;
        for binary in &archive.binaries {
            let needs = binary.requirements.iter().filter(|need| need.of == of);
            let newest = needs.max_by_key(|need| (&need.version, need.symbol.is_some()));
            let Some(Requirement { version: needed, symbol, library, .. }) = newest else { continue };
            if library.as_ref().is_some_and(is_bundled) {
                continue;
            }
            highest = highest.max(Some(needed));
            if let Some(floor) = floor
                && version(floor).is_none_or(|floor| significant(needed) > significant(&floor))
            {
                let cause = symbol.as_ref().map_or(String::new(), |symbol| format!(" for {symbol}"));
                let need = format!("needs {of} {}{cause}, and the floor is {floor}", text(needed));
                checked.fail(&binary.path, format!("{need}; {advice}, or raise the floor"));
            }
        }
        facts.floor.extend(highest.map(|version| (of.to_owned(), text(version))));
        declared.extend(highest.and(floor).map(|floor| format!("{of} {floor}")));
    }
    let needed = list(facts.floor.iter().map(|(of, version)| format!("{of} {version}")));
    let needed = if needed.is_empty() { "no version of anything" } else { &needed };
    match list(declared).as_str() {
        "" => Checked::skipped(Check::Floor, format!("needs {needed}; no floor is declared to compare with")),
        declared => Checked { summary: format!("needs {needed}; the floor is {declared}"), ..checked },
    }
}
