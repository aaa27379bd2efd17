//! The folder that a run leaves behind.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{FORMAT, RunRecord, html, junit, markdown};
use crate::file::write_atomically;

const RECORD_FILE: &str = "run.json";

/// Writes `run.json`, `junit.xml`, `summary.md` and `index.html` into `folder`.
pub fn write_reports(record: &RunRecord, folder: &Path) -> Result<()> {
    // The record goes first, since the others can be made again from it.
    write_atomically(&folder.join(RECORD_FILE), record.to_json()?)?;
    write_atomically(&folder.join("junit.xml"), junit::render(record)?)?;
    write_atomically(&folder.join("summary.md"), markdown::render(record))?;
    write_atomically(&folder.join("index.html"), html::render(record)?)
}

/// Reads a `run.json`, or the one in a folder.
pub fn load(path: &Path) -> Result<RunRecord> {
    let file = if path.is_dir() { path.join(RECORD_FILE) } else { path.to_owned() };
    let read = || parse(&std::fs::read(&file)?);
    read().with_context(|| format!("cannot load {}", file.display()))
}

fn parse(bytes: &[u8]) -> Result<RunRecord> {
    /// Read first, so that a newer format is named as such and not by its first odd field.
    #[derive(Deserialize)]
    struct Outline {
        format: Option<u64>,
        totals: Option<IgnoredAny>,
    }

    if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
        bail!("it is saved as UTF-16, and a run record is UTF-8");
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match serde_json::from_slice(bytes) {
        Err(error) if error.is_eof() => bail!("it is truncated: {error}"),
        Err(error) => bail!("it is not a run record: {error}"),
        Ok(Outline { format: Some(format), .. }) if format > FORMAT => {
            bail!("it has format {format}, and this version reads format {FORMAT}: update ggml-harness")
        }
        Ok(Outline { format: Some(FORMAT), totals: Some(_) }) => {}
        Ok(_) => bail!("it is not a run record, which has `format` {FORMAT} and `totals`"),
    }
    let record: RunRecord = serde_json::from_slice(bytes).context("the record is damaged")?;
    if let Some(stray) = record.findings.iter().find(|finding| record.variant(&finding.variant).is_none()) {
        bail!("the record is damaged: a finding is on {:?}, which is not among its variants", stray.variant);
    }
    Ok(record)
}
