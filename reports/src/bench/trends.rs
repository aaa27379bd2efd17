//! A history as series of ratios against one base, which cancels how fast each night's machine was.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use indexmap::IndexMap;
use itertools::Itertools;

use super::changes::{self, ChangePoint};
use super::{BenchRecord, Compared, percent};
use crate::sheet::{Section, Sheet, counted};

/// Against last night's source, each night has a base of its own, and makes no series.
const LEAST_CANDIDATES: usize = 3;
const SHOWN_DAYS: i64 = 400;

type Run<'a> = (&'a BenchRecord, &'a Compared);

#[derive(Debug, Default)]
pub struct Trends {
    /// The one that was added to last comes first.
    pub series: Vec<Series>,
}

/// The runs of one variant, on one kind of machine, against one base.
#[derive(Debug)]
pub struct Series {
    pub variant: String,
    pub machine: String,
    pub base: String,
    pub nights: Vec<Night>,
    pub lines: Vec<Line>,
}

#[derive(Debug)]
pub struct Night {
    pub started: DateTime<Utc>,
    pub candidate: String,
}

#[derive(Debug)]
pub struct Line {
    pub name: String,
    pub case: String,
    /// One for each night.
    pub ratios: Vec<Option<f64>>,
    pub changes: Vec<ChangePoint>,
}

impl Trends {
    /// `history` is oldest first.
    pub fn of(history: &[BenchRecord]) -> Self {
        let mut groups: BTreeMap<_, Vec<Run>> = BTreeMap::new();
        let age = |record: &BenchRecord| history[history.len() - 1].started - record.started;
        for record in history.iter().filter(|record| age(record) < TimeDelta::days(SHOWN_DAYS)) {
            for variant in record.variants.iter().filter(|variant| !variant.comparison.is_void()) {
                let key = (&variant.name, variant.machine(), &record.base.content_hash);
                groups.entry(key).or_default().push((record, variant));
            }
        }
        let candidates = |runs: &[Run]| runs.iter().unique_by(|(it, _)| &it.candidate.content_hash).count();
        let series =
            groups.values().filter(|runs| candidates(runs) >= LEAST_CANDIDATES).map(|runs| Series::of(runs));
        let latest = |series: &Series| Reverse(series.nights.last().map(|night| night.started));
        Self { series: series.sorted_by_key(latest).collect() }
    }

    /// The change points, newest first.
    pub fn sheet(&self) -> Sheet {
        let mut rows = Vec::new();
        for series in &self.series {
            for line in &series.lines {
                for &ChangePoint { at, before, after } in &line.changes {
                    let Night { started, candidate } = &series.nights[at];
                    let (date, name) = (started.date_naive(), format!("{} on {}", line.name, series.variant));
                    rows.push([
                        date.to_string(),
                        name,
                        percent(after / before),
                        percent(after),
                        candidate.clone(),
                    ]);
                }
            }
        }
        rows.sort_by(|a, b| b[0].cmp(&a[0]));
        let describe = |series: &Series| {
            let runs = counted(series.nights.len(), "run");
            ("series", format!("{} on {}, {runs} against {}", series.variant, series.machine, series.base))
        };
        let headline = match self.series.len() {
            0 => format!("No trend yet: one needs {LEAST_CANDIDATES} sources against the same base"),
            count => format!("History: {} in {count} series", counted(rows.len(), "change point")),
        };
        let columns = &["date", "benchmark", "step", "from the base", "first seen in"];
        let sections = vec![Section::new("Change points", columns, rows)];
        Sheet { headline, facts: self.series.iter().map(describe).collect(), sections }
    }
}

impl Series {
    fn of(runs: &[Run]) -> Self {
        let mut by_case = IndexMap::new();
        for (night, (_, variant)) in runs.iter().enumerate() {
            for (it, timing) in variant.timings() {
                let (_, ratios) =
                    by_case.entry(&it.case).or_insert_with(|| (&it.name, vec![None; runs.len()]));
                ratios[night] = Some(timing.estimate.ratio);
            }
        }
        let lines = by_case.into_iter().map(|(case, (name, ratios))| {
            let nights = ratios.iter().positions(Option::is_some).collect_vec();
            let found = changes::find(&ratios.iter().flatten().copied().collect_vec());
            let changes = found.into_iter().map(|it| ChangePoint { at: nights[it.at], ..it }).collect();
            Line { name: name.clone(), case: case.clone(), ratios, changes }
        });
        let night = |(record, _): &Run| Night {
            started: record.started,
            candidate: record.candidate.description.clone(),
        };
        let (record, variant) = runs[0];
        Self {
            variant: variant.name.clone(),
            machine: variant.machine(),
            base: record.base.description.clone(),
            nights: runs.iter().map(night).collect(),
            lines: lines.collect(),
        }
    }
}
