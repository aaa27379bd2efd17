//! A source archive, unpacked once for each content.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use ggml_harness_vocabulary::{Failure, Result, bail};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::host::Host;
use super::locate::MAX_DEPTH;
use super::tree::{self, Tree};
use crate::cache::{self, Entry};
use crate::context::Context;

const MAX_UNPACKED_GIB: u64 = 4;
const KINDS: &str = ".tar.gz, .tgz, .crate, .tar or .zip";

#[derive(Clone, Copy)]
pub(super) enum Format {
    Tar,
    TarGz,
    Zip,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Failure> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("tar") => Ok(Self::Tar),
            Some("gz" | "tgz" | "crate") => Ok(Self::TarGz),
            Some("zip") => Ok(Self::Zip),
            _ => bail!(Usage, "{} is not a {KINDS} archive; unpack it and give the folder", path.display()),
        }
    }
}

/// Returns the root of the ggml tree in the archive, and the project around it.
pub(super) fn open(context: &Context, path: &Path) -> Result<(PathBuf, Host)> {
    let name = path.display().to_string();
    let mut hash = Sha256::new();
    let hashed = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
    hashed.map_err(|cause| Failure::Usage(format!("cannot read {name}: {cause}")))?;
    let content = format!("{:x}", hash.finalize());
    extracted(context, &content, |into| extract(context, path, &name, into))
}

/// What `make` extracted for this content, now or in an earlier run.
pub(super) fn extracted(
    context: &Context,
    content: &str,
    make: impl FnOnce(&Path) -> Result<Host>,
) -> Result<(PathBuf, Host)> {
    let entry = Entry::get_or_make(context, "sources", &cache::key(&content), |folder| make(&folder.dir))?;
    Ok((entry.dir.join("ggml"), entry.value))
}

/// Puts the archive's ggml tree, and nothing else, in `into/ggml`. Messages call the archive `name`.
pub(super) fn extract(context: &Context, path: &Path, name: &str, into: &Path) -> Result<Host> {
    let unpacked = tempfile::tempdir_in(into)?;
    let file = BufReader::new(File::open(path)?);
    let unpacking = match Format::of(path)? {
        Format::Tar => untar(context, file, unpacked.path()),
        Format::TarGz => untar(context, MultiGzDecoder::new(file), unpacked.path()),
        Format::Zip => unzip(file, unpacked.path()),
    };
    context.stop_if_cancelled()?;
    if let Err(error) = unpacking {
        let blame =
            if error.kind() == io::ErrorKind::StorageFull { Failure::Machine } else { Failure::Usage };
        // The tar crate names the file, and keeps the reason in the error's sources.
        let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
        return Err(blame(format!("cannot unpack {name}: {}", causes.format(": "))));
    }
    let root = only_root(unpacked.path(), name)?;
    Tree::read(&root)?.write_over(&into.join("ggml"), &Tree::default())?;
    Ok(Host::read_copy(&root, unpacked.path(), Path::new("/")))
}

fn untar(context: &Context, bytes: impl Read, into: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(bytes);
    let mut size = 0;
    for entry in archive.entries()? {
        context.stop_if_cancelled().map_err(io::Error::other)?;
        let mut entry = entry?;
        size += u128::from(entry.size());
        check_size(size)?;
        // Folders are made as needed, so that a read-only one cannot block its own files.
        if !entry.header().entry_type().is_dir() && !entry.unpack_in(into)? {
            return Err(io::Error::other(format!("{} leads out of the archive", entry.path()?.display())));
        }
    }
    // gzip's checksum comes after the last entry.
    io::copy(&mut archive.into_inner().take(1 << 24), &mut io::sink())?;
    Ok(())
}

fn unzip(file: BufReader<File>, into: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    let mut size = 0;
    for index in 0..archive.len() {
        size += u128::from(archive.by_index_raw(index)?.size());
    }
    check_size(size)?;
    Ok(archive.extract(into)?)
}

fn check_size(bytes: u128) -> io::Result<()> {
    if bytes > u128::from(MAX_UNPACKED_GIB << 30) {
        return Err(io::Error::other(format!("it holds more than {MAX_UNPACKED_GIB} GiB")));
    }
    Ok(())
}

/// The ggml tree nearest the top.
fn only_root(unpacked: &Path, name: &str) -> Result<PathBuf, Failure> {
    let walk = WalkDir::new(unpacked).max_depth(MAX_DEPTH).sort_by_file_name().into_iter().flatten();
    let folders = walk.filter(|one| one.file_type().is_dir()).collect_vec();
    let roots = folders.iter().filter(|one| tree::is_root(one.path())).min_set_by_key(|one| one.depth());
    match roots[..] {
        [only] => Ok(only.path().to_owned()),
        [first, second, ..] => {
            let paths = [first.path(), second.path()];
            let [first, second] = paths.map(|path| path.strip_prefix(unpacked).unwrap_or(path).display());
            bail!(Usage, "{name} has ggml at both {first} and {second}; unpack it and give one folder")
        }
        [] if folders.iter().any(|one| tree::has_old_layout(one.path())) => Err(tree::too_old(name)),
        [] => bail!(Usage, "{name} is not ggml: no folder in it has include/ggml.h, CMakeLists.txt and src"),
    }
}
