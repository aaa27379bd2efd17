//! Builds the worker against a ggml that the user has built, and chooses the plug-ins that it loads.

use std::path::{Path, PathBuf};

use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_vocabulary::{Result, bail};
use itertools::Itertools;

use super::cmake::{self, Variables, cmake_path};
use super::worker::{self, CompiledWorker};
use crate::binary::levels;
use crate::cache;
use crate::context::Context;
use crate::launch::{self, Files};
use crate::prebuilt::{Library, Prebuilt};
use crate::source::Source;
use crate::toolchain::Toolchain;
use crate::worker::{Hello, Launch, Linking, Rejection, backend_internals, hello, sources};

const STATIC: (&str, &str) = ("static.cmake", include_str!("../../cmake/static.cmake"));
/// Starts of the cache variables by which CMake finds the libraries that a static build needs.
const HINTS: [&str; 7] = ["OpenMP_", "Vulkan_", "OpenCL_", "BLAS_", "CUDAToolkit_", "CUDA_", "hip"];

/// What came of starting a variant of a finished build.
pub enum Started {
    Running(Box<Launch>, Hello),
    /// Why the backend cannot start on this machine, as when it lacks the driver.
    Unavailable(String),
}

impl Prebuilt {
    /// Compiles the worker, unless the cache has it, and starts it. `source` is this build, opened.
    pub fn start(&self, context: &Context, source: &Source, variant: &Variant) -> Result<Started> {
        let rpc_header = std::fs::read_to_string(source.root.join("include/ggml-rpc.h")).unwrap_or_default();
        if variant.backend == Backend::Rpc && !rpc_header.contains("ggml_backend_rpc_add_server") {
            return Ok(Started::Unavailable("this ggml cannot start an RPC server".to_owned()));
        }
        let toolchain = self.toolchain()?;
        let CompiledWorker { program, loopback, .. } = self.worker(context, source, variant, &toolchain)?;
        let linking = self.linking(source, variant, &toolchain);
        let is_own =
            |it: &&Library| it.backend() == Some(variant.backend.name()) && variant.backend != Backend::Cpu;
        let own = self.plugins.iter().find(is_own).map(|library| library.path.clone());
        let folders = [&self.base, &self.registry].into_iter().chain(&self.linked).map(Library::folder);
        let library_path: Vec<_> = folders.unique().map(Path::to_owned).collect();

        let mut cpus = self.cpu_plugins().into_iter().peekable();
        loop {
            let plugins = own.clone().into_iter().chain(cpus.next()).chain(loopback.clone()).collect();
            let files = Files { program: program.clone(), plugins, library_path: library_path.clone() };
            let launch =
                Launch { linking: Some(linking.clone().into()), ..launch::prepare(context, variant, files)? };
            let failed = match hello(&launch, &context.cancel) {
                Ok(hello) => return Ok(Started::Running(launch.into(), hello)),
                Err(failed) => failed,
            };
            let reason = match (failed.rejection, &failed.missing_library) {
                (Some(Rejection::Unsuited), _) if cpus.peek().is_some() => continue,
                (Some(Rejection::Declined), _) if own.is_some() => "its plug-in finds no driver".to_owned(),
                (Some(_), Some(library)) if own.is_some() => format!("this machine has no {library}"),
                _ => return Err(failed.into()),
            };
            return Ok(Started::Unavailable(reason));
        }
    }

    /// The highest level first, so that the first to suit the processor is the one that ggml would choose.
    fn cpu_plugins(&self) -> Vec<PathBuf> {
        let rank = |plugin: &&Library| levels::all().position(|(level, ..)| Some(level) == plugin.level());
        let plugins = self.plugins.iter().filter(|plugin| plugin.backend() == Some(Backend::Cpu.name()));
        plugins.sorted_by_key(rank).rev().map(|plugin| plugin.path.clone()).collect()
    }

    fn worker(
        &self,
        context: &Context,
        source: &Source,
        variant: &Variant,
        toolchain: &Toolchain,
    ) -> Result<CompiledWorker> {
        let include = source.root.join("include");
        let mut sources = sources(&include)?;
        sources.extend(self.tree.as_deref().and_then(backend_internals));
        sources.extend(self.base.is_archive.then(|| (STATIC.0, STATIC.1.to_owned())));
        // The user's folder changes under one path, so the key has what the worker takes from it.
        let mut taken: Vec<_> = cache::list(&include)?
            .into_iter()
            .filter(|file| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("gg")))
            .map(|file| std::fs::read_to_string(file).unwrap_or_default())
            .collect();
        taken.push(if self.base.is_archive { source.hash.clone() } else { format!("{:?}", source.version) });
        let compiled = worker::cached(
            context,
            variant,
            sources,
            &self.worker_options(source, variant, toolchain),
            &taken,
        )?;
        if self.base.is_archive && !compiled.cached && self.hash()? != source.hash {
            cache::remove(&compiled.program)?;
            bail!(Machine, "the build in {} changed while it was linked; run again", self.dir.display());
        }
        Ok(compiled)
    }

    /// Sanitizers, OpenMP and link-time optimisation need the compiler that made the libraries.
    fn toolchain(&self) -> Result<Toolchain> {
        let compiler = |name: &str| Some((name.to_owned(), cmake_path(&self.settings.path(name)?)));
        Toolchain::find(
            &["CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER"].into_iter().filter_map(compiler).collect(),
        )
    }

    fn worker_flags(&self) -> Vec<String> {
        [self.settings.sanitizer_flags(), self.host_settings().flags().collect()].concat()
    }

    /// What a program links with, for that library.
    fn linked_path(&self, library: &Library) -> String {
        let import = self.import_libraries.iter().find(|it| it.name == library.name && !library.is_archive);
        cmake_path(&import.unwrap_or(library).path)
    }

    /// The libraries of a static backend's own toolkit are left for the user to add.
    fn linking(&self, source: &Source, variant: &Variant, toolchain: &Toolchain) -> Linking {
        let backends = self.linked.iter().filter(|it| it.is_archive);
        let all = [&self.registry].into_iter().chain(backends).chain([&self.base]);
        let mut libraries = Vec::from_iter(all.map(|library| self.linked_path(library)));
        if self.base.is_archive {
            libraries.extend(["-lstdc++", "-pthread", "-ldl"].map(str::to_owned));
            let has_openmp =
                self.settings.switch("GGML_OPENMP_ENABLED").or(self.settings.switch("GGML_OPENMP"));
            libraries.extend((has_openmp != Some(false)).then(|| "-fopenmp".to_owned()));
        }
        worker::linking(
            variant,
            &toolchain.c,
            self.worker_flags(),
            &source.root,
            self.tree.as_deref(),
            libraries,
        )
    }

    fn worker_options(&self, source: &Source, variant: &Variant, toolchain: &Toolchain) -> Variables {
        let (flags, linked) = (self.worker_flags(), |library: &Library| self.linked_path(library));
        let mut own = vec![
            ("CMAKE_C_COMPILER", toolchain.c.for_cmake()),
            ("CMAKE_C_FLAGS", cmake::command_line(&flags)),
            ("HARNESS_GGML", cmake_path(&source.root)),
            ("ggml_path", linked(&self.registry)),
            ("ggml-base_path", linked(&self.base)),
        ];
        if !self.base.is_archive {
            own.extend(worker::leave_libraries_to_the_loader(variant));
            return worker::options(variant, &own);
        }
        own.extend([
            ("CMAKE_CXX_COMPILER", toolchain.cxx.for_cmake()),
            ("CMAKE_CXX_FLAGS", cmake::command_line(&flags)),
            ("HARNESS_BACKENDS", self.linked.iter().filter_map(Library::backend).join(";")),
            ("HARNESS_ARCHIVES", self.linked.iter().map(linked).join(";")),
        ]);
        let mut options = worker::options(variant, &own);
        let is_hint = |name: &str| HINTS.iter().any(|start| name.starts_with(start));
        let is_used = |name: &str| ["GGML_STATIC", "GGML_BLAS_VENDOR", "GGML_CPU_HBM"].contains(&name);
        let wanted = |name: &str| is_used(name) || is_hint(name) && self.settings.path(name).is_some();
        options.extend(self.settings.variables.clone().into_iter().filter(|(name, _)| wanted(name)));
        options
    }
}
