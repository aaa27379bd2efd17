//! The `GGML_*` settings with which a project builds the ggml in it.

mod condition;
mod syntax;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ggml_harness_matrices::Variant;
use serde::{Deserialize, Serialize};

use self::condition::is_false;
pub(super) use self::syntax::commands;
use self::trace::{Scope, Variables, trace};
use super::locate::MAX_DEPTH;
use crate::build::truth;
use crate::{backend, platform};

const LISTS: &str = "CMakeLists.txt";
/// Starts of the options that say how ggml is linked, checked and installed. That is the variant's business.
const NOT_TAKEN: [&str; 10] = [
    "GGML_ALL_WARNINGS",
    "GGML_BACKEND_",
    "GGML_BUILD_",
    "GGML_CCACHE",
    "GGML_CPU_ALL_VARIANTS",
    "GGML_FATAL_WARNINGS",
    "GGML_SANITIZE_",
    "GGML_STANDALONE",
    "GGML_STATIC",
    "GGML_VERSION",
];

/// The CMake scripts of the folders around a ggml tree, and that tree's own lists.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Host {
    ggml: PathBuf,
    scripts: BTreeMap<PathBuf, String>,
}

/// What a project adds to one variant's build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostSettings {
    pub options: BTreeMap<String, String>,
    /// For every language, and for the worker, as `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
}

impl HostSettings {
    /// Such as `GGML_LLAMAFILE=ON -DGGML_MAX_NAME=128`. Nothing if there are none.
    pub fn summary(&self) -> Option<String> {
        let options = self.options.iter().map(|(name, value)| format!("{name}={value}"));
        let all: Vec<_> = options.chain(self.flags()).collect();
        (!all.is_empty()).then(|| all.join(" "))
    }

    pub(crate) fn flags(&self) -> impl Iterator<Item = String> {
        self.definitions.iter().map(|definition| format!("-D{definition}"))
    }
}

impl Host {
    pub(super) fn read(root: &Path) -> Self {
        Self::read_copy(root, Path::new(""), Path::new(""))
    }

    /// `root` is in the folder `copy`, which stands for the folder `original`. What is around that one is
    /// read where it is.
    pub(super) fn read_copy(root: &Path, copy: &Path, original: &Path) -> Self {
        let ggml = original.join(root.strip_prefix(copy).unwrap_or(root));
        let real = |path: &Path| path.strip_prefix(original).map_or(path.to_owned(), |rest| copy.join(rest));
        let listed = |folder: PathBuf| {
            let files = fs::read_dir(real(&folder)).into_iter().flatten().flatten();
            files.map(move |file| folder.join(file.file_name()))
        };
        let mut files = vec![ggml.join(LISTS), ggml.join("src").join(LISTS)];
        files.extend(listed(ggml.join("src")).map(|folder| folder.join(LISTS)));
        for folder in ggml.ancestors().skip(1).take(MAX_DEPTH).filter(|it| real(it).join(LISTS).exists()) {
            let beside = listed(folder.to_owned()).chain(listed(folder.join("cmake")));
            files.extend(beside.filter(|file| is_script(file)));
        }
        let text = |file: PathBuf| {
            let bytes = fs::read(real(&file)).ok()?;
            Some((file, String::from_utf8_lossy(&bytes).into_owned()))
        };
        Self { scripts: files.into_iter().filter_map(text).collect(), ggml }
    }

    /// Only what changes the build, and nothing that the variant or its backend decides.
    pub fn settings(&self, variant: &Variant) -> HostSettings {
        let own = backend::options(variant);
        let given: Variables = own.clone().into_iter().chain(system(variant)).collect();
        let tops: Vec<_> = self.ggml.ancestors().skip(1).collect();
        let traced = tops.iter().rev().find_map(|top| trace(self, top, given.clone()));
        let Some(Scope { variables, definitions }) = traced else { return HostSettings::default() };
        let declared = Declared::by(self);
        let is_free =
            |name: &str| !own.contains_key(name) && !NOT_TAKEN.iter().any(|it| name.starts_with(it));
        let mut options = BTreeMap::new();
        for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("GGML_")) {
            let option = name.strip_suffix("_DEFAULT").unwrap_or(name);
            let is_overridden = option != name && variables.contains_key(option);
            if !value.is_empty() && !is_overridden && is_free(option) && declared.is_changed(option, value) {
                options.insert(option.to_owned(), value.clone());
            }
        }
        let macro_of = |definition: &str| definition.split('=').next().unwrap_or_default().to_owned();
        let mut by_macro: BTreeMap<_, _> = definitions.into_iter().map(|it| (macro_of(&it), it)).collect();
        for flag in &variant.flags {
            by_macro.remove(&macro_of(flag.trim_start_matches("-D").trim_start_matches("-U")));
        }
        // `GGML_USE_CUDA` and its like would link a backend that the variant does not build.
        let links_backend = |name: &str| {
            name.strip_prefix("GGML_USE_").is_some_and(|it| declared.backends.contains(&format!("GGML_{it}")))
        };
        by_macro.retain(|name, _| name.starts_with("GGML_") && !links_backend(name));
        HostSettings { options, definitions: by_macro.into_values().collect() }
    }
}

pub(super) fn is_script(file: &Path) -> bool {
    file.ends_with(LISTS) || file.extension().is_some_and(|extension| extension == "cmake")
}

/// The variables by which CMake tells a project what it is built for.
fn system(variant: &Variant) -> impl Iterator<Item = (String, String)> {
    let (name, flags): (_, &[&str]) = match platform::os(variant) {
        "windows" => ("Windows", &["WIN32"]),
        "macos" => ("Darwin", &["APPLE", "UNIX"]),
        _ => ("Linux", &["LINUX", "UNIX"]),
    };
    let named = [("CMAKE_SYSTEM_NAME", name), ("CMAKE_SYSTEM_PROCESSOR", platform::arch(variant))];
    let all = flags.iter().map(|&flag| (flag, "1")).chain(named);
    all.map(|(name, value)| (name.to_owned(), value.to_owned()))
}

/// What ggml's own CMake files say of its options.
#[derive(Default)]
struct Declared {
    /// Each word that they use, and its default if it is an option.
    defaults: BTreeMap<String, Option<String>>,
    /// The options that each add a backend.
    backends: Vec<String>,
}

impl Declared {
    fn by(host: &Host) -> Self {
        let mut declared = Self::default();
        let lists = host.scripts.iter().filter(|(file, _)| file.starts_with(&host.ggml));
        for command in lists.flat_map(|(_, script)| commands(script)) {
            let words: Vec<&str> = command.arguments.iter().map(|it| it.text.as_str()).collect();
            match (&*command.name, &words[..]) {
                ("ggml_add_backend", [name]) => {
                    declared.backends.push(format!("GGML_{}", name.to_uppercase()))
                }
                ("option", [name, _, value]) | ("set", [name, value, "CACHE", ..]) => {
                    declared.defaults.insert((*name).to_owned(), Some((*value).to_owned()));
                }
                _ => {}
            }
            for word in words.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_')) {
                declared.defaults.entry(word.to_owned()).or_default();
            }
        }
        declared
    }

    /// Whether ggml reads the option, and would not have this value anyway.
    fn is_changed(&self, name: &str, value: &str) -> bool {
        match self.defaults.get(name).filter(|_| !self.backends.iter().any(|backend| backend == name)) {
            None => false,
            Some(None) => !is_false(value),
            Some(Some(default)) => {
                default != value && (truth(value).is_none() || truth(value) != truth(default))
            }
        }
    }
}
