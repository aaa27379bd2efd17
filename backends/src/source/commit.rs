//! A commit of the user's own repository, copied into the cache. The repository is only read.

use std::path::{Path, PathBuf};

use ggml_harness_vocabulary::git::{Git, Repository};
use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use itertools::Itertools;

use super::host::{self, Host};
use super::locate::names_ggml;
use crate::cache::{self, Entry};
use crate::context::Context;

const HEADER: &str = "include/ggml.h";
const SUBMODULE_MODE: &str = "160000";

/// The ggml that a revision of a project has.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{revision} of {}, commit {:.12}", repository.display(), layers[0].commit)]
pub struct Commit {
    /// As the user wrote it.
    revision: String,
    repository: PathBuf,
    /// The repository's own files, and then those of each submodule on the way to ggml.
    layers: Vec<Layer>,
    /// From the top of the repository.
    ggml: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
struct Layer {
    /// Where git is run.
    folder: PathBuf,
    /// From the top of the repository.
    prefix: PathBuf,
    commit: String,
}

/// A file of a commit, or a submodule with the commit that it is pinned to.
struct Item {
    path: PathBuf,
    pinned_to: Option<String>,
}

impl Commit {
    /// `ggml` is where the working tree has it, if that is known. It may have been elsewhere then.
    pub fn find(repository: &Repository, revision: &str, ggml: Option<&Path>) -> Result<Self> {
        let top = dunce::canonicalize(&repository.root)?;
        let Some(commit) = repository.find_commit(revision)? else {
            let advice = if repository.shallow {
                ". That is a shallow clone: run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
            } else {
                ""
            };
            let top = top.display();
            bail!(Usage, "`{revision}` does not exist as a path, nor as a revision of {top}{advice}");
        };
        let today = ggml.and_then(|root| root.strip_prefix(&top).ok());
        let name = format!("`{revision}` of {}", top.display());
        let mut layers = Vec::new();
        let mut layer = Layer { folder: top.clone(), prefix: PathBuf::new(), commit };
        loop {
            let Item { path, pinned_to } = way_to_ggml(layer.items()?, today, &name)?;
            let Some(commit) = pinned_to else {
                layers.push(layer);
                return Ok(Self { revision: revision.to_owned(), repository: top, layers, ggml: path });
            };
            let inner = layer.submodule(&top, path, commit).during(|| &name)?;
            layers.push(std::mem::replace(&mut layer, inner));
        }
    }

    /// Gives the root of the ggml tree, and the project around it.
    pub(super) fn open(&self, context: &Context) -> Result<(PathBuf, Host)> {
        let commits: Vec<_> = self.layers.iter().map(|layer| &layer.commit).collect();
        let entry = Entry::get_or_make(context, "sources", &cache::key(&(commits, &self.ggml)), |entry| {
            let copied = self.layers.iter().try_for_each(|layer| layer.copy(&self.ggml, &entry.dir));
            copied.during(|| format!("cannot read {self}"))
        })?;
        let copy = entry.dir.join("project");
        let root: PathBuf = copy.join(&self.ggml).components().collect();
        let host = Host::read_copy(&root, &copy, &self.repository);
        Ok((root, host))
    }
}

/// The root of ggml, or the submodule that leads to it.
fn way_to_ggml(items: Vec<Item>, today: Option<&Path>, name: &str) -> Result<Item> {
    let as_way = |item: Item| match item.pinned_to {
        Some(_) => Some(item),
        None if item.path.ends_with(HEADER) => {
            Some(Item { path: item.path.parent()?.parent()?.to_owned(), pinned_to: None })
        }
        None => None,
    };
    let mut ways: Vec<Item> = items.into_iter().filter_map(as_way).collect();
    let leads_to =
        |way: &Item, root: &Path| root == way.path || way.pinned_to.is_some() && root.starts_with(&way.path);
    if let Some(at) = today.and_then(|today| ways.iter().position(|way| leads_to(way, today))) {
        return Ok(ways.remove(at));
    }
    ways.retain(|way| way.pinned_to.is_none() || names_ggml(&way.path.to_string_lossy()));
    let all = ways.iter().map(|way| way.path.display()).join(", ");
    ensure!(ways.len() < 2, Usage, "{name} has more than one ggml: {all}");
    ways.pop().ok_or_else(|| Failure::Usage(format!("{name} has no ggml from December 2024 or later")))
}

impl Layer {
    fn git<const N: usize>(&self, arguments: [&str; N]) -> Git {
        // A split index would put a file in the user's repository.
        Git::new(&self.folder, ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"])
            .args(arguments)
    }

    fn items(&self) -> Result<Vec<Item>> {
        let item = |line: &String| {
            let (facts, path) = line.split_once('\t')?;
            let object = facts.rsplit(' ').next().filter(|_| facts.starts_with(SUBMODULE_MODE));
            Some(Item { path: self.prefix.join(path), pinned_to: object.map(str::to_owned) })
        };
        let lines = self.git(["ls-tree", "-r", "-z", "--full-tree", &self.commit]).fields()?;
        Ok(lines.iter().filter_map(item).collect())
    }

    /// The submodule at `path`, which must have `commit`. git keeps one that has since been removed.
    fn submodule(&self, top: &Path, path: PathBuf, commit: String) -> Result<Self> {
        let modules = self.git(["rev-parse", "--path-format=absolute", "--git-path", "modules"]).text()?;
        let kept = Path::new(&modules).join(path.strip_prefix(&self.prefix).unwrap_or(&path));
        let has_commit = |folder: &PathBuf| {
            let found = Repository::at(folder, "the submodule").and_then(|it| it.find_commit(&commit));
            matches!(found, Ok(Some(_)))
        };
        match [top.join(&path), kept].into_iter().find(has_commit) {
            Some(folder) => Ok(Self { folder, prefix: path, commit }),
            None => Err(Failure::Usage(format!(
                "its submodule {0} is at a commit that this clone lacks, as a shallow one may. \
                 Run `git -C {0} fetch origin {commit}`",
                path.display()
            ))),
        }
    }

    /// Through an index of its own, so that the files are those that a checkout would give.
    fn copy(&self, ggml: &Path, entry: &Path) -> Result<()> {
        let mut wanted = Vec::new();
        for Item { path, pinned_to } in self.items()? {
            if pinned_to.is_none() && (path.starts_with(ggml) || host::is_script(&path)) {
                let name = path.strip_prefix(&self.prefix).unwrap_or(&path).to_string_lossy();
                wanted.extend(name.replace(std::path::MAIN_SEPARATOR, "/").bytes().chain([0]));
            }
        }
        let (index, into) = (entry.join("index"), entry.join("project").join(&self.prefix));
        std::fs::create_dir_all(&into)?;
        self.git(["read-tree", &self.commit]).index(&index).bytes()?;
        let checkout =
            self.git(["--work-tree"]).args([&into]).args(["checkout-index", "--force", "-z", "--stdin"]);
        checkout.index(&index).input(wanted).bytes()?;
        cache::remove(&index)
    }
}
