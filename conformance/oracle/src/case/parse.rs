//! Reads a case from its name. A key that is left out has its simplest value.

use std::str::FromStr;

use ggml_harness_vocabulary::suggest;

use super::{Case, Subset, Value};
use crate::op::{Domain, Key};
use crate::ops;

#[derive(Debug, thiserror::Error)]
#[error("`{name}` is not a case: {cause}")]
pub struct ParseError {
    name: String,
    pub(crate) cause: String,
}

/// Splits at the commas that are outside all brackets and parentheses.
pub fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let at_comma = move |c: char| {
        depth += i32::from(matches!(c, '[' | '(')) - i32::from(matches!(c, ']' | ')'));
        c == ',' && depth == 0
    };
    text.split(at_comma).map(str::trim).filter(|item| !item.is_empty())
}

impl FromStr for Case {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        parse(name.trim()).map_err(|cause| ParseError { name: name.trim().to_owned(), cause })
    }
}

fn parse(name: &str) -> Result<Case, String> {
    let (op, keys) = name
        .strip_suffix(')')
        .and_then(|name| name.split_once('('))
        .ok_or("a case is written OP(key=value,...)")?;
    let op = ops::named(op.trim())?;
    let mut case = Case::simplest(op);
    let mut given = Vec::new();
    for entry in split_outside_brackets(keys) {
        let (key, text) = entry.split_once('=').ok_or_else(|| format!("`{entry}` is not key=value"))?;
        let position = op.known_position(key.trim())?;
        if given.contains(&position) {
            return Err(format!("`{}` is given twice", key.trim()));
        }
        given.push(position);
        case.values[position] = op.keys[position].parse(text.trim())?;
    }
    // The simplest size is one unit, and the unit depends on the types that were just read.
    for (position, key) in op.keys.iter().enumerate() {
        if !given.contains(&position) {
            case.values[position] = key.simplest_in(&case);
        }
    }
    let case = if case.lacks_period() { case.with_period() } else { case };
    case.check().map(|()| case)
}

impl Key {
    pub(crate) fn parse(&self, text: &str) -> Result<Value, String> {
        let wants = |what: &str| format!("`{}` takes {what}, not `{text}`", self.name);
        match &self.domain {
            Domain::OneOf(_) if self.open => {
                let count = text.parse::<i32>().ok().filter(|count| *count >= 0);
                count.map(|count| Value::Int(count.into())).ok_or_else(|| wants("a count"))
            }
            Domain::OneOf(values) => {
                let names: Vec<String> = values.iter().map(Value::to_string).collect();
                let position = names.iter().position(|name| name.eq_ignore_ascii_case(text));
                position.map(|position| values[position].clone()).ok_or_else(|| {
                    let hint = suggest::hint(text, names.iter().map(String::as_str));
                    if hint.is_empty() {
                        wants(&format!("one of {}", names.join(", ")))
                    } else {
                        wants("a listed value") + &hint
                    }
                })
            }
            Domain::Real { .. } => text
                .parse()
                .ok()
                .filter(|value: &f32| !value.is_nan())
                .map(Value::Real)
                .ok_or_else(|| wants("a number")),
            Domain::Layout { .. } => text
                .parse()
                .map(Value::Layout)
                .map_err(|()| wants("`dense` or parts such as `perm0213+gap010+off1`")),
            Domain::Subset { limit } => Subset::parse(text, *limit)
                .map(Value::Subset)
                .ok_or_else(|| wants(&format!("numbers below {limit}, written as in `0-3+7`"))),
            Domain::Size { .. } | Domain::Int { .. } => {
                let limits = self.limits();
                let count = self.simplest.ints().len();
                let items =
                    text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(text).split(',');
                let numbers: Option<Vec<i64>> = items
                    .map(|item| item.trim().parse().ok().filter(|number| limits.contains(number)))
                    .collect();
                let numbers = numbers.filter(|numbers| numbers.len() == count).ok_or_else(|| {
                    let what = if count == 1 {
                        "a whole number".to_owned()
                    } else {
                        format!("a list of {count} whole numbers")
                    };
                    wants(&format!("{what} from {} to {}", limits.start(), limits.end()))
                })?;
                let mut value = self.simplest.clone();
                value.ints_mut().copy_from_slice(&numbers);
                Ok(value)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(name: &str) -> String {
        name.parse::<Case>().unwrap_err().cause
    }

    #[test]
    fn reads_a_name_as_people_type_it() {
        let case: Case = " clamp( type=F16, ne=[1, 2, 2, 1], max=1e2, layout_a=gap010 )\r\n".parse().unwrap();
        assert_eq!(
            case.to_string(),
            "CLAMP(type=f16,ne=[1,2,2,1],min=0,max=100,data=uniform,layout_a=gap010,threads=1,seed=0)"
        );
    }

    #[test]
    fn a_size_that_is_left_out_is_one_block() {
        assert_eq!("CONT(type=q4_K)".parse::<Case>().unwrap().shape("ne"), [256, 1, 1, 1]);
    }

    #[test]
    fn a_short_name_has_only_the_first_type_and_the_keys_that_differ_from_their_defaults() {
        for name in ["CLAMP(type=f32,ne=[1,2,2,1],layout_a=gap010)", "MUL_MAT(type_a=q4_K,n=3,seed=7)"] {
            assert_eq!(name.parse::<Case>().unwrap().short_name(), name);
        }
    }

    #[test]
    fn names_the_cause_and_the_nearest_name() {
        assert_eq!(cause("CLMAP()"), "there is no op `CLMAP`; did you mean `CLAMP`?");
        assert_eq!(
            cause("CLAMP(tpye=f32)"),
            "CLAMP has no key `tpye`; did you mean `type`?\n`ggml-harness ops CLAMP` lists its keys"
        );
        assert_eq!(cause("CLAMP(min=1,min=2)"), "`min` is given twice");
        assert_eq!(cause("CLAMP"), "a case is written OP(key=value,...)");
        assert_eq!(cause("CONT(type=q8_0,ne=[33,1,1,1])"), "`ne` must start with a multiple of 32");
        assert!(cause("CLAMP(ne=[0,1,1,1])").starts_with("`ne` takes a list of 4 whole numbers from 1"));
    }

    #[test]
    fn refuses_a_case_past_the_limit_in_bytes() {
        for name in ["CLAMP(ne=[1000000,1000000,1,1])", "MUL_MAT(k=2000000000,m=2000000000,n=2000000000)"] {
            assert!(cause(name).ends_with("the limit is 1099511627776 bytes"), "{name}");
        }
    }

    #[test]
    fn a_large_case_gets_a_period_that_its_rules_allow_and_a_name_that_reads_back() {
        for (name, period) in [
            ("MUL_MAT(type_a=q4_K,k=4096,m=4096,n=512)", 13),
            ("MUL_MAT(type_a=q4_K,k=4096,m=4096,n=8)", 0),
            ("MUL_MAT_ID(type_a=q4_K,k=2048,m=768,n=512,experts=512,used=16)", 31),
        ] {
            let case: Case = name.parse().unwrap();
            assert_eq!(case.size("period"), period, "{name}");
            assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
        }
    }
}
