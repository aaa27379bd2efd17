//! Writing a file so that a reader sees the old one or the new one, never a part.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces `path` with `contents`, creating its folder if need be.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(path, contents.as_ref()).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it has no parent folder")?;
    std::fs::create_dir_all(folder)?;
    // tempfile's own files are private to their owner, and a report is for others to read.
    let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failed| failed.error)?;
    Ok(())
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
        assert!(error.to_string().ends_with("taken"), "{error}");
        assert_eq!(root.path().read_dir().unwrap().count(), 1);
    }
}
