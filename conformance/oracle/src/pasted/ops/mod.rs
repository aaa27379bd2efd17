//! What the keys of `test-backend-ops` mean, by family of ops.
//!
//! A key that a translation does not read goes into the note of what the case leaves out. Ops that a test uses only to
//! make its operands are not run. After adding a translation, add a line and its case to `pasted/tests/lines.txt`.

mod attention;
mod chains;
mod convolutions;
mod elementwise;
mod fused_products;
mod moves;
mod norms;
mod products;
mod recurrences;
mod reductions;
mod rope;

use super::line::Line;
use crate::case::Case;

/// Gives the keys of a case of the line's op, or `OP(keys)` for another op. `$key` stands for a value of the line.
type Translate = fn(&Line) -> String;

/// The names that tests are printed under, with spaces between them, and their translation.
type Family = &'static [(&'static str, Translate)];

const FAMILIES: [Family; 11] = [
    attention::TESTS,
    chains::TESTS,
    convolutions::TESTS,
    elementwise::TESTS,
    fused_products::TESTS,
    moves::TESTS,
    norms::TESTS,
    products::TESTS,
    recurrences::TESTS,
    reductions::TESTS,
    rope::TESTS,
];

fn translation(op: &str) -> Option<Translate> {
    let mut tests = FAMILIES.into_iter().flatten();
    tests.find(|(names, _)| names.split_whitespace().any(|name| name == op)).map(|test| test.1)
}

pub(super) fn has_translation(op: &str) -> bool {
    translation(op).is_some()
}

pub(super) fn translate(line: &Line) -> Result<Case, String> {
    if line.has("op_params") {
        return Err("it is a node of an exported graph, whose parameters are raw words".to_owned());
    }
    let translate =
        translation(line.op).ok_or_else(|| format!("no op or chain has the graph of {}", line.op))?;
    line.case(&translate(line))
}

/// A flag as a case writes it.
fn bit(is_set: bool) -> u8 {
    is_set.into()
}
