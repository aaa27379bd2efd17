//! Which defects an update fixes and introduces. Only running a case on both sources decides that:
//! the version ranges of known defects lend names and nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ggml_harness_backends::context::Context;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::{Runner, Suite};
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::Support;
use ggml_harness_reports::compare::{DefectChange, Fate, Memory};
use ggml_harness_vocabulary::{Event, Failure, Finding, Result, Verdict, ensure};

/// A case whose verdicts differ runs this many more times, since a race does not always show.
const REPEATS: usize = 4;
const SIDES: [&str; 2] = ["base", "update"];

pub struct DefectSearch<'a> {
    subjects: [Loaded; 2],
    runner: &'a Runner,
    context: &'a Context,
}

pub struct Findings {
    pub support: Vec<Support>,
    pub executed: [u64; 2],
    pub defects: Vec<DefectChange>,
    pub memory: Vec<Memory>,
}

/// What the whole run showed.
#[derive(Default)]
struct Seen {
    /// By op and case.
    verdicts: HashMap<(&'static str, String), [Option<Verdict>; 2]>,
    findings: Vec<Finding>,
    compute_bytes: BTreeMap<String, [Option<u64>; 2]>,
    executed: [u64; 2],
    failing_ops: HashSet<(usize, &'static str)>,
}

/// One case on one side.
#[derive(Clone)]
struct Replayed {
    verdict: Verdict,
    finding: Option<Finding>,
}

fn side(variant: &str) -> usize {
    usize::from(variant == SIDES[1])
}

/// What happened, without what was expected of this version.
fn plain(verdict: Verdict) -> Verdict {
    match verdict {
        Verdict::Fixed => Verdict::Pass,
        Verdict::Dropped => Verdict::Declined,
        verdict => verdict,
    }
}

fn fate([base, update]: [Verdict; 2]) -> Option<Fate> {
    match (base.is_finding(), update.is_finding()) {
        (true, true) => Some(Fate::Remains),
        (true, false) if update.is_skip() => Some(Fate::Withdrawn),
        (true, false) => Some(Fate::Fixed),
        (false, true) => Some(Fate::Introduced),
        (false, false) => None,
    }
}

impl<'a> DefectSearch<'a> {
    pub fn new(subjects: [&Loaded; 2], runner: &'a Runner, context: &'a Context) -> Self {
        let mut subjects = subjects.map(Loaded::clone);
        subjects.iter_mut().zip(SIDES).for_each(|(loaded, side)| loaded.subject.variant = side.to_owned());
        Self { subjects, runner, context }
    }

    pub fn run(&self, suite: &Suite) -> Result<Findings> {
        let mut seen = Seen::default();
        let observer = &self.context.observer;
        let support = self.runner.run(&self.subjects, suite, None, &mut |event| match event {
            Event::Progress { stage, done, total } => observer.advance(stage, done, total),
            Event::Judged(judged) => {
                let (side, verdict) = (side(&judged.variant), plain(judged.verdict));
                seen.executed[side] += u64::from(!verdict.is_skip());
                seen.failing_ops.extend(verdict.is_finding().then_some((side, judged.op)));
                seen.verdicts.entry((judged.op, judged.case)).or_default()[side] = Some(verdict);
            }
            Event::Finding(finding) => seen.findings.push(*finding),
            Event::Graph { variant, case, facts, .. } => {
                let bytes = facts.compute_bytes.into_values().reduce(|a, b| a + b);
                seen.compute_bytes.entry(case).or_default()[side(&variant)] = bytes;
            }
            _ => {}
        })?;
        self.context.stop_if_cancelled()?;
        let defects = self.decide(self.suspects(suite, &seen)?, &seen)?;
        let on_both = |(graph, [base, update]): (String, [Option<u64>; 2])| {
            Some(Memory { graph, bytes: [base?, update?] })
        };
        let memory = seen.compute_bytes.into_iter().filter_map(on_both).collect();
        Ok(Findings { support, executed: seen.executed, defects, memory })
    }

    /// The cases that stand for all failures, simplest first. Each comes after those that it needs.
    fn suspects(&self, suite: &Suite, seen: &Seen) -> Result<Vec<Vec<Case>>> {
        let witnesses = self.runner.rules.expectations.iter().map(|known| &known.defect.witness);
        let witnesses = witnesses.filter(|case| suite.filter.has_op(case.op.name));
        let mut names: Vec<Vec<String>> = witnesses.map(|case| vec![case.to_string()]).collect();
        names.extend(
            seen.findings
                .iter()
                .map(|finding| [&finding.after[..], std::slice::from_ref(&finding.case)].concat()),
        );
        // A finding stands for many cases, and may hide one that the update has changed.
        let mut changed = BTreeMap::new();
        for ((op, case), verdicts) in &seen.verdicts {
            let fails = verdicts.map(|verdict| verdict.is_some_and(Verdict::is_finding));
            if fails[0] != fails[1] {
                let shortest = changed.entry((op, verdicts)).or_insert(case);
                *shortest = std::cmp::min_by_key(*shortest, case, |name| (name.len(), *name));
            }
        }
        names.extend(changed.into_values().map(|case| vec![case.clone()]));
        let mut listed = HashSet::new();
        names.retain(|cases| listed.insert(cases.clone()));
        names
            .iter()
            .map(|cases| cases.iter().map(|name| name.parse().map_err(Failure::internal)).collect())
            .collect()
    }

    /// What the last case of each suspect does on each side.
    fn replay(&self, suspects: &[&Vec<Case>]) -> Result<Vec<[Replayed; 2]>> {
        let cases: Vec<Case> = suspects.iter().copied().flatten().cloned().collect();
        let mut results: [Vec<Replayed>; 2] = Default::default();
        self.runner.replay(&self.subjects, &cases, &mut |event| match event {
            Event::Judged(judged) => results[side(&judged.variant)]
                .push(Replayed { verdict: plain(judged.verdict), finding: None }),
            Event::Finding(finding) => {
                if let Some(last) = results[side(&finding.variant)].last_mut() {
                    last.finding = Some(*finding);
                }
            }
            _ => {}
        })?;
        self.context.stop_if_cancelled()?;
        ensure!(
            results.iter().all(|side| side.len() == cases.len()),
            Internal,
            "a replayed case gave no verdict"
        );
        let ends = suspects.iter().scan(0, |end, cases| {
            *end += cases.len();
            Some(*end)
        });
        Ok(ends.map(|end| [0, 1].map(|side| results[side][end - 1].clone())).collect())
    }

    fn decide(&self, suspects: Vec<Vec<Case>>, seen: &Seen) -> Result<Vec<DefectChange>> {
        let mut runs: Vec<Vec<[Replayed; 2]>> =
            self.replay(&suspects.iter().collect::<Vec<_>>())?.into_iter().map(|run| vec![run]).collect();
        let failed_before = |cases: &[Case]| {
            let name = cases[cases.len() - 1].to_string();
            seen.findings.iter().find(|finding| finding.case == name && plain(finding.verdict).is_finding())
        };
        let is_open = |index: &usize| match fate(runs[*index][0].each_ref().map(|result| result.verdict)) {
            None => failed_before(&suspects[*index]).is_some(),
            Some(fate) => matches!(fate, Fate::Fixed | Fate::Introduced),
        };
        let open: Vec<usize> = (0..suspects.len()).filter(is_open).collect();
        for _ in 0..REPEATS {
            let again = self.replay(&open.iter().map(|&index| &suspects[index]).collect::<Vec<_>>())?;
            open.iter().zip(again).for_each(|(&index, run)| runs[index].push(run));
        }

        let mut defects: Vec<DefectChange> = Vec::new();
        let mut signatures = BTreeSet::new();
        for (cases, mut runs) in suspects.iter().zip(runs) {
            // A failure that no replay showed again did happen.
            if let Some(finding) =
                failed_before(cases).filter(|_| runs.iter().flatten().all(|it| !it.verdict.is_finding()))
            {
                let mut run = runs[0].clone();
                run[side(&finding.variant)] =
                    Replayed { verdict: finding.verdict, finding: Some(finding.clone()) };
                runs.push(run);
            }
            let Some((defect, finding)) = judge(cases, &runs, seen) else { continue };
            let cause = defect
                .known_as
                .clone()
                .or((finding.verdict == Verdict::Abort).then(|| finding.message.clone()));
            let verdicts = defect.known_as.is_none().then_some(defect.verdicts);
            if signatures.insert((defect.fate, defect.op.clone(), cause, verdicts)) {
                defects.push(defect);
            }
        }
        let remaining = defects.iter().filter(|defect| defect.fate == Fate::Remains);
        let remaining: HashSet<_> = remaining.map(|it| (it.op.clone(), it.description.clone())).collect();
        let remains =
            |defect: &DefectChange| remaining.contains(&(defect.op.clone(), defect.description.clone()));
        // An old defect that a newly supported type shares is not a new one.
        defects.retain(|defect| !(defect.verdicts[0].is_skip() && remains(defect)));
        for defect in defects.iter_mut().filter(|defect| defect.fate != Fate::Remains && remains(defect)) {
            defect.description.insert_str(0, "in some cases: ");
        }
        defects.sort_by(|a, b| (a.fate, &a.op).cmp(&(b.fate, &b.op)));
        Ok(defects)
    }
}

/// What the runs of one suspect say, and the failure that describes it.
fn judge<'a>(cases: &[Case], runs: &'a [[Replayed; 2]], seen: &Seen) -> Option<(DefectChange, &'a Finding)> {
    let failure = |side: usize| runs.iter().map(|run| &run[side]).find(|result| result.verdict.is_finding());
    let verdicts = [0, 1].map(|side| failure(side).unwrap_or(&runs[0][side]).verdict);
    let (failing, op) = (usize::from(verdicts[1].is_finding()), cases.last()?.op.name);
    let finding = failure(failing)?.finding.as_ref()?;
    let is_steady = runs.iter().all(|run| run[failing].verdict.is_finding());
    let fate = match fate(verdicts)? {
        // The side that passed may have the same race, and have been lucky.
        Fate::Fixed | Fate::Introduced if !is_steady && seen.failing_ops.contains(&(1 - failing, op)) => {
            Fate::Intermittent
        }
        fate => fate,
    };
    let known_as = finding.expectation().map(str::to_owned);
    let description =
        known_as.as_ref().and(finding.reason.as_ref()).unwrap_or(&finding.message).trim().to_owned();
    let case = cases.iter().map(Case::to_string).collect::<Vec<_>>().join(" ");
    Some((DefectChange { fate, op: op.to_owned(), case, verdicts, known_as, description }, finding))
}
