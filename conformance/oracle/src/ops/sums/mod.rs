//! Ops whose elements are sums. They get data that makes them exact, and data that needs a bound.

mod pooling;
mod reductions;
mod resizing;
mod total;

use crate::op::Definition;

pub fn ops() -> Vec<Definition> {
    [pooling::ops(), reductions::ops(), resizing::ops()].into_iter().flatten().collect()
}
