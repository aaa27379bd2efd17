//! Which archives are made and what each promises. Planning builds nothing.

use std::collections::BTreeMap;

use ggml_harness_backends::binary::code_for;
use ggml_harness_backends::platform;
use ggml_harness_matrices::{Archive, Backend, Isa, Matrix, Variant};
use ggml_harness_reports::release::{Asset, Claims, FORMAT, Provider};
use ggml_harness_vocabulary::{Failure, Result, bail, ensure};

use super::checks::{check_floor, list};
use super::portability;

/// One build: the CPU backend with ggml's libraries, or a plug-in alone.
#[derive(Clone)]
pub struct Part {
    pub variant: Variant,
    pub definition: Archive,
}

pub struct Planned {
    pub own: Part,
    /// What a plug-in is merged with.
    pub base: Option<Part>,
    pub claims: Claims,
}

impl Part {
    fn new(matrix: &Matrix, name: &str, floor: &[(String, String)]) -> Result<Self> {
        let mut variant = Variant { local_targets: false, ..matrix.variant(name)?.clone() };
        let mut definition = matrix.archive(&variant);
        definition.floor.extend(floor.iter().cloned());
        variant.options.extend(definition.options.clone());
        if let (Some(oldest), "macos") = (definition.floor.get("macos"), platform::os(&variant)) {
            variant.options.entry("CMAKE_OSX_DEPLOYMENT_TARGET".into()).or_insert(oldest.clone());
        }
        if let Some(reason) = portability::of_variant(&variant) {
            bail!(Usage, "`{name}` cannot be packaged: {reason}");
        }
        if variant.backend != Backend::Cpu {
            let is_plain = definition.levels.is_none() && definition.cmake_targets.is_empty();
            let advice = "give `levels` and `cmake-targets` to its base";
            ensure!(is_plain, Usage, "`{name}` is only a plug-in; {advice}");
        } else if variant.isa == Isa::Best {
            // `best` is this machine's level, and an archive is for every machine.
            definition.levels.get_or_insert_with(|| vec!["*".to_owned()]);
        }
        let has_level = definition.levels.as_ref().is_none_or(|levels| !levels.is_empty());
        ensure!(has_level, Usage, "the archive `{name}` needs at least one of `levels`");
        let is_option = |target: &&String| target.is_empty() || target.starts_with('-');
        if let Some(target) = definition.cmake_targets.iter().find(is_option) {
            bail!(Usage, "in the archive `{name}`: `{target}` is not a CMake target");
        }
        Ok(Self { variant, definition })
    }

    /// As in an archive's name.
    pub fn platform(&self) -> (&'static str, &'static str) {
        let os = match platform::os(&self.variant) {
            "windows" => "win",
            os => os,
        };
        let arch = match platform::arch(&self.variant) {
            "x86_64" => "x64",
            "aarch64" => "arm64",
            arch => arch,
        };
        (os, arch)
    }
}

impl Planned {
    /// `floor` goes over the matrix's.
    pub fn new(matrix: &Matrix, name: &str, floor: &[(String, String)]) -> Result<Self> {
        let own = Part::new(matrix, name, floor)?;
        let base = own.definition.base.as_deref().unwrap_or("cpu");
        let base =
            (own.variant.backend != Backend::Cpu).then(|| Part::new(matrix, base, floor)).transpose()?;
        let cpu = base.as_ref().unwrap_or(&own);
        let fits = cpu.variant.backend == Backend::Cpu && cpu.platform() == own.platform();
        let rule = "must be a CPU variant for the same platform";
        ensure!(fits, Usage, "the base of `{name}` {rule}, and `{}` is not", cpu.variant.name);
        let mistake = |cause: String| Failure::Usage(format!("in the archive `{name}`: {cause}"));
        let floor: BTreeMap<_, _> =
            [cpu, &own].iter().flat_map(|part| part.definition.floor.clone()).collect();
        floor.iter().try_for_each(|(of, version)| check_floor(of, version)).map_err(mistake)?;
        let outside = cpu.definition.outside.iter().chain(&own.definition.outside);
        let outside = outside.map(|(library, who)| Ok((library.clone(), Provider::parse(who)?)));
        let code: Result<Vec<_>, _> = own.variant.targets.iter().map(|target| code_for(target)).collect();
        let claims = Claims {
            format: FORMAT,
            variant: Some(name.to_owned()),
            floor,
            isa: cpu.definition.levels.is_none().then(|| cpu.variant.isa.name().to_owned()),
            gpu_targets: code.map_err(mistake)?.into_iter().flatten().collect(),
            outside: outside.collect::<Result<_, String>>().map_err(mistake)?,
            ..Claims::default()
        };
        let planned = Self { own, base, claims };
        for name in [Some(planned.file_name("TAG")), planned.companion_name("TAG")].iter().flatten() {
            Asset::check_name(name).map_err(|cause| mistake(cause.to_string()))?;
        }
        Ok(planned)
    }

    pub fn cpu(&self) -> &Part {
        self.base.as_ref().unwrap_or(&self.own)
    }

    /// The folder at the top of a `.tar.gz`.
    pub fn top(&self, tag: &str) -> String {
        let project = self.own.definition.project.as_ref().or(self.cpu().definition.project.as_ref());
        format!("{}-{tag}", project.map_or("ggml", String::as_str))
    }

    pub fn file_name(&self, tag: &str) -> String {
        let (os, arch) = self.own.platform();
        let label = self.own.definition.label.as_ref().unwrap_or(&self.own.variant.name);
        format!("{}-bin-{os}-{label}-{arch}.{}", self.top(tag), if os == "win" { "zip" } else { "tar.gz" })
    }

    pub fn companion_name(&self, tag: &str) -> Option<String> {
        self.own.definition.companion.as_ref().map(|start| format!("{start}-{}", self.file_name(tag)))
    }

    /// What it is made of, in words.
    pub fn describe(&self) -> String {
        let Part { variant, definition } = self.cpu();
        let mut words = vec![match definition.levels.as_deref() {
            Some(levels) if levels.iter().any(|level| level == "*") => "every ISA level".to_owned(),
            Some(levels) => format!("the levels {}", list(levels)),
            None => format!("the level {}", variant.isa.name()),
        }];
        words.extend(definition.cmake_targets.clone());
        words.extend(self.base.as_ref().map(|_| format!("the {} plug-in", self.own.variant.backend.name())));
        words.extend(self.claims.gpu_targets.clone());
        list(words)
    }
}
