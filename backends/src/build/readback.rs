//! What CMake really configured, compared with what was asked for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{During, Failure, Result, suggest};
use serde::Deserialize;

use super::cmake;

pub(super) const FILES: [&str; 2] = ["CMakeCache.txt", "compile_commands.json"];

#[derive(Deserialize)]
pub(super) struct Compilation {
    pub file: PathBuf,
    pub command: String,
}

pub(super) struct Configuration {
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
        let declared = String::from_utf8_lossy(&variables?)
            .lines()
            .filter(|line| !line.starts_with(['#', '/']))
            .filter_map(|line| {
                let (name, rest) = line.split_once(':')?;
                let (kind, value) = rest.split_once('=')?;
                (kind != "UNINITIALIZED").then(|| (name.to_owned(), value.to_owned()))
            })
            .collect();
        Ok(Self { declared, compilations: serde_json::from_slice(&commands?).map_err(Failure::toolchain)? })
    }

    pub fn is_on(&self, option: &str) -> bool {
        self.declared.get(option).and_then(|value| truth(value)) == Some(true)
    }

    /// The worker must be built with these too, or it cannot load the libraries.
    pub fn sanitizer_flags(&self) -> Vec<String> {
        let commands = self.compilations.iter().take(1);
        let words = commands.flat_map(|one| one.command.split_whitespace());
        let flags = words.filter(|word| word.starts_with("-fsanitize="));
        flags.map(str::to_owned).collect()
    }

    /// Fails if the build would not be the variant that it claims to be. `printed` is CMake's output.
    pub fn check(
        &self,
        variant: &Variant,
        options: &BTreeMap<String, String>,
        printed: &str,
    ) -> Result<(), Failure> {
        let name = &variant.name;
        let unused = printed.split_once("Manually-specified variables were not used");
        let mut unused = unused.map_or("", |(_, list)| list).lines().map(str::trim);
        // Only the variant's own options: an old ggml may lack some of the backend's.
        if let Some(option) = unused.find(|line| variant.options.contains_key(*line)) {
            let hint = suggest::hint(option, self.declared.keys().map(String::as_str));
            return Err(Failure::Usage(format!(
                "the variant `{name}` sets the option `{option}`, which this ggml does not use{hint}"
            )));
        }
        for (option, asked) in options {
            if let Some(got) = self.declared.get(option)
                && truth(asked).is_some()
                && truth(asked) != truth(got)
            {
                return Err(Failure::Toolchain(format!(
                    "the variant `{name}` needs {option}={asked}, but this ggml's CMake files force it to {got}"
                )));
            }
        }
        let flags = cmake::command_line(&variant.flags);
        let is_c_or_cxx = |file: &Path| file.extension().is_some_and(|e| e == "c" || e == "cpp");
        let lacks_flags = |one: &&Compilation| is_c_or_cxx(&one.file) && !one.command.contains(&flags);
        match self.compilations.iter().find(lacks_flags) {
            Some(compilation) => Err(Failure::Toolchain(format!(
                "the variant `{name}` needs the flags {flags}, but this ggml's CMake files drop them for {}",
                compilation.file.display()
            ))),
            None => Ok(()),
        }
    }
}

/// CMake's spellings of true and false.
pub(crate) fn truth(value: &str) -> Option<bool> {
    match value.to_ascii_uppercase().as_str() {
        "1" | "ON" | "YES" | "TRUE" | "Y" => Some(true),
        "0" | "OFF" | "NO" | "FALSE" | "N" => Some(false),
        _ => None,
    }
}
