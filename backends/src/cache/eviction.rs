//! Keeps the cache under its size, by removing the folders that have gone unused for longest.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use regex::regex;
use walkdir::WalkDir;

use super::leases::{self, Leases};
use super::{MARKER, list, lock_path, open_lock};

/// Room for the largest SDKs, and for the builds of a full matrix beside them.
pub(super) const DEFAULT_BYTES: u64 = 20 << 30;
/// A folder is renamed before it is removed, so that no run ever finds a part of it.
const DOOMED: &str = "evicted";

/// Such as `500M` or `20 GiB`. The units are powers of 1,024.
pub(super) fn parse_size(text: &str) -> Option<u64> {
    let (_, [number, unit]) =
        regex!(r"(?i)^(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?$").captures(text.trim())?.extract();
    let power = "KMGT".find(&unit.to_ascii_uppercase())? as i32 + 1;
    Some((number.parse::<f64>().ok()? * 1024f64.powi(power)) as u64)
}

fn size_path(dir: &Path) -> PathBuf {
    dir.with_added_extension("size")
}

/// For a folder that is about to change.
pub(super) fn forget_size(dir: &Path) {
    // It fails if no size was kept.
    let _ = fs::remove_file(size_path(dir));
}

struct Folder {
    dir: PathBuf,
    /// As a lease has it.
    name: String,
}

impl Folder {
    fn all(top: &Path) -> io::Result<Vec<Self>> {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut all = Vec::new();
        for shelf in list(top)?.iter().filter(|shelf| shelf.is_dir() && !shelf.ends_with(leases::FOLDER)) {
            let dirs = list(shelf)?.into_iter().filter(|dir| dir.is_dir() && !dir.is_symlink());
            all.extend(dirs.map(|dir| Self { name: format!("{}/{}", name(shelf), name(&dir)), dir }));
        }
        Ok(all)
    }

    /// An SDK has thousands of files, so a folder is measured only once after each change.
    fn bytes(&self, is_in_use: bool) -> u64 {
        let kept = fs::read_to_string(size_path(&self.dir)).ok().and_then(|text| text.parse().ok());
        kept.unwrap_or_else(|| {
            let is_settled = !is_in_use || self.dir.join(MARKER).exists();
            let files = WalkDir::new(&self.dir).into_iter().flatten().flat_map(|found| found.metadata());
            let bytes: u64 = files.filter(fs::Metadata::is_file).map(|file| file.len()).sum();
            if is_settled {
                // Without the file, it is only measured again.
                let _ = fs::write(size_path(&self.dir), bytes.to_string());
            }
            bytes
        })
    }

    fn is_doomed(&self) -> bool {
        self.dir.extension().is_some_and(|extension| extension == DOOMED)
    }

    fn last_used(&self) -> Option<SystemTime> {
        let file = fs::metadata(lock_path(&self.dir)).or_else(|_| fs::metadata(&self.dir));
        file.and_then(|file| file.modified()).ok()
    }

    /// Takes it out of the cache, unless a compiler that has outlived its run still works in it.
    fn doom(&self) -> io::Result<Option<PathBuf>> {
        let (lock, doomed) = (lock_path(&self.dir), self.dir.with_added_extension(DOOMED));
        if open_lock(&lock)?.try_lock().is_err() {
            return Ok(None);
        }
        fs::rename(&self.dir, &doomed)?;
        forget_size(&self.dir);
        fs::remove_file(lock).map(|()| Some(doomed))
    }
}

/// Gives how many bytes were removed. What running processes use stays, even if that is too much.
pub(super) fn trim(top: &Path, limit: u64) -> io::Result<u64> {
    let (left_over, folders): (Vec<_>, Vec<_>) = Folder::all(top)?.into_iter().partition(Folder::is_doomed);
    let mut doomed: Vec<_> = left_over.into_iter().map(|folder| folder.dir).collect();
    // Measuring and removing are slow, so other runs do not wait for either.
    let held = Leases::lock(top)?.held()?;
    let measured: Vec<_> = folders.iter().map(|it| (it, it.bytes(held.contains(&it.name)))).collect();
    let (total, mut freed) = (measured.iter().map(|(_, bytes)| bytes).sum::<u64>(), 0);
    if total > limit {
        let leases = Leases::lock(top)?;
        let held = leases.held()?;
        let unused = measured.iter().filter(|(folder, _)| !held.contains(&folder.name));
        for (folder, bytes) in unused.sorted_by_cached_key(|(folder, _)| folder.last_used()) {
            // One that cannot be moved, or that another run has just taken out, is passed over.
            if total - freed > limit
                && let Ok(Some(dir)) = folder.doom()
            {
                doomed.push(dir);
                freed += bytes;
            }
        }
    }
    // Another run may be removing the same, and the next one removes what is left.
    doomed.iter().for_each(|dir| _ = fs::remove_dir_all(dir));
    Ok(freed)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_size_has_a_unit() {
        let sizes = ["500M", "1.5 GiB", "2t", "0K", "20", "-1G", "lots"].map(parse_size);
        assert_eq!(sizes, [Some(500 << 20), Some(3 << 29), Some(2 << 40), Some(0), None, None, None]);
    }

    #[test]
    fn the_longest_unused_go_first_and_what_is_in_use_stays() {
        let top = tempfile::tempdir().unwrap();
        let shelf = top.path().join("builds");
        let date = |key: &str, seconds| {
            let lock = open_lock(&lock_path(&shelf.join(key))).unwrap();
            lock.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
            lock
        };
        let keys = ["leased", "locked", "old", "new", "used-again"];
        keys.iter().for_each(|key| crate::cache::write(&shelf.join(key).join("file"), [0; 100]).unwrap());
        leases::take(top.path(), "builds", "leased").unwrap();
        let [_, locked, ..] = [0, 1, 2, 3, 4].map(|at| date(keys[at], at as u64));
        locked.lock().unwrap();
        // The lease of a process that has ended.
        fs::write(top.path().join("leases/1-1"), "builds/old\n").unwrap();

        let left_under = |limit| {
            let freed = trim(top.path(), limit).unwrap();
            (freed, keys.iter().filter(|key| shelf.join(key).exists()).join(" "))
        };
        assert_eq!(left_under(500), (0, keys.join(" ")));
        assert_eq!(left_under(499), (100, "leased locked new used-again".to_owned()));
        assert_eq!(left_under(300), (100, "leased locked used-again".to_owned()));
        assert_eq!(left_under(0), (100, "leased locked".to_owned()));
        assert!(!list(&shelf).unwrap().iter().any(|path| path.to_string_lossy().contains("builds/old")));
    }
}
