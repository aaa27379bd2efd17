//! The IQ1, IQ2 and IQ3 types, which store each eight elements as indices into a codebook.

use super::bits::{IQ1M_SCALE_BYTES, plane, u16_at, u32_at};
use super::blocks::{Block, group_len};
use super::plain::f16_value;
use super::{Codebooks, Type};

/// Eight elements: a byte each in `point`, and a bit each in `signs`.
struct Octet {
    point: u64,
    signs: u8,
    /// The group's scale is the block's, times `2 x step + 1`, times the type's unit.
    step: u32,
    /// The offset, as a fraction of the group's scale.
    shift: f64,
}

pub(super) fn unpack(block: &mut Block, ty: Type, raw: &[u8], codebooks: &Codebooks) {
    let book = codebooks.of(ty);
    let byte = |at: usize| usize::from(raw[at]);
    let index = |low: usize, high: u32| book[byte(low) | (high as usize) << 8];
    let field = |at, bits, n| u32::from(plane(at, bits, 1).get(raw, n));
    let signed = |point, signs, step| Octet { point, signs, step, shift: 0.0 };
    let shifted = |point, down: bool, step| {
        let shift = if down { -0.125 } else { 0.125 };
        Octet { point, signs: 0, step, shift }
    };
    // Four 7-bit sign fields, then the step.
    let from_word =
        |point, word: u32, o: usize| signed(point, with_parity(word >> (7 * (o % 4))), word >> 28);
    let scale = f16_value(match ty {
        Type::IQ1M => IQ1M_SCALE_BYTES.iter().rfold(0, |bits, &at| bits << 4 | u16::from(raw[at] >> 4)),
        _ => u16_at(raw, 0),
    });
    match ty {
        Type::IQ2XXS => fill(block, ty, scale / 8.0, |o| {
            let group = 2 + o / 4 * 8;
            from_word(index(group + o % 4, 0), u32_at(raw, group + 4), o)
        }),
        Type::IQ2XS => fill(block, ty, scale / 8.0, |o| {
            let high = u32::from(raw[3 + 2 * o]);
            signed(index(2 + 2 * o, high & 1), with_parity(high >> 1), field(66, 4, o / 2))
        }),
        Type::IQ2S => fill(block, ty, scale / 8.0, |o| {
            signed(index(2 + o, field(66, 2, o)), raw[34 + o], field(74, 4, o / 2))
        }),
        Type::IQ3XXS => fill(block, ty, scale / 4.0, |o| {
            let point = index(2 + 2 * o, 0) | index(3 + 2 * o, 0) << 32;
            from_word(point, u32_at(raw, 66 + o / 4 * 4), o)
        }),
        Type::IQ3S => fill(block, ty, scale, |o| {
            let quartet = |q| index(2 + q, field(66, 1, q));
            signed(quartet(2 * o) | quartet(2 * o + 1) << 32, raw[74 + o], field(106, 4, o / 4))
        }),
        Type::IQ1S => fill(block, ty, scale, |o| {
            let word = u32::from(u16_at(raw, 34 + o / 4 * 2));
            shifted(index(2 + o, word >> (3 * (o % 4)) & 7), word >> 15 == 1, word >> 12 & 7)
        }),
        Type::IQ1M => fill(block, ty, scale, |o| {
            let (high, word) = (field(32, 4, o), u32::from(u16_at(raw, 48 + o / 8 * 2)));
            shifted(index(o, high & 7), high >> 3 == 1, word >> (3 * (o / 2 % 4)) & 7)
        }),
        _ => unreachable!("{ty} has no codebook"),
    }
}

/// Seven sign bits, and an eighth that makes the number of negatives even.
fn with_parity(bits: u32) -> u8 {
    let seven = bits as u8 & 0x7f;
    seven | (seven.count_ones() as u8 & 1) << 7
}

#[inline(always)]
fn fill(block: &mut Block, ty: Type, unit: f64, octet_at: impl Fn(usize) -> Octet) {
    for (o, codes) in block.codes.chunks_exact_mut(8).enumerate() {
        let octet = octet_at(o);
        for (j, (code, level)) in codes.iter_mut().zip(octet.point.to_le_bytes()).enumerate() {
            *code = level as i8 * (1 - 2 * (octet.signs >> j & 1) as i8);
        }
        let group = o * 8 / group_len(ty);
        block.scales[group] = unit * f64::from(2 * octet.step + 1);
        block.offsets[group] = block.scales[group] * octet.shift;
    }
}
