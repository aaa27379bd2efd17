//! Where ggml comes from: a folder, an archive, a git revision, a bundle or the pinned default.

mod archive;
mod commit;
mod edits;
mod git;
mod host;
mod locate;
mod pinned;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::git::{is_url, split_revision, without_credentials};
use ggml_harness_vocabulary::{Failure, Result, bail};
use semver::Version;

pub use commit::Commit;
pub use git::history;
pub(crate) use host::Host;
pub use host::HostSettings;
pub use locate::PROJECT_FILE;
pub(crate) use pinned::{TREE_HASH as PINNED_HASH, adopt_codebook_header};
pub use pinned::{codebook_header, pinned};
pub(crate) use tree::Tree;

use crate::bundle::Bundle;
use crate::context::Context;
use crate::subject::Revision;

/// The word for the pinned default, wherever a source is named.
pub const PINNED: &str = "pinned";

/// A checked `--source`, before anything is downloaded or unpacked.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Origin {
    #[display("the crate {} {}", pinned::CRATE, pinned::CRATE_VERSION)]
    Pinned,
    /// The root of a ggml tree.
    #[display("{}", _0.display())]
    Folder(PathBuf),
    #[display("{}", _0.display())]
    Archive(PathBuf),
    #[display("{}@{revision}", without_credentials(url))]
    Git {
        url: String,
        revision: String,
    },
    Commit(Commit),
    /// Finished builds, and no source.
    #[display("the bundle {}", _0.dir.display())]
    Bundle(Arc<Bundle>),
}

impl Origin {
    /// The ggml of the project that `folder` is in. Where there is no sign of one, the pinned default.
    pub fn around(folder: &Path) -> Result<Self> {
        Ok(locate::around(&dunce::canonicalize(folder)?)?.map_or(Self::Pinned, Self::Folder))
    }

    pub fn parse(argument: &Path) -> Result<Self> {
        if let Some(bundle) = Bundle::read(argument)? {
            return Ok(Self::Bundle(Arc::new(bundle)));
        }
        if argument.is_dir() {
            let root = locate::within(&dunce::canonicalize(argument)?)?;
            let refusal = || Failure::Usage(tree::why_not_ggml(argument));
            return Ok(Self::Folder(root.ok_or_else(refusal)?));
        }
        if argument.is_file() {
            archive::Format::of(argument)?;
            return Ok(Self::Archive(dunce::canonicalize(argument)?));
        }
        let text = argument.to_string_lossy();
        if text == PINNED {
            return Ok(Self::Pinned);
        }
        if let Some((url, revision)) = split_revision(&text) {
            return Ok(Self::Git { url, revision });
        }
        if is_url(argument) {
            let url = without_credentials(&text);
            bail!(Usage, "the source {url} needs a revision: write URL@rev, with a branch, tag or commit");
        }
        bail!(Usage, "the source {text} does not exist; give a folder, an archive or URL@rev")
    }

    /// Downloads and unpacks as needed, and reads the tree.
    pub fn open(&self, context: &Context) -> Result<Source> {
        let mut place = self.to_string();
        let (root, host) = match self {
            Self::Pinned => return pinned(context),
            Self::Bundle(bundle) => return bundle.open(context),
            Self::Folder(root) => (root.clone(), Host::read(root)),
            Self::Archive(path) => archive::open(context, path)?,
            Self::Commit(commit) => commit.open(context)?,
            Self::Git { url, revision } => {
                let (root, host, commit) = git::open(context, url, revision)?;
                place += &format!(", commit {commit:.12}");
                (root, host)
            }
        };
        Source::read(root, host, &place)
    }

    /// As [`Source::host_settings`]. Nothing if that is not known until the source is opened.
    pub fn host_settings(&self, variant: &Variant) -> Option<HostSettings> {
        match self {
            Self::Pinned => Some(HostSettings::default()),
            Self::Folder(root) => Some(Host::read(root).settings(variant)),
            Self::Bundle(bundle) => Some(bundle.host_settings(variant)),
            Self::Archive(_) | Self::Git { .. } | Self::Commit(_) => None,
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
    /// What takes the place of the tree, which is then empty.
    pub bundle: Option<Arc<Bundle>>,
    pub(crate) tree: Arc<Tree>,
    pub(crate) host: Arc<Host>,
}

impl Source {
    pub fn revision(&self) -> Revision {
        Revision { version: self.version.clone(), content_hash: self.hash.clone() }
    }

    /// What the project around this ggml adds to the variant's build.
    pub fn host_settings(&self, variant: &Variant) -> HostSettings {
        self.bundle.as_ref().map_or_else(|| self.host.settings(variant), |it| it.host_settings(variant))
    }

    /// The same tree, to be built as if no project were around it.
    pub fn without_host(self) -> Self {
        Self { host: Arc::default(), ..self }
    }

    fn read(root: PathBuf, host: Host, place: &str) -> Result<Self> {
        let tree = Tree::read(&root)?;
        if tree.is_too_old() {
            return Err(tree::too_old(format_args!("the ggml from {place}")));
        }
        let (version, hash) = (tree.version(), tree.hash());
        let numbered = version.as_ref().map_or(String::new(), |version| format!(" {version}"));
        let description = format!("ggml{numbered} from {place}");
        Ok(Self { root, version, hash, description, bundle: None, tree: tree.into(), host: host.into() })
    }
}
