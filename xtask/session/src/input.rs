//! From the words that name a source to what they stand for.

use std::path::{Path, PathBuf};

use ggml_harness_backends::source::{Commit, Origin};
use ggml_harness_conformance::recording::Recording;
use ggml_harness_vocabulary::git::{Repository, is_url, split_revision};
use ggml_harness_vocabulary::{During, Failure, Result, bail};

use crate::ProjectFile;

#[derive(Clone, Debug)]
pub enum SourceChoice {
    /// The `source` of the project's file, or the ggml of the project around the current folder, or else
    /// the pinned ggml.
    Around,
    Pinned,
    Given(PathBuf),
    /// The value of `--base`, which may also be a revision of the repository that holds the source `of`.
    Base {
        argument: PathBuf,
        of: Box<SourceChoice>,
    },
}

/// What a plan's subjects come from.
#[derive(Clone, derive_more::Display)]
pub enum Input {
    Source(Origin),
    #[display("the recording {}", _0.path.display())]
    Recording(Recording),
}

impl Input {
    /// For work that needs a tree or a build.
    pub fn origin(&self) -> Result<&Origin> {
        match self {
            Self::Source(origin) => Ok(origin),
            recording => bail!(Usage, "{recording} has only answers, and this needs ggml itself"),
        }
    }

    fn parse(argument: &Path) -> Result<Self> {
        match Recording::open(argument)? {
            Some(recording) => Ok(Self::Recording(recording)),
            None => Origin::parse(argument).map(Self::Source),
        }
    }
}

impl SourceChoice {
    /// From the value of `--source`, if there is one.
    pub fn of(flag: Option<&Path>) -> Self {
        flag.map_or(Self::Around, |argument| Self::Given(argument.to_owned()))
    }

    /// What the user typed.
    pub(crate) fn argument(&self) -> Option<&Path> {
        match self {
            Self::Given(argument) | Self::Base { argument, .. } => Some(argument),
            Self::Around | Self::Pinned => None,
        }
    }

    pub fn resolve(&self, project: &ProjectFile) -> Result<Input> {
        match (self, project.source.as_ref().zip(project.file.as_ref())) {
            (Self::Around, Some((source, file))) => {
                Input::parse(source).during(|| format!("in `source` of {}", file.display()))
            }
            (Self::Around, None) => Origin::around(&std::env::current_dir()?).map(Input::Source),
            (Self::Pinned, _) => Ok(Input::Source(Origin::Pinned)),
            (Self::Base { argument, of }, _) if !names_a_source(argument) => {
                of.at_revision(&argument.to_string_lossy(), project).map(Input::Source)
            }
            (Self::Given(argument) | Self::Base { argument, .. }, _) => Input::parse(argument),
        }
    }

    fn at_revision(&self, revision: &str, project: &ProjectFile) -> Result<Origin> {
        let (root, given) = match self.resolve(project)? {
            Input::Source(Origin::Git { url, .. }) if !Path::new(&url).is_dir() => {
                return Ok(Origin::Git { url, revision: revision.to_owned() });
            }
            Input::Source(Origin::Git { url, .. }) => (None, Some(PathBuf::from(url))),
            Input::Source(Origin::Folder(root)) => (Some(root), self.argument().map(Path::to_owned)),
            // An archive, a build or a recording was most likely made from the current folder's project.
            _ => (None, None),
        };
        // The folder that the user named or is in comes first, so that a submodule's project is found.
        let here = project.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
        let folders = [given.as_deref().unwrap_or(here)].into_iter().chain(root.as_deref());
        let holds_source = |repository: &Repository| {
            let real = |path: &Path| path.canonicalize().unwrap_or_default();
            root.as_ref().is_none_or(|root| real(root).starts_with(real(&repository.root)))
        };
        let repositories: Vec<_> = folders.map(repository_around).collect::<Result<_>>()?;
        match repositories.into_iter().flatten().find(holds_source) {
            Some(repository) => Commit::find(&repository, revision, root.as_deref()).map(Origin::Commit),
            None => Err(Failure::Usage(format!(
                "the base {revision} does not exist, and cannot be a revision, since the source is in no git \
                 repository; give a folder, an archive or URL@rev"
            ))),
        }
    }
}

fn names_a_source(argument: &Path) -> bool {
    argument.exists() || is_url(argument) || split_revision(&argument.to_string_lossy()).is_some()
}

fn repository_around(folder: &Path) -> Result<Option<Repository>> {
    let real = folder.canonicalize()?;
    let is_bare = |folder: &Path| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    let top = real.ancestors().find(|it| it.join(".git").exists() || is_bare(it));
    top.map(|top| Repository::at(top, "the repository")).transpose()
}
