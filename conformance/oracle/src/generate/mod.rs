//! Which cases a run has: a probe for each cell, then seeded random cases from the cells that work.

mod cells;
mod mutation;
mod sizes;
mod strategies;
mod stream;

pub use cells::{CellState, CellStates, Support, grids, layout_probes, probes, probes_of, sweeps};
pub use stream::Stream;
