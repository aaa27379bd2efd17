//! The files that differ between two ggml trees, and which variants are built from them. When in doubt, a file counts.

use std::collections::BTreeSet;

use ggml_harness_matrices::{Backend, Variant};
use regex::regex;

use super::Source;
use crate::build::truth;
use crate::platform;

/// The folders of `src/ggml-cpu/arch`, by processor.
const PROCESSORS: [(&str, &str); 7] = [
    ("x86_64", "x86"),
    ("aarch64", "arm"),
    ("riscv64", "riscv"),
    ("s390x", "s390"),
    ("powerpc64", "powerpc"),
    ("loongarch64", "loongarch"),
    ("wasm32", "wasm"),
];

pub struct Change<'a> {
    sides: [&'a Source; 2],
    /// Those that were added, removed or edited, apart from Markdown.
    pub files: BTreeSet<&'a str>,
}

/// What a change means for a variant.
#[derive(Default)]
pub struct Effect<'a> {
    /// The files that its own build reads.
    pub files: BTreeSet<&'a str>,
    /// Those of the CPU backend beside it, which computes what its device declines.
    pub files_of_host: BTreeSet<&'a str>,
    /// The project around ggml gives it other settings.
    pub has_other_settings: bool,
}

/// The backend whose folder a file is in.
fn owner(file: &str) -> Option<&str> {
    Some(file.strip_prefix("src/ggml-")?.split_once('/')?.0)
}

/// The one processor that a file of the CPU backend is for.
fn processor(file: &str) -> Option<&'static str> {
    let (folder, _) = file.strip_prefix("src/ggml-cpu/arch/")?.split_once('/')?;
    PROCESSORS.iter().find(|(_, name)| *name == folder).map(|(processor, _)| *processor)
}

impl<'a> Change<'a> {
    pub fn between(base: &'a Source, candidate: &'a Source) -> Self {
        let names = base.tree.0.keys().chain(candidate.tree.0.keys()).map(String::as_str);
        let differs =
            |name: &&str| base.tree.0.get(*name) != candidate.tree.0.get(*name) && !name.ends_with(".md");
        Self { sides: [base, candidate], files: names.filter(differs).collect() }
    }

    pub fn effect(&self, variant: &Variant) -> Effect<'a> {
        let [before, settings] = self.sides.map(|side| side.host_settings(variant));
        let mut effect = Effect { has_other_settings: before != settings, ..Effect::default() };
        let is_on = |(_, value): &(&String, &String)| truth(value) == Some(true);
        let switches = variant.options.iter().chain(&settings.options).filter(is_on);
        let mut built = BTreeSet::from_iter(
            switches.filter_map(|(name, _)| Some(name.strip_prefix("GGML_")?.to_lowercase())),
        );
        built.insert(variant.backend.name().to_owned());
        built.extend((variant.backend == Backend::Rpc).then(|| Backend::Cpu.name().to_owned()));
        let borrowed = self.borrowed(&built);
        for &file in &self.files {
            let is_for_it = processor(file).is_none_or(|it| it == platform::arch(variant));
            let is_built = is_for_it && owner(file).is_none_or(|owner| built.contains(owner));
            if is_built || borrowed.iter().any(|start| file.starts_with(start)) {
                effect.files.insert(file);
            } else if is_for_it && owner(file) == Some(Backend::Cpu.name()) {
                effect.files_of_host.insert(file);
            }
        }
        effect
    }

    /// The starts of the paths that these backends, or ggml's core, take from the folder of another.
    /// HIP's CMake file names all of CUDA's folder, and an `#include` names one file.
    fn borrowed(&self, built: &BTreeSet<String>) -> BTreeSet<String> {
        let mut borrowed = BTreeSet::new();
        let files = self.sides.iter().flat_map(|side| &side.tree.0);
        for (file, contents) in files.filter(|(file, _)| owner(file).is_none_or(|it| built.contains(it))) {
            let is_script = file.ends_with("CMakeLists.txt") || file.ends_with(".cmake");
            let pattern = if is_script {
                regex!(r"(ggml-\w+/)")
            } else {
                regex!(r#"^\s*#\s*include\s*["<][./]*(ggml-\w+/[^">]+)"#)
            };
            let text = String::from_utf8_lossy(contents);
            let lines = text.lines().filter(|line| line.contains("ggml-"));
            let paths =
                lines.flat_map(|line| pattern.captures_iter(line)).map(|found| format!("src/{}", &found[1]));
            borrowed.extend(paths.filter(|path| owner(path) != owner(file)));
        }
        borrowed
    }
}
