//! An op's keys and rules, in words for a person who writes a case.

use indexmap::IndexSet;

use super::{Domain, Key, Op};
use crate::case::Case;

pub struct KeyDescription {
    pub name: &'static str,
    /// What a name that leaves the key out means.
    pub default: String,
    /// What a typed name may hold.
    pub values: String,
}

impl Op {
    pub fn described_keys(&'static self) -> Vec<KeyDescription> {
        let simplest = Case::simplest(self);
        self.keys.iter().map(|key| key.described(&simplest)).collect()
    }

    pub fn rules(&self) -> impl Iterator<Item = &'static str> {
        self.rules.iter().map(|rule| rule.text).collect::<IndexSet<_>>().into_iter()
    }
}

impl Key {
    fn described(&'static self, simplest: &Case) -> KeyDescription {
        let values = match &self.domain {
            Domain::OneOf(_) if self.open => "a whole number from 0".to_owned(),
            Domain::OneOf(values) => {
                Vec::from_iter(values.iter().map(ToString::to_string).collect::<IndexSet<_>>()).join(", ")
            }
            Domain::Real { .. } => "a number".to_owned(),
            Domain::Layout { .. } => "dense, or parts such as perm0213+gap010+off1".to_owned(),
            Domain::Subset { limit } => format!("numbers below {limit}, as in 0-3+7"),
            Domain::Size { unit: Some(_), .. } => self.whole_numbers() + ", in whole blocks or other units",
            Domain::Size { .. } | Domain::Int { .. } => self.whole_numbers(),
        };
        KeyDescription { name: &self.name, default: self.simplest_in(simplest).to_string(), values }
    }

    fn whole_numbers(&self) -> String {
        let numbers = match self.simplest.ints().len() {
            1 => "a whole number".to_owned(),
            count => format!("{count} whole numbers"),
        };
        match *self.limits().start() {
            ..0 => numbers,
            least => format!("{numbers} from {least}"),
        }
    }
}
