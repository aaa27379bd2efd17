//! The speed of one source with no base, as a page and as `bench.csv`.

use ggml_harness_vocabulary::timing::{Speed, Untimed};
use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;

use super::summary::{duration, rate, size};
use super::table::{TEXTS, text};
use crate::run::Conclusion;
use crate::sheet::{Section, Sheet};

pub struct Speeds {
    pub source: String,
    pub benchmarks: Vec<TimedAlone>,
}

pub struct TimedAlone {
    pub variant: String,
    pub machine: String,
    pub name: String,
    pub case: String,
    pub speed: Result<Speed, Untimed>,
}

impl TimedAlone {
    fn verdict(&self) -> &'static str {
        match self.speed {
            Ok(_) => "timed",
            Err(Untimed { has_failed: true, .. }) => "failed",
            Err(_) => "skipped",
        }
    }
}

impl Speeds {
    pub fn outcome(&self) -> Conclusion {
        let has_time =
            |variant: &str| self.benchmarks.iter().any(|it| it.variant == variant && it.speed.is_ok());
        if self.benchmarks.iter().any(|it| matches!(it.speed, Err(Untimed { has_failed: true, .. }))) {
            Conclusion::Findings
        } else if !self.benchmarks.is_empty() && self.benchmarks.iter().all(|it| has_time(&it.variant)) {
            Conclusion::Passed
        } else {
            Conclusion::NothingRan
        }
    }

    pub fn sheet(&self) -> Sheet {
        let (mut timed, mut untimed) = (Vec::new(), Vec::new());
        for TimedAlone { variant, name, speed, .. } in &self.benchmarks {
            let (name, variant) = (name.clone(), variant.clone());
            match speed {
                &Ok(Speed { nanoseconds, range, flops, bytes }) => {
                    let range = range.map(duration).join(" to ");
                    timed.push([
                        name,
                        variant,
                        duration(nanoseconds),
                        range,
                        rate(flops, bytes, nanoseconds),
                        size(bytes),
                    ]);
                }
                Err(Untimed { reason, .. }) => untimed.push([name, variant, reason.clone()]),
            }
        }
        let verdicts = self.benchmarks.iter().map(TimedAlone::verdict).sorted().dedup_with_count();
        let counts = verdicts.map(|(count, verdict)| format!("{count} {verdict}")).join(", ");
        let machines =
            self.benchmarks.iter().map(|it| ("variant", format!("{} on {}", it.variant, it.machine)));
        Sheet {
            headline: format!("Benchmarks with no base: {counts}"),
            facts: [("source", self.source.clone())].into_iter().chain(machines.dedup()).collect(),
            sections: vec![
                Section::new("Timed", &["benchmark", "variant", "each", "range", "rate", "data"], timed),
                Section::new("Not timed", &["benchmark", "variant", "reason"], untimed),
            ],
        }
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        let columns = TEXTS.iter().chain(&["ns", "least_ns", "most_ns", "flops", "bytes"]);
        writer.write_record(columns).map_err(Failure::internal)?;
        for it in &self.benchmarks {
            let texts = [&it.variant, &it.machine, &it.name, &it.case, it.verdict()].map(text);
            let figures =
                it.speed.as_ref().map(|&Speed { nanoseconds, range: [least, most], flops, bytes }| {
                    let flops = flops.map(|it| it.to_string()).unwrap_or_default();
                    [nanoseconds.to_string(), least.to_string(), most.to_string(), flops, bytes.to_string()]
                });
            writer
                .write_record(texts.iter().chain(&figures.unwrap_or_default()))
                .map_err(Failure::internal)?;
        }
        writer.into_inner().map_err(Failure::internal)
    }
}
