//! Quantised test data, made as raw blocks. That reaches codes which no quantiser emits, and
//! needs no search.

use std::ops::RangeInclusive;

use half::f16;
use rand_chacha::rand_core::RngCore;

use super::Type;
use super::bits::{Fields, IQ1M_SCALE_BYTES, Q3K_SCALES, half_fields, u16_at};
use super::plain::{e4m3_byte, f16_value};

/// How the scales of random blocks are drawn. Both styles use both signs where a scale has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Values of order 1. One scale in 32 is zero, and one in 32 is tiny.
    Realistic,
    /// Scales of 1/2 or 1, so that every value is a small multiple of 1/16.
    Lattice,
}

/// `n_elements` of a quantised type, with uniformly random codes. Every value is finite.
pub fn random_blocks(ty: Type, n_elements: usize, style: Style, rng: &mut impl RngCore) -> Vec<u8> {
    assert!(ty.is_quantized(), "{ty} has no blocks");
    let mut bytes = vec![0; ty.row_bytes(n_elements)];
    rng.fill_bytes(&mut bytes);
    for block in bytes.chunks_exact_mut(ty.block_bytes()) {
        write_scales(ty, block, |field| {
            let draw = rng.next_u32();
            let sign = if draw & 1 == 0 { 1.0 } else { -1.0 };
            let size = 0.5 + (draw >> 8) as f32 / (1 << 23) as f32 * 0.75;
            let peak = peaks(ty)[field.min(1)];
            sign * match (style, draw >> 1 & 31) {
                (Style::Lattice, 0..16) => 0.5,
                (Style::Lattice, _) => 1.0,
                (Style::Realistic, 0) => 0.0,
                (Style::Realistic, 1) => size / peak / 4096.0,
                (Style::Realistic, _) => size / peak,
            }
        });
    }
    bytes
}

/// Roughly the largest multiple of the scale, and of the second scale, that a block can hold.
fn peaks(ty: Type) -> [f32; 2] {
    use Type::*;
    match ty {
        Q2_0 | TQ2_0 => [2.0; 2],
        MXFP4 | NVFP4 => [6.0; 2],
        Q4_0 => [8.0; 2],
        Q5_0 | IQ1S | IQ1M => [16.0; 2],
        Q4_1 => [15.0, 2.0],
        Q5_1 => [31.0, 2.0],
        Q2K => [45.0, 15.0],
        Q4K => [945.0, 63.0],
        Q5K => [1953.0, 63.0],
        Q8_0 | Q8_1 | Q8K | Q3K | IQ4NL | IQ2XXS | IQ2XS | IQ2S => [128.0; 2],
        IQ3XXS | IQ3S => [470.0; 2],
        Q6K | IQ4XS => [4096.0; 2],
        _ => [1.0; 2],
    }
}

/// Stores `scale(n)` in the block's nth scale field, then the fields derived from the rest.
fn write_scales(ty: Type, block: &mut [u8], mut scale: impl FnMut(usize) -> f32) {
    for (n, &at) in half_fields(ty).iter().enumerate() {
        block[at..at + 2].copy_from_slice(&f16::from_f32(scale(n)).to_le_bytes());
    }
    let sum = |codes: &[u8]| codes.iter().map(|&c| i16::from(c as i8)).sum::<i16>();
    match ty {
        Type::IQ1M => {
            let bits = f16::from_f32(scale(0)).to_bits();
            for (n, at) in IQ1M_SCALE_BYTES.into_iter().enumerate() {
                block[at] = block[at] & 15 | ((bits >> (4 * n)) as u8) << 4;
            }
        }
        // The scale is an f32's exponent alone, so it has no zero: 2^-30 stands in.
        Type::MXFP4 => block[0] = ((scale(0).to_bits() >> 23) as u8).max(97),
        Type::NVFP4 => (0..4).for_each(|n| block[n] = e4m3_byte(scale(n).abs())),
        Type::Q8_1 => {
            let total = f16_value(u16_at(block, 0)) as f32 * f32::from(sum(&block[4..]));
            block[2..4].copy_from_slice(&f16::from_f32(total).to_le_bytes());
        }
        Type::Q8K => {
            block[..4].copy_from_slice(&scale(0).to_le_bytes());
            let (codes, sums) = block[4..].split_at_mut(256);
            for (codes, stored) in codes.chunks_exact(16).zip(sums.chunks_exact_mut(2)) {
                stored.copy_from_slice(&sum(codes).to_le_bytes());
            }
        }
        _ => {}
    }
}

/// The small integers, zero among them, that [`integer_blocks`] can place freely in a quantised
/// type. `None` if it cannot place a lone zero.
pub fn integer_range(ty: Type) -> Option<RangeInclusive<i8>> {
    use Type::*;
    match ty {
        Q4_1 | Q5_1 | Q2K | Q4K | Q5K => Some(0..=2),
        Q2_0 | Q4_0 | Q5_0 | Q8_0 | Q8_1 | Q3K | Q6K | Q8K | TQ2_0 | MXFP4 | NVFP4 => Some(-1..=1),
        _ => None,
    }
}

/// Blocks that hold exactly `values`, which lie in [`integer_range`], with no offsets.
pub fn integer_blocks(ty: Type, values: &[i8]) -> Vec<u8> {
    let range = integer_range(ty).expect("a type that holds small integers");
    assert!(values.iter().all(|v| range.contains(v)), "a value outside {range:?}");
    let fields = Fields::codes_of(ty).expect("a field for each element");
    let mut bytes = vec![0; ty.row_bytes(values.len())];
    let blocks = bytes.chunks_exact_mut(ty.block_bytes());
    // Many blocks are mostly zeros, so each starts as a copy of those.
    let mut zeros = vec![0; ty.block_bytes()];
    fields.write(&mut zeros, vec![0; ty.block_len()]);
    for (block, values) in blocks.zip(values.chunks_exact(ty.block_len())) {
        let code = |&value: &i8| match ty {
            Type::MXFP4 | Type::NVFP4 => 2 * value.abs() + 8 * i8::from(value < 0),
            _ => value,
        };
        block.copy_from_slice(&zeros);
        values
            .iter()
            .map(code)
            .enumerate()
            .filter(|(_, code)| *code != 0)
            .for_each(|(index, code)| fields.set(block, index, code));
        match ty {
            Type::Q2K => block[..16].fill(1),
            Type::Q3K => Q3K_SCALES.write(block, [1; 16]),
            Type::Q4K | Type::Q5K => block[4..16].copy_from_slice(&[1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1]),
            Type::Q6K => block[192..208].fill(1),
            _ => {}
        }
        write_scales(ty, block, |n| if n == 1 && ty.has_offset() { 0.0 } else { 1.0 });
    }
    bytes
}
