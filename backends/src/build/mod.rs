//! Builds a variant in two cached steps: ggml, then the worker against it.

mod cmake;
mod library;
mod prebuilt;
mod readback;
pub mod release;
mod variant;
mod workbench;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;

use ggml_harness_matrices::{Isa, Variant};
use ggml_harness_vocabulary::{Failure, Result, ensure};

pub(crate) use self::cmake::cmake_path;
use self::library::{Libraries, Recipe, Stored};
pub use self::prebuilt::Started;
pub(crate) use self::readback::{Configuration, truth};
pub use self::variant::{WorkerStep, build_and_summarise, build_variant};
pub use self::worker::BuiltWorker;

use crate::context::Context;
use crate::job::LOG;
use crate::sdk::Sdk;
use crate::source::{HostSettings, Source};
use crate::{backend, platform, prerequisites};

/// The compiler's libraries that a machine without the compiler may lack.
const MINGW_RUNTIME: [&str; 4] =
    ["libgcc_s_seh-1.dll", "libstdc++-6.dll", "libgomp-1.dll", "libwinpthread-1.dll"];
const LINUX_RUNTIME: [&str; 1] = ["libgomp.so.1"];

/// What came of building a variant's ggml.
pub struct Build {
    pub result: BuildResult,
    /// The level that it was built for; never `best`.
    pub isa: Isa,
    /// The names and versions of the C++ compiler and the SDK.
    pub compiler: String,
    /// An earlier run did the work.
    pub cached: bool,
    pub log: PathBuf,
}

pub enum BuildResult {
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
    /// What was built, with its edits. Its `isa` and `targets` are those that this machine chose.
    pub variant: Variant,
    /// The backend's toolkit, if it has one.
    pub sdk: Option<Sdk>,
    pub(crate) host_settings: HostSettings,
    libraries: Libraries,
    recipe: Recipe,
    /// As it was before the variant's edits.
    source: Source,
}

impl Ggml {
    /// The folder of every library, plug-ins included.
    pub fn lib(&self) -> PathBuf {
        self.dir.join("lib")
    }

    pub fn plugins(&self) -> Vec<PathBuf> {
        self.libraries.plugins.iter().map(|name| self.lib().join(name)).collect()
    }

    /// Every option that CMake was given. Some hold paths of this machine.
    pub fn options(&self) -> &BTreeMap<String, String> {
        &self.recipe.options
    }

    /// The libraries of the compiler that the build needs, and that a machine without it may lack.
    pub fn compiler_runtime(&self) -> Vec<PathBuf> {
        compiler_runtime(&self.variant, &self.recipe)
    }
}

fn compiler_runtime(variant: &Variant, recipe: &Recipe) -> Vec<PathBuf> {
    let names: &[&str] = match platform::os(variant) {
        "windows" => &MINGW_RUNTIME,
        "linux" if platform::cross(variant).is_none() => &LINUX_RUNTIME,
        _ => &[],
    };
    names.iter().filter_map(|name| recipe.toolchain.cxx.library(name)).collect()
}

/// Builds ggml for `variant`, unless the cache has it. Without a guard, a failed build is an error.
pub fn ggml(context: &Context, source: &Source, variant: &Variant) -> Result<Build> {
    let is_tree = source.bundle.is_none() && source.prebuilt.is_none();
    ensure!(is_tree, Usage, "{} has no source to build", source.description);
    let (isa, targets) = (backend::isa(variant), backend::targets(variant));
    let variant = &Variant { isa, targets, local_targets: false, ..variant.clone() };
    let edited = source.edited_for(variant)?;
    if let Some(lack) = prerequisites::missing_for_build(variant) {
        return Err(Failure::Toolchain(lack));
    }
    let sdk = backend::provide_sdk(context, variant, &edited.tree)?;
    let host_settings = source.host_settings(variant);
    let recipe = Recipe::new(variant, sdk.as_ref(), &host_settings)?;
    let mut compiler = recipe.toolchain.cxx.identity.clone();
    compiler.extend(sdk.iter().map(|sdk| format!(", and {} {}", sdk.name, sdk.version)));
    let build = |result, cached, log| Build { result, isa, compiler, cached, log };
    let entry = match library::build(context, &edited, variant, &recipe) {
        Ok(entry) => entry,
        // A failure to install a tool says nothing about the guard.
        Err(Failure::Job(failed))
            if let Some(guard) = &variant.guard
                && failed.label == library::label(variant) =>
        {
            let what = format!("the build failed, but not with `{guard}`: {}", failed.first_error());
            return Ok(build(BuildResult::Unguarded(what), false, failed.log));
        }
        Err(error) => return Err(error),
    };
    let log = entry.dir.join(LOG);
    let result = match (entry.value, &variant.guard) {
        (Stored::Refused(error), _) => BuildResult::Refused(error),
        (Stored::Built(_), Some(guard)) => {
            BuildResult::Unguarded(format!("the build succeeded, but must fail with `{guard}`"))
        }
        (Stored::Built(libraries), None) => {
            let (variant, source) = (variant.clone(), source.clone());
            let ggml = Ggml { dir: entry.dir, variant, sdk, host_settings, libraries, recipe, source };
            BuildResult::Built(Box::new(ggml))
        }
    };
    Ok(build(result, entry.cached, log))
}
