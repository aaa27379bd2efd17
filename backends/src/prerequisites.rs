//! The programs and headers that a variant needs, and that the user must install.

use ggml_harness_matrices::Variant;
use xshell::cmd;

use crate::toolchain::Compiler;
use crate::{job, platform};

pub(crate) fn not_installed(name: &str, packages: &str) -> String {
    let lack = if name.ends_with(".h") { "was not found" } else { "is not on PATH" };
    format!("{name} {lack}; run `sudo apt-get install {packages}`")
}

pub(crate) fn missing_for_build(variant: &Variant) -> Option<String> {
    let is_there = |name: &str| {
        if name.ends_with(".h") { has_header(variant, name) } else { which::which(name).is_ok() }
    };
    platform::missing_compiler(variant).or_else(|| {
        let (name, package) = variant.requires.iter().find(|(name, _)| !is_there(name))?;
        Some(not_installed(name, package))
    })
}

/// With no compiler to ask, the build will name that as the cause.
fn has_header(variant: &Variant, name: &str) -> bool {
    let (Ok(Compiler { path, .. }), Ok(shell)) = (Compiler::of_c(&variant.options), job::shell()) else {
        return true;
    };
    cmd!(shell, "{path} -E -x c -").stdin(format!("#include <{name}>\n")).quiet().output().is_ok()
}

/// Why the worker cannot run under the variant's tool, if it cannot.
pub(crate) fn missing_tool(variant: &Variant) -> Option<String> {
    let tool = variant.under.first()?;
    if cfg!(unix) {
        which::which(tool).is_err().then(|| format!("{tool} is not on PATH"))
    } else {
        Some(format!("only on Unix can a worker run under {tool}"))
    }
}
