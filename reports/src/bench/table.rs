//! `bench.csv`, for a spreadsheet.

use ggml_harness_vocabulary::timing::Timing;
use ggml_harness_vocabulary::{Failure, Result};

use super::BenchRecord;
use crate::escape::line;

type Figure = fn(&Timing) -> String;

pub(super) const TEXTS: [&str; 5] = ["variant", "machine", "benchmark", "case", "verdict"];
const FIGURES: [(&str, Figure); 11] = [
    ("ratio", |it| format!("{:.4}", it.estimate.ratio)),
    ("low", |it| format!("{:.4}", it.estimate.low)),
    ("high", |it| format!("{:.4}", it.estimate.high)),
    ("resolution", |it| format!("{:.4}", it.estimate.resolution)),
    ("pairs", |it| it.estimate.pairs.to_string()),
    ("base_ns", |it| it.nanoseconds[0].to_string()),
    ("candidate_ns", |it| it.nanoseconds[1].to_string()),
    ("flops", |it| it.flops.map(|flops| flops.to_string()).unwrap_or_default()),
    ("bytes", |it| it.bytes.to_string()),
    ("base_compute_buffer", |it| it.compute_buffer_bytes[0].to_string()),
    ("candidate_compute_buffer", |it| it.compute_buffer_bytes[1].to_string()),
];

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
pub(super) fn text(cell: &str) -> String {
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", line(cell))
}

pub fn csv(record: &BenchRecord) -> Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_record(TEXTS.iter().chain(&FIGURES.map(|(name, _)| name))).map_err(Failure::internal)?;
    for (variant, it) in record.benchmarks() {
        let untimed = if it.has_failed() { "failed" } else { "skipped" };
        let verdict = it.timing().map_or(untimed.to_owned(), |timing| timing.estimate.verdict.to_string());
        let texts = [&variant.name, &variant.machine(), &it.name, &it.case, &verdict].map(|cell| text(cell));
        let figures = FIGURES.map(|(_, figure)| it.timing().map(figure).unwrap_or_default());
        writer.write_record(texts.iter().chain(&figures)).map_err(Failure::internal)?;
    }
    writer.into_inner().map_err(Failure::internal)
}
