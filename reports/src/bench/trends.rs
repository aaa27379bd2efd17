//! A history as series of ratios against one base, which cancels how fast each night's machine was.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};

use super::changes::{self, ChangePoint};
use super::{BenchRecord, Compared, percent};
use crate::sheet::{Section, Sheet, counted};

/// Against last night's source, each night has a base of its own, and makes no series.
const LEAST_CANDIDATES: usize = 3;
const SHOWN_DAYS: i64 = 400;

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
        let mut groups: BTreeMap<_, Vec<(&BenchRecord, &Compared)>> = BTreeMap::new();
        let is_recent = |record: &&BenchRecord| {
            history[history.len() - 1].started - record.started < TimeDelta::days(SHOWN_DAYS)
        };
        for record in history.iter().filter(is_recent) {
            for variant in record.variants.iter().filter(|variant| !variant.comparison.is_void()) {
                let key = (&variant.name, variant.machine(), &record.base.content_hash);
                groups.entry(key).or_default().push((record, variant));
            }
        }
        groups.retain(|_, runs| {
            runs.iter().map(|(record, _)| &record.candidate.content_hash).collect::<BTreeSet<_>>().len()
                >= LEAST_CANDIDATES
        });
        let mut series: Vec<Series> = groups.values().map(|runs| Series::of(runs)).collect();
        series.sort_by_key(|series| Reverse(series.nights.last().map(|night| night.started)));
        Self { series }
    }

    /// The change points, newest first.
    pub fn sheet(&self) -> Sheet {
        let mut rows = Vec::new();
        for series in &self.series {
            for line in &series.lines {
                rows.extend(line.changes.iter().map(|change| {
                    let night = &series.nights[change.at];
                    [
                        night.started.date_naive().to_string(),
                        format!("{} on {}", line.name, series.variant),
                        percent(change.after / change.before),
                        percent(change.after),
                        night.candidate.clone(),
                    ]
                }));
            }
        }
        rows.sort_by(|a, b| b[0].cmp(&a[0]));
        let describe = |series: &Series| {
            let runs = counted(series.nights.len(), "run");
            ("series", format!("{} on {}, {runs} against {}", series.variant, series.machine, series.base))
        };
        Sheet {
            headline: match self.series.len() {
                0 => format!("No trend yet: one needs {LEAST_CANDIDATES} sources against the same base"),
                count => format!("History: {} in {count} series", counted(rows.len(), "change point")),
            },
            facts: self.series.iter().map(describe).collect(),
            sections: vec![Section::new(
                "Change points",
                &["date", "benchmark", "step", "from the base", "first seen in"],
                rows,
            )],
        }
    }
}

impl Series {
    fn of(runs: &[(&BenchRecord, &Compared)]) -> Self {
        let mut lines: Vec<Line> = Vec::new();
        for (night, (_, variant)) in runs.iter().enumerate() {
            for (benchmark, timing) in
                variant.comparison.benchmarks.iter().filter_map(|it| Some((it, it.timing()?)))
            {
                let position =
                    lines.iter().position(|line| line.case == benchmark.case).unwrap_or_else(|| {
                        let (name, case) = (benchmark.name.clone(), benchmark.case.clone());
                        lines.push(Line { name, case, ratios: vec![None; runs.len()], changes: Vec::new() });
                        lines.len() - 1
                    });
                lines[position].ratios[night] = Some(timing.estimate.ratio);
            }
        }
        for line in &mut lines {
            let present =
                line.ratios.iter().enumerate().filter_map(|(night, ratio)| Some((night, (*ratio)?)));
            let (nights, ratios): (Vec<usize>, Vec<f64>) = present.unzip();
            line.changes = changes::find(&ratios)
                .into_iter()
                .map(|it| ChangePoint { at: nights[it.at], ..it })
                .collect();
        }
        let night = |(record, _): &(&BenchRecord, _)| Night {
            started: record.started,
            candidate: record.candidate.description.clone(),
        };
        let (record, variant) = runs[0];
        Self {
            variant: variant.name.clone(),
            machine: variant.machine(),
            base: record.base.description.clone(),
            nights: runs.iter().map(night).collect(),
            lines,
        }
    }
}
