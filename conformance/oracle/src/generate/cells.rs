//! Cells: the combinations of an op's enumerated keys, and of each with one operand's layout class.
//!
//! Layouts are varied one operand at a time. A kernel checks each operand on its own, so this
//! predicts the combinations, without the thousands of aborts that trying them all would cost.

use std::collections::BTreeMap;

use crate::case::{Case, LayoutClass, Value};
use crate::op::{Domain, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellState {
    Works,
    /// By a constructor or by `supports_op`.
    Declined,
    Aborts,
    /// It ran and was wrong, or died.
    Fails,
}

/// The states of one combination of enumerated keys, and of its layouts if it works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellStates {
    pub dense: CellState,
    /// Random cases are drawn from it, since its probe or another of its cases passes.
    pub is_drawn: bool,
    /// Only the layout classes that do not work.
    pub layouts: BTreeMap<(String, LayoutClass), CellState>,
}

impl CellStates {
    pub fn new(dense: CellState) -> Self {
        Self { dense, is_drawn: dense == CellState::Works, layouts: BTreeMap::new() }
    }

    pub fn of_layout(&self, operand: &str, class: LayoutClass) -> CellState {
        let listed = self.layouts.iter().find(|((name, of), _)| name == operand && *of == class);
        listed.map_or(self.dense, |(_, state)| *state)
    }

    /// The states of all the cells that a case is in.
    pub fn touched_by<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = CellState> + 'a {
        let layouts =
            case.layouts().flat_map(|(operand, layout)| layout.classes().map(move |class| (operand, class)));
        [self.dense].into_iter().chain(layouts.map(|(operand, class)| self.of_layout(operand, class)))
    }
}

/// What one subject does with each cell, by the cell's name. Absent cells are left out.
pub type Support = BTreeMap<String, CellStates>;

/// One case for each combination of the enumerated keys, with every other key typical.
pub fn probes(op: &'static Op) -> Vec<Case> {
    let mut cases = vec![Case::simplest(op)];
    for (position, key) in op.keys.iter().enumerate() {
        if let (Domain::OneOf(values), true) = (&key.domain, key.enumerated) {
            cases = cases
                .iter()
                .flat_map(|case| values.iter().map(move |value| case.with(position, value.clone())))
                .collect();
        }
    }
    cases.retain(|case| (op.cell_filter)(case));
    cases.into_iter().map(made_typical).collect()
}

/// The cases of the op's sweeps, which differ from its first probe in the swept keys alone.
pub(crate) fn swept(op: &'static Op) -> Vec<Case> {
    let mut all: Vec<Case> = Vec::new();
    let Some(probe) = op.sweeps.first().and_then(|_| probes(op).into_iter().next()) else { return all };
    for keys in &op.sweeps {
        let mut cases = vec![probe.clone()];
        for position in keys.iter().filter_map(|key| op.position(key)) {
            let Domain::OneOf(values) = &op.keys[position].domain else { continue };
            let with_each =
                |case: &Case| Vec::from_iter(values.iter().map(|it| case.with(position, it.clone())));
            cases = cases.iter().flat_map(with_each).collect();
        }
        for case in cases {
            if case != probe && !all.contains(&case) && case.is_in_a_cell() && case.check().is_ok() {
                all.push(case);
            }
        }
    }
    all
}

fn made_typical(mut case: Case) -> Case {
    for (position, key) in case.op.keys.iter().enumerate().filter(|(_, key)| !key.enumerated) {
        case.values[position] = key.typical_in(&case);
    }
    (case.op.adjust)(&mut case);
    case
}

/// The probes of all the cells that a case is in.
pub fn probes_of(case: &Case) -> Vec<Case> {
    let dense = made_typical(case.clone());
    let is_touched = |(operand, class, _): &(&str, LayoutClass, Case)| {
        case.layout(operand).classes().any(|it| it == *class)
    };
    let layouts = layout_probes(&dense).into_iter().filter(is_touched).map(|(.., probe)| probe);
    layouts.chain([dense]).rev().collect()
}

/// `probe` again for each operand and layout class.
pub fn layout_probes(probe: &Case) -> Vec<(&'static str, LayoutClass, Case)> {
    let mut cases = Vec::new();
    for (position, key) in probe.op.keys.iter().enumerate() {
        if let Domain::Layout { operand } = key.domain
            && probe.takes_layout(operand)
        {
            cases.extend(
                LayoutClass::ALL
                    .map(|class| (operand, class, probe.with(position, Value::Layout(class.probe())))),
            );
        }
    }
    cases
}
