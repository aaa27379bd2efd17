//! `ggml-harness.yaml`: what a project would otherwise give as flags to every command.

use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_backends::source::{PINNED, PROJECT_FILE};
use ggml_harness_matrices::{Matrix, Release};
use ggml_harness_vocabulary::git::is_url;
use ggml_harness_vocabulary::yaml::{self, Document};
use ggml_harness_vocabulary::{Result, ensure};
use serde::Deserialize;

const FORMAT: u32 = 1;

/// A project's file, with its paths made absolute. The default stands for a project that has none.
#[derive(Clone, Debug, Default)]
pub struct ProjectFile {
    pub file: Option<PathBuf>,
    pub matrix: Option<PathBuf>,
    /// As `--source` takes it.
    pub source: Option<PathBuf>,
    /// It may not exist yet.
    pub baseline: Option<PathBuf>,
    pub expectations: Vec<PathBuf>,
    pub models: Vec<PathBuf>,
    pub release: Option<Release>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "the settings of a project, which start with `format: 1`")]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    matrix: Option<String>,
    source: Option<String>,
    baseline: Option<String>,
    expectations: Option<Paths>,
    models: Option<Paths>,
    release: Option<Release>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`expectations` and `models` must be a path, or a list of paths")]
enum Paths {
    One(String),
    Many(Vec<String>),
}

impl ProjectFile {
    /// The nearest file from the current folder up to the git root. A submodule is part of its project.
    pub fn find() -> Result<Self> {
        for folder in std::env::current_dir()?.ancestors() {
            let file = folder.join(PROJECT_FILE);
            if file.symlink_metadata().is_ok() {
                return Self::read(folder, file);
            }
            let misspelt = file.with_extension("yml");
            ensure!(!misspelt.exists(), Usage, "rename {} to {PROJECT_FILE}", misspelt.display());
            if folder.join(".git").exists() && !is_submodule(folder) {
                break;
            }
        }
        Ok(Self::default())
    }

    /// `flag` is the value of `--matrix`, which takes the place of the project's.
    pub fn load_matrix(&self, flag: Option<&Path>) -> Result<Matrix> {
        flag.or(self.matrix.as_deref()).map_or_else(|| Ok(Matrix::built_in()), Matrix::load)
    }

    fn read(folder: &Path, file: PathBuf) -> Result<Self> {
        let origin = file.display().to_string();
        let document = Document { origin: &origin, text: &yaml::read(&file)? };
        let File { matrix, source, baseline, expectations, models, release, .. } =
            document.parse("format", FORMAT)?;
        if let Some((keys, message)) = release.as_ref().and_then(Release::mistake) {
            return Err(document.error(&[vec!["release"], keys].concat(), message));
        }

        let path = |key: &str, value: &str| match value.trim() {
            "" => Err(document.error(&[key], format!("`{key}` is empty"))),
            value => Ok(folder.join(value.replace('\\', "/")).components().collect::<PathBuf>()),
        };
        let existing = |key: &str, value: String| match path(key, &value)? {
            path if path.is_file() => Ok(path),
            path => Err(document.error(&[key, &value], format!("{} is not a file", path.display()))),
        };
        let as_source = |value: String| -> Result<PathBuf> {
            match path("source", &value)? {
                path if path.exists() => Ok(path),
                _ if value == PINNED || is_url(Path::new(&value)) => Ok(value.into()),
                _ => Ok(folder.join(value.replace('\\', "/"))),
            }
        };
        let files = |key: &str, paths: Option<Paths>| match paths {
            Some(Paths::One(path)) => Ok(vec![existing(key, path)?]),
            Some(Paths::Many(paths)) => paths.into_iter().map(|path| existing(key, path)).collect(),
            None => Result::Ok(Vec::new()),
        };
        Ok(Self {
            matrix: matrix.map(|value| existing("matrix", value)).transpose()?,
            source: source.map(as_source).transpose()?,
            baseline: baseline.map(|value| path("baseline", &value)).transpose()?,
            expectations: files("expectations", expectations)?,
            models: files("models", models)?,
            release,
            file: Some(file),
        })
    }
}

/// Its `.git` is a file that points into the `modules` of the repository around it.
fn is_submodule(folder: &Path) -> bool {
    let link = fs::read_to_string(folder.join(".git")).unwrap_or_default();
    link.rsplit_once("/modules/").is_some_and(|(_, rest)| !rest.contains("/worktrees/"))
}
