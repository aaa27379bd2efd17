//! No binary needs a newer system than the archive promises.

use std::collections::BTreeMap;

use ggml_harness_backends::binary::Requirement;
use ggml_harness_reports::release::{Check, Checked, Facts, State};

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
    version(floor)
        .map(drop)
        .ok_or_else(|| format!("the floor `{floor}` of {of} is not a version such as 2.28"))
}

fn version(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

/// Without zeros at the end, so that 14 equals 14.0.0.
fn significant(version: &[u32]) -> &[u32] {
    &version[..version.iter().rposition(|part| *part != 0).map_or(0, |last| last + 1)]
}

fn text(version: &[u32]) -> String {
    let shown = version.iter().take(significant(version).len().max(2));
    shown.map(u32::to_string).collect::<Vec<_>>().join(".")
}

pub(super) fn check(archive: &OpenArchive, facts: &mut Facts) -> Checked {
    let mut checked = Checked::skipped(Check::Floor, "");
    let is_bundled = |library: &String| archive.whole.names().any(|path| file_name(path) == library);
    let mut highest: BTreeMap<&str, &[u32]> = BTreeMap::new();
    let mut declared = Vec::new();
    for (of, advice) in FLOORS {
        let floor = archive.claims.floor.get(of);
        for binary in &archive.binaries {
            let needs = binary.requirements.iter().filter(|need| need.of == of);
            let newest = needs.max_by_key(|need| (&need.version, need.symbol.is_some()));
            let Some(Requirement { version: needed, symbol, library, .. }) = newest else { continue };
            if library.as_ref().is_some_and(is_bundled) {
                continue;
            }
            highest.entry(of).and_modify(|other| *other = (*other).max(needed)).or_insert(needed);
            if let Some(floor) = floor
                && version(floor).is_none_or(|floor| significant(needed) > significant(&floor))
            {
                let cause = symbol.as_ref().map_or(String::new(), |symbol| format!(" for {symbol}"));
                let needed = text(needed);
                let message = format!(
                    "needs {of} {needed}{cause}, and the floor is {floor}; {advice}, or raise the floor"
                );
                checked.fail(&binary.path, message);
            }
        }
        declared.extend(floor.filter(|_| highest.contains_key(of)).map(|floor| format!("{of} {floor}")));
    }
    facts.floor = highest.into_iter().map(|(of, version)| (of.to_owned(), text(version))).collect();
    let needed = list(facts.floor.iter().map(|(of, version)| format!("{of} {version}")));
    let needed = if needed.is_empty() { "no version of anything" } else { &needed };
    checked.summary = match declared.is_empty() {
        true => format!("needs {needed}; no floor is declared to compare with"),
        false => format!("needs {needed}; the floor is {}", list(&declared)),
    };
    if checked.state == State::Skipped && !declared.is_empty() {
        checked.state = State::Passed;
    }
    checked
}
