//! The builds that only a release needs: many ISA levels at once, a vendoring project's own targets,
//! and a worker for libraries that are already packed.

use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_matrices::{Isa, Variant};
use ggml_harness_vocabulary::{Failure, Result};

use super::cmake::{Project, cmake_path};
use super::library::Recipe;
use super::readback::{self, Configuration};
use super::{Ggml, worker};
use crate::backend::owned;
use crate::cache::{self, Entry, Locked};
use crate::context::Context;
use crate::platform;
use crate::source::HostSettings;

const LEVELS: &str = include_str!("../../cmake/levels.cmake");
const PROJECT: &str = include_str!("../../cmake/project.cmake");

/// What a build leaves to be packed.
pub struct Output {
    /// Libraries, plug-ins and programs. A link is a copy here.
    pub files: Vec<PathBuf>,
    /// The compiler's libraries that they may need.
    pub runtime: Vec<PathBuf>,
    /// The command that each file was compiled with.
    pub commands: Vec<String>,
    pub unsupported_levels: Vec<String>,
}

impl Output {
    fn read(build: &Path, files: &Path, runtime: Vec<PathBuf>) -> Result<Self> {
        let configuration = Configuration::read(build)?;
        let levels = configuration.declared.get("HARNESS_UNSUPPORTED_LEVELS").into_iter();
        let unsupported_levels =
            levels.flat_map(|list| list.split_terminator(';')).map(str::to_owned).collect();
        let commands = configuration.compilations.into_iter().map(|one| one.command).collect();
        Ok(Self { files: cache::list(files)?, runtime, commands, unsupported_levels })
    }
}

impl Ggml {
    pub fn output(&self) -> Result<Output> {
        Output::read(&self.dir, &self.lib(), self.compiler_runtime())
    }
}

/// Whether CMake takes `value` as true.
pub fn is_on(value: &str) -> bool {
    readback::truth(value) == Some(true)
}

/// A CMake script as a file, whose path changes when its text does.
fn script(context: &Context, text: &str) -> Result<String> {
    let write = |folder: &Locked| cache::write(&folder.dir.join("script.cmake"), text);
    let entry = Entry::get_or_make(context, "scripts", &cache::key(&text), write)?;
    Ok(cmake_path(&entry.dir.join("script.cmake")))
}

/// `variant` as one build with a plug-in for each of `levels`, and nothing of this machine's in it.
pub fn with_levels(context: &Context, variant: &Variant, levels: &[String]) -> Result<Variant> {
    let (isa, own) = match platform::arch(variant) {
        "x86_64" => (Isa::X64, None),
        "aarch64" => (Isa::Neon, Some(("GGML_CPU_ARM_ARCH", String::new()))),
        _ => (Isa::Native, Some(("GGML_NATIVE", "OFF".to_owned()))),
    };
    let mut variant = Variant { isa, ..variant.clone() };
    let options = [
        ("GGML_CPU_ALL_VARIANTS", "ON".to_owned()),
        ("CMAKE_PROJECT_ggml_INCLUDE", script(context, LEVELS)?),
        ("HARNESS_LEVELS", levels.join(";")),
    ];
    variant.options.extend(owned(options.into_iter().chain(own)));
    Ok(variant)
}

/// Builds ggml and `targets` through the project at `root`, and copies them to `into`. Also gives the
/// compiler's name. The project is not copied or hashed, so ninja decides what is out of date.
pub fn project(
    context: &Context,
    root: &Path,
    variant: &Variant,
    targets: &[String],
    into: &Path,
) -> Result<(Output, String)> {
    if let Some(lack) = platform::missing_compiler(variant) {
        return Err(Failure::Toolchain(lack));
    }
    let mut recipe = Recipe::new(variant, None, &HostSettings::default())?;
    recipe.options.insert("CMAKE_PROJECT_INCLUDE".into(), script(context, PROJECT)?);
    recipe.options.insert("CMAKE_EXPORT_COMPILE_COMMANDS".into(), "ON".into());
    let workbench = Locked::acquire(context, "workbenches", &cache::key(&(&recipe, root)))?;
    let mut project =
        Project::new(context, &workbench, format!("building the project for {}", variant.name))?;
    project.source = root.to_owned();
    Configuration::checked(&project, variant, &recipe.options)?;
    let shipped = project.build.join("shipped");
    cache::remove(&shipped)?;
    for target in ["ggml"].into_iter().chain(targets.iter().map(String::as_str)) {
        project.build(target)?;
    }
    // The workbench is this run's only until it returns.
    for file in fs::read_dir(&shipped)? {
        let file = file?;
        fs::copy(file.path(), into.join(file.file_name()))?;
    }
    let output = Output::read(&project.build, into, super::compiler_runtime(variant, &recipe))?;
    Ok((output, recipe.toolchain.cxx.identity))
}

/// Compiles the worker into the folder `beside`, where it finds its libraries as any program of the
/// archive would. `sdk` has `include`, and `libraries` are ggml and ggml-base.
pub fn worker(
    context: &Context,
    variant: &Variant,
    sdk: &Path,
    libraries: [&Path; 2],
    beside: &Path,
) -> Result<PathBuf> {
    let origin = if platform::os(variant) == "macos" { "@loader_path" } else { "$ORIGIN" };
    let options = [
        ("CMAKE_C_COMPILER", Recipe::new(variant, None, &HostSettings::default())?.toolchain.c.for_cmake()),
        ("CMAKE_BUILD_WITH_INSTALL_RPATH", "ON".to_owned()),
        ("CMAKE_INSTALL_RPATH", origin.to_owned()),
        ("HARNESS_GGML", cmake_path(sdk)),
        ("ggml_path", cmake_path(libraries[0])),
        ("ggml-base_path", cmake_path(libraries[1])),
    ];
    let mut options = worker::options(variant, &options);
    // What the libraries lack is for the load check to find.
    options.extend(owned(worker::leave_libraries_to_the_loader(variant)));
    let key = format!("audit-{}-{}", platform::os(variant), platform::arch(variant));
    let workbench = Locked::acquire(context, "workbenches", &key)?;
    let project = Project::new(context, &workbench, "building the worker for the archive".to_owned())?;
    cache::remove(&project.source)?;
    cache::remove(&project.build)?;
    worker::compile(&project, &crate::worker::sources(&sdk.join("include"))?, &options)?;
    let suffix = if platform::os(variant) == "windows" { ".exe" } else { "" };
    let program = beside.join(format!("ggml-harness-worker{suffix}"));
    cache::remove(&program)?;
    fs::copy(project.build.join(format!("worker{suffix}")), &program)?;
    Ok(program)
}
