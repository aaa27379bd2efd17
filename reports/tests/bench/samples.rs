//! Made-up comparisons.

use std::path::Path;

use chrono::TimeDelta;
use ggml_harness_reports::bench::BenchRecord;
use ggml_harness_vocabulary::timing::Standing;

pub fn fixture() -> BenchRecord {
    BenchRecord::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bench/fixtures/format-1.json"))
        .unwrap()
}

/// The fixture so many days later, of a source of its own, with the ratio of each timed benchmark replaced.
pub fn night(day: usize, mut ratio: impl FnMut() -> f64, mut record: BenchRecord) -> BenchRecord {
    record.started += TimeDelta::days(day as i64);
    record.candidate.content_hash = day.to_string();
    record.candidate.description += &format!(", night {day}");
    for benchmark in record.variants.iter_mut().flat_map(|variant| &mut variant.comparison.benchmarks) {
        if let Standing::Timed(timing) = &mut benchmark.standing {
            timing.estimate.ratio = ratio();
        }
    }
    record
}

/// The fixture with `text` in every name and message.
pub fn filled_with(text: &str) -> BenchRecord {
    let mut record = fixture();
    let variant = &mut record.variants[0];
    let mut fields =
        vec![&mut record.base.description, &mut record.candidate.description, &mut record.program];
    fields.extend([&mut variant.name, &mut variant.device, &mut variant.compiler]);
    for benchmark in &mut variant.comparison.benchmarks {
        fields.extend([&mut benchmark.name, &mut benchmark.case]);
        if let Standing::Failed { message: why, .. } | Standing::Skipped { reason: why } =
            &mut benchmark.standing
        {
            fields.push(why);
        }
    }
    fields.into_iter().for_each(|field| field.insert_str(0, text));
    record
}
