//! ggml's tensor types, written from their formats. Nothing here calls ggml or does I/O.

mod bits;
mod blocks;
mod codebooks;
mod generate;
mod grids;
mod plain;
mod tolerance;
mod types;

pub use codebooks::{CodebookError, Codebooks};
pub use generate::{Style, integer_blocks, integer_range, random_blocks};
pub use plain::{encode, round_to};
pub use tolerance::quantisation_tolerance;
pub use types::Type;

use blocks::Block;

/// The exact value of every element in `bytes`, which holds whole blocks.
///
/// # Panics
/// If `bytes` ends inside a block, or if `ty` needs codebooks and they are empty.
pub fn decode(ty: Type, bytes: &[u8], codebooks: &Codebooks) -> Vec<f64> {
    if ty.is_quantized() {
        expand(ty, bytes, codebooks, |scaled, offset| scaled + offset)
    } else {
        plain::decode(ty, bytes)
    }
}

/// `|scale x code| + |offset|` for every element: the size of the terms that a kernel may
/// round separately, however much they cancel.
pub fn magnitudes(ty: Type, bytes: &[u8], codebooks: &Codebooks) -> Vec<f64> {
    if ty.is_quantized() {
        expand(ty, bytes, codebooks, |scaled, offset| scaled.abs() + offset.abs())
    } else {
        plain::decode(ty, bytes).into_iter().map(f64::abs).collect()
    }
}

/// The scale and the offset of each group of a quantised type's elements, in order.
pub fn scales_and_offsets(ty: Type, bytes: &[u8], codebooks: &Codebooks) -> Vec<(f64, f64)> {
    let (mut groups, mut block) = (Vec::new(), Block::new());
    for raw in bytes.chunks_exact(ty.block_bytes()) {
        block.unpack(ty, raw, codebooks);
        groups.extend(block.groups(ty).map(|(_, scale, offset)| (scale, offset)));
    }
    groups
}

fn expand(ty: Type, bytes: &[u8], codebooks: &Codebooks, combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut values = Vec::with_capacity(ty.elements_in(bytes));
    let mut block = Block::new();
    for raw in bytes.chunks_exact(ty.block_bytes()) {
        block.unpack(ty, raw, codebooks);
        for (codes, scale, offset) in block.groups(ty) {
            values.extend(codes.iter().map(|&c| combine(scale * f64::from(c), offset)));
        }
    }
    values
}
