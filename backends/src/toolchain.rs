//! The compilers of a variant, identified closely enough to key a cache.

use std::collections::BTreeMap;
use std::env::consts::OS;
use std::path::PathBuf;

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{Failure, Result, bail};
use serde::Serialize;
use xshell::cmd;

use crate::build::cmake_path;
use crate::job;

/// Variables that tell a compiler where its headers and libraries are. They pass through to builds.
const SEARCH_PATHS: [&str; 10] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "CMAKE_PREFIX_PATH",
    "INCLUDE",
    "LIB",
    "SDKROOT",
    "MACOSX_DEPLOYMENT_TARGET",
];

#[derive(Clone, Debug, Serialize, derive_more::Display)]
#[display("{identity} at {}", path.display())]
pub struct Compiler {
    pub path: PathBuf,
    /// What follows the program in `CC="ccache gcc"`.
    arguments: Vec<String>,
    /// The first line of its banner.
    pub identity: String,
    /// Its predefined macros, which tell apart two wrappers or targets with one banner.
    macros: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Toolchain {
    pub c: Compiler,
    pub cxx: Compiler,
    search_paths: BTreeMap<&'static str, String>,
}

impl Toolchain {
    /// The compilers that a variant's CMake `options` name, or `CC` and `CXX`, or the system's.
    pub fn find(options: &BTreeMap<String, String>) -> Result<Self> {
        let value = |&name| Some((name, std::env::var(name).ok()?));
        Ok(Self {
            c: Compiler::of_c(options)?,
            cxx: Compiler::find("C++", chosen(options, "CMAKE_CXX_COMPILER", "CXX"), &usual(OS)[1])?,
            search_paths: SEARCH_PATHS.iter().filter_map(value).collect(),
        })
    }

    /// Whether an inherited variable would change a build without being part of its key.
    pub(crate) fn must_clear(variable: &str) -> bool {
        let flags = ["CFLAGS", "CXXFLAGS", "ASMFLAGS", "LDFLAGS", "CL", "_CL_", "CUDAFLAGS", "HIPFLAGS"];
        flags.contains(&variable)
            || variable.starts_with("NVCC_")
            || variable == "SOURCE_DATE_EPOCH"
            || variable.starts_with("GIT_")
            || variable.starts_with("CMAKE_") && !SEARCH_PATHS.contains(&variable)
    }
}

/// The C and the C++ compilers that are looked for, in order. A Windows machine often has MinGW on PATH by
/// accident, and `cl` only on purpose.
fn usual(os: &str) -> [Vec<&'static str>; 2] {
    let first: &[&str] = if os == "windows" { &["cl"] } else { &[] };
    [["cc", "gcc", "clang"], ["c++", "g++", "clang++"]].map(|others| [first, &others].concat())
}

/// Whether Microsoft's compiler would build the variant here.
pub(crate) fn is_msvc(variant: &Variant) -> bool {
    let chosen = || chosen(&variant.options, "CMAKE_CXX_COMPILER", "CXX").unwrap_or("cl".to_owned());
    let is_cl = |(path, _): (PathBuf, _)| path.file_stem().is_some_and(|it| it.eq_ignore_ascii_case("cl"));
    OS == "windows" && split_command(&chosen()).is_some_and(is_cl)
}

/// Why Microsoft's compiler would build something other than the variant. It only warns of a flag that it
/// does not know, and ggml's CMake files leave out the rest for it in silence.
pub(crate) fn msvc_obstacle(variant: &Variant) -> Option<String> {
    let flag = variant.flags.iter().find(|flag| flag.starts_with("-f") && !flag.starts_with("-fp:"));
    let is_sanitizer = |(name, value): &(&String, &String)| {
        name.starts_with("GGML_SANITIZE_") && crate::build::truth(value) == Some(true)
    };
    let sanitizer = variant.options.iter().find(is_sanitizer).map(|(name, _)| name);
    let level = crate::cpu::msvc_lacks(variant.isa).then(|| variant.isa.name().to_owned());
    flag.or(sanitizer).or(level.as_ref()).map(|what| format!("MSVC has no {what}; set CC and CXX to clang"))
}

fn chosen(options: &BTreeMap<String, String>, option: &str, variable: &str) -> Option<String> {
    let chosen = options.get(option).cloned().or_else(|| std::env::var(variable).ok());
    chosen.filter(|command| !command.trim().is_empty())
}

impl Compiler {
    pub(crate) fn of_c(options: &BTreeMap<String, String>) -> Result<Self> {
        Self::find("C", chosen(options, "CMAKE_C_COMPILER", "CC"), &usual(OS)[0])
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.path);
        command.args(&self.arguments);
        command
    }

    /// Where the compiler keeps one of its own libraries, if it has it.
    pub(crate) fn library(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.ask(&[&format!("-print-file-name={name}")]).ok()?.trim());
        let folder = dunce::canonicalize(path.parent().filter(|_| path.is_absolute())?).ok()?;
        Some(folder.join(name))
    }

    fn find(language: &str, chosen: Option<String>, usual: &[&str]) -> Result<Self> {
        let found = match &chosen {
            Some(command) => split_command(command),
            None => usual.iter().flat_map(which::which).next().map(|path| (path, Vec::new())),
        };
        let (path, arguments) = match (found, chosen) {
            (Some(found), _) => found,
            (None, Some(command)) => bail!(Toolchain, "the {language} compiler `{command}` was not found"),
            (None, None) => bail!(Toolchain, "no {language} compiler is on PATH; {}", install_advice()),
        };
        let mut compiler = Self { path, arguments, identity: String::new(), macros: String::new() };
        let banner = compiler.ask(&["--version"])?;
        compiler.identity = banner.lines().next().unwrap_or_default().trim().to_owned();
        compiler.macros = compiler.macros_with(&[])?;
        Ok(compiler)
    }

    /// A digest of the macros that the compiler defines when given `flags`.
    pub(crate) fn macros_with(&self, flags: &[&str]) -> Result<String> {
        let macros = self.ask(&[flags, &["-dM", "-E", "-x", "c", "-"]].concat())?;
        Ok(crate::cache::key(&macros))
    }

    /// The value for `CMAKE_<LANG>_COMPILER`.
    pub(crate) fn for_cmake(&self) -> String {
        [&[cmake_path(&self.path)], &self.arguments[..]].concat().join(";")
    }

    /// MSVC knows none of these questions, but answers each with its banner on stderr.
    fn ask(&self, question: &[&str]) -> Result<String> {
        let (shell, path, arguments) = (job::shell()?, &self.path, &self.arguments);
        let command = cmd!(shell, "{path} {arguments...} {question...}");
        let output = command.env("LC_ALL", "C").ignore_status().output().map_err(Failure::toolchain)?;
        Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    }
}

/// As in CMake, the whole text is tried as a path first, since a path may have spaces.
fn split_command(command: &str) -> Option<(PathBuf, Vec<String>)> {
    if let Ok(path) = which::which(command) {
        return Some((path, Vec::new()));
    }
    let mut words = command.split([' ', ';']).filter(|word| !word.is_empty());
    let path = which::which(words.next()?).ok()?;
    Some((path, words.map(str::to_owned).collect()))
}

fn install_advice() -> &'static str {
    match OS {
        "macos" => "run `xcode-select --install`",
        "windows" => "install Visual Studio's C++ build tools and use their developer prompt",
        _ => "run `sudo apt-get install g++`, or your distribution's equivalent",
    }
}

#[cfg(test)]
mod tests {
    use ggml_harness_matrices::Matrix;

    use super::*;

    #[test]
    fn microsofts_compiler_comes_first_on_windows_and_nowhere_else() {
        assert_eq!(usual("windows").map(|names| names[0]), ["cl", "cl"]);
        assert!(!usual("linux").concat().contains(&"cl"));
    }

    #[test]
    fn msvc_is_not_given_what_it_would_ignore() {
        let matrix = Matrix::built_in();
        let is_refused = |name| msvc_obstacle(matrix.variant(name).unwrap()).is_some();
        assert!(["cpu-finite-math", "cpu-fast-math", "cpu-asan", "cpu-zen4"].into_iter().all(is_refused));
        assert!(!["cpu", "cpu-x64", "cpu-icelake", "cpu-windows"].into_iter().any(is_refused));
    }
}
