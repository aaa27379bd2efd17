//! What CMake really configured, compared with what was asked for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{During, Failure, Result, bail, suggest};
use serde::Deserialize;

use super::cmake::{self, Project};

pub(super) const FILES: [&str; 2] = ["CMakeCache.txt", "compile_commands.json"];

#[derive(Deserialize)]
pub(crate) struct Compilation {
    pub file: PathBuf,
    pub command: String,
}

pub(crate) struct Configuration {
    /// The variables that the project declares. One that was only passed in is not here.
    pub declared: BTreeMap<String, String>,
    pub compilations: Vec<Compilation>,
}

impl Configuration {
    pub fn read(build: &Path) -> Result<Self> {
        let [variables, commands] = FILES.map(|name| {
            let path = build.join(name);
            std::fs::read(&path).during(|| format!("cannot read {}", path.display()))
        });
        let declared = declared(&variables?);
        Ok(Self { declared, compilations: serde_json::from_slice(&commands?).map_err(Failure::toolchain)? })
    }

    /// For the user's own build folder, where either file may be missing.
    pub fn read_what_is_there(build: &Path) -> Self {
        let [variables, commands] = FILES.map(|name| std::fs::read(build.join(name)).unwrap_or_default());
        Self {
            declared: declared(&variables),
            compilations: serde_json::from_slice(&commands).unwrap_or_default(),
        }
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.declared.get(option).and_then(|value| truth(value)) == Some(true)
    }

    /// The worker must be built with these too, or it cannot load the libraries.
    pub fn sanitizer_flags(&self) -> Vec<String> {
        let words = self.compilations.iter().take(1).flat_map(|one| one.command.split_whitespace());
        words.filter(|word| word.starts_with("-fsanitize=")).map(str::to_owned).collect()
    }

    /// Configures the project, and fails if its build would not be the variant that it claims to be.
    pub(super) fn checked(
        project: &Project,
        variant: &Variant,
        options: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let printed = project.configure(options)?;
        let found = Self::read(&project.build)?;
        let who = format!("the variant `{}`", variant.name);
        let unused = printed.split_once("Manually-specified variables were not used");
        let mut unused = unused.map_or("", |(_, list)| list).lines().map(str::trim);
        // Only the variant's own options: an old ggml may lack some of the backend's.
        if let Some(option) = unused.find(|line| variant.options.contains_key(*line)) {
            let hint = suggest::hint(option, found.declared.keys().map(String::as_str));
            bail!(Usage, "{who} sets the option `{option}`, which this ggml does not use{hint}");
        }
        for (option, asked) in options.iter().filter(|(_, asked)| truth(asked).is_some()) {
            if let Some(got) = found.declared.get(option).filter(|got| truth(got) != truth(asked)) {
                let needs = format!("{who} needs {option}={asked}");
                bail!(Toolchain, "{needs}, but this ggml's CMake files force it to {got}");
            }
        }
        let flags = cmake::command_line(&variant.flags);
        let is_c_or_cxx = |file: &Path| file.extension().is_some_and(|e| e == "c" || e == "cpp");
        let lacks_flags = |one: &&Compilation| is_c_or_cxx(&one.file) && !one.command.contains(&flags);
        if let Some(file) = found.compilations.iter().find(lacks_flags).map(|one| one.file.display()) {
            let needs = format!("{who} needs the flags {flags}");
            bail!(Toolchain, "{needs}, but this ggml's CMake files drop them for {file}");
        }
        Ok(found)
    }
}

fn declared(cache: &[u8]) -> BTreeMap<String, String> {
    String::from_utf8_lossy(cache)
        .lines()
        .filter(|line| !line.starts_with(['#', '/']))
        .filter_map(|line| {
            let (name, rest) = line.split_once(':')?;
            let (kind, value) = rest.split_once('=')?;
            (kind != "UNINITIALIZED").then(|| (name.to_owned(), value.to_owned()))
        })
        .collect()
}

/// CMake's spellings of true and false.
pub(crate) fn truth(value: &str) -> Option<bool> {
    match value.to_ascii_uppercase().as_str() {
        "1" | "ON" | "YES" | "TRUE" | "Y" => Some(true),
        "0" | "OFF" | "NO" | "FALSE" | "N" => Some(false),
        _ => None,
    }
}
