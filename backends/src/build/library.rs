//! Builds ggml itself.
//!
//! The compiler works in a *workbench*, which belongs to a recipe and holds a copy of the last
//! source built with it, so an edit recompiles only what it touches. The results are then copied to
//! an entry that belongs to the recipe and the content, and that never changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cmake::{self, Project};
use super::readback::{self, Configuration};
use super::workbench;
use crate::backend::{self, Options};
use crate::cache::{self, Entry};
use crate::context::Context;
use crate::sdk::Sdk;
use crate::source::{HostSettings, Source, Tree};
use crate::toolchain::Toolchain;
use crate::tools;

const LISTS: &str = include_str!("../../cmake/ggml.cmake");

/// All that a build depends on, apart from the source.
#[derive(Serialize)]
pub(super) struct Recipe {
    pub options: BTreeMap<String, String>,
    pub toolchain: Toolchain,
    sdk_version: Option<String>,
    env: Options,
    /// What the compiler makes of this processor, where the build depends on that.
    processor: Option<String>,
    lists: String,
}

impl Recipe {
    pub fn new(variant: &Variant, sdk: Option<&Sdk>, host: &HostSettings) -> Result<Self> {
        let mut options = backend::options(variant);
        options.extend(host.options.clone());
        for (name, value) in sdk.iter().flat_map(|sdk| &sdk.options) {
            options.entry((*name).to_owned()).or_insert_with(|| value.clone());
        }
        let toolchain = Toolchain::find(&options)?;
        let is_native = readback::truth(&options["GGML_NATIVE"]) != Some(false)
            || variant.flags.iter().any(|flag| flag.ends_with("=native"))
            || variant.options.values().any(|v| v.contains("=native"));
        let native = if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" };
        let processor = is_native.then(|| toolchain.c.macros_with(&[native]));
        options.insert("HARNESS_FLAGS".into(), cmake::command_line(&variant.flags));
        options.insert("CMAKE_C_COMPILER".into(), toolchain.c.for_cmake());
        options.insert("CMAKE_CXX_COMPILER".into(), toolchain.cxx.for_cmake());
        Ok(Self {
            options,
            toolchain,
            sdk_version: sdk.map(|sdk| sdk.version.clone()),
            env: sdk.map(|sdk| sdk.env.clone()).unwrap_or_default(),
            processor: processor.transpose()?,
            lists: lists(&host.definitions),
        })
    }
}

/// A definition may change the size of ggml's structs, so it must reach every language.
fn lists(definitions: &[String]) -> String {
    const LAST: &str = "add_subdirectory(ggml)";
    let lines = definitions.iter().map(|it| format!("add_compile_definitions([==[{it}]==])\n"));
    LISTS.replace(LAST, &(lines.collect::<String>() + LAST))
}

#[derive(Serialize, Deserialize)]
pub(super) enum Stored {
    /// The entry has `include`, `lib`, the log, and the files of [`readback::FILES`].
    Built(Libraries),
    /// The error with which the variant's guard stopped the build. The entry has the log.
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Libraries {
    /// File names in `lib`.
    pub plugins: Vec<String>,
    pub sanitizer_flags: Vec<String>,
}

pub(super) fn label(variant: &Variant) -> String {
    format!("building {}", variant.name)
}

pub(super) fn build(
    context: &Context,
    source: &Source,
    variant: &Variant,
    recipe: &Recipe,
) -> Result<Entry<Stored>> {
    let key = cache::key(&(recipe, &source.hash, &variant.guard));
    Entry::get_or_make(context, "builds", &key, |entry| {
        let workbench = workbench::acquire(context, &cache::key(recipe), source)?;
        let mut project = Project::new(context, &workbench, label(variant))?;
        project.env = &recipe.env;
        context.observer.advance(&label(variant), 0, 0);
        update_copy(&source.tree, &project)?;
        let stored = match compile(&project, &source.tree, variant, recipe) {
            Ok(configuration) => {
                keep(&project, &source.tree, &entry.dir)?;
                Stored::Built(Libraries::read(&entry.dir.join("lib"), &configuration, variant)?)
            }
            Err(mut error) => {
                name_original_files(&mut error, &project, source);
                Stored::Refused(refusal(variant, &error).ok_or(error)?)
            }
        };
        copy(&project.job.log, &entry.dir)?;
        Ok(stored)
    })
}

fn update_copy(tree: &Tree, project: &Project) -> Result<()> {
    let root = project.source.join("ggml");
    let mut present = Tree::read(&root)?;
    // ninja misses a new header that shadows an old one, and any edit once the clock has gone back.
    let last_built = fs::metadata(project.build.join(".ninja_log")).and_then(|log| log.modified());
    if !present.0.keys().eq(tree.0.keys()) || last_built.is_ok_and(|at| at >= SystemTime::now()) {
        cache::remove(&project.build)?;
        cache::remove(&root)?;
        present = Tree::default();
    }
    tree.write_over(&root, &present)
}

fn compile(project: &Project, tree: &Tree, variant: &Variant, recipe: &Recipe) -> Result<Configuration> {
    let mut options = recipe.options.clone();
    if let Some(launcher) = tools::compiler_cache() {
        for language in ["C", "CXX", "CUDA", "HIP"] {
            let name = format!("CMAKE_{language}_COMPILER_LAUNCHER");
            options.entry(name).or_insert_with(|| cmake::cmake_path(&launcher));
        }
    }
    cache::write(&project.source.join("CMakeLists.txt"), &recipe.lists)?;
    let configuration = Configuration::checked(project, variant, &options)?;
    let guard = variant.guard.as_deref();
    if let Some(file) = guard.and_then(|text| nearest_to_guard(text, tree, &configuration)) {
        // To ninja, `FILE^` is what is made from FILE.
        project.build(&format!("{}^", file.display()))?;
    }
    // Linking again is cheap, and leaves no library of an earlier source behind.
    cache::remove(&project.build.join("bin"))?;
    project.build("all")?;
    Ok(configuration)
}

/// The smallest compiled file that holds the guard or includes the header that does. Compiling it
/// first brings the refusal in a second or two.
fn nearest_to_guard<'a>(guard: &str, tree: &Tree, configuration: &'a Configuration) -> Option<&'a Path> {
    let has = |contents: &[u8], text: &str| String::from_utf8_lossy(contents).contains(text);
    let (holder, _) = tree.0.iter().find(|(_, contents)| has(contents, guard))?;
    let include = format!("\"{}\"", holder.rsplit('/').next()?);
    let compiled = tree.0.iter().filter_map(|(name, contents)| {
        let mut files = configuration.compilations.iter().map(|one| &one.file);
        let file = files.find(|file| file.ends_with(name))?;
        (name == holder || has(contents, &include)).then_some((contents.len(), file.as_path()))
    });
    compiled.min().map(|(_, file)| file)
}

/// Whoever follows an error to its file must land in their own tree, not in the workbench's copy.
fn name_original_files(error: &mut Failure, project: &Project, source: &Source) {
    let Failure::Job(failed) = error else { return };
    let copy = project.source.join("ggml");
    let original = source.root.to_string_lossy();
    for spelling in [cmake::cmake_path(&copy), copy.display().to_string()] {
        for text in &mut failed.errors {
            *text = text.replace(&spelling, &original);
        }
    }
}

/// The error that has the guard's text, if the build failed with one.
fn refusal(variant: &Variant, error: &Failure) -> Option<String> {
    // CMake wraps the lines of its messages.
    let on_one_line = |text: &str| text.split_whitespace().join(" ");
    let guard = on_one_line(variant.guard.as_ref()?);
    let Failure::Job(failed) = error else { return None };
    failed.errors.iter().map(|e| on_one_line(e)).find(|e| e.contains(&guard))
}

fn keep(project: &Project, tree: &Tree, entry: &Path) -> Result<()> {
    for (name, contents) in tree.0.iter().filter(|(name, _)| name.starts_with("include/")) {
        cache::write(&entry.join(name), contents)?;
    }
    readback::FILES.iter().try_for_each(|name| copy(&project.build.join(name), entry))?;
    let lib = entry.join("lib");
    fs::create_dir(&lib)?;
    let built = cache::list(&project.build.join("bin")).map_err(Failure::toolchain);
    let built = built.during(|| "the build made no library")?;
    built.iter().filter(|path| path.is_file()).try_for_each(|path| copy(path, &lib))
}

impl Libraries {
    fn read(lib: &Path, configuration: &Configuration, variant: &Variant) -> Result<Self> {
        let (name, backend) = (&variant.name, format!("ggml-{}", variant.backend.name()));
        let mut plugins = Vec::new();
        if configuration.is_on("GGML_BACKEND_DL") {
            let files = cache::list(lib)?;
            plugins.extend(files.iter().flat_map(|path| path.file_name()).map(|it| it.display().to_string()));
            plugins.retain(|file| file.ends_with(".so") || file.ends_with(".dll"));
            plugins.retain(|file| file.contains(&backend) || file.contains("ggml-cpu"));
            let has_own = plugins.iter().any(|file| file.contains(&backend));
            ensure!(has_own, Toolchain, "the build of `{name}` made no {backend} plug-in");
        }
        Ok(Self { plugins, sanitizer_flags: configuration.sanitizer_flags() })
    }
}

fn copy(file: &Path, folder: &Path) -> Result<()> {
    let copied = fs::copy(file, folder.join(file.file_name().unwrap_or_default()));
    let cannot = || format!("cannot copy {} to {}", file.display(), folder.display());
    copied.map(drop).during(cannot)
}
