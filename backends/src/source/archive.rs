//! A source archive, unpacked once for each content.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{Failure, Result, bail, ensure, escape};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::host::Host;
use super::locate::MAX_DEPTH;
use super::tree::{self, Tree};
use crate::cache::{self, Entry};
use crate::context::Context;
use crate::unpack;

const KINDS: &str = ".tar.gz, .tgz, .crate, .tar or .zip";

pub(super) fn check_name(path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_archive = matches!(extension.to_str(), Some("tar" | "gz" | "tgz" | "crate" | "zip"));
    ensure!(is_archive, Usage, "{} is not a {KINDS} archive; unpack it and give the folder", path.display());
    Ok(())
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
    let escaping = unpack::extract(context, path, name, unpacked.path())?;
    let root = only_root(unpacked.path(), name)?;
    if let Some(link) = escaping.iter().find(|link| tree::is_input(&root, &unpacked.path().join(link))) {
        bail!(Usage, "in {name}, {} is a link that leads outside the archive", escape::line(link));
    }
    let tree = Tree::read(&root).map_err(|failure| failure.during(format!("in {name}")))?;
    tree.write_over(&into.join("ggml"), &Tree::default())?;
    Ok(Host::read_copy(&root, unpacked.path(), Path::new("/")))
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
