//! A case: an op and a value for each of its keys. Its name fixes every input byte.

mod layout;
mod parse;
mod period;
mod subset;
mod value;

use std::fmt;

use semver::Version;

pub use layout::{Layout, LayoutClass, Placement};
pub use parse::{ParseError, split_outside_brackets};
pub use subset::Subset;
pub(crate) use subset::runs_of;
pub use value::Value;

use crate::formats::Type;
use crate::numbers::Shape;
use crate::op::{Domain, Key, Op};

/// A case of this cost takes about 2 GB and several seconds, so a larger one has a period if it can.
/// Like all that decides a case's bytes, it never changes.
pub(crate) const MOST_PLAIN_COST: usize = 1 << 25;
/// Of any case on any machine. It keeps the arithmetic on sizes from overflowing.
const MOST_BYTES: usize = 1 << 40;
/// Below this, no definition's own estimate of its cost overflows.
const MOST_VOLUME: usize = 1 << 50;

#[derive(Clone, derive_more::Display)]
#[display("{}({})", op.name, self.parameters())]
pub struct Case {
    pub op: &'static Op,
    /// One for each of the op's keys.
    pub(crate) values: Vec<Value>,
}

/// The accessors panic on a key that the op lacks or that holds another kind, which is a
/// mistake in the op's definition.
impl Case {
    /// The case with every key at its simplest.
    pub fn simplest(op: &'static Op) -> Self {
        Self { op, values: op.keys.iter().map(|key| key.simplest.clone()).collect() }
    }

    /// For a key that the program chooses. A name that a person wrote is parsed.
    pub(crate) fn and(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.op.position(key).map(|position| &self.values[position])
    }

    fn wrong_kind(&self, key: &str, kind: &str) -> ! {
        panic!("{} has no {kind} `{key}`", self.op.name)
    }

    pub fn int(&self, key: &str) -> i64 {
        self.ints::<1>(key)[0]
    }

    pub fn ints<const N: usize>(&self, key: &str) -> [i64; N] {
        let ints = self.get(key).and_then(|value| value.ints().try_into().ok());
        ints.unwrap_or_else(|| self.wrong_kind(key, "such count of numbers in"))
    }

    pub fn size(&self, key: &str) -> usize {
        self.int(key) as usize
    }

    pub fn sizes<const N: usize>(&self, key: &str) -> [usize; N] {
        self.ints(key).map(|size| size as usize)
    }

    pub fn shape(&self, key: &str) -> Shape {
        self.sizes(key)
    }

    pub fn flag(&self, key: &str) -> bool {
        self.int(key) != 0
    }

    pub fn real(&self, key: &str) -> f32 {
        match self.get(key) {
            Some(Value::Real(value)) => *value,
            _ => self.wrong_kind(key, "real"),
        }
    }

    pub fn word(&self, key: &str) -> &'static str {
        match self.get(key) {
            Some(Value::Word(word)) => word,
            _ => self.wrong_kind(key, "word"),
        }
    }

    pub fn ty(&self, key: &str) -> Type {
        match self.get(key) {
            Some(Value::Type(ty)) => *ty,
            _ => self.wrong_kind(key, "type"),
        }
    }

    pub fn subset(&self, key: &str) -> Subset {
        match self.get(key) {
            Some(Value::Subset(subset)) => *subset,
            _ => self.wrong_kind(key, "subset"),
        }
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let position = self.op.position(key).unwrap_or_else(|| self.wrong_kind(key, "key"));
        self.values[position] = value.into();
    }

    pub(crate) fn with(&self, position: usize, value: Value) -> Self {
        let mut case = self.clone();
        case.values[position] = value;
        case
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'static Key, &Value)> {
        self.op.keys.iter().zip(&self.values)
    }

    /// An operand is left out when a key of the same name is `none` or 0.
    pub fn has(&self, operand: &str) -> bool {
        !matches!(self.get(operand), Some(Value::Word("none") | Value::Int(0)))
    }

    pub fn layouts(&self) -> impl Iterator<Item = (&'static str, Layout)> {
        self.entries().filter_map(|(key, value)| match (&key.domain, value) {
            (Domain::Layout { operand }, Value::Layout(layout)) => Some((*operand, *layout)),
            _ => None,
        })
    }

    pub(crate) fn layout(&self, operand: &str) -> Layout {
        self.layouts().find(|(name, _)| *name == operand).map_or(Layout::DENSE, |(_, layout)| layout)
    }

    pub fn is_gradient(&self) -> bool {
        self.option(crate::gradient::KEY).is_some()
    }

    pub(crate) fn in_place(&self) -> bool {
        self.get("inplace") == Some(&Value::Int(1))
    }

    /// The word in a key that not every op has, unless it is `none`.
    pub(crate) fn option(&self, key: &str) -> Option<&'static str> {
        match self.get(key) {
            Some(Value::Word(word)) if *word != "none" => Some(word),
            _ => None,
        }
    }

    /// The extra buffer type that its weights are in.
    pub fn buffer(&self) -> Option<&'static str> {
        self.option("buffer")
    }

    /// The type of the first operand, by which reports group cases.
    pub fn main_type(&self) -> Type {
        self.types().next().unwrap_or(Type::F32)
    }

    /// The values of all its type keys.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.values.iter().filter_map(|value| if let Value::Type(ty) = value { Some(*ty) } else { None })
    }

    /// The first ggml whose contract allows it, where no missing constructor would show that.
    pub fn since(&self) -> Option<Version> {
        (self.op.since)(self)
    }

    /// The product of all sizes and repeats.
    pub fn volume(&self) -> usize {
        let factors = self.entries().filter(|(key, _)| key.multiplies).flat_map(|(_, value)| value.ints());
        factors.fold(1, |product, &factor| product.saturating_mul(factor as usize))
    }

    /// Time and memory, in units of one element of a simple op.
    pub fn cost(&self) -> usize {
        match self.volume() {
            volume if volume > MOST_VOLUME => volume,
            volume => self.op.cost.as_ref().map_or(volume, |cost| cost(self)),
        }
    }

    /// The `key=value` list, which `-p` matches.
    pub fn parameters(&self) -> String {
        let shown = self.entries().filter(|(key, value)| !key.quiet || **value != key.simplest);
        shown.map(|(key, value)| format!("{}={value}", key.name)).collect::<Vec<_>>().join(",")
    }

    /// A name for the same case that leaves out each key at its default, except the first type.
    pub fn short_name(&self) -> String {
        let first_type = self.values.iter().position(|value| matches!(value, Value::Type(_)));
        let entries = self.entries().enumerate();
        let kept =
            entries.filter(|(at, (key, value))| Some(*at) == first_type || **value != key.simplest_in(self));
        let keys: Vec<String> = kept.map(|(_, (key, value))| format!("{}={value}", key.name)).collect();
        let short = format!("{}({})", self.op.name, keys.join(","));
        // One default may depend on another key that was left out.
        if short.parse::<Self>().is_ok_and(|read| read == *self) { short } else { self.to_string() }
    }

    /// The keys in which it differs from another case of its op.
    pub(crate) fn difference_from(&self, other: &Self) -> String {
        let differing = self.entries().zip(&other.values).filter(|((_, value), other)| value != other);
        differing.map(|((key, value), _)| format!("{}={value}", key.name)).collect::<Vec<_>>().join(",")
    }

    /// The keys that are enumerated, which name the case's cell.
    pub fn cell(&self) -> String {
        let shown =
            self.entries().filter(|(key, value)| key.enumerated && (!key.quiet || **value != key.simplest));
        let keys: Vec<String> = shown.map(|(key, value)| format!("{}={value}", key.name)).collect();
        format!("{}({})", self.op.name, keys.join(","))
    }

    /// Whether a run probes its cell. The op may leave some combinations to cases that are named.
    pub fn is_in_a_cell(&self) -> bool {
        (self.op.cell_filter)(self)
    }

    /// Says which of the op's rules the case breaks.
    pub fn check(&self) -> Result<(), String> {
        for (key, value) in self.entries() {
            let unit = key.unit(self) as i64;
            if value.ints().first().is_some_and(|first| first % unit != 0) {
                return Err(format!("`{}` must start with a multiple of {unit}", key.name));
            }
        }
        if self.volume() > MOST_VOLUME || self.bytes() > MOST_BYTES {
            return Err(format!("it needs too much memory: on any machine, the limit is {MOST_BYTES} bytes"));
        }
        if self.lacks_period() {
            return Err("so large a case needs a `period`".to_owned());
        }
        let broken = |case: &Self| self.op.rules.iter().find(|rule| !(rule.holds)(case));
        if let Some(rule) = broken(self) {
            return Err(rule.text.to_owned());
        }
        if let Some(rule) = self.is_tiled().then(|| broken(&self.tile())).flatten() {
            return Err(format!("within one `period`, {}", rule.text));
        }
        if self.layouts().any(|(operand, layout)| layout != Layout::DENSE && !self.takes_layout(operand)) {
            return Err(
                "an operand that is left out, or is in an extra buffer type, has no layout".to_owned()
            );
        }
        match self.option("alias") {
            Some(operand) if !self.may_alias(operand) => {
                Err(format!("the output cannot share memory with `{operand}`"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn takes_layout(&self, operand: &str) -> bool {
        self.has(operand) && !(self.op.weights == Some(operand) && self.option("buffer").is_some())
    }

    pub(crate) fn may_alias(&self, operand: &str) -> bool {
        !self.in_place()
            && self.layout(operand) == Layout::DENSE
            && self.op.aliases.iter().any(|rule| rule.text == operand && (rule.holds)(self))
    }
}

impl PartialEq for Case {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.op, other.op) && self.values == other.values
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
