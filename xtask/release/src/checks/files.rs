//! Every file is there and is what its name says, and every link stays inside.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use ggml_harness_reports::release::{Check, Checked, Facts};
use ggml_harness_vocabulary::Result;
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

/// A library's path without its version, which each release changes.
fn unversioned(path: &str) -> String {
    regex!(r"(\.so)(?:\.\d+)+$|(?:\.\d+)+(\.dylib)$").replace(path, "$1$2").into_owned()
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
    for wanted in required.iter().filter(|wanted| archive.contents.place(wanted).is_none()) {
        if !names.iter().any(|path| matches(wanted, path) || matches(wanted, file_name(path))) {
            checked.fail(wanted, "is required and is missing; build its target and pack it".to_owned());
        }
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
