//! Cells: the combinations of an op's enumerated keys, and of each with one operand's layout class.
//!
//! Layouts are varied one operand at a time. A kernel checks each operand on its own, so this
//! predicts the combinations, without the thousands of aborts that trying them all would cost.

use std::collections::BTreeMap;

use itertools::Itertools;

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
    let enumerated = (0..op.keys.len()).filter(|position| op.keys[*position].enumerated);
    let cases = combinations(Case::simplest(op), enumerated);
    cases.into_iter().filter(|case| (op.cell_filter)(case)).map(made_typical).collect()
}

/// A case with each listed value of each other key, and with each combination that the op sweeps. Each is made from
/// the first of one op's `probes` that can take it. A slow device draws too few random cases to meet them all.
pub fn sweeps<'p>(probes: impl IntoIterator<Item = &'p Case>) -> Vec<Case> {
    let probes = Vec::from_iter(probes.into_iter().map(fusable));
    let Some(first @ Case { op, .. }) = probes.first() else { return Vec::new() };
    let is_swept = |position: &usize| !op.keys[*position].enumerated && !op.keys[*position].undrawn;
    let alone = (0..op.keys.len()).filter(is_swept).map(|position| vec![position]);
    let together = op.sweeps.iter().map(|keys| keys.iter().filter_map(|key| op.position(key)).collect());
    let mut all: Vec<Case> = Vec::new();
    for positions in alone.chain(together) {
        for wanted in combinations(first.clone(), positions.iter().copied()) {
            let made_from = |probe: &Case| {
                let mut case = probe.clone();
                positions.iter().for_each(|&at| case.values[at] = wanted.values[at].clone());
                (op.adjust)(&mut case);
                Some(case).filter(|case| case.is_in_a_cell() && case.check().is_ok())
            };
            let has_kept = |case: &Case| positions.iter().all(|&at| case.values[at] == wanted.values[at]);
            let case = probes.iter().filter_map(made_from).find(has_kept).or_else(|| made_from(first));
            all.extend(case.filter(|case| case != first && !all.contains(case)));
        }
    }
    all
}

/// `probe` in the form that backends fuse.
fn fusable(probe: &Case) -> Case {
    let (op, mut case) = (probe.op, probe.clone());
    for key in op.fused_at.split_whitespace() {
        let position =
            key.split('=').next().and_then(|name| op.position(name)).expect("it names the op's keys");
        case.values[position] = op.written(key).values[position].clone();
    }
    case
}

/// The cases of the op's grids, and each of its cells in the form that backends fuse.
pub fn grids(op: &'static Op) -> impl Iterator<Item = Case> {
    let pairs = |key: &'static str| {
        let (name, values) = key.split_once('=').expect("a grid's key has values");
        values.split('|').map(move |value| format!("{name}={value}"))
    };
    let lists =
        op.grids.iter().flat_map(move |it| it.split_whitespace().map(pairs).multi_cartesian_product());
    let fused = if op.fused_at.is_empty() { Vec::new() } else { probes(op) };
    lists.map(|keys| op.written(&keys.join(","))).chain(fused.into_iter().map(|probe| fusable(&probe)))
}

/// `start` with each combination of the listed values of the keys at `positions`.
fn combinations(start: Case, positions: impl IntoIterator<Item = usize>) -> Vec<Case> {
    let keys = &start.op.keys;
    positions.into_iter().fold(vec![start], |cases, position| {
        let values = keys[position].listed();
        cases.iter().flat_map(|case| values.iter().map(|value| case.with(position, value.clone()))).collect()
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grids_have_the_corner_tiles_and_two_layouts_at_once() {
        let all = Vec::from_iter(crate::ops::all().iter().flat_map(grids));
        assert!(all.iter().all(|case| case.is_in_a_cell() && case.check().is_ok()));
        let has = |is_such: fn(&Case) -> bool| all.iter().filter(|it| it.op.name == "MUL_MAT").any(is_such);
        assert!(has(|c| c.ty("type_a").name() == "q5_0" && c.size("m") % 4 == 3 && c.size("n") % 4 == 1));
        assert!(has(|c| c.size("n") == 1 && c.layout("a").gaps[0] > 0 && c.layout("b").gaps[1] > 0));
    }

    #[test]
    fn each_listed_value_of_each_key_is_in_a_case_that_every_run_has() {
        let mut missing = Vec::new();
        for op in crate::ops::all() {
            let cells = probes(op);
            let cases = Vec::from_iter(sweeps(&cells).into_iter().chain(grids(op)).chain(cells));
            for (at, key) in op.keys.iter().enumerate().filter(|(_, key)| !key.enumerated && !key.undrawn) {
                let lacking =
                    key.listed().into_iter().filter(|it| cases.iter().all(|case| case.values[at] != *it));
                missing.extend(lacking.map(|value| format!("{} {}={value:?}", op.name, key.name)));
            }
        }
        // A graph has no use for `runs`, since `drive` says how often it is computed.
        assert_eq!(missing, ["GRAPH runs=Int(2)"]);
    }

    #[test]
    fn sweeps_have_each_combination_that_chooses_a_kernel() {
        let wanted = [
            ("MUL_MAT+ADD", "n=1,bs=[1,1],nr=[1,1],data=lattice,form_bias=same,miss=output"),
            ("RMS_NORM+MUL", "form_w=split,swap_w=1"),
            ("RMS_NORM+MUL+ADD", "miss=read_again,at=1"),
            ("SOFT_MAX+ARGSORT+GET_ROWS", "bias=0,normalise=1,least_sum=6.1035156e-5,scale=2.5"),
        ];
        for (op, keys) in wanted {
            let names =
                Vec::from_iter(sweeps(&probes(crate::ops::named(op).unwrap())).iter().map(Case::to_string));
            assert!(names.iter().any(|name| name.contains(keys)), "{keys} is not in {names:#?}");
        }
    }
}
