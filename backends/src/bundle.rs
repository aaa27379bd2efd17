//! Finished builds in a folder that runs on another machine, with no compiler, cargo or network.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggml_harness_matrices::{Backend, Isa, Variant};
use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::build::Ggml;
use crate::context::Context;
use crate::launch::{self, Files};
use crate::source::{self, HostSettings, Source};
use crate::worker::Launch;
use crate::{backend, cache, platform};

const FORMAT: u32 = 1;
const MANIFEST: &str = "bundle.json";
/// The libraries of compilers and SDKs, which builds share.
const RUNTIME: &str = "runtime";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    #[serde(skip)]
    pub dir: PathBuf,
    format: u32,
    /// The kind of machine that made it.
    host: String,
    description: String,
    version: Option<Version>,
    hash: String,
    /// Older releases require it.
    pinned: bool,
    builds: Vec<Bundled>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundled {
    /// As the matrix has it.
    variant: Variant,
    /// What `best` and local targets came to.
    isa: Isa,
    targets: Vec<String>,
    pub compiler: String,
    #[serde(default)]
    host_settings: HostSettings,
    /// The folder in the bundle, and the names of the files in it.
    folder: String,
    program: String,
    plugins: Vec<String>,
}

fn host() -> String {
    format!("{ARCH} {OS}")
}

/// The variant to build for a bundle. The other machine's processor is not known.
pub fn portable(variant: &Variant) -> Variant {
    let lowest = Isa::levels(platform::arch(variant)).next().unwrap_or(Isa::X64);
    let is_beside = variant.backend != Backend::Cpu && variant.isa == Isa::Best;
    Variant { isa: if is_beside { lowest } else { variant.isa }, ..variant.clone() }
}

impl Bundle {
    /// The bundle in `dir`, if that is one.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = dir.join(MANIFEST);
        // A project that vendors ggml may have a file of this name for its own ends.
        if !path.is_file() || dir.join("CMakeLists.txt").exists() {
            return Ok(None);
        }
        let refuse = |cause: String| Failure::Usage(format!("cannot read {}: {cause}", path.display()));
        let text = fs::read_to_string(&path).map_err(|cause| refuse(cause.to_string()))?;
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { format } = serde_json::from_str(text).map_err(|cause| refuse(cause.to_string()))?;
        if format != FORMAT {
            return Err(refuse(format!("it has format {format}; run the ggml-harness that is in it")));
        }
        let bundle = serde_json::from_str(text).map_err(|cause| refuse(cause.to_string()))?;
        Ok(Some(Self { dir: dunce::canonicalize(dir)?, ..bundle }))
    }

    /// The variants that it was made for.
    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.builds.iter().map(|build| &build.variant)
    }

    /// `variant` with the level and targets of the bundle's build of it, or why there is none.
    pub fn adopt(&self, variant: &Variant) -> Result<Variant, String> {
        if self.host != host() {
            return Err(format!("the bundle is for {}", self.host));
        }
        let build = self.builds.iter().find(|build| build.variant.builds_like(variant));
        Ok(build.ok_or("the bundle has no build of it")?.resolve(variant))
    }

    /// The build of a variant that [`Self::adopt`] gave, and how to start its worker.
    pub fn launch(&self, context: &Context, variant: &Variant) -> Result<(&Bundled, Launch)> {
        let build = self.build_of(variant).ok_or(Failure::internal("the bundle has no such build"))?;
        let folder = self.dir.join(&build.folder);
        // ROCm and oneAPI are too large to carry, and their drivers come with them.
        let local =
            backend::sdk(&context.cache, variant.backend).into_iter().flat_map(|sdk| sdk.library_path);
        let files = Files {
            program: folder.join(&build.program),
            plugins: build.plugins.iter().map(|name| folder.join(name)).collect(),
            library_path: [folder, self.dir.join(RUNTIME)].into_iter().chain(local).collect(),
        };
        Ok((build, launch::prepare(context, variant, files)?))
    }

    fn build_of(&self, adopted: &Variant) -> Option<&Bundled> {
        self.builds.iter().find(|build| build.resolve(&build.variant).builds_like(adopted))
    }

    pub(crate) fn host_settings(&self, adopted: &Variant) -> HostSettings {
        self.build_of(adopted).map(|build| build.host_settings.clone()).unwrap_or_default()
    }

    pub(crate) fn open(self: &Arc<Self>, context: &Context) -> Result<Source> {
        source::adopt_codebook_header(context, &self.dir)?;
        Ok(Source {
            root: self.dir.clone(),
            version: self.version.clone(),
            hash: self.hash.clone(),
            description: format!("{}, in a bundle", self.description),
            bundle: Some(self.clone()),
            prebuilt: None,
            tree: Arc::default(),
            host: Arc::default(),
        })
    }
}

impl Bundled {
    fn resolve(&self, variant: &Variant) -> Variant {
        Variant { isa: self.isa, targets: self.targets.clone(), local_targets: false, ..variant.clone() }
    }
}

/// A bundle in the making. Its folder appears whole, or not at all.
pub struct Draft {
    bundle: Bundle,
    staging: tempfile::TempDir,
}

impl Draft {
    /// `dir` must be new or empty, so that nothing is overwritten.
    pub fn new(dir: &Path, source: &Source) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let is_free = !dir.exists() || fs::read_dir(&dir).is_ok_and(|mut files| files.next().is_none());
        ensure!(is_free, Usage, "--bundle needs a new or empty folder, not {}", dir.display());
        let parent = dir.parent().unwrap_or(&dir);
        let staging = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
        let staging =
            staging.map_err(Failure::usage).during(|| format!("cannot write to {}", parent.display()))?;
        let Source { description, version, hash, .. } = source.clone();
        let (format, host, pinned) = (FORMAT, host(), source.revision().is_pinned());
        let bundle = Bundle { dir, format, host, description, version, hash, pinned, builds: Vec::new() };
        Ok(Self { bundle, staging })
    }

    /// Adds `ggml`, which is the build of [`portable`]`(variant)`.
    pub fn add(&mut self, context: &Context, variant: &Variant, ggml: &Ggml, compiler: &str) -> Result<()> {
        let (files, _) = ggml.worker_files(context, false)?;
        let same = self.bundle.builds.iter().find(|build| build.variant.builds_like(variant));
        let folder = same.map_or_else(|| format!("builds/{}", variant.name), |build| build.folder.clone());
        for library in fs::read_dir(ggml.lib())? {
            self.copy(&library?.path(), &folder)?;
        }
        let of_sdk = ggml.sdk.iter().flat_map(|sdk| sdk.redistributables.clone());
        for library in of_sdk.chain(ggml.compiler_runtime()) {
            self.copy(&library, RUNTIME)?;
        }
        let build = Bundled {
            variant: variant.clone(),
            isa: ggml.variant.isa,
            targets: ggml.variant.targets.clone(),
            compiler: compiler.to_owned(),
            host_settings: ggml.host_settings.clone(),
            program: self.copy(&files.program, &folder)?,
            plugins: files.plugins.iter().map(|file| self.copy(file, &folder)).collect::<Result<_>>()?,
            folder,
        };
        self.bundle.builds.push(build);
        Ok(())
    }

    /// Adds this program and the codebooks, and gives the bundle's folder and the program's name.
    pub fn finish(self, context: &Context) -> Result<(PathBuf, String)> {
        let (program, contents) = (format!("ggml-harness{EXE_SUFFIX}"), self.contents());
        self.copy(&source::codebook_header(context)?, "")?;
        fs::copy(std::env::current_exe()?, contents.join(&program))?;
        let manifest = serde_json::to_string_pretty(&self.bundle).map_err(Failure::internal)?;
        cache::write(&contents.join(MANIFEST), manifest + "\n")?;
        let dir = &self.bundle.dir;
        let emptied = if dir.exists() { fs::remove_dir(dir) } else { Ok(()) };
        let moved = emptied.and_then(|()| fs::rename(contents, dir));
        moved.during(|| format!("cannot write the bundle {}", dir.display()))?;
        Ok((dir.clone(), program))
    }

    /// One level down, since a temporary folder is closed to other users.
    fn contents(&self) -> PathBuf {
        self.staging.path().join("bundle")
    }

    /// Gives the file's name.
    fn copy(&self, file: &Path, folder: &str) -> Result<String> {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let folder = self.contents().join(folder);
        if !folder.join(&name).exists() {
            let copied = fs::create_dir_all(&folder).and_then(|()| fs::copy(file, folder.join(&name)));
            copied.during(|| format!("cannot copy {} into the bundle", file.display()))?;
        }
        Ok(name)
    }
}
