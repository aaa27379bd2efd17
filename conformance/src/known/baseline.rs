//! A baseline: what each cell did on one backend and ggml version, and which cases failed.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use ggml_harness_backends::cpu;
use ggml_harness_backends::subject::Subject;
use ggml_harness_matrices::{Backend, Isa};
use ggml_harness_oracle::case::{Case, LayoutClass};
use ggml_harness_oracle::generate::{CellState, CellStates, Support};
use ggml_harness_oracle::ops::QUANTISER;
use ggml_harness_vocabulary::{Failure, Result, Verdict};
use semver::Version;

use super::failures::{Failures, Listed};

const HEADERS: [&str; 2] = [
    "# ggml-harness baseline, format 1. `conform --update-baseline` writes it.",
    "# ggml-harness baseline, format 2. `conform --update-baseline` writes it.",
];
/// Starts the name of a section that format 2 has added.
const CASES_OF: &str = "cases of ";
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
    /// By variant.
    failures: BTreeMap<String, Failures>,
    /// Of the ggml that it was written for.
    version: Option<Version>,
}

/// What a run saw of one subject.
#[derive(Default)]
pub struct Survey {
    pub support: Support,
    /// Only when a baseline is being written: the cases that passed, and those that nothing else excuses.
    pub(crate) cases: Vec<Listed>,
    /// Only then too: the cells that worked in the earlier baseline, and that this ggml lacks.
    pub(crate) lost: Vec<String>,
    /// Only when every op was run.
    pub(crate) uncovered: Option<BTreeSet<String>>,
}

/// The sections that may have a cell, the subject's own first.
///
/// A CPU takes the same cells at every ISA level, apart from weights in extra buffer types, of which it
/// takes at least what a lower level does. Other backends decide by device. A variant that switches
/// features off is held to the plain one until it has a section of its own.
fn sections(subject: &Subject, cell: &str) -> Vec<String> {
    let plain: Vec<&str> = match subject.computing_backend() {
        Backend::Cpu if cell.contains("buffer=") => {
            let levels = std::iter::successors(Some(subject.kernels.level), |&level| cpu::level_below(level));
            [subject.kernels.isa].into_iter().chain(levels).map(Isa::name).collect()
        }
        Backend::Cpu => vec![EVERYWHERE],
        _ => vec![&subject.device.description],
    };
    let switched = (!subject.switched_off.is_empty())
        .then(|| format!("{} {}", plain[0], subject.switched_off.join(" ")));
    switched.into_iter().chain(plain.into_iter().map(str::to_owned)).collect()
}

/// A graph may need ggml's source or the CPU backend, and the user's own build can come without them.
pub(crate) fn may_lack_graph(subject: &Subject, case: &Case) -> bool {
    subject.is_prebuilt && case.op.name == "GRAPH"
}

/// RPC is held to the CPU's baseline but has no extra buffer types, and an old bundle's worker cannot quantise.
/// The user's own build has the buffer types that its options give.
fn can_be_asked(subject: &Subject, case: &Case) -> bool {
    let has = |buffer: &str| subject.device.extra_buffer_types.iter().any(|own| own == buffer);
    match case.op.name {
        QUANTISER => subject.ops.iter().any(|op| op == QUANTISER),
        _ if subject.is_prebuilt => case.buffer().is_none_or(has) && !may_lack_graph(subject, case),
        _ => subject.backend != Backend::Rpc || case.buffer().is_none(),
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
        let mut own_versions = BTreeSet::new();
        for entry in
            folder.filter(|folder| folder.is_dir()).map(std::fs::read_dir).transpose()?.into_iter().flatten()
        {
            let path = entry?.path();
            if let Some(version) = version_of(&path) {
                let text = std::fs::read_to_string(&path).map_err(|cause| unreadable(&path, cause))?;
                own_versions.insert(version.clone());
                texts.insert(version, (path, text));
            }
        }
        let read = |version: Option<&Version>| match version.map(|version| &texts[version]) {
            Some((path, text)) => Self::parse(text).map_err(|cause| unreadable(path, cause)),
            None => Ok(Self::default()),
        };
        let release = subject.source.release();
        let version = texts.range(..=&release).next_back().or(texts.first_key_value()).map(|it| it.0);
        // Built-in files list no cases, so a newer one does not take the place of the user's list.
        let failures = read(own_versions.range(..=&release).next_back())?.failures;
        Ok(Self { version: version.cloned(), failures, ..read(version)? })
    }

    fn states(&self, subject: &Subject, case: &Case) -> Option<&CellStates> {
        let cell = case.cell();
        sections(subject, &cell).iter().find_map(|name| self.sections.get(name)?.get(&cell))
    }

    /// The baseline's version, if it is not the subject's.
    pub(crate) fn other_version(&self, subject: &Subject) -> Option<&Version> {
        self.version.as_ref().filter(|version| **version != subject.source.release())
    }

    /// Whether the subject owes the case an answer. What a newer ggml does says nothing of an older one.
    pub(crate) fn has_working(&self, subject: &Subject, case: &Case) -> bool {
        let is_owed = self.version <= Some(subject.source.release()) && can_be_asked(subject, case);
        let states = self.states(subject, case).filter(|_| is_owed);
        states.is_some_and(|states| states.touched_by(case).all(|state| state == CellState::Works))
    }

    pub(crate) fn has_declined(&self, subject: &Subject, case: &Case) -> bool {
        let states = self.states(subject, case);
        states.is_some_and(|states| states.touched_by(case).any(|state| state == CellState::Declined))
    }

    /// A device that has no section takes the aborts of the backend's other devices, since an assert is in
    /// code that they share. What it declines is its own affair.
    pub(crate) fn has_aborting(&self, subject: &Subject, case: &Case) -> bool {
        let aborts = |states: &CellStates| states.touched_by(case).any(|state| state == CellState::Aborts);
        let cell = case.cell();
        let is_unlisted = subject.computing_backend() != Backend::Cpu
            && !sections(subject, &cell).iter().any(|name| self.sections.contains_key(name));
        if is_unlisted {
            return self.sections.values().filter_map(|cells| cells.get(&cell)).any(aborts);
        }
        self.states(subject, case).is_some_and(aborts)
    }

    pub(crate) fn failures(&self, subject: &Subject) -> Option<&Failures> {
        self.failures.get(&subject.variant)
    }

    /// The baselines in `folder` once they have what a run found, by the name of their file.
    pub fn updated(
        folder: &Path,
        found: &[(&Subject, &Survey)],
        is_probed: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Self>> {
        let mut files = BTreeMap::new();
        // Where variants share a section, the first one's states stand.
        for (subject, survey) in found.iter().rev() {
            let baseline = match files.entry(Self::file_name(subject)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Self::for_subject(subject, Some(folder))?),
            };
            baseline.update(subject, survey, &is_probed);
        }
        Ok(files)
    }

    /// Replaces what the subject's sections say about the ops that `is_probed` names.
    fn update(&mut self, subject: &Subject, survey: &Survey, is_probed: impl Fn(&str) -> bool) {
        for (name, cells) in &mut self.sections {
            cells.retain(|cell, _| {
                sections(subject, cell)[0] != *name || !cell.split('(').next().is_some_and(&is_probed)
            });
        }
        let declined = CellStates::new(CellState::Declined);
        for (cell, states) in survey.lost.iter().map(|cell| (cell, &declined)).chain(&survey.support) {
            // An abort that other cases of the cell pass is one failing case, and is listed as that.
            let is_partial = states.dense == CellState::Aborts && states.is_drawn;
            let states = if is_partial { CellStates::new(CellState::Fails) } else { states.clone() };
            let section = sections(subject, cell).swap_remove(0);
            self.sections.entry(section).or_default().insert(cell.clone(), states);
        }
        let mut cases = survey.cases.clone();
        cases.retain(|(case, symptom)| {
            !(symptom.as_ref().is_some_and(|it| it.verdict == Verdict::Abort)
                && self.has_aborting(subject, case))
        });
        let failures = self.failures.entry(subject.variant.clone()).or_default();
        failures.update(&cases, is_probed);
        survey.uncovered.iter().for_each(|uncovered| failures.uncovered.clone_from(uncovered));
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        if lines.next().is_none_or(|(line, _)| !HEADERS.contains(&line.trim_end())) {
            return Err(format!("its first line is not `{}`", HEADERS[1]));
        }
        let mut baseline = Self::default();
        let mut section = EVERYWHERE;
        for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
            if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                section = name;
            } else if let Some(variant) = section.strip_prefix(CASES_OF) {
                let added = baseline.failures.entry(variant.to_owned()).or_default().add_line(line);
                added.ok_or_else(|| format!("line {number} is not a case and what it did: {line}"))?;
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
    let mut states = CellStates::new(state(words.next()?)?);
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
        let failures = self.failures.iter().filter(|(_, failures)| **failures != Failures::default());
        // The last release can read a file that needs nothing of format 2.
        writeln!(f, "{}", HEADERS[usize::from(failures.clone().next().is_some())])?;
        failures
            .into_iter()
            .try_for_each(|(variant, failures)| write!(f, "\n[{CASES_OF}{variant}]\n{failures}"))?;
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

    const HEADER: &str = HEADERS[0];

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
