//! Where ggml comes from: a folder, an archive, a git revision, a bundle or the pinned default.

mod archive;
mod edits;
mod git;
mod pinned;
mod tree;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggml_harness_vocabulary::git::{is_url, split_revision, without_credentials};
use ggml_harness_vocabulary::{Failure, Result};
use semver::Version;

use crate::subject::Revision;

pub use git::history;
pub(crate) use pinned::TREE_HASH as PINNED_HASH;
pub(crate) use pinned::adopt_codebook_header;
pub use pinned::{codebook_header, pinned};
pub(crate) use tree::Tree;

use crate::bundle::Bundle;
use crate::context::Context;

/// A checked `--source`, before anything is downloaded or unpacked.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Pinned,
    /// The root of a ggml tree.
    Folder(PathBuf),
    Archive(PathBuf),
    Git {
        url: String,
        revision: String,
    },
    /// Finished builds, and no source.
    Bundle(Arc<Bundle>),
}

impl Origin {
    /// The ggml tree around `folder`, or else the pinned default.
    pub fn around(folder: &Path) -> Self {
        let root = folder.ancestors().find_map(tree::root_at);
        root.map_or(Self::Pinned, Self::Folder)
    }

    pub fn parse(argument: &Path) -> Result<Self> {
        let shown = argument.display();
        if let Some(bundle) = Bundle::read(argument)? {
            return Ok(Self::Bundle(Arc::new(bundle)));
        }
        if argument.is_dir() {
            let root = tree::root_at(&dunce::canonicalize(argument)?);
            let refusal = || Failure::Usage(tree::why_not_ggml(argument));
            return Ok(Self::Folder(root.ok_or_else(refusal)?));
        }
        if argument.is_file() {
            archive::Format::of(argument)?;
            return Ok(Self::Archive(dunce::canonicalize(argument)?));
        }
        let text = argument.to_string_lossy();
        if let Some((url, revision)) = split_revision(&text) {
            return Ok(Self::Git { url, revision });
        }
        let message = if is_url(argument) {
            let url = without_credentials(&text);
            format!("the source {url} needs a revision: write URL@rev, with a branch, tag or commit")
        } else {
            format!("the source {shown} does not exist; give a folder, an archive or URL@rev")
        };
        Err(Failure::Usage(message))
    }

    /// Downloads and unpacks as needed, and reads the tree.
    pub fn open(&self, context: &Context) -> Result<Source> {
        let (root, place) = match self {
            Self::Pinned => return pinned(context),
            Self::Bundle(bundle) => return bundle.open(context),
            Self::Folder(root) => (root.clone(), self.to_string()),
            Self::Archive(path) => (archive::open(context, path)?, self.to_string()),
            Self::Git { url, revision } => {
                let (root, commit) = git::open(context, url, revision)?;
                (root, format!("{self}, commit {commit:.12}"))
            }
        };
        Source::read(root, &place)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned => write!(f, "the crate {} {}", pinned::CRATE, pinned::CRATE_VERSION),
            Self::Bundle(bundle) => write!(f, "the bundle {}", bundle.dir.display()),
            Self::Folder(path) | Self::Archive(path) => path.display().fmt(f),
            Self::Git { url, revision } => {
                write!(f, "{}@{revision}", without_credentials(url))
            }
        }
    }
}

/// A ggml tree as it was at one moment. Later edits to the folder do not reach its builds.
#[derive(Clone)]
pub struct Source {
    /// The folder with ggml's `CMakeLists.txt`, `include` and `src`.
    pub root: PathBuf,
    /// Old trees state none.
    pub version: Option<Version>,
    /// SHA-256 over the names and contents of the files that a build reads.
    pub hash: String,
    /// One line for reports: the version, and where it came from.
    pub description: String,
    /// The content equals the pinned default's, wherever it came from.
    pub pinned: bool,
    /// What takes the place of the tree, which is then empty.
    pub bundle: Option<Arc<Bundle>>,
    pub(crate) tree: Arc<Tree>,
}

impl Source {
    pub fn revision(&self) -> Revision {
        Revision { version: self.version.clone(), content_hash: self.hash.clone() }
    }

    fn read(root: PathBuf, place: &str) -> Result<Self> {
        let tree = Tree::read(&root)?;
        let (version, hash) = (tree.version(), tree.hash());
        let description = match &version {
            Some(version) => format!("ggml {version} from {place}"),
            None => format!("ggml from {place}"),
        };
        Ok(Self {
            root,
            version,
            pinned: hash == PINNED_HASH,
            hash,
            description,
            bundle: None,
            tree: Arc::new(tree),
        })
    }
}
