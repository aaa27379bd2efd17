//! A folder of past comparisons. Each is a file of its own that is named by its content and never
//! changed, so writers need no lock, and git never has a conflict to merge.

use std::path::Path;

use ggml_harness_vocabulary::timing::Standing;
use ggml_harness_vocabulary::{During, Failure, Result};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::bench::BenchRecord;
use crate::file::write_atomically;

/// The folder within a history that holds its records.
pub(super) const RECORDS: &str = "records";

/// Adding a record twice leaves one file.
pub fn append(history: &Path, record: &BenchRecord) -> Result<()> {
    let mut record = record.clone();
    for benchmark in record.variants.iter_mut().flat_map(|variant| &mut variant.comparison.benchmarks) {
        if let Standing::Timed(timing) = &mut benchmark.standing {
            timing.samples.clear();
        }
    }
    let json = record.to_json()?;
    let hash = format!("{:x}", Sha256::digest(&json));
    let name = format!("{}-{hash:.16}.json", record.started.date_naive());
    write_atomically(&history.join(RECORDS).join(name), json)
}

/// Oldest first. A history that nothing was added to yet is empty.
pub fn read(history: &Path) -> Result<Vec<BenchRecord>> {
    let folder = history.join(RECORDS);
    if !folder.try_exists().map_err(Failure::usage)? {
        return Ok(Vec::new());
    }
    let list = || folder.read_dir()?.map_ok(|entry| entry.path()).collect::<std::io::Result<Vec<_>>>();
    let mut files = list().map_err(Failure::usage).during(|| format!("cannot read {}", folder.display()))?;
    // A writer that was killed leaves a temporary file, which has no such ending.
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    let records: Vec<_> = files.iter().sorted().map(|file| BenchRecord::load(file)).try_collect()?;
    Ok(records.into_iter().sorted_by_key(|record| record.started).collect())
}
