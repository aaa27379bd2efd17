//! One key of an op's cases: the values that it takes, and which is simplest.

use std::ops::RangeInclusive;

use super::Of;
use crate::case::{Case, Layout, Subset, Value};
use crate::formats::Type;

pub struct Key {
    pub(crate) name: String,
    pub(crate) domain: Domain,
    /// Where shrinking heads, and what a name that leaves the key out means.
    pub(crate) simplest: Value,
    /// Its value in a cell's probe.
    pub(crate) typical: Value,
    /// It names a cell, so each value is tried in every run.
    pub(crate) enumerated: bool,
    /// It is a factor of the case's volume.
    pub(crate) multiplies: bool,
    /// Names leave it out at its simplest.
    pub(crate) quiet: bool,
    /// A typed name may hold any count, and not only the listed ones.
    pub(crate) open: bool,
    /// Only a typed name changes it.
    pub(crate) undrawn: bool,
}

pub(crate) enum Domain {
    OneOf(Vec<Value>),
    Size { unit: Option<Of<usize>>, most: i64 },
    Int { range: RangeInclusive<i64> },
    Real { listed: Vec<f32>, range: Option<RangeInclusive<f32>> },
    Layout { operand: &'static str },
    Subset { limit: usize },
}

fn numbers(values: &[i64]) -> Value {
    match values {
        [value] => Value::Int(*value),
        _ => Value::Ints(values.to_vec()),
    }
}

impl Key {
    fn new(name: impl Into<String>, domain: Domain, simplest: Value, typical: Value) -> Self {
        Self {
            name: name.into(),
            domain,
            simplest,
            typical,
            enumerated: false,
            multiplies: false,
            quiet: false,
            open: false,
            undrawn: false,
        }
    }

    /// Drawn from a list. The first is the simplest, and is also typical.
    pub fn one_of<V: Into<Value> + Copy>(name: &str, values: &[V]) -> Self {
        let values: Vec<Value> = values.iter().map(|&value| value.into()).collect();
        let first = values[0].clone();
        Self::new(name, Domain::OneOf(values), first.clone(), first)
    }

    /// Drawn from a list of counts. A typed name may hold any other.
    pub fn count(name: &str, drawn: &[i64]) -> Self {
        Self { open: true, ..Self::one_of(name, drawn) }
    }

    /// A list whose first value every drawn case has. It leaves the draws of the other keys as they are.
    pub fn undrawn(name: &str, values: &[&'static str]) -> Self {
        Self { undrawn: true, ..Self::one_of(name, values).quiet() }
    }

    /// Enumerated: a type, or a mode that decides whether a backend takes the op at all.
    pub fn cell<V: Into<Value> + Copy>(name: &str, values: &[V]) -> Self {
        Self { enumerated: true, ..Self::one_of(name, values) }
    }

    /// 0 or 1. Typically 1, so that a probe has every optional operand.
    pub fn flag(name: &str) -> Self {
        Self::one_of(name, &[false, true]).typically(true)
    }

    /// One extent, which shared code makes small, near a power of two, long or above 65,535.
    pub fn size(name: &str) -> Self {
        Self::sizes(name, 1)
    }

    /// Four extents.
    pub fn shape(name: &str) -> Self {
        Self::sizes(name, 4)
    }

    pub fn sizes(name: &str, count: usize) -> Self {
        let domain = Domain::Size { unit: None, most: i64::MAX };
        Self {
            multiplies: true,
            ..Self::new(name, domain, numbers(&[1; 4][..count]), numbers(&[5, 3, 2, 4][..count]))
        }
    }

    /// Broadcast factors, from 1 to 3.
    pub fn repeats(name: &str, count: usize) -> Self {
        Self { multiplies: true, ..Self::ints(name, count, 1..=3) }
    }

    /// A whole number. The one nearest to zero is the simplest.
    pub fn int(name: &str, range: RangeInclusive<i64>) -> Self {
        Self::ints(name, 1, range)
    }

    pub fn ints(name: &str, count: usize, range: RangeInclusive<i64>) -> Self {
        let simplest = 0.clamp(*range.start(), *range.end());
        let typical = (simplest + 1).min(*range.end());
        let [simplest, typical] = [simplest, typical].map(|value| numbers(&vec![value; count]));
        Self::new(name, Domain::Int { range }, simplest, typical)
    }

    /// Drawn from a list of corner values. The first is the simplest, and the last is typical.
    pub fn real(name: &str, listed: &[f32]) -> Self {
        let domain = Domain::Real { listed: listed.to_vec(), range: None };
        Self::new(name, domain, listed[0].into(), listed[listed.len() - 1].into())
    }

    /// Some of the numbers below `limit`. The first few are drawn, and shrinking takes any away.
    pub fn subset(name: &str, limit: usize) -> Self {
        let first = |count| Value::Subset(Subset::first(count));
        Self::new(name, Domain::Subset { limit }, first(1), first(limit))
    }

    pub(super) fn layout(operand: &'static str) -> Self {
        let dense = Value::Layout(Layout::DENSE);
        Self::new(format!("layout_{operand}"), Domain::Layout { operand }, dense.clone(), dense).quiet()
    }

    /// Half of a real's draws come from this range.
    pub fn or_within(mut self, within: RangeInclusive<f32>) -> Self {
        let Domain::Real { range, .. } = &mut self.domain else { panic!("`{}` is no real", self.name) };
        *range = Some(within);
        self
    }

    /// A size's first extent is a multiple of this, which may depend only on enumerated keys.
    pub fn multiple_of(mut self, of: impl Fn(&Case) -> usize + Send + Sync + 'static) -> Self {
        let Domain::Size { unit, .. } = &mut self.domain else { panic!("`{}` is no size", self.name) };
        *unit = Some(Box::new(of));
        self
    }

    /// A size's first extent is whole blocks of each of these type keys.
    pub fn blocks_of(self, type_keys: &'static [&'static str]) -> Self {
        self.multiple_of(|case| {
            type_keys.iter().map(|key| case.ty(key)).map(Type::block_len).max().unwrap_or(1)
        })
    }

    /// Random extents stay at or under this.
    pub fn at_most(mut self, extent: i64) -> Self {
        let Domain::Size { most, .. } = &mut self.domain else { panic!("`{}` is no size", self.name) };
        *most = extent;
        self
    }

    pub fn typically(self, value: impl Into<Value>) -> Self {
        Self { typical: value.into(), ..self }
    }

    /// Names leave the key out at its simplest.
    pub fn quiet(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// The values that the key lists, if it lists any.
    pub(crate) fn listed(&self) -> Vec<Value> {
        match &self.domain {
            Domain::OneOf(values) => values.clone(),
            Domain::Real { listed, .. } => listed.iter().map(|&value| value.into()).collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn unit(&self, case: &Case) -> usize {
        match &self.domain {
            Domain::Size { unit: Some(unit), .. } => unit(case),
            _ => 1,
        }
    }

    pub(crate) fn simplest_in(&self, case: &Case) -> Value {
        self.in_units(&self.simplest, case)
    }

    pub(crate) fn typical_in(&self, case: &Case) -> Value {
        self.in_units(&self.typical, case)
    }

    /// Rounds the first extent up to whole units: at least two, unless it was 1.
    fn in_units(&self, value: &Value, case: &Case) -> Value {
        let (mut value, unit) = (value.clone(), self.unit(case));
        if let (Some(first), 2..) = (value.ints_mut().first_mut(), unit) {
            let extent = *first as usize;
            *first = (extent.div_ceil(unit).max(extent.min(2)) * unit) as i64;
        }
        value
    }

    /// What a typed name may hold, which is more than is drawn.
    pub(crate) fn limits(&self) -> RangeInclusive<i64> {
        const MOST: i64 = i32::MAX as i64;
        match &self.domain {
            Domain::Int { range } if *range.start() < 0 => -MOST..=MOST,
            Domain::Int { range } => *range.start()..=MOST.max(*range.end()),
            _ => 1..=MOST,
        }
    }
}
