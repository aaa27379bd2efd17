//! The built-in matrix, a user's file laid over it, and the choice of variants from the result.

use std::path::Path;

use ggml_harness_vocabulary::yaml::{self, Document};
use ggml_harness_vocabulary::{During, Failure, Result, suggest};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::axes::{Family, TargetSets};
use crate::budget::Budget;
use crate::file::{FORMAT, File, ProfileDefinition, Scalar, VariantEntry};
use crate::inherit::apply;
use crate::{Archive, Seed, Variant};

pub const DEFAULT_PROFILE: &str = "quick";

const MOST_VARIANTS: usize = 4096;
const MOST_ANCESTORS: usize = 64;

const BUILT_IN: Document = Document { origin: "the built-in matrix", text: include_str!("../default.yaml") };

/// A selection of variants, and how hard to test them.
#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    pub name: String,
    pub seed: Seed,
    /// Random cases per variant.
    pub cases: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub large: bool,
    #[serde(skip)]
    patterns: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Matrix {
    variants: IndexMap<String, Variant>,
    profiles: IndexMap<String, Profile>,
    archives: IndexMap<String, Archive>,
    sets: TargetSets,
}

/// A file's variants by name, each with the key that it is written under.
type Members<'a> = IndexMap<String, (&'a str, VariantEntry)>;

impl Matrix {
    pub fn built_in() -> Self {
        Self::default().overlay(BUILT_IN).expect("a test checks the built-in matrix")
    }

    /// The built-in matrix with the file at `path` laid over it.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &yaml::read(path).during(|| "in the matrix")?)
    }

    /// The built-in matrix with `text` laid over it. `origin` names the text in messages.
    pub fn parse(origin: &str, text: &str) -> Result<Self> {
        Self::built_in().overlay(Document { origin, text })
    }

    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.variants.values()
    }

    /// The first variant of the backend with this name, which may be a declared one.
    pub fn first_of_backend(&self, name: &str) -> Option<&Variant> {
        self.variants().find(|variant| variant.backend.name() == name)
    }

    pub fn variant(&self, name: &str) -> Result<&Variant> {
        find("variant", &self.variants, name)
    }

    pub fn profile(&self, name: &str) -> Result<&Profile> {
        find("profile", &self.profiles, name)
    }

    /// The variant's own definition, over that of the variant named after its backend.
    pub fn archive(&self, variant: &Variant) -> Archive {
        let named = |name: &str| self.archives.get(name).cloned().unwrap_or_default();
        match variant.backend.name() {
            backend if backend == variant.name => named(backend),
            backend => named(&variant.name).over(Archive { label: None, levels: None, ..named(backend) }),
        }
    }

    /// The variants that `profile` brings, in its order, each once.
    pub fn variants_of(&self, profile: &Profile) -> Vec<&Variant> {
        let names = profile.patterns.iter().flat_map(|one| self.matching(one));
        names.unique().map(|name| &self.variants[name]).collect()
    }

    /// The names that a name, or a start followed by `*`, stands for.
    pub fn matching<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a str> {
        names(&self.variants).filter(move |name| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => *name == pattern,
        })
    }

    fn overlay(mut self, document: Document) -> Result<Self> {
        let file: File = document.parse("matrix format", FORMAT)?;
        self.sets.extend(file.target_sets);
        let (mut members, budget) = (Members::new(), &Budget::default());
        for (key, definition) in &file.variants {
            let family = Family { document, key, definition, sets: &self.sets, budget };
            for (name, member) in family.members()? {
                let fail = |message| Err(document.error(&["variants", key], message));
                if !is_plain_name(&name) {
                    return fail(format!(
                        "the name `{name}` must start with a letter and hold only a-z, 0-9, `.`, `_` and `-`"
                    ));
                }
                if members.len() == MOST_VARIANTS {
                    return fail(format!("the file passes the limit of {MOST_VARIANTS} variants"));
                }
                if members.insert(name.clone(), (key, member)).is_some() {
                    return fail(format!("the variant `{name}` is defined twice"));
                }
            }
        }
        let resolve = |name: &String| Ok((name.clone(), self.resolve(document, &members, name, budget)?));
        let resolved: Result<Vec<_>> = members.keys().map(resolve).collect();
        self.variants.extend(resolved?);

        for (name, archive) in file.archives {
            self.variant(&name).map_err(|error| document.error(&["archives", &name], error.to_string()))?;
            let under = self.archives.shift_remove(&name).unwrap_or_default();
            self.archives.insert(name, archive.over(under));
        }

        let mut profiles = Vec::new();
        for (name, definition) in &file.profiles {
            let comparisons = definition.variants.len() * self.variants.len();
            budget.spend(comparisons).map_err(|it| document.error(&["profiles", name], it))?;
            profiles.push((name.clone(), self.profile_from(document, name, definition)?));
        }
        // Otherwise `--matrix FILE` alone would run none of the file's variants.
        if let Some(default) = self.profiles.get_mut(DEFAULT_PROFILE)
            && !members.is_empty()
        {
            default.patterns = members.into_keys().collect();
        }
        self.profiles.extend(profiles);
        Ok(self)
    }

    fn resolve(&self, document: Document, members: &Members, name: &str, budget: &Budget) -> Result<Variant> {
        let mut lineage = vec![name];
        let mut variant = None;
        let mut child = name;
        while let (key, VariantEntry { inherits: Some(parent), .. }) = &members[child] {
            let fail = |message| Err(document.error(&["variants", key, "inherits"], message));
            // A variant that replaces a built-in one may inherit from it.
            let in_file = members.contains_key(parent) && parent != child;
            if !in_file && let Some(built_in) = self.variants.get(parent) {
                variant = Some(built_in.clone());
                break;
            }
            if !members.contains_key(parent) {
                let hint = suggest::hint(parent, names(members).chain(names(&self.variants)));
                return fail(format!("no variant `{parent}` to inherit from{hint}"));
            }
            if lineage.contains(&parent.as_str()) {
                let circle = lineage.join(" -> ");
                return fail(format!("inheritance goes in a circle: {circle} -> {parent}"));
            }
            if lineage.len() > MOST_ANCESTORS {
                return fail(format!(
                    "`{name}` inherits through more than the limit of {MOST_ANCESTORS} variants"
                ));
            }
            child = parent;
            lineage.push(child);
        }
        for name in lineage.into_iter().rev() {
            let (key, definition) = &members[name];
            budget.spend_on(definition, 1).map_err(|it| document.error(&["variants", key], it))?;
            let applied = apply(variant, name, definition)
                .map_err(|(field, message)| document.error(&["variants", key, field], message));
            variant = Some(applied?);
        }
        Ok(variant.expect("a lineage has at least the variant itself"))
    }

    fn profile_from(&self, document: Document, name: &str, entry: &ProfileDefinition) -> Result<Profile> {
        let error = |path: &[&str], message| document.error(&[&["profiles", name], path].concat(), message);
        if entry.variants.is_empty() {
            return Err(error(&["variants"], "a profile needs a variant".into()));
        }
        if let Some(pattern) = entry.variants.iter().find(|one| self.matching(one).next().is_none()) {
            let hint = suggest::hint(pattern, names(&self.variants));
            return Err(error(&["variants", pattern], format!("no variant `{pattern}`{hint}")));
        }
        let default = || &self.profiles[DEFAULT_PROFILE];
        let seed = match &entry.seed {
            None => default().seed,
            Some(Scalar(text)) if text == "fresh" => Seed::Fresh,
            Some(Scalar(text)) if let Ok(number) = text.parse() => Seed::Fixed(number),
            Some(Scalar(text)) => {
                return Err(error(&["seed"], format!("a seed is a whole number or `fresh`, not `{text}`")));
            }
        };
        let cases = entry.cases.map_or_else(|| default().cases, u64::from);
        Ok(Profile {
            name: name.to_owned(),
            seed,
            cases,
            large: entry.large,
            patterns: entry.variants.clone(),
        })
    }
}

/// Names end up in paths, commands and job titles.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(allowed)
}

fn names<T>(map: &IndexMap<String, T>) -> impl Iterator<Item = &str> {
    map.keys().map(String::as_str)
}

pub(crate) fn find<'a, T>(kind: &str, map: &'a IndexMap<String, T>, name: &str) -> Result<&'a T> {
    map.get(name).ok_or_else(|| {
        let mut hint = suggest::hint(name, names(map));
        if hint.is_empty() {
            hint = format!("; there are {}", map.keys().join(", "));
        }
        Failure::Usage(format!("no {kind} `{name}`{hint}"))
    })
}
