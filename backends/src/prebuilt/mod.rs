//! A ggml that the user has built or installed. It is only read, and runs from where it is.

mod files;
mod headers;
mod marks;
mod settings;
mod variants;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use itertools::Itertools;
use semver::Version;
use sha2::{Digest, Sha256};

pub(crate) use self::files::Library;
use self::files::{BASE, CMAKE_CACHE, REGISTRY};
use self::settings::Settings;
use crate::context::Context;
use crate::source::{HostSettings, Source, Tree};

#[derive(Debug, PartialEq)]
pub struct Prebuilt {
    /// The folder that the user named.
    pub dir: PathBuf,
    /// What the base library says of its compiler.
    pub compiler: String,
    version: Option<Version>,
    pub(crate) base: Library,
    pub(crate) registry: Library,
    /// The backends that the registry is linked with.
    pub(crate) linked: Vec<Library>,
    pub(crate) plugins: Vec<Library>,
    /// What a Windows program links with in the place of the registry and the base.
    pub(crate) import_libraries: Vec<Library>,
    pub(crate) settings: Settings,
    /// The tree that it was built from, if that is still there at the same version.
    pub(crate) tree: Option<PathBuf>,
    /// The folder with its own `include`.
    headers: Option<PathBuf>,
}

/// What lies around a base library.
struct Surroundings {
    libraries: Vec<Library>,
    settings: Settings,
    /// The folder with `include`, if the headers were installed.
    prefix: Option<PathBuf>,
}

impl Surroundings {
    fn of(base: &Library, named: &Path) -> Self {
        let folder = base.folder();
        // The prefix is two up from `lib/x86_64-linux-gnu`, and from a wheel's `llama_cpp/lib`.
        let prefix = folder.ancestors().take(3).find(|it| headers::are_in(it));
        let build = folder.ancestors().take(files::MAX_DEPTH).find(|it| it.join(CMAKE_CACHE).is_file());
        // Either may lie in the other, and the nearer one made the library.
        let build = build.filter(|build| prefix.is_none_or(|prefix| build.starts_with(prefix)));
        let configured = build.map(|build| (build, Settings::of_build_folder(build)));
        match configured.filter(|(_, settings)| settings.variables.contains_key("ggml_SOURCE_DIR")) {
            Some((build, settings)) => {
                let prefix = prefix.filter(|prefix| *prefix == build).map(Path::to_owned);
                Self { libraries: files::in_build_folder(build), settings, prefix }
            }
            None => {
                let is_in_lib = folder == named && folder.ends_with("lib");
                let top = prefix.or(folder.parent().filter(|_| is_in_lib)).unwrap_or(named);
                let settings = Settings::of_prefix(top, folder);
                let elsewhere = settings.path("GGML_BACKEND_DIR").map(|it| files::in_folder(&it));
                let libraries =
                    [files::in_prefix(folder), files::in_prefix(top), elsewhere.unwrap_or_default()];
                Self { libraries: libraries.concat(), settings, prefix: prefix.map(Path::to_owned) }
            }
        }
    }
}

impl Prebuilt {
    /// Whether `dir` is the output of a build, so that a ggml tree somewhere in it is not what is meant.
    pub(crate) fn is_output(dir: &Path) -> bool {
        let holds_base = || files::in_folder(dir).iter().any(|library| library.name == BASE);
        !dir.join("CMakeLists.txt").exists() && (dir.join(CMAKE_CACHE).exists() || holds_base())
    }

    /// The finished ggml in `dir`, if there is one.
    pub(crate) fn read(dir: &Path) -> Result<Option<Self>> {
        let shown = dir.display();
        if dir.join("CMakeLists.txt").exists() {
            return Ok(None);
        }
        let Some(base) = files::base(dir) else {
            let advice = "build it first, or give its source";
            ensure!(!Self::is_output(dir), Usage, "the build folder {shown} has no {BASE} library; {advice}");
            return Ok(None);
        };
        let Surroundings { libraries, settings, prefix } = Surroundings::of(&base, dir);
        let (own, others): (Vec<_>, Vec<_>) =
            libraries.into_iter().partition(|library| library.is_archive == base.is_archive);
        let own = files::nearest(&base, own.into_iter());
        let Some(registry) = own.iter().find(|library| library.name == REGISTRY).cloned() else {
            bail!(Usage, "{shown} has the {BASE} library, but not the {REGISTRY} library; finish its build");
        };
        let (plugins, mut linked): (Vec<_>, Vec<_>) =
            own.into_iter().filter(|library| library.backend().is_some()).partition(Library::is_plugin);
        // The library of a backend stays behind when its option is switched off.
        let option = |library: &Library| library.name.to_uppercase().replace('-', "_");
        linked.retain(|library| settings.switch(&option(library)) != Some(false));
        ensure!(plugins.len() + linked.len() > 0, Usage, "{shown} has no library of a ggml backend");
        let import_libraries = files::nearest(&base, others.into_iter().filter(|_| cfg!(windows)));

        let contents = fs::read(&base.path).during(|| format!("cannot read {}", base.path.display()))?;
        let tree = settings.path("ggml_SOURCE_DIR").filter(|tree| prefix.is_none() && headers::are_in(tree));
        let stated = match &tree {
            Some(tree) => Tree::version_at(tree),
            None => settings.variables.get("GGML_VERSION_BASE").and_then(|version| version.parse().ok()),
        };
        let version = marks::version(&base.path, &contents).or(stated.clone());
        // The headers of another version would give the worker wrong numbers and layouts.
        let fits = |_: &PathBuf| stated.is_none() || stated == version;
        let (tree, prefix) = (tree.filter(fits), prefix.filter(fits));
        let compiler = marks::compiler(&contents).or(settings.variables.get("CMAKE_CXX_COMPILER").cloned());
        Ok(Some(Self {
            dir: dir.to_owned(),
            compiler: compiler.unwrap_or_else(|| "unknown".to_owned()),
            headers: prefix.or(tree.clone()),
            version,
            base,
            registry,
            linked,
            plugins,
            import_libraries,
            settings,
            tree,
        }))
    }

    pub(crate) fn open(self: &Arc<Self>, context: &Context) -> Result<Source> {
        context.cache.keep(&self.dir);
        let (root, lender) = self.provide_headers(context)?;
        Tree::check_headers(&root, &self.dir)?;
        let numbered = self.version.as_ref().map_or(String::new(), |version| format!(" {version}"));
        let kind = if self.base.is_archive { "static build" } else { "build" };
        let mut description = format!("ggml{numbered} from the {kind} in {}", self.dir.display());
        description.extend(self.tree.as_ref().map(|tree| format!(", of {}", tree.display())));
        description.extend(lender.map(|lender| format!(", with the headers of {lender}")));
        self.staleness().inspect(|note| context.observer.note(&format!("note: {note}")));
        Ok(Source {
            root,
            version: self.version.clone(),
            hash: self.hash()?,
            description,
            bundle: None,
            prebuilt: Some(self.clone()),
            tree: Arc::default(),
            host: Arc::default(),
        })
    }

    fn libraries(&self) -> impl Iterator<Item = &Library> {
        [&self.base, &self.registry].into_iter().chain(&self.linked).chain(&self.plugins)
    }

    fn backends(&self) -> impl Iterator<Item = &str> {
        self.libraries().filter_map(Library::backend).unique()
    }

    /// SHA-256 over the names and contents of the libraries, as they are now.
    pub(crate) fn hash(&self) -> Result<String> {
        let mut hash = Sha256::new();
        for Library { path, name, .. } in self.libraries() {
            hash.update(format!("{name}\0"));
            let copied = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
            copied.map_err(Failure::usage).during(|| format!("cannot read {}", path.display()))?;
        }
        Ok(format!("{:x}", hash.finalize()))
    }

    pub(crate) fn host_settings(&self) -> HostSettings {
        HostSettings { definitions: self.settings.definitions(), ..HostSettings::default() }
    }

    /// What to tell the user, if code that the build is made of has changed since.
    pub fn staleness(&self) -> Option<String> {
        let (tree, built) = (self.tree.as_ref()?, self.libraries().filter_map(Library::modified).max()?);
        // These backends compile CUDA's files.
        let shares = |name: &str| ["hip", "musa"].contains(&name).then_some("cuda");
        let backends: Vec<_> = self.backends().chain(self.backends().filter_map(shares)).collect();
        let is_compiled = |name: &str| {
            let backend = name.strip_prefix("src/ggml-").and_then(|rest| rest.split_once('/'));
            // A change to CMake's files need not lead to a new library.
            let is_code = !name.ends_with(".txt") && !name.contains("cmake");
            is_code && backend.is_none_or(|(backend, _)| backends.contains(&backend))
        };
        let files = Tree::files(tree).ok()?.into_iter().filter(|(name, _)| is_compiled(name));
        let dated = files.filter_map(|(_, path)| Some((path.metadata().ok()?.modified().ok()?, path)));
        let (_, newest) = dated.max().filter(|(changed, _)| *changed > built)?;
        Some(format!("the build is older than {}; build it again to test that change", newest.display()))
    }
}
