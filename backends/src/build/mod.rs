//! Builds a variant in two cached steps: ggml, then the worker against it.

mod cmake;
mod library;
mod readback;

use std::collections::BTreeMap;
use std::env::consts::{EXE_SUFFIX, OS};
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use ggml_harness_matrices::{Isa, Variant};

use self::cmake::Project;
use self::library::{Libraries, Recipe, Record};
use crate::backend;
use crate::cache::{self, Entry};
use crate::context::Context;
use crate::job::{JobFailed, LOG};
use crate::source::Source;
use crate::worker::{self, Launch};

const WORKER_LISTS: &str = include_str!("../../cmake/worker.cmake");

/// What came of building a variant's ggml.
pub struct Build {
    pub outcome: Outcome,
    /// The level that it was built for; never `best`.
    pub isa: Isa,
    /// The C++ compiler's name and version.
    pub compiler: String,
    /// An earlier run did the work.
    pub cached: bool,
    pub log: PathBuf,
}

pub enum Outcome {
    /// The variant has no guard, and it built.
    Built(Box<Ggml>),
    /// The variant's guard stopped the build, as it must, with this error.
    Refused(String),
    /// The variant has a guard, and this happened instead of its refusal.
    Unguarded(String),
}

/// A finished build of ggml.
pub struct Ggml {
    /// Has `include` and `lib`, `CMakeCache.txt` and `compile_commands.json`.
    pub dir: PathBuf,
    libraries: Libraries,
    recipe: Recipe,
    variant: Variant,
}

pub struct Worker {
    pub launch: Launch,
    /// An earlier run did the work.
    pub cached: bool,
}

/// Builds ggml for `variant`, unless the cache has it. Without a guard, a failed build is an error.
pub fn ggml(context: &Context, source: &Source, variant: &Variant) -> Result<Build> {
    let recipe = Recipe::new(variant)?;
    let compiler = recipe.toolchain.cxx.identity.clone();
    let build = |outcome, cached, log| Build { outcome, isa: backend::isa(variant), compiler, cached, log };
    let entry = match library::build(context, source, variant, &recipe) {
        Ok(entry) => entry,
        Err(error) => {
            // A failure to install a tool says nothing about the guard.
            let failed = error.downcast_ref::<JobFailed>();
            let failed = failed.filter(|failed| failed.label == library::label(variant));
            let (Some(failed), Some(guard)) = (failed, &variant.guard) else {
                return Err(error);
            };
            let first = failed.first_error();
            let what = format!("the build failed, but not with `{guard}`: {first}");
            return Ok(build(Outcome::Unguarded(what), false, failed.log.clone()));
        }
    };
    let log = entry.dir.join(LOG);
    let outcome = match (entry.record, &variant.guard) {
        (Record::Refused(error), _) => Outcome::Refused(error),
        (Record::Built(_), Some(guard)) => {
            Outcome::Unguarded(format!("the build succeeded, but must fail with `{guard}`"))
        }
        (Record::Built(libraries), None) => {
            Outcome::Built(Box::new(Ggml { dir: entry.dir, libraries, recipe, variant: variant.clone() }))
        }
    };
    Ok(build(outcome, entry.cached, log))
}

impl Ggml {
    /// Compiles the worker against this build, unless the cache has it.
    ///
    /// It gets the variant's compiler and sanitizers, but not its flags: they are for the subject.
    pub fn worker(&self, context: &Context, deny_warnings: bool) -> Result<Worker> {
        let sources = worker::sources(&self.dir.join("include"))?;
        let flags = cmake::command_line(&self.libraries.sanitizer_flags);
        let options = [
            ("CMAKE_BUILD_TYPE", "Release".to_owned()),
            ("CMAKE_C_COMPILER", self.recipe.toolchain.c.for_cmake()),
            ("CMAKE_C_FLAGS", flags),
            ("HARNESS_GGML", cmake::cmake_path(&self.dir)),
            ("HARNESS_DENY_WARNINGS", deny_warnings.to_string()),
        ];
        let options = BTreeMap::from(options.map(|(name, value)| (name.to_owned(), value)));
        let key = cache::key(&(&options, &sources, WORKER_LISTS));
        let program = format!("worker{EXE_SUFFIX}");
        let entry = Entry::get_or_make(context, "workers", &key, |folder| {
            let label = format!("building the worker for {}", self.variant.name);
            let project = Project::new(context, folder, label)?;
            for (name, text) in &sources {
                cache::write(&project.source.join(name), text)?;
            }
            project.configure(WORKER_LISTS, &options)?;
            project.build("all")?;
            std::fs::rename(project.build.join(&program), folder.dir.join(&program))?;
            cache::remove(&project.build)
        })?;
        let lib = self.dir.join("lib");
        let plugins = self.libraries.plugins.iter();
        Ok(Worker {
            launch: Launch {
                program: entry.dir.join(program),
                launcher: Vec::new(),
                env: self.environment()?,
                plugins: plugins.map(|name| lib.join(name)).collect(),
            },
            cached: entry.cached,
        })
    }

    /// The variant's variables, and a library path on which no other ggml comes before this one.
    fn environment(&self) -> Result<Vec<(String, OsString)>> {
        let search = match OS {
            "windows" => "PATH",
            "macos" => "DYLD_LIBRARY_PATH",
            _ => "LD_LIBRARY_PATH",
        };
        let variables = self.variant.env.iter();
        let mut env: BTreeMap<_, OsString> = variables.map(|(k, v)| (k.clone(), v.into())).collect();
        let rest = env.remove(search).or_else(|| std::env::var_os(search));
        let rest = rest.iter().flat_map(std::env::split_paths);
        let folders = std::iter::once(self.dir.join("lib")).chain(rest);
        env.insert(search.to_owned(), std::env::join_paths(folders)?);
        Ok(env.into_iter().collect())
    }
}
