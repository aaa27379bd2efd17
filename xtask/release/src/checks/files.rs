//! Every file is there and is what its name says, and every link stays inside.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use ggml_harness_backends::binary::unhashed;
use ggml_harness_reports::release::{Check, Checked, Facts};
use ggml_harness_vocabulary::Result;
use object::BinaryFormat;
use regex::regex;

use super::{OpenArchive, matches};
use crate::contents::{Contents, Entry, Lost, file_name};

/// For a file of no binary format. `None` unless its name says that it has one.
pub(super) fn why_not_a_binary(path: &str, place: &Path) -> Result<Option<String>> {
    let binary = regex!(r"(?i)\.(so(\.\d+)*|dylib|dll|exe)$");
    if !binary.is_match(path) {
        return Ok(None);
    }
    let mut start = Vec::new();
    std::fs::File::open(place)?.take(256).read_to_end(&mut start)?;
    let text = String::from_utf8_lossy(&start);
    if ["/* GNU ld script", "INPUT(", "GROUP("].iter().any(|script| text.starts_with(script)) {
        return Ok(None);
    }
    let text = text.trim();
    Ok(Some(match binary.is_match(text) {
        true => format!(
            "is the text `{text}`, a link that was flattened; ship a .tar.gz, or a copy of the library"
        ),
        false => "is not an ELF, PE or Mach-O file; pack the library that the build made".to_owned(),
    }))
}

/// A path without the versions and hashes that each release changes.
fn unversioned(path: &str) -> String {
    let version =
        regex!(r"(\.so)(?:\.\d+)+$|(?:\.v?\d+)+(\.dylib|\.so|\.dll)$|-[^/-]+(\.dist-info/|\.data/)");
    version.replace_all(&unhashed(path), "$1$2$3").into_owned()
}

/// Why a file that must be there would not run, if it is a program or is named as one.
fn why_no_program(archive: &OpenArchive, path: &str) -> Option<&'static str> {
    let target = archive.contents.resolve(path).ok()?;
    let mut start = Vec::new();
    std::fs::File::open(archive.contents.place(path)?).ok()?.take(2).read_to_end(&mut start).ok()?;
    let binary = archive.binaries.iter().find(|binary| binary.path == target);
    let is_named_so = regex!(r"^[a-z][^.]*$").is_match(file_name(path));
    let is_program = match binary {
        // Some libraries can be run too, and Windows has no permission to execute.
        Some(binary) => binary.is_program && binary.stem().is_none() && binary.format != BinaryFormat::Pe,
        None => start == b"#!" && is_named_so,
    };
    match archive.modes.is_executable(&target) {
        _ if is_named_so && start.is_empty() => Some("is empty; pack the file that the build made"),
        Some(false) if is_program => Some("may not be executed; pack it with its permissions, as tar does"),
        Some(true) if is_named_so && !is_program && binary.is_none() => {
            Some("is neither a program nor a script; pack the file that the build made")
        }
        _ => None,
    }
}

/// The files of one release that the next has under no version.
pub fn gone<'a>(before: impl Iterator<Item = &'a String>, now: &BTreeSet<String>) -> BTreeSet<String> {
    let now: BTreeSet<_> = now.iter().map(|path| unversioned(path)).collect();
    before.map(|path| unversioned(path)).filter(|path| !now.contains(path)).collect()
}

pub(super) fn present(archive: &OpenArchive, facts: &Facts, previous: Option<&[String]>) -> Checked {
    let (names, required) = (&facts.files, &archive.claims.required);
    let compared = if previous.is_some() { ", and compared with the last release" } else { "" };
    let summary = format!("{} in all, {} required{compared}", names.len(), required.len());
    let mut checked = Checked::new(Check::Files, summary);
    for (path, why) in &archive.broken {
        checked.fail(path, why.clone());
    }
    let before: BTreeSet<_> = previous.into_iter().flatten().collect();
    let mut needed: BTreeSet<_> = names.iter().filter(|path| before.contains(path)).collect();
    for wanted in required {
        let fits = |path: &&String| matches(wanted, path) || matches(wanted, file_name(path));
        let found: Vec<_> = match archive.contents.place(wanted) {
            Some(_) => vec![wanted],
            None => names.iter().filter(fits).collect(),
        };
        if found.is_empty() {
            checked.fail(wanted, "is required and is missing; build its target and pack it".to_owned());
        }
        needed.extend(found);
    }
    for (path, why) in needed.into_iter().filter_map(|path| Some((path, why_no_program(archive, path)?))) {
        checked.fail(path, why.to_owned());
    }
    let advice = "pack it, or drop --previous if it is meant to go";
    for path in gone(previous.into_iter().flatten(), names) {
        checked.fail(&path, format!("was in the last release and is missing; {advice}"));
    }
    checked
}

pub(super) fn links(contents: &Contents) -> Checked {
    let links = contents.entries.iter().filter_map(|(path, entry)| match entry {
        Entry::Link(target) => Some((path, target)),
        _ => None,
    });
    let mut checked = Checked::new(Check::Links, format!("{} followed", links.clone().count()));
    for (path, target) in links {
        let what = match contents.resolve(path) {
            Err(Lost::Outside) => "outside the archive; make it relative, to a file inside",
            Err(Lost::Missing) => "which is missing; pack that file too",
            Err(Lost::Circle) => "which leads in a circle; point it at the file",
            Ok(_) if contents.is_zip => {
                "and many tools unpack a zip's links as text; ship a .tar.gz, or a copy"
            }
            Ok(_) => continue,
        };
        checked.fail(path, format!("is a link to {target}, {what}"));
    }
    checked
}
