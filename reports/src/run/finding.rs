//! How a finding is shown, in every report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ggml_harness_vocabulary::{Finding, KnownAs, Reach, Topic, Verdict};
use itertools::Itertools;

use super::overview::listed;
use super::{Digest, Header, RunRecord, keys};
use crate::escape::{clip, line, lines, shell_word};
use crate::sheet::counted;

/// A sanitizer's report runs to pages. `run.json` keeps all of it.
const MESSAGE_LIMIT: usize = 2000;

const ID_DIGITS: usize = 8;

/// One finding in full, with its replay command, safe to print on a terminal.
pub fn finding_text(header: &Header, finding: &Finding) -> String {
    Group { id: None, ..Group::new(header, finding, !finding.known) }.text()
}

/// What `report --issue` takes. It is the same in every report of a record, merged or not.
pub fn finding_id(finding: &Finding) -> String {
    let Finding { variant, case, verdict, known, message, after, node, .. } = finding;
    let place = node.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = format!("{variant}\n{case}\n{verdict}\n{known}\n{message}\n{}\n{place}", after.join(" "));
    Digest::of_text(&text).to_string()[..ID_DIGITS].to_owned()
}

/// Whether its case shows it. A traced node's case may pass, since it has other data.
pub fn has_own_case(finding: &Finding) -> bool {
    finding.node.as_ref().is_none_or(|node| node.replayed_by.as_ref() == Some(&finding.case))
}

/// The command that writes the bug report of the run's worst finding, if one fails it.
pub fn worst_issue_command(record: &RunRecord, folder: &str) -> Option<String> {
    Group::all(record).first().filter(|worst| worst.fails).map(|worst| worst.issue_command(folder))
}

/// A finding, and all the variants on which it is the same.
pub(super) struct Group<'a> {
    header: &'a Header,
    pub finding: &'a Finding,
    pub variants: Vec<&'a str>,
    pub cases: u64,
    /// It fails the run.
    pub fails: bool,
    /// The keys that its title shows.
    pub keys: Vec<&'a str>,
    /// One that is in no record has none.
    id: Option<String>,
}

impl<'a> Group<'a> {
    fn new(header: &'a Header, finding: &'a Finding, fails: bool) -> Self {
        let (variants, keys) = (vec![finding.variant.as_str()], keys::telling(finding));
        Self { header, finding, variants, cases: finding.count, fails, keys, id: Some(finding_id(finding)) }
    }

    pub fn of_one(record: &'a RunRecord, finding: &'a Finding) -> Self {
        Self::new(record.header_of(&finding.variant), finding, record.fails_on(finding))
    }

    /// Those that fail the run, then the other new ones, then the known. Within each, a trace's are in the order
    /// of its nodes. Others go by how near they are to a model, then by harm, then by their number of cases.
    pub fn all(record: &'a RunRecord) -> Vec<Self> {
        let mut findings: Vec<&Finding> = record.findings.iter().collect();
        findings.sort_by_cached_key(|f| {
            let place = f.node.as_ref().map(|node| (node.graph, node.index));
            let gravity = (f.remoteness(), f.verdict.mildness(), Reverse(f.count));
            (!record.fails_on(f), f.known, place, gravity, f.op.name())
        });
        let mut groups: Vec<Self> = Vec::new();
        let mut by_case: HashMap<&str, Vec<usize>> = HashMap::new();
        for finding in findings {
            let candidates = by_case.entry(&finding.case).or_default();
            if let Some(&same) = candidates.iter().find(|&&i| reads_the_same(groups[i].finding, finding)) {
                groups[same].variants.push(&finding.variant);
                groups[same].cases += finding.count;
            } else {
                candidates.push(groups.len());
                groups.push(Self::of_one(record, finding));
            }
        }
        Self::tell_apart(&mut groups);
        groups
    }

    fn tell_apart(groups: &mut [Self]) {
        let title =
            |it: &Self| (it.finding.op.name(), it.finding.verdict, it.variants.clone(), it.keys.clone());
        for alike in groups.iter_mut().into_group_map_by(|group| title(group)).into_values() {
            let further = keys::distinguishing(&alike.iter().map(|group| group.finding).collect_vec());
            alike.into_iter().zip(further).for_each(|(group, keys)| group.keys.extend(keys));
        }
    }

    /// As in `3 cases`.
    pub fn size(&self) -> String {
        counted(self.cases, if self.finding.node.is_some() { "node" } else { "case" })
    }

    /// As in `, in Llama 3.1 8B`, if a model's own case fails.
    pub fn in_model(&self) -> String {
        match &self.finding.reach {
            Some(Reach::Fails(model)) => format!(", in {model}"),
            _ => String::new(),
        }
    }

    pub fn title(&self) -> String {
        let Finding { op, verdict, known, .. } = self.finding;
        let standing = match (known, self.fails) {
            (true, _) => ", known",
            (false, false) => ", not gating",
            (false, true) => "",
        };
        let keys =
            if self.keys.is_empty() { String::new() } else { format!(" with {}", self.keys.join(", ")) };
        let (variants, size, model) = (self.variants.join(", "), self.size(), self.in_model());
        format!("{} {verdict} on {variants}{keys} ({size}{standing}){model}", op.name())
    }

    pub fn issue_command(&self, folder: &str) -> String {
        let (Header { program, source, matrix_argument, .. }, id) = (self.header, finding_id(self.finding));
        let flags =
            flags([("--source", source.argument.as_deref()), ("--matrix", matrix_argument.as_deref())]);
        [format!("{} report {} --issue {id}", line(program), shell_word(folder))]
            .into_iter()
            .chain(flags)
            .join(" ")
    }

    /// Labels and values, without the replay command.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let finding = self.finding;
        let mut details: Vec<_> = finding.after.iter().map(|case| ("after", case.clone())).collect();
        let mut message = clip(finding.message.trim_end(), MESSAGE_LIMIT);
        if let Some(node) = &finding.node {
            details.extend([("first at", node.to_string()), ("computes", node.forms.join("\n"))]);
            details.push(("message", std::mem::take(&mut message)));
        }
        if has_own_case(finding) {
            details.push(("case", finding.short_name().to_owned()));
        }
        if let Some(worst) = &finding.mismatch {
            let (element, shape, wrong) = (worst.element, worst.shape, worst.wrong_elements);
            details.extend([
                ("element", format!("{element:?} of {shape:?}, the worst of {wrong} wrong")),
                ("got", worst.got.clone()),
                ("wanted", worst.want.clone()),
                ("bound", worst.bound.clone()),
            ]);
        }
        let known_as: Vec<_> =
            finding.known_as.iter().map(ToString::to_string).chain(finding.reason.clone()).collect();
        details.extend([
            ("phase", finding.phase.map_or_else(String::new, |phase| phase.to_string())),
            ("message", message),
            ("stack", finding.backtrace.join("\n")),
            ("models", finding.reach.as_ref().map_or_else(String::new, Reach::to_string)),
            ("listed", known_as.join(": ")),
            ("id", self.id.clone().unwrap_or_default()),
        ]);
        details.retain(|(_, value)| !value.is_empty());
        details
    }

    pub fn text(&self) -> String {
        let replay = replay_command(self.header, self.finding, &self.finding.variant);
        let mut text = line(&self.title()) + "\n";
        let debugger = replay.as_ref().filter(|_| !self.finding.backtrace.is_empty());
        let debugger = debugger.map(|replay| ("debug", format!("{replay} --under 'gdb -ex run --args'")));
        for (label, value) in
            self.details().into_iter().chain(replay.map(|it| ("replay", it))).chain(debugger)
        {
            // The bar keeps a line that starts with `::` from being a GitHub workflow command.
            text += &format!("  {label:<8} {}\n", lines(&value).replace('\n', "\n         | "));
        }
        text
    }
}

/// `variant` is any on which the finding is the same. Nothing for a traced node that only its program shows.
pub(super) fn replay_command(header: &Header, finding: &Finding, variant: &str) -> Option<String> {
    let case = finding.node.as_ref().map_or(Some(&finding.case), |node| node.replayed_by.as_ref())?;
    let case = if *case == finding.case { finding.short_name() } else { case };
    // A guard is tried by building, and an uncovered op has no case either.
    let has_case = finding.op != Topic::Build && finding.verdict != Verdict::Uncovered;
    let mut words = vec![line(&header.program), if has_case { "replay" } else { "ci" }.to_owned()];
    if has_case {
        words.extend(finding.after.iter().map(String::as_str).chain([case]).map(shell_word));
    }
    // A failure of the candidate's own shows without the base, which would only have to be built.
    let needs_base = finding.sides.is_none_or(|[_, own]| !own.is_finding());
    let base = header.base.as_ref().filter(|_| needs_base);
    words.extend(flags([
        ("--variant", Some(variant)),
        ("--source", header.source.argument.as_deref()),
        ("--base", base.map(|base| base.argument.as_deref().unwrap_or("pinned"))),
        ("--matrix", header.matrix_argument.as_deref()),
    ]));
    Some(words.join(" "))
}

/// Those that have a value, quoted for a POSIX shell.
fn flags<const N: usize>(flags: [(&str, Option<&str>); N]) -> impl Iterator<Item = String> {
    flags.into_iter().filter_map(|(flag, value)| {
        let joint = if value?.starts_with('-') { '=' } else { ' ' };
        Some(format!("{flag}{joint}{}", shell_word(value?)))
    })
}

fn reads_the_same(a: &Finding, b: &Finding) -> bool {
    let (variant, original, backtrace) = (b.variant.clone(), b.original.clone(), b.backtrace.clone());
    let a_as_b = Finding { variant, count: b.count, original, backtrace, ..a.clone() };
    a.variant != b.variant && a_as_b == *b
}

/// A line each for what the base, the written expectations and the baseline excuse, whatever their size.
pub(super) fn known_lines(record: &RunRecord) -> Vec<String> {
    let mut kinds: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in record.findings.iter().filter(|it| it.known && it.verdict != Verdict::Fixed) {
        let kind = match finding.known_as {
            _ if record.header_of(&finding.variant).base.is_some() => (0, "inherited finding"),
            Some(KnownAs::Expectation(_)) => (1, "expectation"),
            _ => (2, "baseline finding"),
        };
        kinds.entry(kind).or_default().push(finding);
    }
    let describe = |((_, noun), findings): ((u8, &str), Vec<&Finding>)| {
        let distinct: BTreeSet<_> = findings.iter().map(|f| f.expectation().unwrap_or(&f.case)).collect();
        let ops: BTreeSet<_> = findings.iter().map(|f| f.op.name()).collect();
        let cases = counted(findings.iter().map(|f| f.count).sum::<u64>(), "case");
        format!("{} ({cases}) in {}", counted(distinct.len(), noun), listed(&ops, 6))
    };
    kinds.into_iter().map(describe).collect()
}

/// The known defects that are gone, and the ops in which only the base fails.
pub(super) fn fixed_line(record: &RunRecord) -> Option<String> {
    let fixed = record.findings.iter().filter(|it| it.known && it.verdict == Verdict::Fixed);
    let names: BTreeSet<&str> = fixed.map(|it| it.expectation().unwrap_or(it.op.name())).collect();
    (!names.is_empty()).then(|| listed(&names, 12))
}
