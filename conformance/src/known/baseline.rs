//! The generated record of what each cell did on one backend and ggml version.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::path::Path;

use ggml_harness_backends::subject::Subject;
use ggml_harness_matrices::Backend;
use ggml_harness_oracle::case::{Case, LayoutClass};
use ggml_harness_oracle::generate::{CellState, CellStates, Support};
use ggml_harness_vocabulary::{Failure, Result};
use semver::Version;

const HEADER: &str = "# ggml-harness baseline, format 1. `conform --update-baseline` writes it.";
const STATES: [(CellState, &str); 4] = [
    (CellState::Works, "works"),
    (CellState::Declined, "declined"),
    (CellState::Aborts, "aborts"),
    (CellState::Fails, "fails"),
];
const EVERYWHERE: &str = "all";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    /// Cells by where their state holds: `all`, an ISA level or a device.
    sections: BTreeMap<String, Support>,
}

/// A CPU takes the same cells at every ISA level, apart from weights in extra buffer types.
/// Other backends decide by device.
fn section<'a>(subject: &'a Subject, cell: &str) -> &'a str {
    match subject.computing_backend() {
        Backend::Cpu if cell.contains("buffer=") => subject.kernels.isa.name(),
        Backend::Cpu => EVERYWHERE,
        _ => &subject.device.description,
    }
}

impl Baseline {
    fn file_name(subject: &Subject) -> String {
        format!("{}-{}.txt", subject.computing_backend().name(), subject.source.release())
    }

    /// The baseline of the subject's version, else of the newest before it, else of the oldest.
    /// A file in `folder` replaces the built-in one of the same version.
    pub(crate) fn for_subject(subject: &Subject, folder: Option<&Path>) -> Result<Self> {
        let version_of = |path: &Path| -> Option<Version> {
            let name = path.file_name()?.to_str()?;
            name.strip_prefix(subject.computing_backend().name())?
                .strip_prefix('-')?
                .strip_suffix(".txt")?
                .parse()
                .ok()
        };
        let mut texts = BTreeMap::new();
        for file in crate::EXPECTATIONS.get_dir("baseline").into_iter().flat_map(|folder| folder.files()) {
            let text = file.contents_utf8().expect("the built-in baselines are UTF-8");
            texts.extend(
                version_of(file.path()).map(|version| (version, (file.path().to_owned(), text.to_owned()))),
            );
        }
        for entry in
            folder.filter(|folder| folder.is_dir()).map(std::fs::read_dir).transpose()?.into_iter().flatten()
        {
            let path = entry?.path();
            if let Some(version) = version_of(&path) {
                let text = std::fs::read_to_string(&path).map_err(|cause| unreadable(&path, cause))?;
                texts.insert(version, (path, text));
            }
        }
        match texts.range(..=subject.source.release()).next_back().or(texts.first_key_value()) {
            Some((_, (path, text))) => Self::parse(text).map_err(|cause| unreadable(path, cause)),
            None => Ok(Self::default()),
        }
    }

    pub(crate) fn states(&self, subject: &Subject, case: &Case) -> Option<&CellStates> {
        let cell = case.cell();
        self.sections.get(section(subject, &cell))?.get(&cell)
    }

    /// The baselines in `folder` once they have what a run found, by the name of their file.
    pub fn updated(
        folder: &Path,
        found: &[(&Subject, &Support)],
        is_probed: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Self>> {
        let mut files = BTreeMap::new();
        // Where variants share a section, the first one's states stand.
        for (subject, support) in found.iter().rev() {
            let baseline = match files.entry(Self::file_name(subject)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Self::for_subject(subject, Some(folder))?),
            };
            baseline.update(subject, support, &is_probed);
        }
        Ok(files)
    }

    /// Replaces what the subject's sections say about the ops that `is_probed` names.
    fn update(&mut self, subject: &Subject, support: &Support, is_probed: impl Fn(&str) -> bool) {
        for (name, cells) in &mut self.sections {
            cells.retain(|cell, _| {
                section(subject, cell) != name || !cell.split('(').next().is_some_and(&is_probed)
            });
        }
        for (cell, states) in support {
            self.sections
                .entry(section(subject, cell).to_owned())
                .or_default()
                .insert(cell.clone(), states.clone());
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        if lines.next().is_none_or(|(line, _)| line != HEADER) {
            return Err(format!("its first line is not `{HEADER}`"));
        }
        let mut baseline = Self::default();
        let mut section = EVERYWHERE;
        for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
            if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                section = name;
            } else if let Some((cell, states)) = parse_line(line) {
                baseline.sections.entry(section.to_owned()).or_default().insert(cell.to_owned(), states);
            } else {
                return Err(format!("line {number} is not a cell and its states: {line}"));
            }
        }
        Ok(baseline)
    }
}

fn unreadable(path: &Path, cause: impl fmt::Display) -> Failure {
    Failure::Usage(format!("cannot read the baseline {}: {cause}", path.display()))
}

/// `CELL STATE`, then `OPERAND:CLASS,CLASS=STATE` for the layouts that differ.
fn parse_line(line: &str) -> Option<(&str, CellStates)> {
    let state = |word: &str| STATES.iter().find(|(_, name)| *name == word).map(|(state, _)| *state);
    let mut words = line.split_whitespace();
    let cell = words.next()?;
    let mut states = CellStates { dense: state(words.next()?)?, layouts: BTreeMap::new() };
    for word in words {
        let (operand, rest) = word.split_once(':')?;
        let (classes, word) = rest.split_once('=')?;
        for name in classes.split(',') {
            let class = LayoutClass::ALL.into_iter().find(|class| class.name() == name)?;
            states.layouts.insert((operand.to_owned(), class), state(word)?);
        }
    }
    Some((cell, states))
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |state: CellState| STATES[state as usize].1;
        writeln!(f, "{HEADER}")?;
        for (section, cells) in self.sections.iter().filter(|(_, cells)| !cells.is_empty()) {
            writeln!(f, "\n[{section}]")?;
            for (cell, states) in cells {
                write!(f, "{cell} {}", name(states.dense))?;
                let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
                for ((operand, class), state) in &states.layouts {
                    groups.entry((operand, *state)).or_default().push(class.name());
                }
                for ((operand, state), classes) in groups {
                    write!(f, " {operand}:{}={}", classes.join(","), name(state))?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_writes_however_it_was_saved() {
        let text = format!(
            "{HEADER}\n\n[all]\nCLAMP(type=f32) works a:transposed,strided=aborts a:gaps=fails\nSCALE(type=f16) aborts\n"
        );
        let baseline = Baseline::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        assert_eq!(baseline.to_string(), text);
        let clamp = &baseline.sections["all"]["CLAMP(type=f32)"];
        assert_eq!(clamp.of_layout("a", LayoutClass::Strided), CellState::Aborts);
        assert_eq!(clamp.of_layout("a", LayoutClass::RowGap), CellState::Works);
    }

    #[test]
    fn names_a_damaged_line() {
        let error = Baseline::parse(&format!("{HEADER}\nSCALE(type=f16) abrots")).unwrap_err();
        assert_eq!(error, "line 2 is not a cell and its states: SCALE(type=f16) abrots");
    }
}
