//! Builds the worker against a finished ggml, and gathers all that it loads.

use std::path::{Path, PathBuf};

use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_vocabulary::{Result, bail};

use super::cmake::{self, Project, Variables};
use super::{BuildResult, Ggml};
use crate::backend::owned;
use crate::cache::{self, Entry};
use crate::context::Context;
use crate::launch::{self, Files};
use crate::platform;
use crate::toolchain::Compiler;
use crate::worker::{self, Launch, Linking};

const LISTS: &str = include_str!("../../cmake/worker.cmake");
const LOOPBACK_SOURCE: (&str, &str) = ("loopback/rpc.c", include_str!("../../loopback/rpc.c"));
const LAVAPIPE_SOURCE: (&str, &str) = ("lavapipe/sleep.c", include_str!("../../worker/lavapipe/sleep.c"));
const LOOPBACK: &str = "loopback.plugin";

pub struct BuiltWorker {
    pub launch: Launch,
    /// An earlier run did the work.
    pub cached: bool,
}

pub(super) struct CompiledWorker {
    pub program: PathBuf,
    /// The plug-in that serves an RPC variant.
    pub loopback: Option<PathBuf>,
    pub cached: bool,
}

impl Ggml {
    /// Compiles the worker against this build, unless the cache has it.
    ///
    /// It gets the variant's compiler and sanitizers, and the project's definitions, but not the variant's
    /// flags: they are for the subject.
    /// It loads the CPU backend beside any other.
    pub fn worker(&self, context: &Context, deny_warnings: bool) -> Result<BuiltWorker> {
        let (files, cached) = self.worker_files(context, deny_warnings)?;
        let lib = self.lib().display().to_string();
        let libraries = [format!("-L{lib}"), "-lggml".to_owned(), "-lggml-base".to_owned()];
        let internals = Some(self.source.root.as_path());
        let linking = linking(
            &self.variant,
            &self.recipe.toolchain.c,
            self.worker_flags(),
            &self.dir,
            internals,
            libraries.into(),
        );
        let launch =
            Launch { linking: Some(linking.into()), ..launch::prepare(context, &self.variant, files)? };
        Ok(BuiltWorker { launch, cached })
    }

    fn worker_flags(&self) -> Vec<String> {
        self.libraries.sanitizer_flags.iter().cloned().chain(self.host_settings.flags()).collect()
    }

    /// Also gives whether an earlier run did the work.
    pub(crate) fn worker_files(&self, context: &Context, deny_warnings: bool) -> Result<(Files, bool)> {
        let mut sources = worker::sources(&self.dir.join("include"))?;
        sources.extend(worker::backend_internals(&self.source.root));
        let options = [
            ("CMAKE_C_COMPILER", self.recipe.toolchain.c.for_cmake()),
            ("CMAKE_C_FLAGS", cmake::command_line(&self.worker_flags())),
            ("HARNESS_GGML", cmake::cmake_path(&self.dir)),
            ("HARNESS_DENY_WARNINGS", deny_warnings.to_string()),
        ];
        let options = self::options(&self.variant, &options);
        let CompiledWorker { program, loopback, cached } =
            cached(context, &self.variant, sources, &options, &[])?;

        let (cpu_plugins, cpu_cached) = self.cpu_plugins(context)?;
        let mut library_path = vec![self.lib()];
        library_path.extend(self.sdk.iter().flat_map(|sdk| sdk.library_path.clone()));
        if platform::os(&self.variant) == "windows" {
            library_path
                .extend(self.compiler_runtime().iter().filter_map(|file| Some(file.parent()?.to_owned())));
            library_path.dedup();
        }
        let plugins = self.plugins().into_iter().chain(cpu_plugins).chain(loopback).collect();
        Ok((Files { program, plugins, library_path }, cached && cpu_cached))
    }

    /// The CPU plug-in for a build that has none. It comes from the build of a plain CPU variant.
    fn cpu_plugins(&self, context: &Context) -> Result<(Vec<PathBuf>, bool)> {
        let Variant { name, backend, platform, isa, flags, .. } = self.variant.clone();
        if backend == Backend::Cpu || super::readback::truth(&self.options()["GGML_CPU"]) != Some(false) {
            return Ok((Vec::new(), true));
        }
        let cpu =
            Variant { platform, isa, flags, ..Variant::new(&format!("the CPU for {name}"), Backend::Cpu) };
        let (build, level) = (super::ggml(context, &self.source, &cpu)?, isa.name());
        match build.result {
            BuildResult::Built(ggml) if !ggml.plugins().is_empty() => Ok((ggml.plugins(), build.cached)),
            _ => bail!(Toolchain, "`{name}` needs the CPU backend as a plug-in, which `isa: {level}` is not"),
        }
    }
}

/// Compiles the worker, unless the cache has it. `taken` is all else that it depends on.
pub(super) fn cached(
    context: &Context,
    variant: &Variant,
    mut sources: Vec<(&'static str, String)>,
    options: &Variables,
    taken: &[String],
) -> Result<CompiledWorker> {
    let program = if platform::os(variant) == "windows" { "worker.exe" } else { "worker" };
    let loopback = (variant.backend == Backend::Rpc).then_some(LOOPBACK);
    sources.extend(loopback.map(|_| (LOOPBACK_SOURCE.0, LOOPBACK_SOURCE.1.to_owned())));
    if variant.backend == Backend::Vulkan && variant.software && platform::os(variant) == "linux" {
        sources.push((LAVAPIPE_SOURCE.0, LAVAPIPE_SOURCE.1.to_owned()));
    }
    let key = cache::key(&(options, &sources, LISTS, taken));
    let entry = Entry::get_or_make(context, "workers", &key, |folder| {
        let project = Project::new(context, folder, format!("building the worker for {}", variant.name))?;
        compile(&project, &sources, options)?;
        for name in std::iter::once(program).chain(loopback) {
            std::fs::rename(project.build.join(name), folder.dir.join(name))?;
        }
        cache::remove(&project.build)
    })?;
    let loopback = loopback.map(|name| entry.dir.join(name));
    Ok(CompiledWorker { program: entry.dir.join(program), loopback, cached: entry.cached })
}

/// `headers` has `include`, and `tree` has `src`.
pub(super) fn linking(
    variant: &Variant,
    compiler: &Compiler,
    flags: Vec<String>,
    headers: &Path,
    tree: Option<&Path>,
    libraries: Vec<String>,
) -> Linking {
    let folders = [Some(headers.join("include")), tree.map(|tree| tree.join("src"))];
    let includes = folders.into_iter().flatten().map(|folder| format!("-I{}", folder.display()));
    let before = compiler.for_cmake().split(';').map(str::to_owned).chain(flags).chain(includes).collect();
    let lenient = leave_libraries_to_the_loader(variant).map(|(_, flag)| flag);
    Linking { before, after: libraries.into_iter().chain(["-lm".to_owned()]).chain(lenient).collect() }
}

/// The option by which the linker does not look for what ggml's shared libraries need in their turn.
pub(super) fn leave_libraries_to_the_loader(variant: &Variant) -> Option<(&'static str, String)> {
    let flag = "-Wl,--allow-shlib-undefined";
    (platform::os(variant) == "linux").then(|| ("CMAKE_EXE_LINKER_FLAGS", flag.to_owned()))
}

/// `own`, with the options that every worker of the variant is built with.
pub(super) fn options(variant: &Variant, own: &[(&'static str, String)]) -> Variables {
    let release = [("CMAKE_BUILD_TYPE", "Release".to_owned())];
    owned([&release, own, &platform::system_options(variant)].concat()).into_iter().collect()
}

pub(super) fn compile(project: &Project, sources: &[(&str, String)], options: &Variables) -> Result<()> {
    sources.iter().try_for_each(|(name, text)| cache::write(&project.source.join(name), text))?;
    cache::write(&project.source.join("CMakeLists.txt"), LISTS)?;
    project.configure(options)?;
    project.build("all")
}
