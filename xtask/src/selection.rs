//! The arguments that choose a source and variants, and the plan that they give.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_backends::backend;
use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::source::Origin;
use ggml_harness_matrices::{DEFAULT_PROFILE, Matrix, Profile, Variant};
use ggml_harness_vocabulary::failure::Failure;

use crate::app::table;

#[derive(Clone, Debug, clap::Args)]
pub struct Selection {
    /// A ggml folder, a project with ggml under ggml/, an archive, URL@rev, or a bundle
    /// [default: the tree around the current folder, else the pinned ggml]
    #[arg(long)]
    pub source: Option<PathBuf>,
    /// A YAML file of variants and profiles, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    pub matrix: Option<PathBuf>,
    /// Which variants, and how many cases: quick, full, nightly, or one from --matrix
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PROFILE)]
    pub profile: String,
    /// Take this variant instead of the profile's (repeatable). NAME? and START* skip what cannot run here
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// Print the plan and do nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Decides what becomes of a variant that is named but cannot run here.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is listed as skipped.
    Describe,
    /// It is kept, since other machines will run it.
    Distribute,
    /// It is built all the same.
    Build,
    /// It is an error, with status 4.
    Run,
}

/// Plain data: making it downloads and builds nothing.
pub struct Plan {
    pub origin: Origin,
    pub profile: Profile,
    pub variants: Vec<Variant>,
    pub skipped: Vec<Skipped>,
}

pub struct Skipped {
    pub variant: Variant,
    pub reason: String,
}

impl Plan {
    /// Leaves the first variant that runs, for a command that looks at one unless told otherwise.
    pub fn keep_first(&mut self) {
        self.variants.retain(|variant| variant.guard.is_none());
        self.variants.truncate(1);
        self.skipped.clear();
    }
}

impl Selection {
    pub fn of_variant(name: &str) -> Self {
        let (profile, variants) = (DEFAULT_PROFILE.to_owned(), vec![name.to_owned()]);
        Self { source: None, matrix: None, profile, variants, dry_run: false }
    }

    pub fn plan(&self, purpose: Purpose) -> Result<Plan> {
        let matrix = load_matrix(self.matrix.as_deref())?;
        let profile = matrix.profile(&self.profile)?;
        let origin = match &self.source {
            Some(argument) => Origin::parse(argument)?,
            None => Origin::around(&std::env::current_dir()?),
        };
        let mut plan = Plan { origin, profile: profile.clone(), variants: Vec::new(), skipped: Vec::new() };
        let cache = Cache::from_env()?;
        for mut variant in self.choose(&matrix, &plan)? {
            let named = self.requires(&variant.name);
            let obstacle = match &plan.origin {
                _ if purpose == Purpose::Distribute => None,
                Origin::Bundle(bundle) => bundle.adopt(&variant).map_or_else(Some, |adopted| {
                    variant = adopted;
                    backend::run_obstacle(&variant)
                }),
                // A variant with a guard is only ever compiled.
                _ if variant.guard.is_some() || named && purpose == Purpose::Build => {
                    backend::build_obstacle(&variant)
                }
                _ if named => backend::obstacle(&variant),
                // Gigabytes are downloaded only for a variant that was asked for by name.
                _ => backend::obstacle(&variant).or_else(|| backend::lack(&cache, &variant)),
            };
            match obstacle {
                Some(reason) => plan.skipped.push(Skipped { variant, reason }),
                None => plan.variants.push(variant),
            }
        }
        let verb = if purpose == Purpose::Run { "run" } else { "build" };
        let missed =
            plan.skipped.iter().filter(|one| plan.variants.is_empty() || self.requires(&one.variant.name));
        let missed: Vec<_> =
            missed.map(|one| format!("cannot {verb} `{}`: {}", one.variant.name, one.reason)).collect();
        if purpose != Purpose::Describe && !missed.is_empty() {
            return Err(Failure::NothingRan(missed.join("\n")).into());
        }
        Ok(plan)
    }

    /// Whether the variant was asked for by its plain name, so that it may not be skipped.
    pub fn requires(&self, variant: &str) -> bool {
        self.variants.iter().any(|name| name == variant)
    }

    /// A bundle's variants come before the matrix's, and take the place of the profile's.
    fn choose(&self, matrix: &Matrix, plan: &Plan) -> Result<Vec<Variant>> {
        let bundled: Vec<&Variant> = match &plan.origin {
            Origin::Bundle(bundle) => bundle.variants().collect(),
            _ => Vec::new(),
        };
        if self.variants.is_empty() {
            let brought = if bundled.is_empty() { matrix.variants_of(&plan.profile) } else { bundled };
            return Ok(brought.into_iter().cloned().collect());
        }
        let mut chosen = Vec::new();
        for argument in &self.variants {
            let mut names: Vec<&str> = matrix.matching(argument).collect();
            if names.is_empty() {
                names.push(argument.strip_suffix('?').unwrap_or(argument));
            }
            for name in names {
                // `vulkan@Vulkan1` is the variant `vulkan` on that one device.
                let plain = name.split_once('@').map_or(name, |(variant, _)| variant);
                let in_bundle = bundled.iter().copied().find(|variant| variant.name == plain);
                let variant = in_bundle.map_or_else(|| matrix.variant(plain), Ok)?;
                let variant = Variant { name: name.to_owned(), ..variant.clone() };
                if !chosen.contains(&variant) {
                    chosen.push(variant);
                }
            }
        }
        Ok(chosen)
    }
}

pub fn load_matrix(file: Option<&Path>) -> Result<Matrix> {
    Ok(file.map_or_else(|| Ok(Matrix::built_in()), Matrix::load)?)
}

impl Plan {
    /// Every variant, with the reason if it is skipped.
    pub fn rows(&self) -> impl Iterator<Item = (&Variant, Option<&str>)> {
        let skipped = self.skipped.iter();
        let skipped = skipped.map(|one| (&one.variant, Some(one.reason.as_str())));
        self.variants.iter().map(|one| (one, None)).chain(skipped)
    }
}

/// What `plan` and `--dry-run` print.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile { name, seed, cases, .. } = &self.profile;
        writeln!(f, "source: {}", self.origin)?;
        writeln!(f, "profile: {name}, seed {seed}, {cases} random cases per variant\n")?;
        let heading = ["variant", "backend", "isa", "plan"].map(str::to_owned);
        let rows = self.rows().map(|(variant, skip)| {
            let mut terms = if variant.gates { "" } else { ", not gating" }.to_owned();
            if variant.slowdown > 1 {
                terms += &format!(", 1/{} of the cases", variant.slowdown);
            }
            let mut action = match (skip, &variant.guard) {
                (Some(reason), _) => format!("skip: {reason}"),
                (None, Some(_)) => format!("expect the guard to refuse{terms}"),
                (None, None) => format!("judge as {}{terms}", variant.precision),
            };
            let options = variant.options.iter().map(|(k, v)| format!("-D{k}={v}"));
            let env = variant.env.iter().map(|(k, v)| format!("{k}={v}"));
            let targets = backend::targets(variant);
            let edits = variant.edits.iter().map(|edit| format!("(edits {})", edit.file));
            let settings = targets.into_iter().chain(env).chain(options).chain(variant.flags.clone());
            let mut settings: Vec<_> = settings.chain(edits).collect();
            settings.dedup_by(|next, last| next == last && next.starts_with('('));
            if skip.is_none() && !settings.is_empty() {
                action += &format!(": {}", settings.join(" "));
            }
            [
                variant.name.clone(),
                variant.backend.name().to_owned(),
                backend::isa(variant).name().to_owned(),
                action,
            ]
        });
        f.write_str(&table(std::iter::once(heading).chain(rows)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exit::Exit;

    fn select(profile: &str, variants: &[&str]) -> Selection {
        Selection {
            source: None,
            matrix: None,
            profile: profile.to_owned(),
            variants: variants.iter().map(|&name| name.to_owned()).collect(),
            dry_run: false,
        }
    }

    #[test]
    fn a_variant_that_cannot_run_is_skipped_unless_it_is_named() {
        let (other, reason) = match std::env::consts::ARCH {
            "x86_64" => ("cpu-macos", "it needs macos-aarch64"),
            _ => ("cpu-x64", "this machine is not x86-64"),
        };
        let skipped = select("full", &[]).plan(Purpose::Run).unwrap().skipped;
        assert!(
            skipped.iter().any(|one| (one.variant.name.as_str(), one.reason.as_str()) == (other, reason))
        );
        let named = select("quick", &["cpu", other]);
        let error = named.plan(Purpose::Run).err().unwrap();
        assert_eq!(Exit::of(&error), Exit::NothingRan);
        assert!(error.to_string().ends_with(reason));
        assert_eq!(named.plan(Purpose::Describe).unwrap().skipped.len(), 1);
    }
}
