//! The checks that only read an archive.

mod dependencies;
mod files;
mod floor;
mod gpu;
mod instructions;
pub mod outside;
mod search_paths;

use std::fmt::Display;

use ggml_harness_backends::binary::{self, Binary};
use ggml_harness_backends::context::Context;
use ggml_harness_reports::release::{Audit, Claims, Facts};
use ggml_harness_vocabulary::Result;
use ggml_harness_vocabulary::suggest::fits;

pub use self::files::gone;
pub use self::floor::check_floor;
use super::contents::Contents;
use super::modes::Modes;

/// An archive that has been read.
pub struct OpenArchive {
    pub contents: Contents,
    /// With its companions unpacked over it.
    pub whole: Contents,
    pub claims: Claims,
    modes: Modes,
    /// Those of the companions too.
    pub binaries: Vec<Binary>,
    /// Files that should be binaries and are not, and why.
    broken: Vec<(String, String)>,
}

impl OpenArchive {
    pub fn read(
        context: &Context,
        contents: Contents,
        modes: Modes,
        companions: &[Contents],
        claims: Claims,
    ) -> Result<Self> {
        let whole = companions.iter().try_fold(contents.clone(), Contents::with)?;
        let (mut binaries, mut broken) = (Vec::new(), Vec::new());
        for (path, place) in whole.files() {
            context.stop_if_cancelled()?;
            let mut damaged = |why| broken.push((path.to_owned(), why));
            match binary::read(path, place) {
                Ok(Some(found)) => binaries.extend(found),
                Ok(None) => files::why_not_a_binary(path, place)?.into_iter().for_each(damaged),
                Err(error) => damaged(format!("is damaged ({error}); build and pack it again")),
            }
        }
        Ok(Self { contents, whole, claims, modes, binaries, broken })
    }

    /// The file of the shared library `name`, under any hash or version.
    pub fn library(&self, name: &str) -> Option<&str> {
        self.binaries.iter().find(|binary| binary.stem() == Some(name)).map(|binary| binary.path.as_str())
    }

    /// `previous` has the files of the release before, if they are known.
    pub fn audit(&self, previous: Option<&[String]>) -> Audit {
        let own = self.binaries.iter().filter(|binary| self.contents.entries.contains_key(&binary.path));
        let claimed = self.claims.isa.as_deref();
        let level = |binary| Binary::level(binary).or(claimed.filter(|_| binary.backend() == Some("cpu")));
        let mut facts = Facts {
            platforms: own.clone().map(Binary::platform).collect(),
            isa_levels: own.filter_map(level).map(str::to_owned).collect(),
            files: self.contents.names().map(str::to_owned).collect(),
            ..Facts::default()
        };
        let mut checks = vec![files::present(self, &facts, previous), files::links(&self.contents)];
        if !self.binaries.is_empty() {
            checks.extend([
                dependencies::check(self, &mut facts),
                search_paths::check(self),
                floor::check(self, &mut facts),
                instructions::check(self),
                gpu::targets(self, &mut facts),
                gpu::kernel_data(self, &facts),
            ]);
        }
        Audit { facts, checks }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    itertools::join(items, ", ")
}

/// Whether `name` fits `pattern`, in which `*` is any text. Case is ignored, as Windows ignores it.
pub fn matches(pattern: &str, name: &str) -> bool {
    fits(&pattern.to_ascii_lowercase(), "*", &name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_is_any_text() {
        assert!(matches("libcublas*.so.*", "libcublasLt.so.13") && matches("KERNEL32.dll", "kernel32.DLL"));
        assert!(!matches("lib*b", "lib") && !matches("a*b*c", "acc") && !matches("libc.so", "libc.so.6"));
    }
}
