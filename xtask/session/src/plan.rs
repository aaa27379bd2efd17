//! What the user chose, and the plan that it gives.

use std::path::{Path, PathBuf};

use ggml_harness_backends::backend;
use ggml_harness_backends::barriers;
use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::coverage;
use ggml_harness_backends::source::{Origin, PINNED, Source};
use ggml_harness_backends::subject::Subject;
use ggml_harness_conformance::recording::Recording;
use ggml_harness_matrices::{DEFAULT_PROFILE, Matrix, Profile, Variant};
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Failure, Result, bail, ensure, suggest};
use itertools::Itertools;

use crate::{Input, ProjectFile, SourceChoice};

/// The values of `--source`, `--matrix`, `--profile`, `--variant` and `-b`, and the file that they override.
#[derive(Clone, Debug)]
pub struct Choice {
    pub source: SourceChoice,
    pub matrix: Option<PathBuf>,
    pub profile: String,
    pub variants: Vec<String>,
    pub device: Option<String>,
    pub project: ProjectFile,
}

/// Decides which of the profile's variants are taken, and what becomes of one that is named but
/// cannot run here.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is listed as skipped.
    Describe,
    /// It is kept, since other machines will run it.
    Distribute,
    /// It is built all the same.
    Build,
    /// As `Build`, and exactly as the matrix has it, since a bundle is matched to variants and may be timed.
    Bundle,
    /// It is an error, as for each purpose below. The profile's guards are checked too.
    Check,
    Judge,
    /// Only the profile's first variant is taken.
    Inspect,
    /// As `Inspect`, and every variant must run on a build.
    Time,
}

impl Purpose {
    fn only_builds(self) -> bool {
        matches!(self, Self::Build | Self::Bundle)
    }
}

/// Plain data: making it downloads and builds nothing.
#[derive(Clone)]
pub struct Plan {
    pub choice: Choice,
    pub input: Input,
    pub profile: Profile,
    pub variants: Vec<Variant>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone)]
pub struct Skipped {
    pub variant: Variant,
    pub reason: String,
}

/// `vulkan@Vulkan1` is the variant `vulkan` on that one device.
pub(crate) fn without_device(name: &str) -> &str {
    name.split_once('@').map_or(name, |(variant, _)| variant)
}

impl Choice {
    /// These variants of the built-in matrix.
    pub fn of(source: SourceChoice, variants: Vec<String>) -> Self {
        let profile = DEFAULT_PROFILE.to_owned();
        Self { source, matrix: None, profile, variants, device: None, project: ProjectFile::default() }
    }

    /// The same choice of the source that `--base` names.
    pub fn base(&self, argument: &Path) -> Self {
        let source = if argument == Path::new(PINNED) {
            SourceChoice::Pinned
        } else {
            SourceChoice::Base { argument: argument.to_owned(), of: Box::new(self.source.clone()) }
        };
        Self { source, ..self.clone() }
    }

    pub fn plan(&self, purpose: Purpose) -> Result<Plan> {
        let matrix = self.project.load_matrix(self.matrix.as_deref())?;
        let profile = matrix.profile(&self.profile)?.clone();
        let input = self.source.resolve(&self.project)?;
        let mut plan =
            Plan { choice: self.clone(), input, profile, variants: Vec::new(), skipped: Vec::new() };
        match plan.input.clone() {
            Input::Recording(recording) if !matches!(purpose, Purpose::Distribute | Purpose::Time) => {
                plan.variants = self.recorded_variants(&recording)?;
            }
            _ => self.add_variants(&mut plan, &matrix, purpose)?,
        }
        if !matches!(purpose, Purpose::Describe | Purpose::Distribute) && !purpose.only_builds() {
            plan.narrow(purpose)?;
        }
        Ok(plan)
    }

    fn recorded_variants(&self, recording: &Recording) -> Result<Vec<Variant>> {
        let answers_to = |argument: &str, subject: &Subject| {
            let (argument, name) = (argument.trim_end_matches('?'), subject.variant.as_str());
            let is_started = argument.strip_suffix('*').is_some_and(|start| name.starts_with(start));
            is_started || [name, without_device(name)].contains(&argument)
        };
        let is_missing = |argument: &&String| !recording.subjects.iter().any(|it| answers_to(argument, it));
        if let Some(missing) = self.variants.iter().filter(|it| !it.ends_with('?')).find(is_missing) {
            let names = recording.subjects.iter().map(|subject| &subject.variant).join(", ");
            bail!(Usage, "the recording has no `{missing}`, only {names}");
        }
        let is_chosen = |subject: &&Subject| {
            self.variants.is_empty() || self.variants.iter().any(|it| answers_to(it, subject))
        };
        let variant = |subject: &Subject| Variant {
            precision: subject.precision.clone(),
            isa: subject.kernels.isa,
            ..Variant::new(&subject.variant, subject.backend)
        };
        Ok(recording.subjects.iter().filter(is_chosen).map(variant).collect())
    }

    fn add_variants(&self, plan: &mut Plan, matrix: &Matrix, purpose: Purpose) -> Result<()> {
        let (cache, origin) = (Cache::from_env()?, plan.origin()?.clone());
        for mut variant in self.choose(matrix, &plan.profile, &origin)? {
            let named = self.requires(&variant.name);
            let obstacle = match &origin {
                _ if purpose == Purpose::Distribute => None,
                Origin::Bundle(bundle) => bundle.adopt(&variant).map_or_else(Some, |adopted| {
                    variant = adopted;
                    backend::run_obstacle(&variant)
                }),
                // Whether it has a device is for its own ggml to say, which may bring its own driver.
                Origin::Prebuilt(prebuilt) => {
                    prebuilt.adopt(matrix, &variant).map(|adopted| variant = adopted).err()
                }
                // A variant with a guard is only ever compiled.
                _ if variant.guard.is_some() || named && purpose.only_builds() => {
                    backend::build_obstacle(&variant)
                }
                _ if named => backend::obstacle(&variant),
                // Gigabytes are downloaded only for a variant that was asked for by name.
                _ => backend::obstacle(&variant).or_else(|| backend::lack(&cache, &variant)),
            };
            // Every command that judges a tree has them, so that none compiles it again for their sake.
            let is_judged =
                matches!(purpose, Purpose::Check | Purpose::Judge | Purpose::Inspect | Purpose::Build);
            if is_judged && !origin.is_built() && !matches!(origin, Origin::Pinned) {
                coverage::add_line_tables(&mut variant);
            }
            if is_judged && !origin.is_built() {
                barriers::make_yield(&mut variant);
            }
            match obstacle {
                Some(reason) => plan.skipped.push(Skipped { variant, reason }),
                None => plan.variants.push(variant),
            }
        }
        let verb = if purpose.only_builds() { "build" } else { "run" };
        let missed =
            plan.skipped.iter().filter(|one| plan.variants.is_empty() || self.requires(&one.variant.name));
        let missed =
            missed.map(|it| format!("cannot {verb} `{}`: {}", it.variant.name, it.reason)).join("\n");
        ensure!(purpose == Purpose::Describe || missed.is_empty(), NothingRan, "{missed}");
        Ok(())
    }

    /// Whether the variant was asked for by its plain name, so that it may not be skipped.
    pub(crate) fn requires(&self, variant: &str) -> bool {
        self.variants.iter().any(|name| name == variant)
    }

    /// The variants of a bundle or a finished build come before the matrix's, and take the place of the profile's.
    fn choose(&self, matrix: &Matrix, profile: &Profile, origin: &Origin) -> Result<Vec<Variant>> {
        let own: Vec<Variant> = match origin {
            Origin::Bundle(bundle) => bundle.variants().cloned().collect(),
            Origin::Prebuilt(prebuilt) => prebuilt.variants(matrix),
            _ => Vec::new(),
        };
        if self.variants.is_empty() {
            return Ok(if own.is_empty() {
                matrix.variants_of(profile).into_iter().cloned().collect()
            } else {
                own
            });
        }
        let mut chosen = Vec::new();
        for argument in &self.variants {
            let mut names: Vec<&str> = matrix.matching(argument).collect();
            if names.is_empty() {
                names.push(argument.strip_suffix('?').unwrap_or(argument));
            }
            for name in names {
                let plain = without_device(name);
                let brought = own.iter().find(|variant| variant.name == plain);
                let variant = brought.map_or_else(|| matrix.variant(plain), Ok)?;
                let variant = Variant { name: name.to_owned(), ..variant.clone() };
                if !chosen.contains(&variant) {
                    chosen.push(variant);
                }
            }
        }
        Ok(chosen)
    }
}

impl Plan {
    /// For work that needs a tree or a build.
    pub fn origin(&self) -> Result<&Origin> {
        self.input.origin()
    }

    /// Why the pinned ggml is judged, if nobody asked for it.
    pub fn fallback(&self) -> Option<&'static str> {
        let is_unnamed =
            matches!(self.choice.source, SourceChoice::Around) && self.choice.project.source.is_none();
        (is_unnamed && matches!(self.input, Input::Source(Origin::Pinned)))
            .then_some("the pinned default, since the current folder has no ggml")
    }

    /// Downloads and unpacks as needed, and reports which ggml it is.
    pub(crate) fn open_source(&self, context: &Context) -> Result<Source> {
        let mut source = self.origin()?.open(context)?;
        source.description.extend(self.fallback().map(|why| format!(" ({why})")));
        context.observer.note(&source.description);
        Ok(source)
    }

    /// Leaves what the purpose and `-b` take, and checks what the matrix cannot check on its own.
    fn narrow(&mut self, purpose: Purpose) -> Result<()> {
        for variant in &self.variants {
            Precision::named(&variant.precision)
                .map_err(|cause| Failure::Usage(format!("in the variant `{}`: {cause}", variant.name)))?;
        }
        let is_profiles = self.choice.variants.is_empty();
        self.variants.retain(|it| it.guard.is_none() || !is_profiles || purpose == Purpose::Check);
        self.keep_device()?;
        if is_profiles && matches!(purpose, Purpose::Inspect | Purpose::Time) {
            self.variants.truncate(1);
            self.skipped.clear();
        }
        if purpose == Purpose::Time {
            self.skipped.clear();
            if let Some(guarded) = self.variants.iter().find(|variant| variant.guard.is_some()) {
                bail!(Usage, "`{}` is never run: ggml must refuse to build it", guarded.name);
            }
            ensure!(!self.variants.is_empty(), NothingRan, "no variant of the profile can be run");
        }
        Ok(())
    }

    fn keep_device(&mut self) -> Result<()> {
        let Some(wanted) = self.choice.device.clone() else { return Ok(()) };
        let hint = suggest::hint(&wanted, self.variants.iter().map(|variant| variant.backend.name()));
        // A device's name is its backend's and a number, or `GPUOpenCL`.
        let stem = wanted.trim_end_matches(|c: char| c.is_ascii_digit()).trim_start_matches("GPU");
        self.variants.retain(|variant| backend::is_called(variant.backend, stem));
        self.skipped.retain(|skipped| backend::is_called(skipped.variant.backend, stem));
        if self.variants.is_empty() {
            bail!(NothingRan, "-b {wanted} selects none of the planned variants{hint}");
        }
        Ok(())
    }

    /// The backend and the ISA level to show. Only a run tells the level of a finished build.
    pub fn backend_and_level<'a>(&self, variant: &'a Variant) -> [&'a str; 2] {
        match &self.input {
            Input::Source(Origin::Prebuilt(prebuilt)) => [prebuilt.backend_of(variant), "as built"],
            _ => [variant.backend.name(), backend::isa(variant).name()],
        }
    }

    /// Every variant, with the reason if it is skipped.
    pub fn rows(&self) -> impl Iterator<Item = (&Variant, Option<&str>)> {
        let skipped = self.skipped.iter().map(|one| (&one.variant, Some(one.reason.as_str())));
        self.variants.iter().map(|one| (one, None)).chain(skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(profile: &str, variants: &[&str]) -> Choice {
        let variants = variants.iter().map(|&name| name.to_owned()).collect();
        Choice { profile: profile.to_owned(), ..Choice::of(SourceChoice::Pinned, variants) }
    }

    #[test]
    #[cfg(unix)]
    fn a_bundle_is_built_as_the_matrix_says_and_a_plain_build_as_it_is_judged() {
        let flags =
            |purpose| select("quick", &["cpu-no-openmp"]).plan(purpose).unwrap().variants.remove(0).flags;
        assert_eq!(flags(Purpose::Bundle), flags(Purpose::Time));
        assert_eq!(flags(Purpose::Build), flags(Purpose::Judge));
        assert_ne!(flags(Purpose::Bundle), flags(Purpose::Build));
    }

    #[test]
    fn a_variant_that_cannot_run_is_skipped_unless_it_is_named() {
        let (other, reason) = match std::env::consts::ARCH {
            "x86_64" => ("cpu-macos", "it needs macos-aarch64"),
            _ => ("cpu-x64", "this machine is not x86-64"),
        };
        let skipped = select("full", &[]).plan(Purpose::Judge).unwrap().skipped;
        assert!(
            skipped.iter().any(|one| (one.variant.name.as_str(), one.reason.as_str()) == (other, reason))
        );
        let named = select("quick", &["cpu", other]);
        let error = named.plan(Purpose::Judge).err().unwrap();
        assert!(matches!(error, Failure::NothingRan(_)));
        assert!(error.to_string().ends_with(reason));
        assert_eq!(named.plan(Purpose::Describe).unwrap().skipped.len(), 1);
    }
}
