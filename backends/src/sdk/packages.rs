//! Pinned packages from conda-forge and PyPI, installed into one folder of the cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ggml_harness_matrices::Platform;
use ggml_harness_vocabulary::{Failure, Result};
use xshell::cmd;

use crate::cache::{self, Cache, Entry};
use crate::context::Context;
use crate::job::{self, Job};
use crate::tools;

const SHELF: &str = "sdks";
const PREFIX: &str = "root";

pub(crate) struct Packages {
    pub name: &'static str,
    pub conda: &'static [&'static str],
    /// Wheels that hold libraries and headers, not Python.
    pub wheels: &'static [&'static str],
}

impl Packages {
    /// Why they are of no use on this machine.
    pub fn obstacle(&self) -> Option<String> {
        (Platform::host() != Some(Platform::LinuxX64))
            .then(|| format!("the pinned {} packages are for x86-64 Linux", self.name))
    }

    pub fn missing_installer(&self) -> Option<String> {
        let lack = |installer| format!("the pinned {} packages need {installer} on PATH", self.name);
        if conda().is_none() {
            return Some(lack("micromamba, mamba or conda"));
        }
        (!self.wheels.is_empty() && tools::python().is_none()).then(|| lack("Python with pip"))
    }

    /// Their folder, if they are installed.
    pub fn peek(&self, cache: &Cache) -> Option<PathBuf> {
        Some(cache.peek(SHELF, &self.key())?.join(PREFIX))
    }

    /// Their folder, after installing them if need be.
    pub fn provide(&self, context: &Context) -> Result<PathBuf> {
        let entry = Entry::get_or_make(context, SHELF, &self.key(), |folder| {
            if let Some(cause) = self.obstacle().or_else(|| self.missing_installer()) {
                return Err(Failure::Toolchain(cause));
            }
            let (specs, wheels, prefix) = (self.conda, self.wheels, folder.dir.join(PREFIX));
            let all = [specs, wheels].concat().join(" ");
            context.observer.note(&format!("installing {all} into {}", prefix.display()));
            let job = Job::start(context, folder, format!("installing {}", self.name))?;
            let (shell, conda) = (job::shell()?, conda().ok_or(Failure::toolchain("conda has gone"))?);
            let create = cmd!(shell, "{conda} create --yes --prefix {prefix}");
            job.run(create.args(["--override-channels", "--channel", "conda-forge"]).args(specs))?;
            if let Some(python) = tools::python().filter(|_| !wheels.is_empty()) {
                // Where `pip install` puts such files depends on the distribution.
                let saved = folder.dir.join("wheels");
                job.run(tools::pip(&shell, &python, "download").arg("--dest").arg(&saved).args(wheels))?;
                for wheel in fs::read_dir(&saved)? {
                    context.stop_if_cancelled()?;
                    unpack_data(&wheel?.path(), &prefix)?;
                }
                cache::remove(&saved)?;
            }
            Ok(())
        })?;
        Ok(entry.dir.join(PREFIX))
    }

    fn key(&self) -> String {
        format!("{}-{:.8}", self.name, cache::key(&(self.conda, self.wheels)))
    }
}

fn conda() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].iter().flat_map(which::which).next()
}

/// Writes out the files under the wheel's `NAME.data/data`.
fn unpack_data(wheel: &Path, prefix: &Path) -> Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(wheel)?).map_err(Failure::toolchain)?;
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).map_err(Failure::toolchain)?;
        let Some(name) = file.enclosed_name().filter(|_| file.is_file()) else { continue };
        let mut parts = name.iter().skip(1);
        if parts.next().is_some_and(|part| part == "data") {
            let path = prefix.join(parts.collect::<PathBuf>());
            // conda's files are hard links into its own cache, which must not be written through.
            cache::remove(&path)?;
            cache::write(&path, "")?;
            std::io::copy(&mut file, &mut File::create(path)?)?;
        }
    }
    Ok(())
}
