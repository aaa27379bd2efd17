//! `doctor`: what this machine has, and what each variant lacks. It installs nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use ggml_harness_backends::toolchain::{Compiler, Toolchain};
use ggml_harness_backends::tools::{self, CMAKE, NINJA, Tool};
use ggml_harness_backends::{backend, cpu};
use ggml_harness_matrices::{Isa, Variant};

use crate::app::{App, table};
use crate::exit::Exit;
use crate::selection::load_matrix;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A YAML file of variants and profiles, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let matrix = load_matrix(args.matrix.as_deref())?;
    let cache = &app.context.cache;
    let host = cpu::Host::detect();
    let (arch, best) = (std::env::consts::ARCH, host.resolve(Isa::Best).name());
    let features = host.features().join(" ");
    let mut machine = vec![("processor", format!("{arch}, level {best} {features}"))];
    match Toolchain::find(&BTreeMap::new()) {
        Ok(found) => machine.extend([("C", describe(&found.c)), ("C++", describe(&found.cxx))]),
        Err(error) => machine.push(("compiler", format!("{error:#}"))),
    }
    let mut missing_tool = None;
    for tool in [CMAKE, NINJA] {
        let Tool { name, pinned, .. } = tool;
        let state = match tool.find(cache) {
            Some(found) => format!("{} at {}", found.version, found.path.display()),
            None if tools::python().is_some() => {
                format!("not found; the first build installs {pinned} into the cache with pip")
            }
            None => {
                missing_tool = Some(format!("{name} is missing"));
                format!("not found; install {name} or Python's pip with your package manager")
            }
        };
        machine.push((name, state));
    }
    for (name, found, use_of_it) in [
        ("compiler cache", tools::compiler_cache(), "ccache or sccache speeds up rebuilds"),
        ("cargo", which::which("cargo").ok(), "it downloads the pinned ggml"),
        ("git", which::which("git").ok(), "it fetches --source URL@rev"),
    ] {
        let absent = || format!("not found; {use_of_it}");
        machine.push((name, found.map_or_else(absent, |path| path.display().to_string())));
    }
    machine.push(("cache", cache.root().display().to_string()));
    app.print(table(machine.into_iter().map(|(name, state)| [name.to_owned(), state])))?;

    let states = matrix.variants().map(|variant| {
        let lack = lack(variant).or_else(|| missing_tool.clone());
        [variant.name.clone(), lack.unwrap_or_else(|| "ready".into())]
    });
    app.print(format_args!("\n{}", table(states)))?;
    Ok(Exit::Passed)
}

fn describe(compiler: &Compiler) -> String {
    format!("{} at {}", compiler.identity, compiler.path.display())
}

fn lack(variant: &Variant) -> Option<String> {
    let no_compiler = || Toolchain::find(&variant.options).err();
    backend::obstacle(variant).or_else(|| no_compiler().map(|error| format!("{error:#}")))
}
