//! How a worker is started: its library path, its emulator and its software device.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{Failure, Result};

use crate::context::Context;
use crate::worker::Launch;
use crate::{backend, platform};

/// The files of a worker, wherever they are.
#[derive(Clone, Debug)]
pub struct Files {
    pub program: PathBuf,
    /// In the order of loading.
    pub plugins: Vec<PathBuf>,
    /// The folders of its libraries. ggml's own is first, so that no other ggml comes before it.
    pub library_path: Vec<PathBuf>,
}

/// Installs the variant's software device, if it has one that is not yet in the cache.
pub fn prepare(context: &Context, variant: &Variant, files: Files) -> Result<Launch> {
    let Files { program, plugins, mut library_path } = files;
    let mut env: BTreeMap<String, OsString> = BTreeMap::new();
    let mut set = |name: &str, value: OsString| env.insert(name.to_owned(), value);
    if let Some(software) = backend::software(variant) {
        let prefix = software.packages.provide(context)?;
        let kernels = context.cache.scratch(software.packages.name)?;
        for (name, value) in (software.env)(&prefix, &kernels) {
            set(name, value);
        }
        library_path.insert(1.min(library_path.len()), prefix.join("lib"));
    }
    if let Some(layer) = backend::validation_layer(variant) {
        let prefix = layer.provide(context)?;
        set("VK_LAYER_PATH", prefix.join("share/vulkan/explicit_layer.d").into());
        library_path.push(prefix.join("lib"));
    }
    let search = match (platform::cross(variant), platform::os(variant)) {
        (Some(_), "windows") => {
            set("WINEPREFIX", context.cache.scratch("wine")?.into());
            set("WINEDEBUG", "-all".into());
            // Otherwise a new prefix asks for .NET and a browser, and a crash opens a debugger.
            set("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=".into());
            let folders: Vec<_> = library_path.drain(..).map(|dir| format!("Z:{}", dir.display())).collect();
            set("WINEPATH", folders.join(";").replace('/', "\\").into());
            None
        }
        (Some(cross), _) => {
            let root = format!("/usr/{}", cross.triple());
            set("QEMU_LD_PREFIX", std::env::var_os("QEMU_LD_PREFIX").unwrap_or(root.into()));
            cross.model.and_then(|model| set("QEMU_CPU", model.into()));
            Some("LD_LIBRARY_PATH")
        }
        (None, "windows") => Some("PATH"),
        (None, "macos") => Some("DYLD_LIBRARY_PATH"),
        (None, _) => Some("LD_LIBRARY_PATH"),
    };
    env.extend(variant.env.iter().map(|(name, value)| (name.clone(), value.into())));
    if let Some(search) = search {
        let rest = env.remove(search).or_else(|| std::env::var_os(search)).filter(|rest| !rest.is_empty());
        library_path.extend(rest.iter().flat_map(std::env::split_paths));
        env.insert(search.to_owned(), std::env::join_paths(library_path).map_err(Failure::machine)?);
    }
    let launcher = platform::emulation(variant).into_iter().flat_map(|cross| cross.launcher);
    let launcher = launcher.map(OsString::from).collect();
    let (under, fails_on) = (variant.under.clone(), variant.fails_on.clone());
    Ok(Launch {
        program,
        launcher,
        env: env.into_iter().collect(),
        plugins,
        under,
        fails_on,
        ..Launch::default()
    })
}
