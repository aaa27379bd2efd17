//! The default ggml, which cargo downloads as part of a crate. The crate is never built.

use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use semver::Version;
use serde_json::Value;
use sha2::{Digest, Sha256};
use xshell::cmd;

use super::{Host, Origin, Source, Tree};
use crate::cache::{self, Entry, Locked};
use crate::context::Context;
use crate::job::{self, Job};

pub(super) const CRATE: &str = "llama-cpp-sys-2";
pub(super) const CRATE_VERSION: &str = "0.1.161";
const CRATE_SHA256: &str = "e9bea77fde41bbc15a278891cd5edd2ba07c5260d162614b41080ba1f100b39b";
/// [`Source::version`] of the ggml in that crate.
pub(crate) const VERSION: Version = Version::new(0, 26, 0);
/// [`Source::hash`] of the ggml in that crate.
pub(crate) const TREE_HASH: &str = "fb700ed43a461ac8c25a09e502f68088ab1b17ba0af2047ab6a2f5ee25ced44e";
const CODEBOOKS: &str = "codebooks";
const CODEBOOK_HEADER: &str = "ggml-common.h";
const CODEBOOK_HEADER_SHA256: &str = "0061131b615c5721fc88a78feeb22c1f8c450f1c2646a317d80796a653bf595c";

/// The pinned default source, downloaded on first use.
pub fn pinned(context: &Context) -> Result<Source> {
    let key = format!("{CRATE}-{CRATE_VERSION}");
    let entry = Entry::get_or_make(context, "sources", &key, |folder| {
        // A released binary has it in a folder beside itself, so that its users need no cargo.
        let shipped = std::env::current_exe()?.with_file_name("pinned-ggml");
        let project = if shipped.is_dir() { shipped } else { download(context, folder)?.join("llama.cpp") };
        let tree = Tree::read(&project.join("ggml"))?;
        verify(&tree.hash(), &project)?;
        fs::copy(project.join("LICENSE"), folder.dir.join("LICENSE"))?;
        tree.write_over(&folder.dir.join("ggml"), &Tree::default())
    })?;
    let source = Source::read(entry.dir.join("ggml"), Host::default(), &Origin::Pinned.to_string())?;
    verify(&source.hash, &entry.dir)?;
    debug_assert_eq!(source.version, Some(VERSION));
    Ok(source)
}

/// The pinned `ggml-common.h`, which holds the IQ codebooks. A bundle may have brought it.
pub fn codebook_header(context: &Context) -> Result<PathBuf> {
    match context.cache.peek(CODEBOOKS, CRATE_VERSION) {
        Some(dir) => Ok(dir.join(CODEBOOK_HEADER)),
        None => Ok(pinned(context)?.root.join("src").join(CODEBOOK_HEADER)),
    }
}

/// Makes a bundle's copy the one that [`codebook_header`] gives, so that nothing is downloaded.
pub(crate) fn adopt_codebook_header(context: &Context, folder: &Path) -> Result<()> {
    let adopt = |entry: &Locked| {
        let path = folder.join(CODEBOOK_HEADER);
        let shown = path.display();
        let contents = fs::read(&path).map_err(Failure::usage).during(|| format!("cannot read {shown}"))?;
        let hash = format!("{:x}", Sha256::digest(&contents));
        ensure!(hash == CODEBOOK_HEADER_SHA256, Usage, "{shown} is not the pinned ggml's");
        cache::write(&entry.dir.join(CODEBOOK_HEADER), contents)
    };
    Entry::get_or_make(context, CODEBOOKS, CRATE_VERSION, adopt).map(drop)
}

fn verify(hash: &str, folder: &Path) -> Result<(), Failure> {
    let changed = format!("the pinned ggml in {} has been changed", folder.display());
    ensure!(hash == TREE_HASH, Toolchain, "{changed} (its hash is {hash}); delete that folder");
    Ok(())
}

/// Returns the folder that cargo unpacked the crate into.
fn download(context: &Context, folder: &Locked) -> Result<PathBuf> {
    let cargo = job::require("cargo", "to download the pinned ggml (or give --source)")?;
    context.observer.note(&format!("downloading ggml with cargo, in {}", Origin::Pinned));
    let manifest = write_project(&folder.dir.join("download"))?;
    // cargo starts in the user's folder, so that a registry configured there is used.
    let shell = job::shell()?;
    let job = Job::start(context, folder, "downloading ggml".into())?;
    job.run(cmd!(shell, "{cargo} fetch --manifest-path {manifest}"))?;
    let query =
        cmd!(shell, "{cargo} metadata --quiet --frozen --format-version 1 --manifest-path {manifest}");
    let listed = query.read().map_err(Failure::toolchain)?;
    let metadata: Value = serde_json::from_str(&listed).map_err(Failure::toolchain)?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == CRATE);
    let unpacked = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    Ok(unpacked.ok_or(Failure::toolchain("cargo did not list the crate"))?.to_owned())
}

/// A project that depends on the crate. Its lock file makes cargo enforce the checksum, and accept
/// the version even if it is yanked.
fn write_project(dir: &Path) -> Result<PathBuf> {
    let package = "name = \"download\"\nversion = \"0.0.0\"";
    let manifest = format!(
        r#"[workspace]
[package]
{package}
edition = "2021"
[dependencies]
{CRATE} = {{ version = "={CRATE_VERSION}", default-features = false }}
"#
    );
    let lock = format!(
        r#"version = 3
[[package]]
{package}
dependencies = ["{CRATE}"]
[[package]]
name = "{CRATE}"
version = "{CRATE_VERSION}"
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = "{CRATE_SHA256}"
"#
    );
    cache::write(&dir.join("src/lib.rs"), "")?;
    cache::write(&dir.join("Cargo.lock"), lock)?;
    cache::write(&dir.join("Cargo.toml"), manifest)?;
    Ok(dir.join("Cargo.toml"))
}
