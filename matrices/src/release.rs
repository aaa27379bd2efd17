//! The `release` of a project's file: its archives, and the job that makes each.

use std::env::consts::{ARCH, OS};

use ggml_harness_vocabulary::{Result, yaml};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::matrix::{find, is_plain_name};
use crate::{Archive, Backend, Matrix, Platform};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// What every leg's archive starts from.
    #[serde(default)]
    archive: Archive,
    /// Debian packages for each Linux leg that builds the CPU backend, and with it the project.
    #[serde(default)]
    pub packages: Vec<String>,
    /// A bash script for each leg that builds the CPU backend.
    pub before: Option<String>,
    pub legs: IndexMap<String, ReleaseLeg>,
    /// The names of the release's other files, each with the reason why no leg makes it.
    #[serde(default)]
    pub elsewhere: IndexMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseLeg {
    pub platform: ReleasePlatform,
    #[serde(default = "cpu")]
    pub variant: String,
    /// GPU targets in place of the variant's, so that several legs can share a long build.
    #[serde(default)]
    pub targets: Vec<String>,
    /// The labels of its machine, in place of the platform's hosted one.
    #[serde(default)]
    pub runner: Vec<String>,
    /// An image to run in. Empty text is none.
    pub container: Option<String>,
    #[serde(default)]
    pub packages: Vec<String>,
    pub before: Option<String>,
    #[serde(default)]
    archive: Archive,
}

fn cpu() -> String {
    Backend::Cpu.name().to_owned()
}

/// A system that is released for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ReleasePlatform {
    LinuxX64,
    LinuxAarch64,
    #[strum(to_string = "linux-s390x")]
    LinuxS390x,
    WindowsX64,
    WindowsAarch64,
    MacosAarch64,
    MacosX64,
    AndroidAarch64,
}

impl ReleasePlatform {
    /// As in `std::env::consts`.
    pub fn os_and_arch(self) -> (&'static str, &'static str) {
        match self {
            Self::LinuxX64 => ("linux", "x86_64"),
            Self::LinuxAarch64 => ("linux", "aarch64"),
            Self::LinuxS390x => ("linux", "s390x"),
            Self::WindowsX64 => ("windows", "x86_64"),
            Self::WindowsAarch64 => ("windows", "aarch64"),
            Self::MacosAarch64 => ("macos", "aarch64"),
            Self::MacosX64 => ("macos", "x86_64"),
            Self::AndroidAarch64 => ("android", "aarch64"),
        }
    }

    pub fn is_this_machine(self) -> bool {
        self.os_and_arch() == (OS, ARCH)
    }

    /// The platform that its variants get. With none, only a machine of its own kind builds it.
    pub fn built_as(self) -> Option<Platform> {
        match self {
            Self::LinuxX64 => Some(Platform::LinuxX64),
            Self::LinuxAarch64 | Self::AndroidAarch64 => Some(Platform::LinuxAarch64),
            Self::WindowsX64 => Some(Platform::WindowsX64),
            Self::MacosAarch64 => Some(Platform::MacosAarch64),
            Self::LinuxS390x => Some(Platform::LinuxS390x),
            Self::WindowsAarch64 | Self::MacosX64 => None,
        }
    }
}

impl Release {
    pub fn built_in() -> Self {
        yaml::parse("the built-in release", include_str!("../release.yaml")).expect("a test reads it")
    }

    /// What the YAML's types cannot say, with the keys that lead to the mistake.
    pub fn mistake(&self) -> Option<(Vec<&str>, String)> {
        if self.legs.is_empty() {
            return Some((vec!["legs"], "a release needs a leg".to_owned()));
        }
        if let Some(name) = self.legs.keys().find(|name| !is_plain_name(name)) {
            let rule = "must start with a letter and hold only a-z, 0-9, `.`, `_` and `-`";
            return Some((vec!["legs", name], format!("the name `{name}` {rule}")));
        }
        let mut packages = self.packages.iter().chain(self.legs.values().flat_map(|leg| &leg.packages));
        let is_odd =
            |name: &&String| !name.starts_with(char::is_alphanumeric) || name.contains(char::is_whitespace);
        packages.find(is_odd).map(|name| (vec![], format!("`{name}` is not the name of a package")))
    }

    pub fn leg(&self, name: &str) -> Result<&ReleaseLeg> {
        find("leg", &self.legs, name)
    }

    /// The leg's archive, over the release's and the matrix's. A plug-in's archive gets the project's
    /// programs and options from its base.
    pub fn archive(&self, matrix: &Matrix, leg: &ReleaseLeg) -> Result<Archive> {
        let variant = matrix.variant(&leg.variant)?;
        let common = match (variant.backend, self.archive.clone()) {
            (Backend::Cpu, all) => all,
            (_, Archive { name, project, floor, outside, companion_name, .. }) => {
                Archive { name, project, floor, outside, companion_name, ..Archive::default() }
            }
        };
        Ok(leg.archive.clone().over(common).over(matrix.archive(variant)))
    }

    /// The CPU leg whose files a plug-in's leg is merged with, and its name if the release has that leg.
    pub fn base(&self, matrix: &Matrix, leg: &ReleaseLeg) -> Result<Option<(Option<&str>, ReleaseLeg)>> {
        let is_cpu = |leg: &ReleaseLeg| matrix.variant(&leg.variant).map(|it| it.backend == Backend::Cpu);
        if is_cpu(leg)? {
            return Ok(None);
        }
        let wanted = self.archive(matrix, leg)?.base;
        for (name, other) in self.legs.iter().filter(|(_, other)| other.platform == leg.platform) {
            if is_cpu(other)? && wanted.as_ref().is_none_or(|wanted| *wanted == other.variant) {
                return Ok(Some((Some(name), other.clone())));
            }
        }
        let variant = wanted.unwrap_or_else(cpu);
        let (targets, archive) = Default::default();
        Ok(Some((None, ReleaseLeg { variant, targets, archive, ..leg.clone() })))
    }
}
