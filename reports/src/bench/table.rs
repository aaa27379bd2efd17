//! `bench.csv`, for a spreadsheet.

use ggml_harness_vocabulary::{Failure, Result};

use super::BenchRecord;
use crate::escape::line;

const TEXTS: [&str; 5] = ["variant", "machine", "benchmark", "case", "verdict"];
const FIGURES: [&str; 11] = [
    "ratio",
    "low",
    "high",
    "resolution",
    "pairs",
    "base_ns",
    "candidate_ns",
    "flops",
    "bytes",
    "base_compute_buffer",
    "candidate_compute_buffer",
];

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn text(cell: &str) -> String {
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", line(cell))
}

pub fn csv(record: &BenchRecord) -> Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_record(TEXTS.iter().chain(&FIGURES)).map_err(Failure::internal)?;
    for (variant, benchmark) in record.benchmarks() {
        let (verdict, figures) = match benchmark.timing() {
            None if benchmark.has_failed() => ("failed".to_owned(), Default::default()),
            None => ("skipped".to_owned(), Default::default()),
            Some(timing) => {
                let (estimate, [base, candidate]) = (timing.estimate, timing.compute_buffer_bytes);
                let figures = [
                    format!("{:.4}", estimate.ratio),
                    format!("{:.4}", estimate.low),
                    format!("{:.4}", estimate.high),
                    format!("{:.4}", estimate.resolution),
                    estimate.pairs.to_string(),
                    timing.nanoseconds[0].to_string(),
                    timing.nanoseconds[1].to_string(),
                    timing.flops.map(|flops| flops.to_string()).unwrap_or_default(),
                    timing.bytes.to_string(),
                    base.to_string(),
                    candidate.to_string(),
                ];
                (estimate.verdict.to_string(), figures)
            }
        };
        let texts = [&variant.name, &variant.machine(), &benchmark.name, &benchmark.case, &verdict];
        writer
            .write_record(texts.map(|cell| text(cell)).iter().chain(&figures))
            .map_err(Failure::internal)?;
    }
    writer.into_inner().map_err(Failure::internal)
}
