//! Reads an archive or a folder into [`Contents`], within stated limits.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use ggml_harness_vocabulary::{Failure, Result, ensure, escape};
use tar::EntryType;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::contents::{Contents, Entry, Lost, check_count, plain_path};
use crate::context::Context;

/// Four times what GitHub takes for one packed asset.
const MOST_GIB: u64 = 8;
/// The tar crate holds a long name in memory, whatever its length, so headers get only this much.
const MOST_HEADER_BYTES: u64 = 1 << 20;

/// The error of a format's reader or of the disk. [`blamed`] decides whose fault it is.
type Unpacked<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// An archive's contents come without the one folder that wraps them.
pub fn open(context: &Context, path: &Path) -> Result<Contents> {
    let unwrapped = || -> Unpacked<Contents> {
        let mut contents = archive(context, path, tempfile::tempdir()?)?;
        contents.unwrap_top();
        Ok(contents)
    };
    let read = if path.is_dir() { folder(path) } else { unwrapped() };
    blamed(context, read, &format!("cannot read {}", path.display()))
}

/// Unpacks an archive into the empty folder `into`, and gives its links that lead outside, which are left out.
pub(crate) fn extract(context: &Context, path: &Path, name: &str, into: &Path) -> Result<Vec<String>> {
    let extracted = || -> Unpacked<Vec<String>> {
        // On the same disk, so that no file is written twice.
        let contents = archive(context, path, tempfile::tempdir_in(into.parent().unwrap_or(into))?)?;
        let mut escaping = Vec::new();
        for (name, entry) in &contents.entries {
            context.stop_if_cancelled()?;
            let target = if let Entry::Link(_) = entry { contents.resolve(name) } else { Ok(name.clone()) };
            match target.as_ref().map(|target| (target, contents.entries.get(target))) {
                Ok((_, Some(Entry::File(place)))) => fs::hard_link(place, into.join(name))?,
                Ok((target, _)) if target == name => fs::create_dir(into.join(name))?,
                Ok((target, _)) => link_folder(&into.join(target), &into.join(name))?,
                Err(Lost::Outside) => escaping.push(name.clone()),
                Err(Lost::Missing | Lost::Circle) => {}
            }
        }
        Ok(escaping)
    };
    blamed(context, extracted(), &format!("cannot unpack {name}"))
}

fn link_folder(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_dir(target, link);
}

fn blamed<T>(context: &Context, read: Unpacked<T>, what: &str) -> Result<T> {
    context.stop_if_cancelled()?;
    read.map_err(|error| {
        let is_full =
            error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::StorageFull);
        let blame = if is_full { Failure::Machine } else { Failure::Usage };
        blame(escape::line(&format!("{what}: {error}")))
    })
}

fn folder(root: &Path) -> Unpacked<Contents> {
    let mut contents = Contents::default();
    for found in WalkDir::new(root).min_depth(1) {
        let found = found?;
        let entry = match found.file_type() {
            kind if kind.is_dir() => Entry::Folder,
            kind if kind.is_file() => Entry::File(found.path().to_owned()),
            kind if kind.is_symlink() => Entry::Link(
                fs::read_link(found.path())?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            ),
            _ => return Err(format!("{} is a device, a pipe or a socket", found.path().display()).into()),
        };
        contents.add(&found.path().strip_prefix(root)?.to_string_lossy(), entry)?;
    }
    Ok(contents)
}

fn archive(context: &Context, path: &Path, store: TempDir) -> Unpacked<Contents> {
    let mut file = BufReader::new(File::open(path)?);
    let mut start = Vec::new();
    file.by_ref().take(262).read_to_end(&mut start)?;
    file.rewind()?;
    let store = Rc::new(store);
    let mut reader = Reader { context, store: store.path(), contents: Contents::default(), size: 0 };
    match &start[..] {
        // A conda package is a zip too, but of other archives.
        [b'P', b'K', ..] if path.extension().is_none_or(|e| e != "conda") => reader.zip(file)?,
        [0x1f, 0x8b, ..] => reader.tar(MultiGzDecoder::new(file))?,
        start if start.ends_with(b"ustar") => reader.tar(file)?,
        _ => return Err("it is not a .tar.gz, .tar or .zip archive; unpack it and give the folder".into()),
    }
    let mut contents = reader.contents;
    contents.stores.push(store);
    Ok(contents)
}

struct Reader<'a> {
    context: &'a Context,
    store: &'a Path,
    contents: Contents,
    size: u64,
}

/// Ends early once it has given what it is allowed.
struct Rationed<'a, R>(R, &'a std::cell::Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.by_ref().take(self.1.get()).read(buffer)?;
        self.1.set(self.1.get() - count as u64);
        Ok(count)
    }
}

impl Reader<'_> {
    fn reserve(&mut self, size: u64) -> Unpacked<()> {
        self.size = self.size.saturating_add(size);
        ensure!(self.size <= MOST_GIB << 30, Usage, "unpacked, it passes the limit of {MOST_GIB} GiB");
        Ok(())
    }

    fn keep(&mut self, name: &str, bytes: impl Read, size: u64) -> Unpacked<()> {
        self.context.stop_if_cancelled()?;
        let place = self.store.join(self.contents.entries.len().to_string());
        self.contents.add(name, Entry::File(place.clone()))?;
        let written = io::copy(&mut bytes.take(size + 1), &mut File::create(place)?)?;
        ensure!(written == size, Usage, "{name} does not have the size that its header states");
        Ok(())
    }

    fn tar(&mut self, bytes: impl Read) -> Unpacked<()> {
        let ration = MOST_HEADER_BYTES.into();
        let mut archive = tar::Archive::new(Rationed(bytes, &ration));
        for (count, entry) in archive.entries()?.enumerate() {
            // A folder may be listed again and again.
            check_count(count)?;
            let entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
            let size = entry.size();
            self.reserve(size)?;
            ration.set(size + MOST_HEADER_BYTES);
            match entry.header().entry_type() {
                EntryType::Directory => self.contents.add(&name, Entry::Folder)?,
                EntryType::Symlink => self.contents.add(&name, Entry::Link(target))?,
                EntryType::Link => {
                    let original = self.contents.entries.get(&plain_path(&target)?).cloned();
                    let missing = || format!("{name} is a hard link to {target}, which is not before it");
                    if let Some(Entry::File(place)) = &original {
                        self.reserve(place.metadata()?.len())?;
                    }
                    self.contents.add(&name, original.ok_or_else(missing)?)?;
                }
                EntryType::XGlobalHeader => {}
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.keep(&name, entry, size)?
                }
                _ => return Err(format!("{name} is a device or a pipe").into()),
            }
        }
        // gzip's checksum comes after the last entry.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        Ok(())
    }

    fn zip(&mut self, file: BufReader<File>) -> Unpacked<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        check_count(archive.len())?;
        self.contents.is_zip = true;
        for index in 0..archive.len() {
            self.reserve(archive.by_index_raw(index)?.size())?;
        }
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let (name, size) = (entry.name().to_owned(), entry.size());
            if entry.is_dir() {
                self.contents.add(&name, Entry::Folder)?;
            } else if entry.is_symlink() {
                self.contents.add(&name, Entry::Link(io::read_to_string(entry.take(4096))?))?;
            } else {
                self.keep(&name, entry, size)?;
            }
        }
        Ok(())
    }
}
