//! Turns one definition with axes into a definition for each combination.

use ggml_harness_vocabulary::yaml::Document;
use ggml_harness_vocabulary::{Failure, Result, suggest};
use indexmap::IndexMap;
use itertools::Itertools;
use regex::regex;

use crate::budget::Budget;
use crate::file::{Scalar, VariantEntry};

/// More than GitHub runs in one matrix, and more than anybody can build.
const MAX_COMBINATIONS: usize = 1024;

const MAX_AXES: usize = 32;

pub(crate) type TargetSets = IndexMap<String, Vec<Scalar>>;

/// A value for each axis.
type Combination<'a> = IndexMap<&'a str, &'a str>;

/// The definition under `key`, in the file `document`.
pub(crate) struct Family<'a> {
    pub document: Document<'a>,
    pub key: &'a str,
    pub definition: &'a VariantEntry,
    pub sets: &'a TargetSets,
    pub budget: &'a Budget,
}

impl<'a> Family<'a> {
    /// Each member's name and its definition, with no placeholder left.
    pub fn members(&self) -> Result<Vec<(String, VariantEntry)>> {
        let axes = self.axes()?;
        let count = axes.values().map(Vec::len).fold(1, usize::saturating_mul);
        if count > MAX_COMBINATIONS {
            let message = format!("these axes make more than {MAX_COMBINATIONS} variants");
            return Err(self.error(&["axes"], message));
        }
        self.budget.spend_on(&(self.key, self.definition), count).map_err(|it| self.error(&[], it))?;
        self.check_exclusions(&axes)?;
        let choices = axes.iter().map(|(&axis, values)| values.iter().map(move |&value| (axis, value)));
        let mut combinations = choices.multi_cartesian_product().map(Combination::from_iter).collect_vec();
        combinations.retain(|combination| {
            let matches = |(axis, value): (&String, &Scalar)| combination[&**axis] == value.0;
            !self.definition.exclude.iter().any(|entry| entry.iter().all(matches))
        });
        if combinations.is_empty() {
            return Err(self.error(&["exclude"], "every combination is excluded".into()));
        }
        combinations.iter().map(|one| self.member(one)).collect()
    }

    fn axes(&self) -> Result<IndexMap<&'a str, Vec<&'a str>>> {
        let mut axes = IndexMap::new();
        for (axis, items) in &self.definition.axes {
            if axes.len() == MAX_AXES {
                return Err(self.error(&["axes"], format!("a variant may have at most {MAX_AXES} axes")));
            }
            let values: Vec<&str> =
                self.splice(items).take(MAX_COMBINATIONS + 1).map(|value| value.0.as_str()).collect();
            if values.is_empty() {
                return Err(self.error(&["axes", axis], format!("the axis `{axis}` is empty")));
            }
            if !self.key.contains(&format!("{{{axis}}}")) {
                let message = format!("the name `{}` must contain `{{{axis}}}`", self.key);
                return Err(self.error(&["axes", axis], message));
            }
            axes.insert(axis.as_str(), values);
        }
        Ok(axes)
    }

    /// An item that names a target set stands for its members.
    fn splice(&self, items: &'a [Scalar]) -> impl Iterator<Item = &'a Scalar> + use<'a> {
        let sets = self.sets;
        items.iter().flat_map(|item| sets.get(&item.0).map_or(std::slice::from_ref(item), Vec::as_slice))
    }

    fn check_exclusions(&self, axes: &IndexMap<&str, Vec<&str>>) -> Result<()> {
        for (axis, Scalar(value)) in self.definition.exclude.iter().flatten() {
            let Some(values) = axes.get(axis.as_str()) else {
                let hint = suggest::hint(axis, axes.keys().copied());
                return Err(self.error(&["exclude", axis], format!("no axis `{axis}`{hint}")));
            };
            if !values.contains(&value.as_str()) {
                let hint = suggest::hint(value, values.iter().copied());
                let message = format!("the axis `{axis}` has no value `{value}`{hint}");
                return Err(self.error(&["exclude", axis, value], message));
            }
        }
        Ok(())
    }

    fn member(&self, combination: &Combination) -> Result<(String, VariantEntry)> {
        let mut member = self.definition.clone();
        let options = member.options.values_mut().map(|value| &mut value.0);
        let env = member.env.values_mut().map(|value| &mut value.0);
        let targets = member.targets.iter_mut().flatten().map(|target| &mut target.0);
        let fields: [(&str, Vec<&mut String>); 7] = [
            ("targets", targets.collect()),
            ("inherits", member.inherits.iter_mut().collect()),
            ("isa", member.isa.iter_mut().collect()),
            ("precision", member.precision.iter_mut().collect()),
            ("flags", member.flags.iter_mut().collect()),
            ("options", options.collect()),
            ("env", env.collect()),
        ];
        for (field, texts) in fields {
            for text in texts {
                *text = self.fill(text, combination, &[field, text])?;
            }
        }
        for target in self.splice(member.targets.as_deref().unwrap_or_default()) {
            self.budget.spend_on(target, 1).map_err(|it| self.error(&["targets"], it))?;
        }
        member.targets = member.targets.map(|items| self.splice(&items).cloned().collect());
        let lower: Vec<_> = combination.values().map(|v| v.to_lowercase()).collect();
        let in_name = combination.keys().copied().zip(lower.iter().map(String::as_str)).collect();
        Ok((self.fill(self.key, &in_name, &[])?, member))
    }

    /// Replaces each `{name}` by an axis's value or a target set. Other braces stay.
    fn fill(&self, text: &str, axes: &Combination, at: &[&str]) -> Result<String> {
        let (mut filled, mut done) = (String::new(), 0);
        let placeholders = regex!(r"\{[\p{Alphabetic}\p{N}_-]+\}").find_iter(text);
        for found in placeholders.filter(|found| !text[..found.start()].ends_with('$')) {
            let name = found.as_str().trim_matches(['{', '}']);
            filled += &text[done..found.start()];
            let before = filled.len();
            if let Some(value) = axes.get(name) {
                filled += value;
            } else if let Some(set) = self.sets.get(name) {
                filled += &set.iter().map(|target| &target.0).join(";");
            } else {
                let sets = self.sets.keys().map(String::as_str);
                let hint = suggest::hint(name, axes.keys().copied().chain(sets));
                return Err(self.error(at, format!("no axis or target set `{name}`{hint}")));
            }
            self.budget.spend(filled.len() - before).map_err(|it| self.error(&[], it))?;
            done = found.end();
        }
        Ok(filled + &text[done..])
    }

    fn error(&self, path: &[&str], message: String) -> Failure {
        self.document.error(&[&["variants", self.key], path].concat(), message)
    }
}
