//! Which lines of ggml the workers execute, seen through breakpoints in the very build that is judged.

mod breakpoints;
mod changes;
mod line_table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_vocabulary::Result;
use tempfile::TempDir;

use self::breakpoints::Breakpoints;
use crate::source::{Source, Tree};
use crate::worker::Launch;
use crate::{cache, platform};

/// Names the folder of a worker's breakpoints.
const VARIABLE: &str = "GGML_HARNESS_BREAKPOINTS";

/// The worker has breakpoints only for this kind of machine.
pub const IS_POSSIBLE: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

/// A line of a file, which is named from ggml's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{file}:{number}")]
pub struct Line {
    pub file: String,
    pub number: u32,
}

/// A line as one compiled function has it. A template's line has a site in each of its instances.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub line: Line,
    /// The function's symbol. It is empty in a library that has none.
    pub symbol: Arc<str>,
}

impl Site {
    pub fn function(&self) -> String {
        addr2line::demangle_auto((*self.symbol).into(), None).replace("(anonymous namespace)::", "")
    }
}

/// Makes the compiler write line tables, which changes none of the code.
pub fn add_line_tables(variant: &mut Variant) {
    let has_them = variant.flags.iter().any(|flag| flag == "-g");
    if IS_POSSIBLE && platform::cross(variant).is_none() && variant.guard.is_none() && !has_them {
        variant.flags.push("-g".to_owned());
        if variant.backend == Backend::Cuda {
            *variant.options.entry("CMAKE_CUDA_FLAGS".to_owned()).or_default() += " -g";
        }
    }
}

pub struct Coverage {
    /// The folder that its files are named from.
    pub root: PathBuf,
    tree: Arc<Tree>,
    folders: Vec<TempDir>,
    breakpoints: Vec<Breakpoints>,
    executed: BTreeSet<Site>,
    has_line_tables: bool,
}

impl Coverage {
    /// Nothing for a bundle, or for a finished build whose source is gone.
    pub fn of(source: &Source) -> Result<Option<Self>> {
        let (root, tree) = match source.prebuilt.as_ref().and_then(|it| it.tree.as_ref()) {
            Some(root) => (root.clone(), Arc::new(Tree::read(root)?)),
            None if source.tree.0.is_empty() => return Ok(None),
            None => (source.root.clone(), source.tree.clone()),
        };
        let (folders, breakpoints, executed) = Default::default();
        Ok(Some(Self { root, tree, folders, breakpoints, executed, has_line_tables: false }))
    }

    pub fn changes_from(&self, base: &Self) -> BTreeSet<Line> {
        changes::between(&base.tree, &self.tree)
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.tree.0.keys().map(String::as_str)
    }

    /// The function around each line of a file, from its first line on.
    pub fn functions(&self, file: &str) -> Vec<Option<String>> {
        self.tree.0.get(file).map(|contents| changes::functions(contents)).unwrap_or_default()
    }

    /// Makes the workers of `launch` tell which of the wanted lines they execute.
    pub fn watch(&mut self, launch: &mut Launch, is_wanted: &dyn Fn(&Line) -> bool) -> Result<()> {
        // A tool or an emulator around the worker may want its traps for itself.
        if !IS_POSSIBLE || !launch.launcher.is_empty() {
            return Ok(());
        }
        let folder = tempfile::tempdir()?;
        for (name, library) in binaries(launch)? {
            let mut table = line_table::read(&library, &self.tree)?;
            self.has_line_tables |= !table.is_empty();
            table.retain(|(_, site)| is_wanted(&site.line));
            if !table.is_empty() {
                self.breakpoints.push(Breakpoints::create(&folder.path().join(name), table)?);
            }
        }
        launch.env.push((VARIABLE.to_owned(), folder.path().into()));
        self.folders.push(folder);
        Ok(())
    }

    /// The sites that were executed for the first time since the last call.
    pub fn newly_executed(&mut self) -> Result<Vec<Site>> {
        let mut sites = Vec::new();
        for breakpoints in &mut self.breakpoints {
            sites.extend(breakpoints.take_hits()?.into_iter().filter(|it| self.executed.insert(it.clone())));
        }
        Ok(sites)
    }

    /// For each site of a wanted line, whether it has been executed. Nothing if no worker could tell.
    pub fn sites(&mut self) -> Result<Option<BTreeMap<Site, bool>>> {
        self.newly_executed()?;
        let mut sites = BTreeMap::new();
        for breakpoints in &self.breakpoints {
            let watched = breakpoints.watched()?.into_iter().flatten();
            sites.extend(watched.map(|it| (it.clone(), self.executed.contains(it))));
        }
        Ok((self.has_line_tables && sites.is_empty() == self.breakpoints.is_empty()).then_some(sites))
    }

    /// For each wanted line that has machine code, whether any of its sites has been executed.
    pub fn lines(&mut self) -> Result<Option<BTreeMap<Line, bool>>> {
        let Some(sites) = self.sites()? else { return Ok(None) };
        let mut lines = BTreeMap::new();
        for (site, is_executed) in sites {
            *lines.entry(site.line).or_default() |= is_executed;
        }
        Ok(Some(lines))
    }
}

/// The files that may hold ggml's code, by the names that they have once links are followed.
fn binaries(launch: &Launch) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let search = launch.env.iter().filter(|(name, _)| name == "LD_LIBRARY_PATH");
    let own_folder = search.filter_map(|(_, folders)| std::env::split_paths(folders).next());
    let mut paths = own_folder.map(|it| cache::list(&it)).collect::<std::io::Result<Vec<_>>>()?.concat();
    let is_linked = |name: &str| name.starts_with("libggml") && name.contains(".so");
    paths.retain(|path| path.file_name().and_then(|it| it.to_str()).is_some_and(is_linked));
    paths.extend(launch.plugins.iter().chain([&launch.program]).cloned());
    let named = |path: PathBuf| Some((Path::new(path.file_name()?).to_owned(), path.clone()));
    Ok(paths.iter().filter_map(|path| named(path.canonicalize().ok()?)).collect())
}
