//! What CMake's files around a finished ggml say of how it was built. A release may have none of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::regex;

use crate::build::{Configuration, truth};

const PACKAGE: &str = "ggml-config.cmake";

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub variables: BTreeMap<String, String>,
    /// The flags of the CPU backend, for C and for C++.
    flags: [Vec<String>; 2],
}

impl Settings {
    pub(super) fn of_build_folder(top: &Path) -> Self {
        let Configuration { declared, compilations } = Configuration::read_what_is_there(top);
        let value = |name: &str| declared.get(name).map_or("", String::as_str);
        let flags = [("C", "ggml-cpu.c"), ("CXX", "ggml-cpu.cpp")].map(|(language, file)| {
            // Only the commands have what a project adds in its own lists. Not every generator writes them.
            let compiled = |file: &str| compilations.iter().find(|one| one.file.ends_with(file));
            let command = compiled(file).or_else(|| compiled("ggml.c")).map(|one| one.command.clone());
            let (common, kind) =
                (format!("CMAKE_{language}_FLAGS"), value("CMAKE_BUILD_TYPE").to_uppercase());
            let cached = || format!("{} {}", value(&common), value(&format!("{common}_{kind}")));
            command.unwrap_or_else(cached).split_whitespace().map(str::to_owned).collect()
        });
        // The package has ggml's options as they were used. A project can override the cache's.
        let own = Path::new(value("ggml_BINARY_DIR")).strip_prefix(value("CMAKE_CACHEFILE_DIR"));
        let used = own.map(|own| package(&top.join(own))).unwrap_or_default();
        Self { variables: declared.into_iter().chain(used).collect(), flags }
    }

    /// `libraries` is the folder of ggml's libraries, which a wheel has outside the prefix's `lib`.
    pub(super) fn of_prefix(prefix: &Path, libraries: &Path) -> Self {
        let folders = [libraries.to_owned(), prefix.join("lib"), prefix.join("lib64")];
        let mut packages = folders.iter().map(|folder| package(&folder.join("cmake/ggml")));
        Self { variables: packages.find(|it| !it.is_empty()).unwrap_or_default(), ..Self::default() }
    }

    pub fn switch(&self, option: &str) -> Option<bool> {
        truth(self.variables.get(option)?)
    }

    /// The variable's path, if this machine has it.
    pub fn path(&self, variable: &str) -> Option<PathBuf> {
        self.variables.get(variable).map(PathBuf::from).filter(|path| path.is_absolute() && path.exists())
    }

    pub fn has_fast_math(&self) -> bool {
        let says = |flag: &String| match flag.as_str() {
            "-ffast-math" | "-Ofast" | "-funsafe-math-optimizations" | "-fassociative-math" => Some(true),
            "-ffp-model=fast" | "/fp:fast" | "-fp:fast" => Some(true),
            "-fno-fast-math" | "-ffp-model=precise" | "/fp:precise" | "-fp:precise" => Some(false),
            _ => None,
        };
        self.flags.iter().any(|flags| flags.iter().rev().find_map(says) == Some(true))
    }

    pub fn sanitizer_flags(&self) -> Vec<String> {
        self.flags[0].iter().filter(|flag| flag.starts_with("-fsanitize=")).cloned().collect()
    }

    /// Those that change the size of ggml's structs, as `NAME=VALUE`.
    pub fn definitions(&self) -> Vec<String> {
        let all = self.flags[0].iter().filter_map(|flag| flag.strip_prefix("-D").or(flag.strip_prefix("/D")));
        all.filter(|it| it.starts_with("GGML_MAX_")).unique().map(str::to_owned).collect()
    }
}

/// ggml writes each of its variables into its CMake package.
fn package(folder: &Path) -> BTreeMap<String, String> {
    let text = fs::read_to_string(folder.join(PACKAGE)).unwrap_or_default();
    let settings = regex!(r#"(?m)^set\((GGML_\w+) "(.*)"\)"#).captures_iter(&text);
    settings.map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_flag_of_either_language_decides_on_fast_math() {
        let has = |flags: [&str; 2]| {
            let flags = flags.map(|line| line.split(' ').map(str::to_owned).collect());
            Settings { flags, ..Settings::default() }.has_fast_math()
        };
        assert!(has(["-O3", "-ffast-math -fno-finite-math-only"]));
        assert!(!has(["-Ofast -fno-fast-math", "-O3"]));
    }
}
