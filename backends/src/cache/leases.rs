//! Which folders of the cache the running processes use.
//!
//! Each process lists its folders in one file, and holds a lock that the system releases however it ends.
//! A lock for each folder would take more open files than a long run may have.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::{list, lock_path, open_lock};

pub(super) const FOLDER: &str = "leases";

/// While this lives, no process takes a lease or evicts.
pub(super) struct Leases {
    folder: PathBuf,
    _lock: File,
}

/// This process's lease on one cache.
struct Lease {
    list: File,
    names: BTreeSet<String>,
    _lock: File,
}

impl Leases {
    /// `top` is the folder of the shelves.
    pub fn lock(top: &Path) -> io::Result<Self> {
        let folder = top.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let lock = open_lock(&lock_path(&folder))?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }

    /// The folders in use, as `shelf/key`. The leases of processes that have ended are removed.
    pub fn held(&self) -> io::Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for path in list(&self.folder)?.iter().filter(|path| path.extension().is_none()) {
            if open_lock(&lock_path(path))?.try_lock().is_ok() {
                fs::remove_file(lock_path(path)).and_then(|()| fs::remove_file(path))?;
            } else {
                names.extend(fs::read_to_string(path)?.lines().map(str::to_owned));
            }
        }
        Ok(names)
    }

    fn start(&self) -> io::Result<Lease> {
        self.held()?;
        // Process ids repeat among containers that share a cache.
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let path = self.folder.join(format!("{}-{}", std::process::id(), now.as_nanos()));
        let (list, lock) = (File::create_new(&path)?, open_lock(&lock_path(&path))?);
        lock.lock()?;
        Ok(Lease { list, names: BTreeSet::new(), _lock: lock })
    }
}

/// Keeps a folder from eviction until this process ends, and dates its use by its lock file.
pub(super) fn take(top: &Path, shelf: &str, key: &str) -> io::Result<()> {
    static OWN: Mutex<BTreeMap<PathBuf, Lease>> = Mutex::new(BTreeMap::new());
    let (mut own, name) = (OWN.lock().unwrap_or_else(|error| error.into_inner()), format!("{shelf}/{key}"));
    if own.get(top).is_some_and(|lease| lease.names.contains(&name)) {
        return Ok(());
    }
    let leases = Leases::lock(top)?;
    let lease = match own.entry(top.to_owned()) {
        Entry::Occupied(started) => started.into_mut(),
        Entry::Vacant(vacant) => vacant.insert(leases.start()?),
    };
    writeln!(lease.list, "{name}")?;
    let dated = open_lock(&lock_path(&top.join(&name)));
    lease.names.insert(name);
    dated?.set_modified(SystemTime::now())
}
