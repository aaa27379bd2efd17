//! The folder that a run leaves behind.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{Failure, Result};

use super::{FORMAT, Page, RunRecord, junit};
use crate::file::{parse_record, write_atomically};
use crate::folder::JUNIT;

pub(crate) const RECORD_FILE: &str = "run.json";

/// Writes `run.json`, `junit.xml`, `summary.md` and `index.html` into `folder`.
pub fn write_reports(record: &RunRecord, folder: &Path) -> Result<()> {
    // The record goes first, since the others can be made again from it.
    write_atomically(&folder.join(RECORD_FILE), record.to_json()?)?;
    render_reports(record, folder)
}

/// Writes all but `run.json`.
pub fn render_reports(record: &RunRecord, folder: &Path) -> Result<()> {
    write_atomically(&folder.join(JUNIT.name), junit::render(record)?)?;
    Page { run: Some(record), ..Page::default() }.write(folder)
}

/// Reads a `run.json`, or the one in a folder.
pub fn load(path: &Path) -> Result<RunRecord> {
    crate::file::load(&record_file(path), parse)
}

pub(crate) fn record_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RECORD_FILE) } else { path.to_owned() }
}

fn parse(bytes: &[u8]) -> Result<RunRecord> {
    let record: RunRecord = parse_record(bytes, "run record", FORMAT, "totals")?;
    if let Some(stray) = record.findings.iter().find(|finding| record.variant(&finding.variant).is_none()) {
        return Err(Failure::Usage(format!(
            "the record is damaged: a finding is on {:?}, which is not among its variants",
            stray.variant
        )));
    }
    Ok(record)
}
