//! Keys that hold one number for each dimension.

use crate::case::{Case, MOST_PLAIN_COST};
use crate::numbers::Shape;
use crate::op::{Definition, Key};

/// Margins may take a drawn case to this size, or to twice its volume.
const ROOM_FOR_MARGINS: usize = 8000;

pub fn elements(shape: Shape) -> usize {
    shape.into_iter().fold(1, usize::saturating_mul)
}

/// The numbers of a key, however many it has.
pub fn numbers<'a>(case: &'a Case, key: &str) -> &'a [i64] {
    case.get(key).unwrap_or_else(|| panic!("{} has no key `{key}`", case.op.name)).ints()
}

/// Replaces each number of a key by a function of its dimension and itself.
pub fn change(case: &mut Case, key: &str, new: impl Fn(usize, i64) -> i64) {
    let position = case.op.known_position(key).unwrap_or_else(|error| panic!("{error}"));
    for (dimension, number) in case.values[position].ints_mut().iter_mut().enumerate() {
        *number = new(dimension, *number);
    }
}

/// For an op whose keys `margins` enlarge `ne` to the shape `enlarged`. Then applies `adjust`.
///
/// Margins around the short dimensions would multiply the cost of a long one. They give way, so
/// that the long one need not.
pub fn with_margins(
    op: Definition,
    margins: &'static [(&'static str, i64)],
    enlarged: fn(&Case) -> Shape,
    adjust: impl Fn(&mut Case) + Send + Sync + 'static,
) -> Definition {
    let size = move |case: &Case| elements(enlarged(case));
    op.cost(move |c| if size(c) > MOST_PLAIN_COST { size(c) } else { c.volume() }).adjust(move |c| {
        let mut shortest_first = [3, 2, 1, 0];
        shortest_first.sort_by_key(|&dimension| c.shape("ne")[dimension]);
        for dimension in shortest_first {
            for &(key, none) in margins {
                if size(c) > ROOM_FOR_MARGINS.max(2 * c.volume()) {
                    change(c, key, |d, margin| if d == dimension { none } else { margin });
                }
            }
        }
        adjust(c);
    })
}

/// Adds the cell `batched`, without which `ne` has only its first `dimensions`. A kernel that is
/// wrong on the others then fails one cell, and is still judged on the rest.
pub fn with_batched_cell(op: Definition, dimensions: usize) -> Definition {
    op.key(Key::cell("batched", &[false, true]))
        .adjust(move |c| {
            let kept = if c.flag("batched") { 4 } else { dimensions };
            change(c, "ne", |d, extent| if d < kept { extent } else { 1 });
        })
        .require("so many dimensions need `batched=1`", move |c| {
            c.flag("batched") || c.shape("ne")[dimensions..].iter().all(|&extent| extent == 1)
        })
}
