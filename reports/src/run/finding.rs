//! How a finding is shown, in every report.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ggml_harness_vocabulary::{Finding, KnownAs, Reach, Topic, Verdict};

use super::overview::listed;
use super::{Header, RunRecord};
use crate::escape::{clip, line, lines, shell_word};
use crate::sheet::counted;

/// A sanitizer's report runs to pages. `run.json` keeps all of it.
const MESSAGE_LIMIT: usize = 2000;

/// One finding in full, with its replay command, safe to print on a terminal.
pub fn finding_text(header: &Header, finding: &Finding) -> String {
    Group { header, finding, variants: vec![&finding.variant], cases: finding.count, fails: !finding.known }
        .text()
}

/// A finding, and all the variants on which it is the same.
pub(super) struct Group<'a> {
    header: &'a Header,
    pub finding: &'a Finding,
    pub variants: Vec<&'a str>,
    pub cases: u64,
    /// It fails the run.
    pub fails: bool,
}

impl<'a> Group<'a> {
    pub fn of_one(record: &'a RunRecord, finding: &'a Finding) -> Self {
        Self {
            header: record.header_of(&finding.variant),
            finding,
            variants: vec![&finding.variant],
            cases: finding.count,
            fails: record.fails_on(finding),
        }
    }

    /// Those that fail the run, then the other new ones, then the known. Within each, models' come first.
    pub fn all(record: &'a RunRecord) -> Vec<Self> {
        let mut findings: Vec<&Finding> = record.findings.iter().collect();
        findings.sort_by_cached_key(|f| {
            let place = f.node.as_ref().map(|node| (node.graph, node.index));
            (!record.fails_on(f), f.known, place, f.remoteness(), f.op.name())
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
        groups
    }

    pub fn title(&self) -> String {
        let Finding { op, verdict, known, reach, .. } = self.finding;
        let standing = match (known, self.fails) {
            (true, _) => ", known",
            (false, false) => ", not gating",
            (false, true) => "",
        };
        let unit = if self.finding.node.is_some() { "node" } else { "case" };
        let (variants, cases) = (self.variants.join(", "), counted(self.cases, unit));
        let model =
            if let Some(Reach::Fails(model)) = reach { format!(", in {model}") } else { String::new() };
        format!("{} {verdict} on {variants} ({cases}{standing}){model}", op.name())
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
        // A traced node's own case may pass, since it has other data.
        if finding.node.as_ref().is_none_or(|node| node.replayed_by.as_ref() == Some(&finding.case)) {
            details.push(("case", finding.case.clone()));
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
    // A guard is tried by building, and an uncovered op has no case either.
    let has_case = finding.op != Topic::Build && finding.verdict != Verdict::Uncovered;
    let mut words = vec![line(&header.program), if has_case { "replay" } else { "ci" }.to_owned()];
    if has_case {
        words.extend(finding.after.iter().chain([case]).map(|case| shell_word(case)));
    }
    // A failure of the candidate's own shows without the base, which would only have to be built.
    let needs_base = finding.sides.is_none_or(|[_, own]| !own.is_finding());
    let base = header.base.as_ref().filter(|_| needs_base);
    let flags = [
        ("--variant", Some(variant)),
        ("--source", header.source.argument.as_deref()),
        ("--base", base.map(|base| base.argument.as_deref().unwrap_or("pinned"))),
        ("--matrix", header.matrix_argument.as_deref()),
    ];
    for (flag, value) in flags {
        let Some(value) = value else { continue };
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        words.push(format!("{flag}{joint}{}", shell_word(value)));
    }
    Some(words.join(" "))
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
