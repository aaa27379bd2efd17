//! Whether a listed model builds a case's op with its types, layouts and hints, at whatever sizes.

use std::collections::BTreeMap;

use super::Models;
use crate::case::Case;
use crate::op::Domain;

/// Keys that say how a case is run, and not what is built.
const INCIDENTAL: [&str; 3] = ["period", "runs", "alias"];

/// By cell, the models' cases.
pub struct Builders<'a>(BTreeMap<String, Vec<(&'a str, Case)>>);

impl Models {
    pub fn builders(&self) -> Builders<'_> {
        let mut all: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (name, model) in &self.models {
            for template in model.cases.iter().chain(&model.whole).chain(&model.large) {
                let lists = |name| model.choices(name).unwrap_or_else(|_| vec!["512".to_owned()]);
                let lists: BTreeMap<&str, Vec<String>> =
                    template.names().map(|name| (name, lists(name))).collect();
                let combinations = lists.values().map(Vec::len).fold(1, usize::saturating_mul);
                for number in 0..combinations.min(1000) {
                    let mut value_of = |name: &str| {
                        let before: usize = lists.range(..name).map(|(_, list)| list.len()).product();
                        Ok(lists[name][number / before % lists[name].len()].clone())
                    };
                    if let Ok(case) = template.fill(&mut value_of).and_then(|filled| filled.case()) {
                        all.entry(case.cell()).or_default().push((name.as_str(), case));
                    }
                }
            }
        }
        Builders(all)
    }
}

impl<'a> Builders<'a> {
    /// The first model that has the case's cell and all that is unusual about it.
    pub fn of(&self, case: &Case) -> Option<&'a str> {
        let covers = |built: &Case| {
            let has_layouts = case.layouts().all(|(operand, layout)| {
                layout.idle == 0
                    && layout.classes().all(|class| built.layout(operand).classes().any(|it| it == class))
            });
            let mut keys = case.entries().zip(&built.values).filter(|((key, _), _)| {
                key.quiet
                    && !matches!(key.domain, Domain::Layout { .. })
                    && !INCIDENTAL.contains(&key.name.as_str())
            });
            has_layouts && keys.all(|((key, value), other)| value == other || *value == key.simplest)
        };
        self.0.get(&case.cell())?.iter().find(|(_, built)| covers(built)).map(|(model, _)| *model)
    }
}
