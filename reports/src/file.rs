//! Stored files: written so that a reader never sees a part, and read with their format checked.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use serde::de::DeserializeOwned;

/// Replaces `path` with `contents`, creating its folder if need be.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    stream_atomically(path, |file| Ok(file.write_all(contents.as_ref())?))
}

/// The same, for contents that are too large to hold.
pub fn stream_atomically(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let replace = || -> Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().ok_or(io::Error::other("it has no parent folder"))?;
        std::fs::create_dir_all(folder)?;
        // tempfile's own files are private to their owner, and a report is for others to read.
        let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        let mut file = BufWriter::new(draft.as_file());
        write(&mut file)?;
        file.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        Ok(draft.persist(&path).map(drop).map_err(|failed| failed.error)?)
    };
    replace().during(|| format!("cannot write {}", path.display()))
}

/// The text of a file that the user named.
pub fn read_given(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(Failure::usage).during(|| format!("cannot read {}", path.display()))
}

/// `path` itself, or if that is a folder, the file `name` in it.
pub fn in_folder(path: &Path, name: &str) -> PathBuf {
    if path.is_dir() { path.join(name) } else { path.to_owned() }
}

/// Reads a file that the user named, so whatever is wrong with it is bad usage.
pub(crate) fn load<T>(file: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let parsed = std::fs::read(file).map_err(Failure::usage).and_then(|bytes| parse(&bytes));
    parsed.during(|| format!("cannot load {}", file.display()))
}

/// Parses a JSON record of this `format`. Only a record of its kind has the key `landmark`.
pub(crate) fn parse_record<T: DeserializeOwned>(
    bytes: &[u8],
    noun: &str,
    format: u64,
    landmark: &str,
) -> Result<T> {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    ensure!(!is_utf16, Usage, "it is saved as UTF-16, and a {noun} is UTF-8");
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // The outline is read first, so that a newer format is named as such and not by its first odd field.
    let outline: serde_json::Map<_, _> = match serde_json::from_slice(bytes) {
        Err(error) if error.is_eof() => bail!(Usage, "it is truncated: {error}"),
        Err(error) => bail!(Usage, "it is not a {noun}: {error}"),
        Ok(outline) => outline,
    };
    let found = outline.get("format").and_then(serde_json::Value::as_u64);
    if let Some(found) = found.filter(|&found| found > format) {
        bail!(Usage, "it has format {found}, and this version reads format {format}: update ggml-harness");
    }
    let is_of_kind = found == Some(format) && outline.contains_key(landmark);
    ensure!(is_of_kind, Usage, "it is not a {noun}, which has `format` {format} and `{landmark}`");
    serde_json::from_slice(bytes).map_err(|error| Failure::Usage(format!("the record is damaged: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_the_file_and_leaves_nothing_beside_it() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("new folder/a.txt");
        write_atomically(&path, "a long first text").unwrap();
        write_atomically(&path, "second").unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "second");
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);

        let plain = root.path().join("plain");
        std::fs::write(&plain, "").unwrap();
        let permissions = |path: &Path| path.metadata().unwrap().permissions();
        assert_eq!(permissions(&path), permissions(&plain));
    }

    #[test]
    fn a_failure_names_the_file_and_leaves_no_part() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("taken");
        std::fs::create_dir(&path).unwrap();
        let error = write_atomically(&path, "text").unwrap_err();
        assert!(error.to_string().contains("taken: "), "{error}");
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }
}
