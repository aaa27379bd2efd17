//! Builds the parts of an archive and lays its files out.
//!
//! All that is loaded at run time is at the top, since ggml looks for plug-ins beside the program.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ggml_harness_backends::binary::levels;
use ggml_harness_backends::build::release::{self, Output};
use ggml_harness_backends::build::{BuildResult, Ggml, WorkerStep, build_variant};
use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{self, Source};
use ggml_harness_backends::subject::CpuKernels;
use ggml_harness_backends::{backend, binary};
use ggml_harness_matrices::Variant;
use ggml_harness_reports::release::{Asset, Build, Claims, Provider, to_json};
use ggml_harness_vocabulary::{During, Failure, Result, bail};

use super::checks::outside;
use super::contents::{Contents, Entry};
use super::licences::{self, Package};
use super::plan::{Part, Planned};
use super::{miscompiled, portability};

const CMAKE_FOLDER: &str = "lib/cmake/ggml";

/// An archive's files, before they are packed.
#[derive(Clone, Default)]
pub struct Assembly {
    pub contents: Contents,
    pub builds: Vec<Build>,
    /// Those of the bundled libraries.
    pub packages: BTreeSet<Package>,
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn build(context: &Context, source: &Source, variant: &Variant) -> Result<(Box<Ggml>, String)> {
    let (build, _) = build_variant(context, source, variant, WorkerStep::Skip)?;
    let BuildResult::Built(ggml) = build.result else {
        bail!(Internal, "`{}` made no libraries", variant.name);
    };
    Ok((ggml, build.compiler))
}

/// Refuses flags that came from the source's own CMake files, and describes the build.
fn describe(variant: &Variant, compiler: String, output: &Output) -> Result<Build> {
    if let Some(reason) = output.commands.iter().find_map(|command| portability::of_command(command)) {
        bail!(Usage, "`{}` cannot be packaged: {reason}", variant.name);
    }
    let mut options = backend::options(variant);
    options.retain(|name, _| name != "CMAKE_PROJECT_ggml_INCLUDE");
    Ok(Build {
        variant: variant.name.clone(),
        toolchain: compiler,
        options,
        flags: variant.flags.clone(),
        edits: variant.edits.iter().map(|edit| format!("{}: {}", edit.file, edit.reason)).collect(),
        unsupported_levels: output.unsupported_levels.clone(),
    })
}

/// Drops each level that the compiler is known to get wrong. One that was asked for by name is refused.
fn leave_out_miscompiled(context: &Context, part: &Part, compiler: &str, output: &mut Output) -> Result<()> {
    let mut kept = Vec::new();
    for path in std::mem::take(&mut output.files) {
        let name = name_of(&path);
        let rest = binary::stem(&name).and_then(|stem| stem.strip_prefix("ggml-cpu"));
        let level = rest.and_then(|rest| rest.strip_prefix('-'));
        let kernels = match level {
            Some(_) => Some(levels::kernels(level, &[], &part.variant)),
            None => rest.map(|_| CpuKernels::of(&part.variant)),
        };
        let Some(defect) = kernels.and_then(|kernels| miscompiled::of_build(compiler, &kernels)) else {
            kept.push(path);
            continue;
        };
        let why =
            format!("{compiler} miscompiles {name} ({}); set CC and CXX to another compiler", defect.id());
        let is_named = |level: &&str| part.definition.levels.iter().flatten().any(|named| named == level);
        let Some(level) = level.filter(|level| !is_named(level)) else {
            bail!(Usage, "`{}` cannot be packaged: {why}", part.variant.name);
        };
        context.observer.note(&format!("the level {level} is left out: {why}"));
        output.unsupported_levels.push(level.to_owned());
    }
    output.files = kept;
    Ok(())
}

impl Assembly {
    /// ggml's libraries, its CPU plug-ins, its headers, and any targets of the project around it.
    pub fn cpu(context: &Context, source: &Source, part: &Part, project: Option<&Path>) -> Result<Self> {
        let mut assembly = Self::default();
        let variant = match &part.definition.levels {
            Some(levels) => release::with_levels(context, &part.variant, levels)?,
            None => part.variant.clone(),
        };
        let (mut output, compiler, sdk) = if let Some(root) = project {
            let store = tempfile::tempdir()?;
            let targets = &part.definition.cmake_targets;
            let (output, compiler) = release::project(context, root, &variant, targets, store.path())?;
            assembly.contents.stores.push(store.into());
            let further = ["licenses", "LICENSES"].iter().find(|name| root.join(name).is_dir());
            let further = further.into_iter().flat_map(|name| licences::files(&root.join(name)));
            assembly.add_licences("project", licences::in_folder(root).into_iter().chain(further))?;
            (output, compiler, source.root.clone())
        } else {
            let (ggml, compiler) = build(context, source, &variant)?;
            (ggml.output()?, compiler, ggml.dir)
        };
        leave_out_miscompiled(context, part, &compiler, &mut output)?;
        assembly.builds.push(describe(&variant, compiler, &output)?);
        assembly.add_libraries(&output.files)?;
        let is_header = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "h");
        for header in licences::files(&sdk.join("include")).filter(is_header) {
            assembly.contents.add(&format!("include/{}", name_of(&header)), Entry::File(header))?;
        }
        // A vendored or fetched tree has no licence file of its own.
        let mut own = licences::in_folder(&source.root);
        if own.is_empty() {
            own.push(source::pinned(context)?.root.with_file_name("LICENSE"));
        }
        assembly.add_licences("ggml", own)?;
        assembly.add_runtime(part, &output.runtime)?;
        assembly.add_licences("other", part.definition.licences.clone())?;
        assembly.merge_further(context, source, part)?;
        Ok(assembly)
    }

    /// Adds a plug-in that is built alone. Gives the companion, if the archive has one.
    pub fn merge(&mut self, context: &Context, source: &Source, part: &Part) -> Result<Option<Self>> {
        let (ggml, compiler) = build(context, source, &part.variant)?;
        let output = ggml.output()?;
        self.builds.push(describe(&part.variant, compiler, &output)?);
        for plugin in ggml.plugins() {
            let name = name_of(&plugin);
            if name.contains("ggml-cpu") || self.contents.entries.contains_key(&name) {
                let (own, base) = (&part.variant.name, &self.builds[0].variant);
                let advice = "switch that backend off in one of them";
                bail!(Usage, "`{own}` builds {name}, which clashes with `{base}`; {advice}");
            }
            self.contents.add(&name, Entry::File(plugin))?;
        }
        self.add_runtime(part, &output.runtime)?;
        self.add_licences(&part.variant.name, part.definition.licences.clone())?;
        self.merge_further(context, source, part)?;
        if part.definition.companion.is_none() {
            return Ok(None);
        }
        let Some(sdk) = ggml.sdk.as_ref().filter(|sdk| !sdk.redistributables.is_empty()) else {
            bail!(Toolchain, "the toolkit of `{}` has no libraries for a companion", part.variant.name);
        };
        let mut companion = Self::default();
        for library in &sdk.redistributables {
            companion.bundle(part, library, Some(&sdk.root))?;
        }
        Ok(Some(companion))
    }

    fn merge_further(&mut self, context: &Context, source: &Source, part: &Part) -> Result<()> {
        part.plugins.iter().try_for_each(|plugin| self.merge(context, source, plugin).map(drop))
    }

    /// A build's folder has each link to a library as a copy. The longest of such names is the file.
    fn add_libraries(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut files: Vec<_> = files.iter().map(|path| (name_of(path), path)).collect();
        files.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let mut originals = BTreeMap::new();
        for (name, path) in files {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            if ["a", "lib"].contains(&&*extension) {
                self.contents.add(&format!("lib/{name}"), Entry::File(path.clone()))?;
            } else if !["exp", "ilk", "pdb", "manifest"].contains(&&*extension) {
                let stem = name.split('.').next().unwrap_or_default().to_owned();
                let original = originals.entry((stem, Asset::of(path)?.sha256)).or_insert(name.clone());
                let entry =
                    if *original == name { Entry::File(path.clone()) } else { Entry::Link(original.clone()) };
                self.contents.add(&name, entry)?;
            }
        }
        Ok(())
    }

    /// Bundles those of the compiler's libraries that are needed and that no system supplies.
    fn add_runtime(&mut self, part: &Part, runtime: &[PathBuf]) -> Result<()> {
        let mut unread: Vec<_> = self.contents.files().map(|(_, place)| place.to_owned()).collect();
        while let Some(place) = unread.pop() {
            for need in binary::read("", &place)?.into_iter().flatten().flat_map(|binary| binary.needs) {
                let is_supplied = self.contents.entries.contains_key(&need)
                    || outside::provider(&need, &Claims::default()).is_some()
                    || part.definition.outside.keys().any(|pattern| super::checks::matches(pattern, &need));
                if let Some(library) = runtime.iter().find(|path| !is_supplied && name_of(path) == need) {
                    self.bundle(part, library, None)?;
                    unread.push(library.clone());
                }
            }
        }
        Ok(())
    }

    fn bundle(&mut self, part: &Part, library: &Path, toolkit: Option<&Path>) -> Result<()> {
        self.contents.add(&name_of(library), Entry::File(library.to_owned()))?;
        if let Some((package, files)) = licences::of_library(library) {
            self.add_licences(&package.name, files)?;
            self.packages.insert(package);
            return Ok(());
        }
        let mut files = toolkit.map(licences::in_folder).unwrap_or_default();
        if files.is_empty() && part.definition.licences.is_empty() {
            let (library, name) = (library.display(), &part.variant.name);
            bail!(Usage, "no licence was found for {library}; list it in the `licences` of `{name}`");
        }
        files.extend(toolkit.into_iter().flat_map(|_| part.definition.licences.clone()));
        self.add_licences("toolkit", files)
    }

    fn add_licences(&mut self, owner: &str, files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        for file in files.into_iter().filter(|file| !file.is_dir()) {
            let cannot = || format!("cannot read the licence {}", file.display());
            let text = std::fs::read(&file).map_err(Failure::usage).during(cannot)?;
            // Two files may have one name, and one file may come twice.
            let stem = format!("licenses/{owner}/{}", name_of(&file));
            let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
            let is_other = |place: &Path| std::fs::read(place).is_ok_and(|other| other != text);
            let is_usable = |name: &String| !self.contents.place(name).is_some_and(is_other);
            let name = names.find(is_usable).expect("numbers do not end");
            if self.contents.place(&name).is_none() {
                self.contents.add_text(&name, text)?;
            }
        }
        Ok(())
    }

    /// Writes the CMake package and the claims, in place of any that a base archive brought.
    pub fn seal(&mut self, planned: &Planned, source: &Source, companion: Option<&Self>) -> Result<()> {
        let contents = &mut self.contents;
        contents.entries.retain(|path, _| path != Claims::FILE && !path.starts_with(CMAKE_FOLDER));
        let mut plugins = Vec::new();
        for (path, place) in contents.files() {
            let binaries = binary::read(path, place)?.into_iter().flatten();
            plugins.extend(binaries.filter(|binary| binary.is_plugin).map(|binary| binary.path).take(1));
        }
        let mut config = include_str!("ggml-config.cmake").replace("@PLUGINS@", &plugins.join(";"));
        for name in ["ggml", "ggml-base"] {
            let Some(library) = contents.library(name) else {
                bail!(Toolchain, "the build made no {name} library")
            };
            let import = contents.import_library(name).unwrap_or_default();
            config = config.replace(&format!("@{name}@"), &format!("\"{library}\" \"{import}\""));
        }
        contents.add_text(&format!("{CMAKE_FOLDER}/ggml-config.cmake"), config)?;
        let version = source.version.as_ref().map(ToString::to_string);
        if let Some(version) = &version {
            let text = include_str!("ggml-config-version.cmake").replace("@VERSION@", version);
            contents.add_text(&format!("{CMAKE_FOLDER}/ggml-config-version.cmake"), text)?;
        }
        let mut claims = Claims { source: Some(source.hash.clone()), version, ..planned.claims.clone() };
        let backends = planned.parts().map(|part| part.variant.backend.name().to_owned());
        claims.compilers = backends.zip(self.builds.iter().map(|build| build.toolchain.clone())).collect();
        claims.required = contents.names().map(str::to_owned).collect();
        let apart = companion.into_iter().flat_map(|companion| companion.contents.names());
        let libraries = apart.filter(|path| !path.contains('/'));
        claims.outside.extend(libraries.map(|name| (name.to_owned(), Provider::Companion)));
        contents.add_text(Claims::FILE, to_json(&claims))
    }
}
