//! The folder that a run leaves behind.

use std::path::Path;

use ggml_harness_vocabulary::{Result, bail};

use super::{FORMAT, Page, RunRecord, junit};
use crate::file::{self, in_folder, parse_record, write_atomically};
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
    file::load(&in_folder(path, RECORD_FILE), |bytes| {
        let record: RunRecord = parse_record(bytes, "run record", FORMAT, "totals")?;
        let mut named = record.findings.iter().map(|finding| &finding.variant);
        let Some(name) = named.find(|name| record.variant(name).is_none()) else { return Ok(record) };
        bail!(Usage, "the record is damaged: a finding is on {name:?}, which is not among its variants")
    })
}
