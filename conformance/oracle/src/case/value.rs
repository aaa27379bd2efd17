//! The value of one key in a case's name.

use std::fmt;

use super::{Layout, Subset};
use crate::formats::Type;

#[derive(Clone, Debug, PartialEq, derive_more::From)]
pub enum Value {
    #[from(i64, bool)]
    Int(i64),
    Ints(Vec<i64>),
    #[from]
    Real(f32),
    #[from]
    Word(&'static str),
    #[from]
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

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl<const N: usize> From<[usize; N]> for Value {
    fn from(values: [usize; N]) -> Self {
        Self::Ints(values.iter().map(|&value| value as i64).collect())
    }
}
