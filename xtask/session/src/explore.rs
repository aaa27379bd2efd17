//! Searches for cases that execute lines, or instances of templates, which the default run does not.
//!
//! Each try takes such a goal, and mutates a case that executed its line in another function, or a line just above.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::coverage::{Line, Site};
use ggml_harness_conformance::runner::{Runner, Suite};
use ggml_harness_oracle::case::Case;
use ggml_harness_vocabulary::{CaseVerdict, Event, Failure, Result, Verdict, bail, ensure, suggest};
use itertools::Itertools;

use crate::{Session, Watch};

/// A try starts from one of so many executed sites near its goal.
const NEAREST_SITES: usize = 8;
/// One try in so many starts from any case that was the first at a site, since shared code is credited to one op.
const ANY_PARENT: u64 = 5;
/// After so many mutations in a row that are no case, no goal is taken to have any.
const MOST_FUTILE_TRIES: usize = 100_000;

/// Lines of one file.
pub struct Goal {
    file: String,
    numbers: RangeInclusive<u32>,
}

/// A case that executed goals which no case had before.
pub struct Found {
    pub judged: CaseVerdict,
    pub lines: Vec<Line>,
    /// The function of the first line.
    pub function: Option<String>,
    /// Functions that no case had entered, though their lines had run in others.
    pub instances: Vec<Site>,
}

pub struct Exploration {
    /// The goals that have code.
    pub goals: usize,
    /// Those that the default run did not execute.
    pub missed: usize,
    /// Those that no case has executed in the end.
    pub left: BTreeSet<Line>,
    /// The instances that the default run did not enter, and those of them that are left.
    pub instances: [usize; 2],
}

impl Watch {
    /// Reads `FOLDER`, `FILE`, `FILE:LINE` or `FILE:FIRST-LAST`. Each is named by enough of the end of its path.
    pub fn goals(&self, text: &str) -> Result<Vec<Goal>> {
        let (path, span) = text.rsplit_once(':').unwrap_or((text, "1-4294967295"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let (Ok(first), Ok(last)) = (first.parse(), last.parse()) else {
            bail!(Usage, "`{text}` is not FOLDER, FILE, FILE:LINE or FILE:FIRST-LAST")
        };
        let goal = |file: &str| Goal { file: file.to_owned(), numbers: first..=last };
        let is_inside = |file: &&str| Path::new(file).ancestors().skip(1).any(|it| it.ends_with(text));
        let inside = self.coverage.files().filter(is_inside).map(goal).collect_vec();
        let ends = |long: &str, short: &str| Path::new(long).ends_with(short);
        match self.coverage.files().filter(|it| ends(it, path) || ends(path, it)).collect_vec()[..] {
            [file] => Ok(vec![goal(file)]),
            [] if !inside.is_empty() => Ok(inside),
            [] => bail!(Usage, "this ggml has no file {path}{}", suggest::hint(path, self.coverage.files())),
            ref several => bail!(Usage, "{path} may be {}", several.join(" or ")),
        }
    }
}

struct Search<'a> {
    watch: &'a mut Watch,
    /// The case that first executed each site.
    first_cases: BTreeMap<Site, Case>,
    /// Each of those cases once.
    parents: Vec<Case>,
    left: Vec<Line>,
    /// Each function that no case has entered, with its first line that has run in another.
    instances: BTreeMap<Arc<str>, Line>,
    /// The instances, and the first line of each run of lines that are left. A long dead function then costs no
    /// more tries than a branch.
    entries: Vec<Site>,
    tries: u64,
    failure: Option<Failure>,
}

/// It sorts before each site of the line.
fn start_of(line: &Line) -> Site {
    Site { line: line.clone(), symbol: Arc::default() }
}

impl Search<'_> {
    /// Gives the lines and the instances that the case has been the first to execute.
    fn credit(&mut self, judged: &CaseVerdict) -> (Vec<Line>, Vec<Site>) {
        let mut sites =
            self.watch.coverage.newly_executed().map_err(|it| self.failure = Some(it)).unwrap_or_default();
        if let Some(case) = sites.first().and_then(|_| judged.case.parse::<Case>().ok()) {
            self.first_cases.extend(sites.iter().map(|site| (site.clone(), case.clone())));
            self.parents.push(case);
        }
        let mut lines = sites.iter().map(|site| site.line.clone()).sorted().collect_vec();
        lines.retain(|line| self.left.binary_search(line).map(|index| self.left.remove(index)).is_ok());
        sites.retain(|site| self.instances.remove(&site.symbol).is_some());
        if !lines.is_empty() || !sites.is_empty() {
            self.find_entries();
        }
        (lines, sites)
    }

    fn find_entries(&mut self) {
        let is_one_run = |a: &Line, b: &Line| {
            a.file == b.file && self.first_cases.range(start_of(a)..start_of(b)).next().is_none()
        };
        let instances =
            self.instances.iter().map(|(it, line)| Site { line: line.clone(), symbol: it.clone() });
        self.entries = self.left.chunk_by(is_one_run).map(|run| start_of(&run[0])).chain(instances).collect();
    }

    /// The goals take turns.
    fn next_case(&mut self, seed: u64) -> Option<Case> {
        let count = Some(self.entries.len() as u64).filter(|count| *count > 0 && self.failure.is_none())?;
        (0..MOST_FUTILE_TRIES).find_map(|_| {
            self.tries += 1;
            let loose = self.tries / ANY_PARENT;
            if self.tries.is_multiple_of(ANY_PARENT) {
                return self
                    .parents
                    .get(loose as usize % self.parents.len().max(1))?
                    .mutation(seed, self.tries);
            }
            let aimed = self.tries - loose;
            let (goal, round) = (&self.entries[(aimed % count) as usize], aimed / count);
            let above = self.first_cases.range(..goal).rev();
            let above = above.take_while(|(site, _)| site.line.file == goal.line.file);
            let beside = self.first_cases.range(goal..).take_while(|(site, _)| site.line == goal.line);
            let (_, parent) = above.interleave(beside).take(1 + round as usize % NEAREST_SITES).last()?;
            parent.mutation(seed, self.tries)
        })
    }

    /// Takes what the cases so far have missed of `goals`, and gives how many of their lines have code.
    fn aim_at(&mut self, goals: &[Goal]) -> Result<usize> {
        let mut lines = self.watch.lines()?;
        let is_in = |line: &Line, goal: &Goal| line.file == goal.file && goal.numbers.contains(&line.number);
        lines.retain(|line, _| goals.is_empty() || goals.iter().any(|goal| is_in(line, goal)));
        ensure!(!lines.is_empty(), Usage, "these builds have no CPU code for those lines");
        self.left
            .extend(lines.iter().filter(|(_, is_executed)| !**is_executed).map(|(line, _)| line.clone()));
        let entered: BTreeSet<&str> = self.first_cases.keys().map(|site| &*site.symbol).collect();
        for Site { line, symbol } in self.watch.coverage.sites()?.unwrap_or_default().into_keys() {
            if lines.get(&line) == Some(&true) && !entered.contains(&*symbol) {
                self.instances.entry(symbol).or_insert(line);
            }
        }
        self.find_entries();
        Ok(lines.len())
    }
}

impl Session {
    /// Runs `suite` on one lane, so that each line is credited to its case, and then searches for `budget`.
    /// With no `goals`, every line is one.
    pub fn explore(
        &self,
        context: &Context,
        (runner, suite): (&Runner, Suite),
        (watch, goals): (&mut Watch, &[Goal]),
        (budget, most_cases): (Duration, Option<usize>),
        found: &mut (dyn FnMut(Found) + Send),
    ) -> Result<Exploration> {
        let (first_cases, parents, left, instances, entries) = Default::default();
        let mut search =
            Search { watch, first_cases, parents, left, instances, entries, tries: 0, failure: None };
        let suite = Suite { jobs: 1, triages: false, ..suite };
        runner.run(&self.subjects, &suite, None, &mut |event| match event {
            Event::Progress { stage, done, total } => context.observer.advance(stage, done, total),
            Event::Judged(judged) => drop(search.credit(&judged)),
            _ => {}
        })?;
        let (goals, missed_instances) = (search.aim_at(goals)?, search.instances.len());

        let (missed, started, search) = (search.left.len(), Instant::now(), Mutex::new(search));
        let locked = || search.lock().expect("the search does not panic");
        let mut cases = std::iter::from_fn(|| {
            context.observer.advance("exploring", started.elapsed().as_secs(), budget.as_secs());
            locked().next_case(suite.seed).filter(|_| started.elapsed() < budget)
        })
        .take(most_cases.unwrap_or(usize::MAX));
        runner.try_each(&self.subjects, &mut cases, &mut |event| {
            let Event::Judged(judged) = event else { return };
            let mut search = locked();
            let (lines, instances) = search.credit(&judged);
            // No baseline lists the types that ggml asserts on outside the cells.
            let is_outside = || judged.case.parse::<Case>().is_ok_and(|case| !case.is_in_a_cell());
            if lines.is_empty() && instances.is_empty() || judged.verdict == Verdict::Abort && is_outside() {
                return;
            }
            let function = lines.first().and_then(|Line { file, number }| {
                search.watch.coverage.functions(file).get(*number as usize - 1).cloned().flatten()
            });
            found(Found { judged, lines, function, instances });
        })?;
        let mut search = locked();
        let (left, instances) = (search.left.drain(..).collect(), [missed_instances, search.instances.len()]);
        search.failure.take().map_or(Ok(Exploration { goals, missed, left, instances }), Err)
    }
}
