//! The words and figures of a comparison, for the terminal, Markdown and the page. Nothing is escaped yet.

use ggml_harness_vocabulary::timing::{ALIGNMENT_FLAG, Change, Estimate, Measured, Standing, Timing, median};
use itertools::Itertools;

use super::{BenchRecord, Compared};
use crate::escape::shell_word;
use crate::run::Conclusion;
use crate::sheet::{Section, Sheet};

pub const COLUMNS: [&str; 9] =
    ["benchmark", "verdict", "time", "95% interval", "each", "rate", "of copy", "data", "compute buffer"];

/// A ratio of times as a change, such as `+10.2%`.
pub fn percent(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0)).replace("-0.0%", "+0.0%")
}

pub fn interval(estimate: &Estimate) -> String {
    format!("{} to {}", percent(estimate.low), percent(estimate.high))
}

/// Three digits or so, in the largest unit that fits.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 1000.0 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if value < 10.0 { 2 } else { usize::from(value < 100.0) };
    format!("{value:.decimals$} {}", units[unit])
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        _ => scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB"]),
    }
}

fn bandwidth(bytes_per_second: f64) -> String {
    scaled(bytes_per_second / 1e9, 1000.0, &["GB/s"])
}

pub(super) fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub(super) fn rate(flops: Option<u64>, bytes: u64, nanoseconds: f64) -> String {
    match flops {
        Some(flops) => scaled(flops as f64 / nanoseconds, 1000.0, &["GFLOP/s"]),
        None => bandwidth(1e9 * bytes as f64 / nanoseconds),
    }
}

/// The cells under [`COLUMNS`]. Times and rates are the candidate's.
pub fn row(variant: &Compared, name: &str, timing: &Timing) -> [String; 9] {
    let (estimate, nanoseconds) = (&timing.estimate, timing.nanoseconds[1]);
    let bytes_per_second = 1e9 * timing.bytes as f64 / nanoseconds;
    let share =
        variant.comparison.copy_bandwidth.map(|copy| format!("{:.0}%", 100.0 * bytes_per_second / copy));
    let [base, candidate] = timing.compute_buffer_bytes;
    let growth = i128::from(candidate) - i128::from(base);
    [
        name.to_owned(),
        estimate.verdict.to_string(),
        percent(estimate.ratio),
        interval(estimate),
        duration(nanoseconds),
        rate(timing.flops, timing.bytes, nanoseconds),
        share.unwrap_or_default(),
        size(timing.bytes) + if timing.may_fit_in_cache() { ", cached" } else { "" },
        if growth == 0 { size(candidate) } else { format!("{}, {growth:+} B", size(candidate)) },
    ]
}

impl Compared {
    /// The machine, and how far its times can be trusted.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let comparison = &self.comparison;
        let mut facts = vec![("variant", format!("{} on {}", self.name, self.machine()))];
        if let Some(copy) = comparison.copy_bandwidth {
            facts.push(("copy", format!("{}, past the caches", bandwidth(copy))));
        }
        if let Some(control) = &comparison.control {
            let warning =
                if comparison.is_void() { ": the timing is biased, so no verdict counts" } else { "" };
            let figures =
                format!("{} ({}) in {} pairs", percent(control.ratio), interval(control), control.pairs);
            facts.push(("control", format!("the base against itself is {figures}{warning}")));
        }
        let resolutions = self.timings().map(|(_, timing)| timing.estimate.resolution).collect_vec();
        if let Some(worst) = resolutions.iter().copied().reduce(f64::max) {
            let (typical, worst) = (percent(median(&resolutions)), percent(worst));
            let sees = format!("a slowdown of {typical} in a typical benchmark, and {worst} in the noisiest");
            facts.push(("sees", sees));
        }
        if self.timings().any(|(_, timing)| timing.may_fit_in_cache()) {
            let warning = "data this small may stay in a cache, so its rate is not that of memory";
            facts.push(("cached", warning.to_owned()));
        }
        facts
    }

    /// The timed benchmarks, with the changes first.
    pub fn timed(&self) -> impl Iterator<Item = (&Measured, &Timing)> {
        self.timings().sorted_by_key(|(_, timing)| timing.estimate.verdict.min(Change::Inconclusive))
    }

    /// Each other benchmark, and why it has no time.
    pub fn untimed(&self) -> impl Iterator<Item = (&Measured, String)> {
        self.comparison.benchmarks.iter().filter_map(|it| match &it.standing {
            Standing::Timed(_) => None,
            Standing::Failed { verdict, message } => {
                Some((it, format!("{verdict} on the candidate: {message}")))
            }
            Standing::Skipped { reason } => Some((it, reason.clone())),
        })
    }
}

impl BenchRecord {
    pub fn headline(&self) -> String {
        let count = |holds: &dyn Fn(&Measured) -> bool| self.benchmarks().filter(|(_, it)| holds(it)).count();
        let changes = [Change::Slower, Change::Faster, Change::NoChange, Change::Inconclusive];
        let mut counts = vec![(count(&Measured::has_failed), "failed".to_owned())];
        counts.extend(changes.map(|change| (count(&|it| it.is(change)), change.to_string())));
        counts.push((count(&|it| matches!(it.standing, Standing::Skipped { .. })), "skipped".to_owned()));
        let counts = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).join(", ");
        let status = match self.outcome() {
            Conclusion::Passed => "passed",
            Conclusion::Findings => "failed",
            _ => "proved nothing",
        };
        format!("Benchmarks {status}: {counts} in {:.1} s", self.duration_ms as f64 / 1000.0)
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        vec![("base", self.base.description.clone()), ("candidate", self.candidate.description.clone())]
    }

    /// What shows a slowdown or a failure again.
    pub fn repeat_command(&self, variant: &Compared, benchmark: &Measured) -> Option<String> {
        let (case, base) =
            (shell_word(&benchmark.case), shell_word(self.base.argument.as_deref().unwrap_or("pinned")));
        let unaligned = if variant.compiler.contains(ALIGNMENT_FLAG) { "" } else { " --unaligned" };
        let command = match &benchmark.standing {
            Standing::Failed { .. } => format!("replay {case}"),
            _ if benchmark.is(Change::Slower) => format!("bench -o {case} --base={base}{unaligned}"),
            _ => return None,
        };
        let flags = [
            ("variant", Some(&variant.name)),
            ("source", self.candidate.argument.as_ref()),
            ("matrix", self.matrix_argument.as_ref()),
        ];
        let mut flags =
            flags.iter().filter_map(|&(flag, value)| Some(format!("--{flag}={}", shell_word(value?))));
        Some(format!("{} {command} {}", self.program, flags.join(" ")))
    }

    pub fn sheet(&self) -> Sheet {
        let name = |variant: &Compared, benchmark: &Measured| match self.variants.len() {
            1 => benchmark.name.clone(),
            _ => format!("{} on {}", benchmark.name, variant.name),
        };
        let (mut changed, mut level, mut untimed) = (Vec::new(), Vec::new(), Vec::new());
        for variant in &self.variants {
            for (it, timing) in variant.timed() {
                let rows =
                    if timing.estimate.verdict < Change::Inconclusive { &mut changed } else { &mut level };
                rows.push(row(variant, &name(variant, it), timing));
            }
            untimed.extend(variant.untimed().map(|(it, why)| [name(variant, it), why]));
        }
        let repeats = self.benchmarks().filter_map(|(variant, it)| Some([self.repeat_command(variant, it)?]));
        Sheet {
            headline: self.headline(),
            facts: self.facts().into_iter().chain(self.variants.iter().flat_map(Compared::facts)).collect(),
            sections: vec![
                Section::new("No confirmed change of speed", &COLUMNS, level),
                Section::new("Not timed", &["benchmark", "reason"], untimed),
                Section::new("Confirmed changes of speed", &COLUMNS, changed),
                Section::new("To see them again", &["command"], repeats),
            ],
        }
    }
}
