//! The value of one key in a case's name.

use std::fmt;

use super::{Layout, Subset};
use crate::formats::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i64),
    Ints(Vec<i64>),
    Real(f32),
    Word(&'static str),
    Type(Type),
    Layout(Layout),
    Subset(Subset),
}

impl Value {
    /// The whole numbers in it, if it has any.
    pub fn ints(&self) -> &[i64] {
        match self {
            Self::Int(value) => std::slice::from_ref(value),
            Self::Ints(values) => values,
            _ => &[],
        }
    }

    pub(crate) fn ints_mut(&mut self) -> &mut [i64] {
        match self {
            Self::Int(value) => std::slice::from_mut(value),
            Self::Ints(values) => values,
            _ => &mut [],
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Ints(values) => {
                let items: Vec<String> = values.iter().map(i64::to_string).collect();
                write!(f, "[{}]", items.join(","))
            }
            // Both forms are the shortest text that reads back as the same f32.
            Self::Real(value) if *value == 0.0 || (1e-3..1e7).contains(&value.abs()) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:e}"),
            Self::Word(word) => f.write_str(word),
            Self::Type(ty) => write!(f, "{ty}"),
            Self::Layout(layout) => write!(f, "{layout}"),
            Self::Subset(subset) => write!(f, "{subset}"),
        }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl<const N: usize> From<[usize; N]> for Value {
    fn from(values: [usize; N]) -> Self {
        Self::Ints(values.iter().map(|&value| value as i64).collect())
    }
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::Real(value)
    }
}

impl From<&'static str> for Value {
    fn from(word: &'static str) -> Self {
        Self::Word(word)
    }
}

impl From<Type> for Value {
    fn from(ty: Type) -> Self {
        Self::Type(ty)
    }
}
