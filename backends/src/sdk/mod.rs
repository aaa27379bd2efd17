//! A backend's compiler, headers and libraries: the user's own, or else a pinned copy in the cache.

mod packages;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;
use regex::Regex;
use xshell::{Shell, cmd};

pub(crate) use packages::Packages;

use crate::backend::Options;
pub(crate) use crate::build::cmake_path;
use crate::cache::Cache;
use crate::context::Context;

#[derive(Clone, Debug, Default, derive_more::Display)]
#[display("{name} {version} at {}", root.display())]
pub struct Sdk {
    pub name: &'static str,
    pub version: String,
    pub root: PathBuf,
    /// The folders of the libraries that a build needs at run time.
    pub library_path: Vec<PathBuf>,
    /// Those of the libraries that a driver does not bring, and that may be shipped with a build.
    pub redistributables: Vec<PathBuf>,
    pub(crate) options: Options,
    /// Variables for the build.
    pub(crate) env: Options,
}

impl Sdk {
    pub(crate) fn new(root: &Path, version: String) -> Self {
        Self { version, root: root.to_owned(), ..Self::default() }
    }

    pub(crate) fn is_at_least(&self, oldest: [u32; 2]) -> bool {
        self.version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(oldest)
    }
}

/// Where one kind of SDK is looked for, in order.
pub(crate) struct Search {
    pub name: &'static str,
    /// Variables that hold its root.
    pub variables: &'static [&'static str],
    /// A program in its `bin`, which may be on PATH.
    pub program: Option<&'static str>,
    pub usual: &'static [&'static str],
    /// An older one is passed over.
    pub oldest: [u32; 2],
    /// The SDK in a folder, if it holds a whole one.
    pub open: fn(&Path) -> Option<Sdk>,
    pub pinned: Option<&'static Packages>,
    /// How to install it by hand.
    pub advice: &'static str,
}

impl Search {
    /// Installs nothing.
    pub fn find(&self, cache: &Cache) -> Option<Sdk> {
        // Many variants ask, and checking a pinned SDK means looking at thousands of files.
        static FOUND: Mutex<BTreeMap<(&str, PathBuf), Sdk>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().unwrap_or_else(|error| error.into_inner());
        Some(match found.entry((self.name, cache.root().to_owned())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(self.look(cache)?).clone(),
        })
    }

    fn look(&self, cache: &Cache) -> Option<Sdk> {
        let named = self.variables.iter().filter_map(std::env::var_os).filter(|root| !root.is_empty());
        // The link in /usr/bin may lead to the real root.
        let on_path = self.program.and_then(|name| dunce::canonicalize(which::which(name).ok()?).ok());
        let on_path = on_path.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
        let own = named.map(PathBuf::from).chain(on_path).chain(self.usual.iter().map(PathBuf::from));
        let pinned = self.pinned.into_iter().filter_map(|packages| packages.peek(cache));
        own.chain(pinned).filter_map(|root| self.open(&root)).find(|sdk| sdk.is_at_least(self.oldest))
    }

    /// Why the pinned one cannot be installed, and what to do instead.
    pub fn cannot_provide(&self) -> Option<String> {
        let lack = format!("{} was not found; {}", self.wanted(), self.advice);
        match self.pinned.filter(|packages| packages.obstacle().is_none()) {
            None => Some(lack),
            Some(packages) => packages.missing_installer().map(|cause| format!("{lack}. Or else: {cause}")),
        }
    }

    /// The SDK, after installing the pinned one if need be.
    pub fn provide(&self, context: &Context) -> Result<Sdk> {
        if let Some(found) = self.find(&context.cache) {
            return Ok(found);
        }
        let (Some(packages), None) = (self.pinned, self.cannot_provide()) else {
            return Err(Failure::Toolchain(self.cannot_provide().unwrap_or_default()));
        };
        context.observer.note(&format!("{} was not found", self.wanted()));
        let root = packages.provide(context)?;
        let broken = || Failure::Toolchain(format!("{} in {} does not work here", self.name, root.display()));
        self.open(&root).ok_or_else(broken)
    }

    fn open(&self, root: &Path) -> Option<Sdk> {
        Some(Sdk { name: self.name, ..(self.open)(&dunce::canonicalize(root).ok()?)? })
    }

    fn wanted(&self) -> String {
        match self.oldest {
            [0, 0] => self.name.to_owned(),
            [major, minor] => format!("{} {major}.{minor} or newer", self.name),
        }
    }
}

pub(crate) fn program(folder: &Path, name: &str) -> Option<PathBuf> {
    which::which(folder.join(name)).ok()
}

/// The first group of `pattern` in what a program prints.
pub(crate) fn ask(program: &Path, question: &str, pattern: &str) -> Option<String> {
    let shell = Shell::new().ok()?;
    let answer = cmd!(shell, "{program} {question}").ignore_stderr().read().ok()?;
    Some(Regex::new(pattern).expect("the pattern is valid").captures(&answer)?[1].to_owned())
}

/// The files in `folder` under which a loader knows these libraries: `libNAME.so.13` or `NAME64_13.dll`.
pub(crate) fn libraries(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let pattern = format!(r"^(?:lib(?:{0})\.so\.[\d]+|(?:{0})64_\d+\.dll)$", names.join("|"));
    let pattern = Regex::new(&pattern).expect("the pattern is valid");
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let files = files.filter(|file| pattern.is_match(&file.file_name().to_string_lossy()));
    files.map(|file| file.path()).sorted().collect()
}
