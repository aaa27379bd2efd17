//! A case with placeholders, and how it is made cheap enough.
//!
//! `{a*b+1}` is worked out from named values. A size marked `{~a}` may be halved, and one marked `{~~a}`
//! when that is not enough.

use regex::regex;

use crate::case::Case;

/// A size that started above eight times this is not halved below it.
const LEAST_WIDTH: usize = 32;

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub(super) struct Template(pub String);

/// A template with a text for each of its placeholders.
#[derive(Clone)]
pub(super) struct Filled<'a> {
    template: &'a Template,
    /// Each with its number of tildes.
    texts: Vec<(String, usize)>,
}

impl Template {
    fn placeholders(&self) -> impl Iterator<Item = &str> {
        regex!(r"\{[^{}]*\}").find_iter(&self.0).map(|found| found.as_str().trim_matches(['{', '}']))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let words = self.placeholders().flat_map(|text| text.split(['~', '*', '+'])).map(str::trim);
        words.filter(|word| !word.is_empty() && word.parse::<usize>().is_err())
    }

    /// Nothing if a placeholder names the op, or nothing does.
    pub fn op(&self) -> Option<&'static str> {
        Some(crate::ops::named(self.0.split('(').next()?.trim()).ok()?.name)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.names().any(|other| other == name)
    }

    pub fn fill(
        &self,
        value_of: &mut dyn FnMut(&str) -> Result<String, String>,
    ) -> Result<Filled<'_>, String> {
        let mut text_of = |word: &str| match word.trim() {
            number if number.parse::<usize>().is_ok() => Ok(number.to_owned()),
            name => value_of(name),
        };
        let mut texts = Vec::new();
        for placeholder in self.placeholders() {
            let formula = placeholder.trim_start_matches('~');
            let tildes = placeholder.len() - formula.len();
            if tildes == 0 && !formula.contains(['*', '+']) {
                texts.push((text_of(formula)?, 0));
                continue;
            }
            let mut sum = 0_usize;
            for term in formula.split('+') {
                let mut product = 1_usize;
                for word in term.split('*') {
                    let number =
                        text_of(word)?.parse().map_err(|_| format!("`{word}` is not a whole number"))?;
                    product = product.saturating_mul(number);
                }
                sum = sum.saturating_add(product);
            }
            texts.push((sum.to_string(), tildes));
        }
        Ok(Filled { template: self, texts })
    }
}

impl Filled<'_> {
    /// It has a period if one helps, and of a family with several retests it is the first.
    pub fn case(&self) -> Result<Case, String> {
        let mut texts = self.texts.iter();
        let next = |_: &regex::Captures| texts.next().map_or("", |(text, _)| text.as_str());
        let name = regex!(r"\{[^{}]*\}").replace_all(&self.template.0, next);
        let mut case = name.parse::<Case>().map_err(|error| error.to_string())?;
        if case.get("period").is_some_and(|period| period.ints() == [0]) {
            case = Some(case.clone().with_period()).filter(Case::is_tiled).unwrap_or(case);
        }
        let has_retests = case.option("data") == Some("spread") && case.int("seed") == 0;
        Ok(has_retests.then(|| (case.op.retests)(&case).into_iter().next()).flatten().unwrap_or(case))
    }

    /// The places of the marked sizes.
    pub fn reducible(&self) -> impl Iterator<Item = usize> {
        (0..self.texts.len()).filter(|place| self.texts[*place].1 > 0)
    }

    /// With the first of `sizes` at `place` that makes a case.
    pub fn resized(&self, place: usize, sizes: impl FnOnce(usize) -> Vec<usize>) -> Option<(Self, Case)> {
        sizes(self.texts[place].0.parse().ok()?).into_iter().find_map(|size| {
            let mut other = self.clone();
            other.texts[place].0 = size.to_string();
            other.case().ok().map(|case| (other, case))
        })
    }

    /// Halves marked sizes until the case takes no more than `seconds`, or no halving saves much. Each keeps
    /// its whole size for as long as an earlier one can give way, and `turn` chooses which is the first.
    pub fn within(mut self, seconds: f64, needs_retests: bool, turn: usize) -> Result<Case, String> {
        let (mut case, mut places) = (self.case()?, Vec::from_iter(self.reducible()));
        let count = places.len().max(1);
        places.rotate_left(turn % count);
        places.sort_by_key(|place| self.texts[*place].1);
        let least = |place: usize| match self.texts[place].0.parse::<usize>() {
            Ok(size) if size > 8 * LEAST_WIDTH => LEAST_WIDTH,
            _ => 1,
        };
        let places: Vec<_> = places.into_iter().map(|place| (place, least(place))).collect();
        while let needed = case.seconds_with_retests(needs_retests)
            && needed > seconds
            && let Some(smaller) = places.iter().find_map(|&(place, least)| {
                // A size may have to go below a period before that saves anything.
                let halved = |(filled, _): &(Self, Case)| filled.resized(place, |size| halves(size, least));
                let mut smaller =
                    std::iter::successors(halved(&(self.clone(), case.clone())), halved).take(3);
                smaller.find(|(_, case)| case.seconds_with_retests(needs_retests) < 0.7 * needed)
            })
        {
            (self, case) = smaller;
        }
        Ok(case)
    }
}

/// About half, in the largest of the usual units first.
fn halves(size: usize, least: usize) -> Vec<usize> {
    let units = [256, 32, 8, 1].into_iter().filter(|unit| size.is_multiple_of(*unit));
    units.map(|unit| (size / 2).next_multiple_of(unit)).filter(|half| (least..size).contains(half)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(text: &str, seconds: f64, turn: usize) -> Result<[usize; 3], String> {
        let template = Template(text.to_owned());
        let filled =
            template.fill(&mut |name| Ok(if name == "width" { "4096" } else { "q4_K" }.to_owned()))?;
        filled.within(seconds, false, turn).map(|case| ["k", "m", "n"].map(|key| case.size(key)))
    }

    #[test]
    fn gives_up_one_marked_size_at_a_time_and_keeps_whole_blocks() {
        let text = "MUL_MAT(type_a={type},k={~width},m={~width*2+256},n=512)";
        assert_eq!(within(text, 9.0, 0), Ok([4096, 8448, 512]));
        assert!(matches!(within(text, 0.2, 0), Ok([256..4096, 8448, 512])));
        assert!(matches!(within(text, 0.2, 1), Ok([4096, 256..8448, 512])));
        assert!(matches!(within(text, 0.0, 0), Ok([256..=1024, 32..=256, 512])));
    }

    #[test]
    fn a_formula_takes_only_numbers() {
        assert_eq!(within("MUL_MAT(k={type*2})", 1.0, 0).unwrap_err(), "`type` is not a whole number");
    }
}
