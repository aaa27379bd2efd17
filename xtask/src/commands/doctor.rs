//! `doctor`: what this machine has, and what each variant lacks. It installs nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::devices::{self, Api};
use ggml_harness_backends::toolchain::Toolchain;
use ggml_harness_backends::tools::{self, CMAKE, NINJA, Tool};
use ggml_harness_backends::{backend, cpu};
use ggml_harness_matrices::{Backend, Isa, Variant};
use ggml_harness_reports::sheet::table;
use ggml_harness_session::ProjectFile;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A YAML file of variants and profiles, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Load one driver and print its devices, for the process that started this one
    #[arg(long, hide = true)]
    probe: Option<String>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if let Some(api) = Api::ALL.into_iter().find(|api| args.probe.as_deref() == Some(api.name())) {
        return app.tell(devices::ask_driver(api));
    }
    let matrix = ProjectFile::find()?.load_matrix(args.matrix.as_deref())?;
    let cache = &app.context.cache;
    let host = cpu::Host::detect();
    let (arch, best) = (std::env::consts::ARCH, host.resolve(Isa::Best).name());
    let features = host.features.join(" ");
    let mut machine = vec![("processor", format!("{arch}, level {best} {features}"))];
    let compilers = Toolchain::find(&BTreeMap::new()).map_err(|error| error.to_string());
    match &compilers {
        Ok(found) => machine.extend([("C", found.c.to_string()), ("C++", found.cxx.to_string())]),
        Err(error) => machine.push(("compiler", error.clone())),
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

    let sdks =
        Backend::ALL.into_iter().filter_map(|backend| Some((backend.name(), backend::sdk(cache, backend)?)));
    let sdks = sdks.map(|(backend, sdk)| [format!("{backend} toolchain"), sdk.to_string()]);
    let gpus = Api::ALL.into_iter().flat_map(|api| {
        let lines = match devices::survey(api, &BTreeMap::new()) {
            Ok(gpus) => gpus.iter().map(ToString::to_string).collect(),
            Err(why) => vec![format!("none: {why}")],
        };
        lines.into_iter().map(move |line| [format!("{} device", api.name()), line])
    });
    app.print(format_args!("\n{}", table(gpus.chain(sdks))))?;

    let states = matrix.variants().map(|variant| {
        let lack = lack(cache, variant, compilers.as_ref().err()).or_else(|| missing_tool.clone());
        [variant.name.clone(), lack.unwrap_or_else(|| "ready".into())]
    });
    app.tell(format_args!("\n{}", table(states)))
}

/// A variant that cannot run here can often still be built, so both are told.
fn lack(cache: &Cache, variant: &Variant, no_default_compiler: Option<&String>) -> Option<String> {
    if let Some(obstacle) = backend::build_obstacle(variant) {
        return Some(obstacle);
    }
    let no_compiler = || {
        if variant.options.keys().any(|option| option.ends_with("_COMPILER")) {
            return Toolchain::find(&variant.options).err().map(|error| error.to_string());
        }
        no_default_compiler.cloned()
    };
    let lacks = [backend::run_obstacle(variant), backend::lack(cache, variant).or_else(no_compiler)];
    lacks.into_iter().flatten().reduce(|first, second| format!("{first}\n{second}"))
}
