//! The record of every op, by family.

mod activations;
mod arithmetic;
mod attention;
mod copies;
mod glu;
mod logits;
mod norms;
pub mod products;
mod rope;
mod rows;
mod soft_max;
mod types;
mod unary;

use std::sync::LazyLock;

use ggml_harness_matrices::suggest;

use crate::op::Op;

static ALL: LazyLock<Vec<Op>> = LazyLock::new(|| {
    let families = [
        arithmetic::ops(),
        attention::ops(),
        copies::ops(),
        glu::ops(),
        norms::ops(),
        products::ops(),
        rope::ops(),
        rows::ops(),
        soft_max::ops(),
        unary::ops(),
    ];
    families.into_iter().flatten().map(Op::with_shared_knobs).collect()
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
