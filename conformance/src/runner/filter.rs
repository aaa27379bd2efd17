//! Filters and shards. They choose among a run's cases and never change one.

use std::collections::BTreeSet;

use ggml_harness_oracle::case::{Case, split_outside_brackets};
use ggml_harness_oracle::op::Op;
use ggml_harness_oracle::{gradient, ops};
use ggml_harness_vocabulary::Shard;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder, regex};

/// One item of `-o`.
pub(crate) enum Wanted<'a> {
    Case(Case),
    Name(&'a str),
    /// As in `test-backend-ops`, it may match any part of a name.
    Pattern(Regex),
}

impl<'a> Wanted<'a> {
    pub fn parse(item: &'a str) -> Result<Self, String> {
        if regex!(r"^[\w+-]+$").is_match(item) {
            Ok(Self::Name(item))
        } else if item.contains('=') || regex!(r"\(\s*\)$").is_match(item) {
            item.parse::<Case>().map(Self::Case).map_err(|error| error.to_string())
        } else {
            let pattern = RegexBuilder::new(item).case_insensitive(true).build();
            pattern.map(Self::Pattern).map_err(|error| error.to_string())
        }
    }

    pub fn has_name(&self, other: &str) -> bool {
        match self {
            Self::Case(_) => false,
            Self::Name(name) => name.eq_ignore_ascii_case(other),
            Self::Pattern(pattern) => pattern.is_match(other),
        }
    }

    /// A chain is also selected by any of its ops.
    pub fn has_op(&self, op: &Op) -> bool {
        self.has_name(op.name) || op.name.split('+').any(|part| self.has_name(part))
    }
}

pub struct CaseFilter {
    pub(super) ops: Vec<&'static Op>,
    /// Cases that `-o` gives in full.
    pub(super) cases: Vec<Case>,
    parameters: Option<Regex>,
    shard: Option<Shard>,
    /// The large cases that an op's definition has in every run are taken too.
    pub(super) has_fixed: bool,
}

impl CaseFilter {
    /// `ops` is the text of `-o`: op names, regular expressions and whole cases, with commas between them.
    pub fn new(ops: Option<&str>, parameters: Option<Regex>, shard: Option<Shard>) -> Result<Self, String> {
        let Some(list) = ops else {
            return Ok(Self {
                ops: ops::all().iter().collect(),
                cases: Vec::new(),
                parameters,
                shard,
                has_fixed: true,
            });
        };
        let (mut wanted, mut cases) = (Vec::new(), Vec::new());
        for item in split_outside_brackets(list) {
            match Wanted::parse(item)? {
                Wanted::Case(case) => cases.push(case),
                names if ops::all().iter().any(|op| names.has_op(op)) => wanted.push(names),
                Wanted::Name(name) => _ = ops::named(name)?,
                Wanted::Pattern(_) => {
                    return Err(format!("`{item}` is no case, and as a regular expression it matches no op"));
                }
            }
        }
        if cases.is_empty() && wanted.is_empty() {
            return Err("it names no op".to_owned());
        }
        let ops = ops::all().iter().filter(|op| wanted.iter().any(|it| it.has_op(op))).collect();
        Ok(Self { ops, cases, parameters, shard, has_fixed: true })
    }

    /// Those of its ops and of its whole cases.
    pub fn op_names(&self) -> BTreeSet<&'static str> {
        self.ops.iter().copied().chain(self.cases.iter().map(|case| case.op)).map(|op| op.name).collect()
    }

    /// The ops with these names, and not the chains that hold them.
    pub fn exactly(names: &[&str]) -> Self {
        let ops = ops::all().iter().filter(|op| names.contains(&op.name)).collect();
        Self { ops, cases: Vec::new(), parameters: None, shard: None, has_fixed: true }
    }

    pub fn with_cases(&self, cases: Vec<Case>) -> Self {
        Self { cases, ops: self.ops.clone(), parameters: self.parameters.clone(), ..*self }
    }

    /// Only those of `cases` whose ops it has, beside the cases that it names. Nothing is drawn.
    pub fn among(self, cases: &[Case]) -> Self {
        let chosen = cases.iter().filter(|case| self.has_op(case.op.name));
        Self { cases: chosen.chain(&self.cases).cloned().collect(), ops: Vec::new(), ..self }
    }

    /// For a table of cells, of those of its ops that `is_wanted`.
    pub fn of_cells(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        self.ops.retain(|op| is_wanted(op.name));
        Self { has_fixed: false, ..self }
    }

    /// In place of each of its ops, cases that ask for the op's gradients.
    pub fn of_gradients(self, seed: u64) -> Self {
        const CASES_FOR_EACH_OPERAND: usize = 24;
        let cases: Vec<Case> = self
            .ops
            .par_iter()
            .flat_map_iter(|op| gradient::cases(op, seed, CASES_FOR_EACH_OPERAND))
            .collect();
        self.among(&cases)
    }

    /// Whether the run reports what no case shows: it has no `-p`, and is the first shard if it is one.
    pub(super) fn speaks_for_its_ops(&self) -> bool {
        self.parameters.is_none() && self.shard.is_none_or(|it| it.index == 1)
    }

    pub(super) fn has_every_op(&self) -> bool {
        self.ops.len() == ops::all().len()
    }

    pub fn has_op(&self, name: &str) -> bool {
        self.ops.iter().any(|op| op.name == name)
    }

    pub(super) fn matches(&self, case: &Case) -> bool {
        self.parameters.as_ref().is_none_or(|pattern| pattern.is_match(&case.parameters()))
    }

    /// For a case that is given and not generated. `number` is its place among the others.
    pub(super) fn takes(&self, case: &Case, number: u64) -> bool {
        (self.has_op(case.op.name) || self.cases.contains(case))
            && self.matches(case)
            && self.owns(case.op, number)
    }

    /// Shards take turns within each op, so each gets an equal part of every op's cost.
    pub(super) fn owns(&self, op: &Op, number: u64) -> bool {
        // Ops start at different shards, or the first would get every remainder.
        let start: u64 = op.name.bytes().map(u64::from).sum();
        self.shard.is_none_or(|shard| (start + number) % u64::from(shard.count) + 1 == u64::from(shard.index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_in_any_case_and_whole_cases() {
        let filter = CaseFilter::new(Some("clamp, SCALE(ne=[2,2,1,1],threads=2)"), None, None).unwrap();
        assert_eq!(filter.ops.iter().map(|op| op.name).collect::<Vec<_>>(), ["CLAMP"]);
        assert_eq!(filter.cases[0].size("threads"), 2);
    }

    #[test]
    fn a_misspelt_or_empty_list_is_an_error() {
        let error = |list| CaseFilter::new(Some(list), None, None).err().unwrap();
        assert_eq!(error("CLAMP,SOFTMAX"), "there is no op `SOFTMAX`; did you mean `SOFT_MAX`?");
        assert_eq!(error(" ,"), "it names no op");
    }

    #[test]
    fn each_case_is_in_exactly_one_shard() {
        let shards =
            [1, 2, 3].map(|index| CaseFilter::new(None, None, Some(Shard { index, count: 3 })).unwrap());
        for number in 0..10 {
            assert_eq!(shards.iter().filter(|shard| shard.owns(&ops::all()[0], number)).count(), 1);
        }
    }

    #[test]
    fn a_pattern_matches_any_part_of_a_name_and_a_plain_name_only_itself() {
        let names = |list| Vec::from_iter(CaseFilter::new(Some(list), None, None).unwrap().op_names());
        assert!(!names("SQR").contains(&"SQRT") && names("SQR.*").contains(&"SQRT"));
        assert_eq!(names("^rwkv"), ["RWKV_WKV6", "RWKV_WKV7"]);
        assert_eq!(names("WKV[7,8],^ARG(MAX|MIN)$,COS()"), ["ARGMAX", "COS", "RWKV_WKV7"]);
        let error = |list| CaseFilter::new(Some(list), None, None).err().unwrap();
        assert!(error("RWKV").contains("there is no op"));
        assert!(
            error("CLAMP,NOTHING.*").contains("matches no op") && error("*MAT").contains("regex parse error")
        );
    }
}
