//! Compiles the tracer. It needs nothing of ggml's, so one library serves every program.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ggml_harness_vocabulary::Result;

use crate::cache::{self, Entry};
use crate::context::Context;
use crate::job::Job;
use crate::toolchain::Compiler;

const LIBRARY: &str = "tracer.so";
const FLAGS: [&str; 7] = ["-std=gnu11", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-fvisibility=hidden"];

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../tracer/", $name)))),*] };
}

pub(super) fn provide(context: &Context) -> Result<PathBuf> {
    let sources = embedded!["tracer.h", "hooks.c", "serve.c", "memory.c", "host.c"];
    let compiler = Compiler::of_c(&BTreeMap::new())?;
    let entry =
        Entry::get_or_make(context, "tracers", &cache::key(&(&compiler, sources, FLAGS)), |folder| {
            sources.iter().try_for_each(|(name, text)| cache::write(&folder.dir.join(name), text))?;
            let units = sources.iter().map(|(name, _)| name).filter(|name| name.ends_with(".c"));
            let mut command = compiler.command();
            command.current_dir(&folder.dir).args(FLAGS).args(units).args([
                "-o",
                LIBRARY,
                "-ldl",
                "-lpthread",
            ]);
            Job::start(context, folder, "building the tracer".to_owned())?.compile(command).map(drop)
        })?;
    Ok(entry.dir.join(LIBRARY))
}
