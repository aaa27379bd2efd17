//! Where ggml comes from: a folder, an archive, a git revision, a bundle, a finished build or the
//! pinned default.

mod archive;
mod change;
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

pub use change::{Change, Effect};
pub use commit::Commit;
pub use git::history;
pub(crate) use host::Host;
pub use host::HostSettings;
pub use locate::PROJECT_FILE;
pub(crate) use pinned::{TREE_HASH as PINNED_HASH, VERSION as PINNED_VERSION, adopt_codebook_header};
pub use pinned::{codebook_header, pinned};
pub(crate) use tree::Tree;

use crate::bundle::Bundle;
use crate::context::Context;
use crate::prebuilt::Prebuilt;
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
    #[display("the build in {}", _0.dir.display())]
    Prebuilt(Arc<Prebuilt>),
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
            return Self::of_folder(argument);
        }
        if argument.is_file() {
            archive::check_name(argument)?;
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

    /// A source tree comes before the libraries that lie beside it.
    fn of_folder(argument: &Path) -> Result<Self> {
        let folder = dunce::canonicalize(argument)?;
        let root =
            if Prebuilt::is_output(&folder) { Ok(locate::root_at(&folder)) } else { locate::within(&folder) };
        if !matches!(root, Ok(Some(_)))
            && let Some(prebuilt) = Prebuilt::read(&folder)?
        {
            return Ok(Self::Prebuilt(Arc::new(prebuilt)));
        }
        root?.map(Self::Folder).ok_or_else(|| Failure::Usage(tree::why_not_ggml(argument)))
    }

    /// Whether it is compiled already, so that a variant's flags and options cannot reach it.
    pub fn is_built(&self) -> bool {
        matches!(self, Self::Bundle(_) | Self::Prebuilt(_))
    }

    /// Downloads and unpacks as needed, and reads the tree.
    pub fn open(&self, context: &Context) -> Result<Source> {
        let mut place = self.to_string();
        let (root, host) = match self {
            Self::Pinned => return pinned(context),
            Self::Bundle(bundle) => return bundle.open(context),
            Self::Prebuilt(prebuilt) => return prebuilt.open(context),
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
            Self::Prebuilt(prebuilt) => Some(prebuilt.host_settings()),
            Self::Archive(_) | Self::Git { .. } | Self::Commit(_) => None,
        }
    }
}

/// A ggml tree as it was at one moment. Later edits to the folder do not reach its builds.
#[derive(Clone)]
pub struct Source {
    /// The folder with ggml's `CMakeLists.txt`, `include` and `src`. A finished build may have only `include`.
    pub root: PathBuf,
    /// Old trees state none.
    pub version: Option<Version>,
    /// SHA-256 over the names and contents of the files that a build reads.
    pub hash: String,
    /// One line for reports: the version, and where it came from.
    pub description: String,
    /// What takes the place of the tree, which is then empty.
    pub bundle: Option<Arc<Bundle>>,
    /// Takes the place of the tree too. `hash` is then that of its libraries.
    pub prebuilt: Option<Arc<Prebuilt>>,
    pub(crate) tree: Arc<Tree>,
    pub(crate) host: Arc<Host>,
}

impl Source {
    pub fn revision(&self) -> Revision {
        Revision { version: self.version.clone(), content_hash: self.hash.clone() }
    }

    /// As `hash`, and the same for a checkout in which git has changed the line endings.
    pub fn hash_of_any_checkout(&self) -> String {
        let with_newlines = |(name, contents): (&String, &Vec<u8>)| {
            (name.clone(), regex::bytes::regex!(r"\r\n").replace_all(contents, b"\n").into_owned())
        };
        Tree(self.tree.0.iter().map(with_newlines).collect()).hash()
    }

    /// What the project around this ggml adds to the variant's build.
    pub fn host_settings(&self, variant: &Variant) -> HostSettings {
        match (&self.bundle, &self.prebuilt) {
            (Some(bundle), _) => bundle.host_settings(variant),
            (_, Some(prebuilt)) => prebuilt.host_settings(),
            _ => self.host.settings(variant),
        }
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
        Ok(Self {
            root,
            version,
            hash,
            description,
            bundle: None,
            prebuilt: None,
            tree: tree.into(),
            host: host.into(),
        })
    }
}
