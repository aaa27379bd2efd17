//! The cache folder. An entry is made once, under a lock, and never changes after its marker appears.
//!
//! - `builds` has libraries, headers and the log, or a guard's refusal. Failed builds are not cached.
//! - `workers` has the worker of each build, and `workbenches` the objects last built from each source folder.
//! - `sources` and `git` have downloaded and unpacked trees, and `tools` and `sdks` what was installed to build them.
//! - `codebooks` has the IQ tables that a bundle brought.
//! - `scratch` has the software devices' compiled kernels, and wine's prefix.
//! - `leases` says what each running process uses.

mod eviction;
mod leases;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ggml_harness_vocabulary::{During, Failure, Result};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::context::Context;

/// The layout's version. Another version has its own subfolder, so the two never meet.
const FORMAT: &str = "v1";
const MARKER: &str = "complete.json";
const SIZE_VARIABLE: &str = "GGML_HARNESS_CACHE_SIZE";

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    most_bytes: u64,
}

impl Cache {
    /// `GGML_HARNESS_CACHE`, or else a folder in the user's cache directory. Nothing is created yet.
    pub fn from_env() -> Result<Self> {
        let chosen = std::env::var_os("GGML_HARNESS_CACHE").filter(|path| !path.is_empty());
        let default = || Some(dirs::cache_dir()?.join("ggml-harness"));
        let homeless = || Failure::usage("this user has no cache directory; set GGML_HARNESS_CACHE");
        let root = std::path::absolute(chosen.map(PathBuf::from).or_else(default).ok_or_else(homeless)?)?;
        let Some(size) = std::env::var_os(SIZE_VARIABLE).filter(|size| !size.is_empty()) else {
            return Ok(Self::at(root));
        };
        let size = size.to_string_lossy();
        let refusal =
            || Failure::Usage(format!("{SIZE_VARIABLE} must be a size such as 500M or 40G, not `{size}`"));
        Ok(Self { root, most_bytes: eviction::parse_size(&size).ok_or_else(refusal)? })
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, most_bytes: eviction::DEFAULT_BYTES }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder of the shelves.
    fn top(&self) -> PathBuf {
        self.root.join(FORMAT)
    }

    /// Keeps a folder from eviction until this process ends.
    fn lease(&self, shelf: &str, key: &str) {
        // A cache that is read-only takes no lease, and loses nothing either.
        let _ = leases::take(&self.top(), shelf, key);
    }

    /// The shelf and the key of the folder that a real path is in.
    fn place_of<'a>(&self, path: &'a Path) -> Option<(&'a str, &'a str)> {
        let inner = path.strip_prefix(dunce::canonicalize(self.top()).ok()?).ok()?;
        inner.iter().map_while(|part| part.to_str()).next_tuple()
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.place_of(path).is_some()
    }

    /// For a path that the user gave, which may be in the cache.
    pub(crate) fn keep(&self, path: &Path) {
        self.place_of(path).inspect(|(shelf, key)| self.lease(shelf, key));
    }

    /// The real path of an entry, since a symbolic link in it can make ninja reconfigure for ever.
    fn path(&self, shelf: &str, key: &str) -> Result<PathBuf> {
        let folder = self.top().join(shelf);
        let real = fs::create_dir_all(&folder).and_then(|()| dunce::canonicalize(&folder));
        self.lease(shelf, key);
        let root = self.root.display();
        let advice = || format!("cannot use the cache folder {root}; GGML_HARNESS_CACHE moves it");
        Ok(real.during(advice)?.join(key))
    }

    /// A folder that another program keeps its own state in, such as compiled kernels.
    pub(crate) fn scratch(&self, name: &str) -> Result<PathBuf> {
        let dir = self.path("scratch", name)?;
        eviction::forget_size(&dir);
        Ok(fs::create_dir_all(&dir).map(|()| dir)?)
    }

    /// The folder of an entry, if it is complete.
    pub(crate) fn peek(&self, shelf: &str, key: &str) -> Option<PathBuf> {
        let dir = Some(self.top().join(shelf).join(key)).filter(|dir| dir.exists())?;
        self.lease(shelf, key);
        Entry::<serde::de::IgnoredAny>::read(&dir).map(|entry| entry.dir)
    }
}

/// Evicts if the cache has grown too large. The run can go on whether or not that succeeds.
fn trim(Context { cache, observer, .. }: &Context) {
    let limit = format!("the cache under {} MiB ({SIZE_VARIABLE})", cache.most_bytes >> 20);
    match eviction::trim(&cache.top(), cache.most_bytes) {
        Ok(0) => {}
        Ok(freed) => observer.note(&format!("removed {} MiB to keep {limit}", freed.div_ceil(1 << 20))),
        Err(cause) => observer.note(&format!("cannot keep {limit}: {cause}")),
    }
}

fn lock_path(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

/// A short name for everything that a result depends on.
pub(crate) fn key(inputs: &impl Serialize) -> String {
    let json = serde_json::to_vec(inputs).expect("a key is made of plain data");
    format!("{:x}", Sha256::digest(json))[..20].to_owned()
}

/// A folder of the cache that no other run touches while this value lives.
pub(crate) struct Locked {
    pub dir: PathBuf,
    lock: File,
}

impl Locked {
    pub fn acquire(context: &Context, shelf: &str, key: &str) -> Result<Self> {
        let dir = context.cache.path(shelf, key)?;
        let path = lock_path(&dir);
        let cannot = || format!("cannot lock {}", path.display());
        let lock = open_lock(&path).during(cannot)?;
        for attempt in 0u64.. {
            context.stop_if_cancelled()?;
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(cause)) => return Err(cause).during(cannot),
                Err(TryLockError::WouldBlock) if attempt == 0 => {
                    let note = format!("waiting for another run that is using {}", dir.display());
                    context.observer.note(&note);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
        eviction::forget_size(&dir);
        fs::create_dir_all(&dir).during(cannot)?;
        Ok(Self { dir, lock })
    }

    /// A handle for a child to inherit. If this process is killed, the lock lasts as long as the child.
    pub fn share(&self) -> io::Result<File> {
        self.lock.try_clone()
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough when a daemon has inherited a shared handle.
        let _ = self.lock.unlock();
    }
}

pub(crate) struct Entry<T> {
    pub dir: PathBuf,
    pub value: T,
    /// An earlier run made it.
    pub cached: bool,
}

#[derive(Serialize, Deserialize)]
struct Marker<T> {
    #[serde(rename = "record")]
    value: T,
    /// Every file's size, so that an entry which a cleaner has thinned out is made again.
    sizes: BTreeMap<PathBuf, u64>,
}

impl<T: DeserializeOwned> Entry<T> {
    fn read(dir: &Path) -> Option<Self> {
        let marker: Marker<T> = serde_json::from_slice(&fs::read(dir.join(MARKER)).ok()?).ok()?;
        let intact = |(file, size): (&PathBuf, &u64)| {
            fs::metadata(dir.join(file)).is_ok_and(|found| found.len() == *size)
        };
        let is_whole = marker.sizes.iter().all(intact);
        is_whole.then(|| Self { dir: dir.to_owned(), value: marker.value, cached: true })
    }

    /// Returns the entry, after calling `make` on an empty folder if there is no complete one.
    pub fn get_or_make(
        context: &Context,
        shelf: &str,
        key: &str,
        make: impl FnOnce(&Locked) -> Result<T>,
    ) -> Result<Self>
    where
        T: Serialize,
    {
        if let Some(entry) = Self::read(&context.cache.path(shelf, key)?) {
            return Ok(entry);
        }
        let locked = Locked::acquire(context, shelf, key)?;
        let dir = locked.dir.clone();
        if let Some(entry) = Self::read(&dir) {
            return Ok(entry);
        }
        // The marker goes first, in case this run is killed half way.
        remove(&dir.join(MARKER))?;
        remove(&dir)?;
        fs::create_dir(&dir)?;
        let value = make(&locked)?;
        seal(&dir, &value).during(|| format!("cannot complete the cache entry {}", dir.display()))?;
        drop(locked);
        trim(context);
        Ok(Self { dir, value, cached: false })
    }
}

fn seal(dir: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut sizes = BTreeMap::new();
    for found in WalkDir::new(dir) {
        let found = found?;
        if found.file_type().is_file() {
            let name = found.path().strip_prefix(dir).map_err(io::Error::other)?.to_owned();
            sizes.insert(name, found.metadata()?.len());
        }
    }
    let draft = dir.join(MARKER).with_extension("draft");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(&Marker { value, sizes })?)?;
    file.sync_all()?;
    drop(file);
    fs::rename(draft, dir.join(MARKER))
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.during(|| format!("cannot remove {}", path.display()))
}

/// The paths in a folder, in order.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map_ok(|file| file.path()).process_results(|paths| paths.sorted().collect())
}

/// Writes a file, and the folders that lead to it.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, contents));
    written.during(|| format!("cannot write {}", path.display()))
}
