//! Which archives are made and what each promises. Planning builds nothing.

use std::collections::BTreeMap;

use ggml_harness_backends::binary::code_for;
use ggml_harness_backends::{backend, platform};
use ggml_harness_matrices::{Archive, Backend, Isa, Matrix, Release, ReleaseLeg, ReleasePlatform, Variant};
use ggml_harness_reports::release::{Asset, Claims, FORMAT, Provider};
use ggml_harness_vocabulary::{Failure, Result, bail, ensure};

use super::checks::{check_floor, list};
use super::{android, portability};

const NAME: &str = "{project}-{tag}-bin-{os}-{label}-{arch}";

type Floors<'a> = &'a [(String, String)];

/// One build: the CPU backend with ggml's libraries, or a plug-in alone.
#[derive(Clone)]
pub struct Part {
    pub variant: Variant,
    pub definition: Archive,
    /// That of its leg, if it has one.
    target: Option<ReleasePlatform>,
    /// The further plug-ins that go with it.
    pub plugins: Vec<Part>,
}

pub struct Planned {
    /// The name of its leg, or else of its variant.
    pub name: String,
    pub own: Part,
    /// What a plug-in is merged with.
    pub base: Option<Part>,
    pub claims: Claims,
}

impl Part {
    fn of_variant(matrix: &Matrix, name: &str, floor: Floors) -> Result<Self> {
        let variant = matrix.variant(name)?;
        Self::new(matrix, variant, matrix.archive(variant), None, floor)
    }

    fn of_leg(matrix: &Matrix, release: &Release, leg: &ReleaseLeg, floor: Floors) -> Result<Self> {
        let mut variant = matrix.variant(&leg.variant)?.clone();
        variant.platform = leg.platform.built_as();
        if !leg.targets.is_empty() {
            ensure!(!variant.targets.is_empty(), Usage, "`{}` has no `targets` to replace", leg.variant);
            variant.targets = leg.targets.clone();
        }
        Self::new(matrix, &variant, release.archive(matrix, leg)?, Some(leg.platform), floor)
    }

    fn new(
        matrix: &Matrix,
        variant: &Variant,
        mut definition: Archive,
        target: Option<ReleasePlatform>,
        floor: Floors,
    ) -> Result<Self> {
        let (name, mut variant) = (&variant.name, Variant { local_targets: false, ..variant.clone() });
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
        if target == Some(ReleasePlatform::AndroidAarch64) {
            android::add_options(&mut variant);
        }
        let (floor, mut plugins) = (Vec::from_iter(definition.floor.clone()), Vec::new());
        for plugin in &definition.plugins {
            let plugin = Variant { platform: variant.platform, ..matrix.variant(plugin)?.clone() };
            let own = Archive { plugins: Vec::new(), ..matrix.archive(&plugin) };
            let is_plugin = plugin.backend != Backend::Cpu && own.companion.is_none();
            let rule = "is a CPU variant or has a companion, so it needs an archive of its own";
            ensure!(is_plugin, Usage, "in the `plugins` of `{name}`: `{}` {rule}", plugin.name);
            plugins.push(Self::new(matrix, &plugin, own, target, &floor)?);
        }
        Ok(Self { variant, definition, target, plugins })
    }

    /// As in an archive's name.
    pub fn platform(&self) -> (&'static str, &'static str) {
        let of_variant = (platform::os(&self.variant), platform::arch(&self.variant));
        let (os, arch) = self.target.map_or(of_variant, ReleasePlatform::os_and_arch);
        let short = |word| match word {
            "windows" => "win",
            "x86_64" => "x64",
            "aarch64" => "arm64",
            word => word,
        };
        (short(os), short(arch))
    }

    /// Why this machine cannot build it.
    fn obstacle(&self) -> Option<String> {
        match self.target {
            Some(ReleasePlatform::AndroidAarch64) => android::obstacle(),
            Some(target) if target.built_as().is_none() && !target.is_this_machine() => {
                Some(format!("it needs {target}"))
            }
            _ => None,
        }
        .or_else(|| backend::build_obstacle(&self.variant))
    }
}

impl Planned {
    /// `floor` goes over the matrix's.
    pub fn of_variant(matrix: &Matrix, name: &str, floor: Floors) -> Result<Self> {
        let own = Part::of_variant(matrix, name, floor)?;
        let base =
            (own.variant.backend != Backend::Cpu).then(|| own.definition.base.as_deref().unwrap_or("cpu"));
        let base = base.map(|base| Part::of_variant(matrix, base, floor)).transpose()?;
        Self::new(name, own, base)
    }

    pub fn of_leg(matrix: &Matrix, release: &Release, name: &str, floor: Floors) -> Result<Self> {
        let (leg, part) = (release.leg(name)?, |leg: &ReleaseLeg| Part::of_leg(matrix, release, leg, floor));
        let base = release.base(matrix, leg)?.map(|(_, base)| part(&base)).transpose()?;
        Self::new(name, part(leg)?, base)
    }

    fn new(name: &str, own: Part, base: Option<Part>) -> Result<Self> {
        let cpu = base.as_ref().unwrap_or(&own);
        let fits = cpu.variant.backend == Backend::Cpu && cpu.platform() == own.platform();
        let rule = "must be a CPU variant for the same platform";
        ensure!(fits, Usage, "the base of `{name}` {rule}, and `{}` is not", cpu.variant.name);
        let mistake = |cause: String| Failure::Usage(format!("in the archive `{name}`: {cause}"));
        let floor: BTreeMap<_, _> =
            [cpu, &own].iter().flat_map(|part| part.definition.floor.clone()).collect();
        floor.iter().try_for_each(|(of, version)| check_floor(of, version)).map_err(mistake)?;
        let parts = || base.iter().chain([&own]).flat_map(|part| [part].into_iter().chain(&part.plugins));
        let outside = parts().flat_map(|part| &part.definition.outside);
        let outside = outside.map(|(library, who)| Ok((library.clone(), Provider::parse(who)?)));
        let targets = parts().flat_map(|part| &part.variant.targets);
        let code: Result<Vec<_>, _> = targets.map(|target| code_for(target)).collect();
        let claims = Claims {
            format: FORMAT,
            variant: Some(own.variant.name.clone()),
            floor,
            isa: cpu.definition.levels.is_none().then(|| cpu.variant.isa.name().to_owned()),
            gpu_targets: code.map_err(mistake)?.into_iter().flatten().collect(),
            outside: outside.collect::<Result<_, String>>().map_err(mistake)?,
            ..Claims::default()
        };
        let planned = Self { name: name.to_owned(), own, base, claims };
        for name in [Some(planned.file_name("TAG")), planned.companion_name("TAG")].iter().flatten() {
            Asset::check_name(name).map_err(|cause| mistake(cause.to_string()))?;
        }
        Ok(planned)
    }

    pub fn cpu(&self) -> &Part {
        self.base.as_ref().unwrap_or(&self.own)
    }

    /// In the order in which they are built.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain([&self.own]).flat_map(|part| [part].into_iter().chain(&part.plugins))
    }

    /// Why this machine cannot make it.
    pub fn obstacle(&self) -> Option<String> {
        self.parts().find_map(Part::obstacle)
    }

    /// The folder at the top of a `.tar.gz`.
    pub fn top(&self, tag: &str) -> String {
        self.filled("{project}-{tag}", tag)
    }

    fn filled(&self, template: &str, tag: &str) -> String {
        let (os, arch) = self.own.platform();
        let label = self.own.definition.label.as_ref().unwrap_or(&self.own.variant.name);
        let project =
            [&self.own, self.cpu()].iter().find_map(|it| it.definition.project.as_deref()).unwrap_or("ggml");
        let words =
            [("{project}", project), ("{tag}", tag), ("{os}", os), ("{label}", label), ("{arch}", arch)];
        words.iter().fold(template.to_owned(), |name, (place, word)| name.replace(place, word))
    }

    fn named(&self, template: &str, tag: &str) -> String {
        self.filled(template, tag) + if self.own.platform().0 == "win" { ".zip" } else { ".tar.gz" }
    }

    pub fn file_name(&self, tag: &str) -> String {
        self.named(self.own.definition.name.as_deref().unwrap_or(NAME), tag)
    }

    pub fn companion_name(&self, tag: &str) -> Option<String> {
        let Archive { companion, companion_name, .. } = &self.own.definition;
        let usual = format!("{}-{}", companion.as_ref()?, self.file_name(tag));
        Some(companion_name.as_ref().map_or(usual, |template| self.named(template, tag)))
    }

    /// What it is made of, in words.
    pub fn describe(&self) -> String {
        let Part { variant, definition, .. } = self.cpu();
        let mut words = vec![match definition.levels.as_deref() {
            Some(levels) if levels.iter().any(|level| level == "*") => "every ISA level".to_owned(),
            Some(levels) => format!("the levels {}", list(levels)),
            None => format!("the level {}", variant.isa.name()),
        }];
        words.extend(definition.cmake_targets.clone());
        words.extend(self.parts().skip(1).map(|part| format!("the {} plug-in", part.variant.backend.name())));
        words.extend(self.claims.gpu_targets.clone());
        list(words)
    }
}
