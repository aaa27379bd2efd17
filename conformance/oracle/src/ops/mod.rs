//! The definition of every op, by family.

mod activations;
mod arithmetic;
mod attention;
mod chains;
mod copies;
mod extents;
mod glu;
mod group_norms;
mod hyper_connections;
mod indexer;
mod logits;
mod losses;
mod moves;
mod norms;
mod optimisers;
mod pointwise;
pub mod products;
mod quantiser;
mod ranking;
mod recurrences;
mod rope;
mod rows;
mod soft_max;
mod sums;
mod timesteps;
mod types;
mod unary;
#[cfg(test)]
mod worked;

use std::sync::LazyLock;

use ggml_harness_vocabulary::suggest;

pub(crate) use self::optimisers::parameter_order;
pub use self::quantiser::QUANTISER;
use crate::op::{Definition, Op};

static ALL: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let families = [
        arithmetic::ops(),
        attention::ops(),
        chains::ops(),
        copies::ops(),
        glu::ops(),
        group_norms::ops(),
        hyper_connections::ops(),
        vec![indexer::op()],
        losses::ops(),
        moves::ops(),
        norms::ops(),
        optimisers::ops(),
        pointwise::ops(),
        products::ops(),
        vec![quantiser::op()],
        ranking::ops(),
        recurrences::ops(),
        rope::ops(),
        rows::ops(),
        vec![soft_max::op()],
        sums::ops(),
        vec![timesteps::op()],
        unary::ops(),
    ];
    families.into_iter().flatten().map(Definition::into_op).chain([crate::graphs::op()]).collect()
});

pub fn all() -> &'static [Op] {
    &ALL
}

/// The op with a name that a person wrote.
pub fn named(name: &str) -> Result<&'static Op, String> {
    all().iter().find(|op| op.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        format!("there is no op `{name}`{}", suggest::hint(name, all().iter().map(|op| op.name)))
    })
}
