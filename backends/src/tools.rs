//! CMake and ninja: the user's own if they are recent enough, or else a pinned copy in the cache.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ggml_harness_vocabulary::{Result, bail};
use itertools::Itertools;
use xshell::{Cmd, Shell, cmd};

use crate::cache::{Cache, Entry};
use crate::context::Context;
use crate::job::{self, Job};
use crate::sdk;

const SHELF: &str = "tools";

pub struct Tool {
    /// The name of both the program and its PyPI package.
    pub name: &'static str,
    oldest: (u32, u32),
    pub pinned: &'static str,
    /// Where the package keeps the program itself, which needs no Python to start.
    folder: &'static str,
}

pub const CMAKE: Tool = Tool { name: "cmake", oldest: (3, 19), pinned: "4.3.4", folder: "cmake/data/bin" };

pub const NINJA: Tool = Tool { name: "ninja", oldest: (1, 10), pinned: "1.13.0", folder: "bin" };

pub struct Found {
    pub path: PathBuf,
    pub version: String,
}

impl Tool {
    /// Looks on PATH, then in the cache. Installs nothing.
    pub fn find(&self, cache: &Cache) -> Option<Found> {
        let on_path = which::which(self.name).ok();
        let installed = || Some(self.program_in(&cache.peek(SHELF, &self.key())?));
        on_path.and_then(|path| self.inspect(path)).or_else(|| self.inspect(installed()?))
    }

    /// The program's path, after installing it if need be.
    pub fn provide(&self, context: &Context) -> Result<PathBuf> {
        if let Some(found) = self.find(&context.cache) {
            return Ok(found.path);
        }
        let (name, pinned, (major, minor)) = (self.name, self.pinned, self.oldest);
        let lack = format!("{name} {major}.{minor} or newer is not on PATH");
        let entry = Entry::get_or_make(context, SHELF, &self.key(), |folder| {
            let Some(python) = python() else {
                bail!(Toolchain, "{lack}; install it, or Python with pip to fetch it")
            };
            let target = folder.dir.join("package");
            let place = folder.dir.display();
            context.observer.note(&format!("{lack}: installing {name} {pinned} with pip into {place}"));
            let (shell, job) = (job::shell()?, Job::start(context, folder, format!("installing {name}"))?);
            let pip = pip(&shell, &python, "install").args(["--no-user", "--no-compile", "--no-cache-dir"]);
            job.run(pip.arg("--target").arg(target).arg(format!("{name}=={pinned}"))).map(drop)
        })?;
        Ok(self.program_in(&entry.dir))
    }

    fn key(&self) -> String {
        format!("{}-{}-{OS}-{ARCH}", self.name, self.pinned)
    }

    fn program_in(&self, entry: &Path) -> PathBuf {
        entry.join("package").join(self.folder).join(format!("{}{EXE_SUFFIX}", self.name))
    }

    fn inspect(&self, path: PathBuf) -> Option<Found> {
        let version = sdk::ask(&path, "--version", r"(?:^|\s)([0-9]\S*)")?;
        let numbers: (u32, u32) = version.split('.').map_while(|part| part.parse().ok()).next_tuple()?;
        (numbers >= self.oldest).then_some(Found { path, version })
    }
}

/// A Python that has pip. It is looked for once, since pip is slow to start.
pub fn python() -> Option<PathBuf> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let shell = Shell::new().ok()?;
        let mut candidates = ["python3", "python", "py"].into_iter().flat_map(which::which);
        candidates.find(|python| cmd!(shell, "{python} -m pip --version").ignore_stderr().read().is_ok())
    });
    FOUND.clone()
}

/// A pip command that takes only the wheels that it is told to, and asks nothing.
pub(crate) fn pip<'a>(shell: &'a Shell, python: &Path, verb: &str) -> Cmd<'a> {
    let pip = cmd!(shell, "{python} -m pip {verb} --no-input --no-deps --only-binary :all:");
    pip.env("PIP_REQUIRE_VIRTUALENV", "0")
}

/// ccache or sccache, if one is on PATH.
pub fn compiler_cache() -> Option<PathBuf> {
    ["ccache", "sccache"].iter().flat_map(which::which).next()
}
