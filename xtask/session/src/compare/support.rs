//! What one build computes and the other does not.

use ggml_harness_oracle::generate::{CellState, Support};
use ggml_harness_reports::compare::Difference;

pub fn names(base: &[String], update: &[String]) -> Difference {
    let only_in = |ours: &[String], theirs: &[String]| {
        ours.iter().filter(|name| !theirs.contains(name)).cloned().collect()
    };
    Difference { gained: only_in(update, base), lost: only_in(base, update) }
}

pub fn cells(base: &Support, update: &Support) -> Difference {
    Difference { gained: only_computed_by(update, base), lost: only_computed_by(base, update) }
}

/// A wrong answer is a defect, not a lack of support.
fn computes(state: CellState) -> bool {
    matches!(state, CellState::Works | CellState::Fails)
}

fn only_computed_by(ours: &Support, theirs: &Support) -> Vec<String> {
    let mut cells = Vec::new();
    for (name, states) in ours.iter().filter(|(_, states)| computes(states.dense)) {
        match theirs.get(name).filter(|other| computes(other.dense)) {
            None => cells.push(name.clone()),
            // Layouts are only tried where the dense cell is right.
            Some(other) if states.dense == CellState::Works => {
                for ((operand, class), state) in &other.layouts {
                    if !computes(*state) && computes(states.of_layout(operand, *class)) {
                        cells.push(format!("{name} with {operand} {}", class.name()));
                    }
                }
            }
            Some(_) => {}
        }
    }
    cells
}
