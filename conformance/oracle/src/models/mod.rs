//! The cases that real models run, from a table. docs/models.md describes it.

mod reach;
mod table;
mod template;
#[cfg(test)]
mod tests;

use ggml_harness_vocabulary::suggest;
use sha2::{Digest, Sha256};

pub use self::reach::Builders;
use self::table::Model;
pub use self::table::Models;
use self::template::{Filled, Template};
use crate::case::{Case, Value};
use crate::formats::Codebooks;
use crate::op::{Domain, Draw};

/// One of the situations that a model's layers run in. `keys` is the length of the cache.
struct Situation {
    tokens: &'static [usize],
    /// Empty for the model's `context`.
    keys: &'static [usize],
    /// What one case may take on one core.
    seconds: f64,
}

/// What the time of a case on a device depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pace {
    /// How many times slower than a CPU core it is.
    pub slowness: u32,
    /// Its bounds are those of a GPU, so a long sum of a whole prompt is decided only by its retests.
    pub needs_retests: bool,
}

impl Pace {
    pub const FULL: Self = Self { slowness: 1, needs_retests: false };
}

const SITUATIONS: [Situation; 4] = [
    Situation { tokens: &[1], keys: &[256, 768, 2048], seconds: 0.022 },
    Situation { tokens: &[2, 3, 4, 8, 16], keys: &[256, 512, 1280], seconds: 0.018 },
    Situation { tokens: &[512], keys: &[512, 768, 1024], seconds: 0.044 },
    Situation { tokens: &[1], keys: &[], seconds: 0.36 },
];
/// Attention has a single case where products have many.
const ATTENTION_SHARE: f64 = 2.0;
const WHOLE_SECONDS: f64 = 1.5;
const NEARBY_SECONDS: f64 = 0.01;
/// Even a slow device gets a context this long.
const LEAST_CONTEXT: usize = 4096;
const THREADS: [usize; 5] = [4, 3, 8, 1, 16];
/// Other values are tried so often where a type's blocks do not divide a size.
const MOST_TRIES: usize = 32;

/// Which of a template's cases in one situation is meant.
#[derive(Clone, Copy, Default)]
struct Turn {
    /// The types take turns, so that each meets each situation in some product.
    weights: usize,
    others: usize,
    /// Which marked size gives way first. Each is whole in one case.
    sizes: usize,
    /// No other type may take the place of the one whose turn it is.
    insists: bool,
}

/// A case, and the model that runs it.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelCase {
    /// Its position in the table.
    pub model: usize,
    pub case: Case,
}

/// The same on every machine.
fn hash(text: &str) -> usize {
    u32::from_le_bytes(*Sha256::digest(text).first_chunk().expect("SHA-256 has 32 bytes")) as usize
}

fn pick<T: Clone>(choices: &[T], number: usize) -> Option<T> {
    choices.get(number % choices.len().max(1)).cloned()
}

impl Model {
    fn choices(&self, name: &str) -> Result<Vec<String>, String> {
        let found = self.values.get(name).or(self.shared.get(name)).map(|choices| choices.texts());
        found.filter(|texts| !texts.is_empty()).ok_or_else(|| {
            format!(
                "it has no value for `{name}`{}",
                suggest::hint(name, self.values.keys().map(String::as_str))
            )
        })
    }

    fn case(
        &self,
        template: &Template,
        situation: &Situation,
        turn: Turn,
        pace: Pace,
    ) -> Result<Case, String> {
        let chance = |name: &str| hash(&format!("{name} {} {} {:?}", turn.weights, template.0, self.values));
        let share = if template.uses("cache") { ATTENTION_SHARE } else { 1.0 };
        let seconds = situation.seconds.max((share * situation.seconds).min(SITUATIONS[3].seconds));
        let mut failure = None;
        for again in 0..if turn.insists { 1 } else { MOST_TRIES } {
            let mut value_of = |name: &str| match name {
                "tokens" => Ok(pick(situation.tokens, chance(name)).unwrap_or(1).to_string()),
                "keys" => match pick(situation.keys, chance(name)) {
                    Some(keys) => Ok(keys.to_string()),
                    None => self.context(pace.slowness).map(|keys| keys.to_string()),
                },
                _ => {
                    let number = match name {
                        "weights" => turn.weights + again,
                        _ if self.takes_each(name) => turn.others,
                        _ => chance(name) + again,
                    };
                    self.choices(name).map(|texts| texts[number % texts.len()].clone())
                }
            };
            match template.fill(&mut value_of)?.within(
                seconds / f64::from(pace.slowness),
                pace.needs_retests,
                turn.sizes,
            ) {
                Ok(case) if template.0.contains("threads") => return Ok(case),
                Ok(case) => return Ok(case.and("threads", THREADS[chance("threads") % THREADS.len()])),
                Err(cause) => failure = failure.or(Some(cause)),
            }
        }
        Err(failure.unwrap_or_default())
    }

    /// Whether each situation has a case for each of the name's values.
    fn takes_each(&self, name: &str) -> bool {
        name == "buffer" || name != "weights" && self.values.contains_key(name)
    }

    fn context(&self, slowness: u32) -> Result<usize, String> {
        let whole: usize =
            self.choices("context")?[0].parse().map_err(|_| "`context` is not a whole number")?;
        Ok((whole / slowness as usize).max(whole.min(LEAST_CONTEXT)).next_multiple_of(256))
    }

    /// A type whose turn never came gets the first template that it fits, and it is a mistake if there is none.
    fn cases_of_unused_weights(&self, so_far: &[Case], pace: Pace) -> Result<Vec<Case>, String> {
        let (templates, mut cases) =
            (Vec::from_iter(self.cases.iter().filter(|it| it.uses("weights"))), Vec::new());
        let types = if templates.is_empty() { Vec::new() } else { self.choices("weights")? };
        for (weights, name) in types.iter().enumerate() {
            if so_far.iter().flat_map(Case::types).all(|ty| !ty.name().eq_ignore_ascii_case(name)) {
                let turn = Turn { weights, insists: true, ..Turn::default() };
                let of =
                    |template| SITUATIONS[..3].iter().map(|it| self.case(template, it, turn, pace)).collect();
                let tried = templates.iter().map(|template| of(template));
                cases.extend(tried.reduce(Result::<Vec<Case>, String>::or).unwrap_or(Ok(Vec::new()))?);
            }
        }
        Ok(cases)
    }

    fn cases(&self, whole_pace: Pace, with_large: bool) -> Result<Vec<Case>, String> {
        // Only the `whole` cases are long enough for their retests to matter.
        let pace = Pace { needs_retests: false, ..whole_pace };
        let (mut cases, mut products) = (Vec::new(), 0);
        for template in &self.cases {
            let applies = |(number, situation): &(usize, &Situation)| match situation.keys {
                [] => template.uses("keys"),
                _ => *number == 0 || template.uses("tokens") || template.uses("keys"),
            };
            products +=
                usize::from(template.uses("weights") && template.uses("tokens") && template.uses("buffer"));
            let lists = template.names().filter(|name| self.takes_each(name));
            let count = lists.flat_map(|name| self.choices(name)).map(|texts| texts.len()).max().unwrap_or(1);
            for (number, situation) in SITUATIONS.iter().enumerate().filter(applies) {
                for turn in (0..2 * count).map(|it| Turn {
                    weights: products + number,
                    others: it / 2,
                    sizes: it % 2,
                    insists: false,
                }) {
                    cases.push(self.case(template, situation, turn, pace)?);
                }
            }
        }
        cases.extend(self.cases_of_unused_weights(&cases, pace)?);
        let large = self.large.iter().filter(|_| with_large).map(|it| (it, f64::INFINITY));
        for (template, seconds) in self.whole.iter().map(|it| (it, WHOLE_SECONDS)).chain(large) {
            cases.push(self.case(
                template,
                &Situation { seconds, ..SITUATIONS[2] },
                Turn::default(),
                whole_pace,
            )?);
        }
        Ok(cases)
    }
}

impl Models {
    fn check(&self, name: &str) -> Result<(), String> {
        let cases = self.models[name].cases(Pace::FULL, true)?;
        if cases.is_empty() { Err("it has no `layers` and no `cases`".to_owned()) } else { Ok(()) }
    }

    /// A value that makes no case would be passed over by every draw, and so never be tested.
    fn check_threshold(&self, name: &str) -> Result<(), String> {
        if self.thresholds[name].texts().is_empty() {
            return Err("it has no values".to_owned());
        }
        for value in self.thresholds[name].texts() {
            let tries = self.models.values().flat_map(|model| {
                model.cases.iter().filter(|it| it.uses(name)).map(|template| {
                    let mut value_of = |other: &str| match other {
                        _ if other == name => Ok(value.clone()),
                        "tokens" | "keys" => Ok("256".to_owned()),
                        _ => model.choices(other).map(|texts| texts[0].clone()),
                    };
                    template.fill(&mut value_of)?.case()
                })
            });
            let best = tries.reduce(Result::or).ok_or(format!("no model's case has `{{{name}}}`"))?;
            best.map_err(|cause| format!("no model's case can take `{value}`: {cause}"))?;
        }
        Ok(())
    }

    pub fn name(&self, position: usize) -> &str {
        self.models.get_index(position).map_or("", |(name, _)| name)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.models.get_index_of(name)
    }

    /// The cases of every run. A slow device gets smaller ones.
    pub fn cases(&self, pace: Pace, with_large: bool) -> Vec<ModelCase> {
        let mut all: Vec<ModelCase> = Vec::new();
        for (position, model) in self.models.values().enumerate() {
            for case in model.cases(pace, with_large).expect("a table is checked when it is read") {
                if all.iter().all(|other| other.case != case) {
                    all.push(ModelCase { model: position, case });
                }
            }
        }
        all
    }

    /// Case `number` of those that are drawn near the models' own. It may be one that no model runs.
    /// `is_wanted` saves the work for an op that the caller would leave out.
    pub fn nearby(&self, seed: u64, number: u64, is_wanted: &dyn Fn(&str) -> bool) -> Option<Case> {
        let codebooks = Codebooks::default();
        let draw = &mut Draw::new(hash(&format!("nearby {seed} {number}")) as u64, &codebooks);
        let templates = self.models.values().flat_map(|model| model.cases.iter().map(move |it| (model, it)));
        // Products and attention have the most paths.
        let weight = |it: &Template| if it.uses("weights") || it.uses("cache") { 4 } else { 1 };
        let templates: Vec<_> = templates.flat_map(|it| std::iter::repeat_n(it, weight(it.1))).collect();
        let (model, template) =
            pick(&templates, draw.below(1 << 30)).filter(|(_, it)| it.op().is_none_or(is_wanted))?;
        (0..MOST_TRIES).find_map(|_| {
            let filled = self.fill_nearby(model, template, draw)?;
            let mut case =
                filled.within(NEARBY_SECONDS, false, draw.below(2)).ok()?.and("threads", 1 + draw.below(16));
            case.set("seed", 8 + draw.below(1 << 30));
            let other = with_other_data(&case, draw)
                .filter(|it| it.check().is_ok() && it.seconds() < 2.0 * NEARBY_SECONDS);
            Some(other.unwrap_or(case))
                .filter(|case| case.is_in_a_cell() && case.seconds() < 5.0 * NEARBY_SECONDS)
        })
    }

    fn fill_nearby<'a>(&self, model: &Model, template: &'a Template, draw: &mut Draw) -> Option<Filled<'a>> {
        let mut chosen = std::collections::BTreeMap::new();
        for name in template.names() {
            let own = model.choices(name).ok();
            let near = self.thresholds.get(name).filter(|_| own.is_none() || draw.one_in(2));
            chosen.insert(name, pick(&near.map(|it| it.texts()).or(own)?, draw.below(1 << 30))?);
        }
        let mut filled = template.fill(&mut |name| Ok(chosen[name].clone())).ok()?;
        for place in Vec::from_iter(filled.reducible()) {
            let (steps, is_above) = (draw.below(6).saturating_sub(2), draw.one_in(2));
            let moved = |size: usize, by: usize| if is_above { size + by } else { size.saturating_sub(by) };
            let sizes = |size| [1, 32, 256].map(|unit| moved(size, steps * unit)).into();
            filled = filled.resized(place, sizes).map_or(filled, |(moved, _)| moved);
        }
        Some(filled)
    }
}

/// With any family of its op that needs no hint to be within the contract.
fn with_other_data(case: &Case, draw: &mut Draw) -> Option<Case> {
    let position = case.op.position("data")?;
    let Domain::OneOf(families) = &case.op.keys[position].domain else { return None };
    let family =
        pick(families, draw.below(1 << 30)).filter(|it| !matches!(it, Value::Word("large" | "outliers")))?;
    Some(case.with(position, family))
}
