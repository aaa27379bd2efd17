//! A condition on a case's keys: `ne[3] > 1`, `type = f16|bf16`, `layout_a = gaps or threads > 1`,
//! `ne[1]*ne[2] > 512`.

use crate::case::{Case, LayoutClass, Value};
use crate::op::{Domain, Op};

/// Holds if any of its comparisons does.
#[derive(Debug)]
pub(crate) struct Condition(Vec<Comparison>);

#[derive(Debug)]
struct Comparison {
    /// The positions of a key and of one of its numbers. Several are multiplied.
    factors: Vec<(usize, usize)>,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Among { names: Vec<String>, wanted: bool },
    Below(f64),
    Above(f64),
    NotMultipleOf(f64),
}

impl Condition {
    pub(crate) fn parse(op: &Op, text: &str) -> Result<Self, String> {
        text.split(" or ").map(|part| Comparison::parse(op, part)).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn holds(&self, case: &Case) -> bool {
        self.0.iter().any(|comparison| comparison.holds(case))
    }
}

impl Comparison {
    fn parse(op: &Op, text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not KEY, then one of = != < > %, then a value");
        let [subject, operator, operand] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(malformed());
        };
        let mut factors = Vec::new();
        for factor in subject.split('*') {
            let (name, component) = match factor.strip_suffix(']').and_then(|factor| factor.split_once('[')) {
                Some((name, component)) => (name, Some(component.parse().map_err(|_| malformed())?)),
                None => (factor, None),
            };
            let position = op.known_position(name)?;
            let count = op.keys[position].simplest.ints().len();
            if component.map_or(count > 1, |component| component >= count) {
                return Err(format!("`{name}` has {count} numbers, and `{factor}` is not one of them"));
            }
            if count == 0 && factor != subject {
                return Err(format!("`{name}` is no whole number, so it cannot be multiplied"));
            }
            factors.push((position, component.unwrap_or(0)));
        }
        let key = &op.keys[factors[0].0];
        let count = key.simplest.ints().len();
        let is_number = count > 0 || matches!(key.domain, Domain::Real { .. });
        let number = |text: &str| text.parse::<f64>().ok().filter(|_| is_number).ok_or_else(malformed);
        let name = |text: &str| match key.domain {
            Domain::Layout { .. }
                if matches!(text, "dense" | "odd")
                    || LayoutClass::ALL.iter().any(|class| class.name() == text) =>
            {
                Ok(text.to_owned())
            }
            Domain::Layout { .. } => Err(format!("there is no layout class `{text}`")),
            _ if text == "quantised" && matches!(key.simplest, Value::Type(_)) => Ok(text.to_owned()),
            _ if count > 0 => number(text).map(|number| number.to_string()),
            _ => key.parse(text).map(|value| value.to_string()),
        };
        let test = match operator {
            "=" | "!=" => Test::Among {
                names: operand.split('|').map(name).collect::<Result<_, _>>()?,
                wanted: operator == "=",
            },
            "<" => Test::Below(number(operand)?),
            ">" => Test::Above(number(operand)?),
            "%" if count > 0 && number(operand)? >= 2.0 => Test::NotMultipleOf(number(operand)?),
            _ => return Err(malformed()),
        };
        Ok(Self { factors, test })
    }

    fn holds(&self, case: &Case) -> bool {
        let factor = |&(position, component): &(usize, usize)| case.values[position].ints()[component];
        let value = match &case.values[self.factors[0].0] {
            Value::Int(_) | Value::Ints(_) => {
                &Value::Int(self.factors.iter().map(factor).fold(1, i64::saturating_mul))
            }
            value => value,
        };
        let number = match *value {
            Value::Int(number) => number as f64,
            Value::Real(number) => number.into(),
            _ => f64::NAN,
        };
        let is_named = |name: &String| match value {
            Value::Layout(layout) if name == "odd" => (layout.offset | layout.gaps[0]) % 2 == 1,
            Value::Layout(layout) if name != "dense" => layout.classes().any(|class| class.name() == name),
            Value::Type(ty) if name == "quantised" => ty.is_quantized(),
            _ => value.to_string() == *name,
        };
        match &self.test {
            Test::Among { names, wanted } => names.iter().any(is_named) == *wanted,
            Test::Below(limit) => number < *limit,
            Test::Above(limit) => number > *limit,
            Test::NotMultipleOf(unit) => number % unit != 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(condition: &str) -> Result<bool, String> {
        let case: Case = "CLAMP(type=f16,ne=[4,3,2,1],max=2.5,layout_a=gap010+off1)".parse().unwrap();
        Condition::parse(case.op, condition).map(|condition| condition.holds(&case))
    }

    #[test]
    fn compares_numbers_types_and_layout_classes() {
        for condition in [
            "ne[1] = 3",
            "max > 2",
            "ne[0]*ne[1]*threads = 12",
            "ne[1] % 2",
            "type = f32|f16",
            "type != quantised",
            "layout_a = gaps",
            "ne[3] > 1 or layout_a = offset",
        ] {
            assert_eq!(holds(condition), Ok(true), "{condition}");
        }
        for condition in
            ["ne[0] < 4", "ne[0] % 2", "type != f16", "layout_a = rowgap|dense", "threads > 1 or max = 2"]
        {
            assert_eq!(holds(condition), Ok(false), "{condition}");
        }
    }

    #[test]
    fn a_condition_that_could_never_hold_is_an_error() {
        for condition in [
            "ne > 1",
            "ne[0] % 0",
            "ne[4] = 1",
            "type = f17",
            "type > 1",
            "layout_a = gapz",
            "nee[0] = 1",
            "max>2",
            "ne[0]*type > 1",
        ] {
            assert!(holds(condition).is_err(), "{condition}");
        }
    }
}
