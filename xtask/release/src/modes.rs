//! Which of an archive's files may be executed once it is unpacked.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use ggml_harness_vocabulary::{Failure, Result};

const BY_OWNER: u32 = 0o100;

/// Each entry's permissions, under the name that the archive or folder gives it.
pub struct Modes(BTreeMap<String, u32>);

impl Modes {
    /// `path` has been opened already, so it has one of these formats and is within the limits.
    pub fn of(path: &Path) -> Result<Self> {
        let entries = if path.is_dir() { of_folder(path)? } else { of_archive(path)? };
        let plain = |name: String| name.replace('\\', "/").trim_start_matches("./").to_owned();
        Ok(Self(entries.into_iter().map(|(name, mode)| (plain(name), mode)).collect()))
    }

    /// `path` may have lost the folders that the archive wraps it in. `None` if the system keeps no modes.
    pub fn is_executable(&self, path: &str) -> Option<bool> {
        let wrapped = self.0.iter().filter(|(name, _)| name.ends_with(&format!("/{path}")));
        let mode = self.0.get(path).or_else(|| Some(wrapped.min_by_key(|(name, _)| name.len())?.1))?;
        Some(mode & BY_OWNER != 0)
    }
}

fn of_archive(path: &Path) -> Result<Vec<(String, u32)>> {
    let mut file = BufReader::new(File::open(path)?);
    match file.fill_buf()? {
        [b'P', b'K', ..] => of_zip(file).map_err(Failure::usage),
        [0x1f, 0x8b, ..] => of_tar(MultiGzDecoder::new(file)),
        _ => of_tar(file),
    }
}

fn of_tar(bytes: impl Read) -> Result<Vec<(String, u32)>> {
    let mut entries = Vec::new();
    for entry in tar::Archive::new(bytes).entries()? {
        let entry = entry?;
        // Some writers leave the field blank, which grants nothing.
        let mode = entry.header().mode().unwrap_or(0);
        entries.push((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), mode));
    }
    Ok(entries)
}

fn of_zip(file: BufReader<File>) -> zip::result::ZipResult<Vec<(String, u32)>> {
    let mut archive = zip::ZipArchive::new(file)?;
    let count = archive.len();
    let entry =
        |index| archive.by_index_raw(index).map(|it| (it.name().to_owned(), it.unix_mode().unwrap_or(0)));
    (0..count).map(entry).collect()
}

#[cfg(unix)]
fn of_folder(root: &Path) -> Result<Vec<(String, u32)>> {
    use std::os::unix::fs::MetadataExt;
    let entry = |found: walkdir::Result<walkdir::DirEntry>| {
        let found = found?;
        let name = found.path().strip_prefix(root).unwrap_or(found.path()).to_string_lossy().into_owned();
        Ok((name, found.metadata()?.mode()))
    };
    walkdir::WalkDir::new(root).into_iter().map(entry).collect::<walkdir::Result<_>>().map_err(Failure::usage)
}

#[cfg(not(unix))]
fn of_folder(_: &Path) -> Result<Vec<(String, u32)>> {
    Ok(Vec::new())
}
