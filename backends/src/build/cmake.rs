//! Configuring and building one CMake project with ninja, in a controlled environment.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;
use xshell::{Cmd, Shell, cmd};

use crate::cache::{self, Locked};
use crate::context::Context;
use crate::job::{self, Job};
use crate::toolchain::Toolchain;
use crate::tools::{CMAKE, NINJA};

/// CMake's cache variables, by name.
pub(super) type Variables = BTreeMap<String, String>;

/// The project in `folder/project`, built in `folder/build`.
pub(super) struct Project<'a> {
    pub source: PathBuf,
    pub build: PathBuf,
    pub job: Job<'a>,
    /// Variables for CMake and the compilers.
    pub env: &'a [(&'static str, String)],
    folder: &'a Path,
    shell: Shell,
    cmake: PathBuf,
    ninja: PathBuf,
}

impl<'a> Project<'a> {
    pub fn new(context: &'a Context, folder: &'a Locked, label: String) -> Result<Self> {
        // CMake asks the linker for its version, which removes any `a.out` in the current folder.
        let shell = job::shell()?;
        shell.change_dir(&folder.dir);
        Ok(Self {
            source: folder.dir.join("project"),
            build: folder.dir.join("build"),
            env: &[],
            folder: &folder.dir,
            shell,
            cmake: CMAKE.provide(context)?,
            ninja: NINJA.provide(context)?,
            job: Job::start(context, folder, label)?,
        })
    }

    /// Configures from nothing, so that no old default survives, and returns what CMake printed.
    /// Objects are kept, and ninja rebuilds those whose command has changed.
    pub fn configure(&self, options: &Variables) -> Result<String> {
        let (cmake, source, build) = (&self.cmake, &self.source, &self.build);
        cache::remove(&build.join("CMakeCache.txt"))?;
        cache::remove(&build.join("CMakeFiles"))?;
        let ninja = cmake_path(&self.ninja);
        // CMake takes one pair of single quotes off a value, so a value's own must be inside another.
        let options = options.iter().map(|(name, value)| format!("-D{name}='{value}'"));
        let configure = cmd!(self.shell, "{cmake} -S {source} -B {build} -G Ninja");
        self.run(configure.arg(format!("-DCMAKE_MAKE_PROGRAM={ninja}")).args(options))
    }

    pub fn build(&self, target: &str) -> Result<()> {
        let (ninja, build) = (&self.ninja, &self.build);
        let jobs = std::env::var("CMAKE_BUILD_PARALLEL_LEVEL").ok().and_then(|jobs| jobs.parse().ok());
        let jobs = jobs.unwrap_or_else(crate::cpu::cores).to_string();
        self.run(cmd!(self.shell, "{ninja} -C {build} -j {jobs} {target}")).map(drop)
    }

    fn run(&self, command: Cmd) -> Result<String> {
        // The Vulkan backend configures a project of its own, which looks for ninja on PATH.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::split_paths(&path).chain(self.ninja.parent().map(Path::to_owned));
        let inherited = std::env::vars_os().map(|(name, _)| name);
        let command = inherited
            .filter(|name| name.to_str().is_some_and(Toolchain::must_clear))
            .fold(command, Cmd::env_remove)
            // ggml asks git for its commit, and must not find a repository around the cache.
            .env("GIT_CEILING_DIRECTORIES", self.folder)
            .env("PATH", std::env::join_paths(path).map_err(Failure::machine)?)
            .envs(self.env.iter().cloned())
            // MSVC's debug server ends with the job, so no other build may share it.
            .env("_MSPDBSRV_ENDPOINT_", cache::key(&self.folder))
            .env("NINJA_STATUS", "[%f/%t] ")
            .env("LC_ALL", "C");
        self.job.compile(command)
    }
}

pub(crate) fn cmake_path(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Flags as the command-line text that `CMAKE_C_FLAGS` holds. Each stays one argument.
pub(super) fn command_line(flags: &[String]) -> String {
    flags.iter().map(|flag| quote(flag)).join(" ")
}

fn quote(flag: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+/.,:@".contains(c);
    if flag.chars().all(is_plain) {
        flag.to_owned()
    } else if cfg!(windows) {
        format!("\"{}\"", flag.replace('"', "\\\""))
    } else {
        format!("'{}'", flag.replace('\'', r"'\''"))
    }
}
