//! Types that store each element on its own: floats and integers.

use half::{bf16, f16};

use super::Type;

const E4M3_NAN: u8 = 0x7f;

/// An 8-bit float with 4 exponent bits (bias 7), 3 fraction bits and no infinity.
pub(super) fn e4m3_value(byte: u8) -> f64 {
    let (exponent, fraction) = (byte >> 3 & 15, u32::from(byte & 7));
    let steps = match exponent {
        _ if byte & E4M3_NAN == E4M3_NAN => return f64::NAN,
        0 => fraction,
        _ => (8 + fraction) << (exponent - 1),
    };
    f64::from(steps) / if byte < 0x80 { 512.0 } else { -512.0 }
}

/// Rounds to nearest even, and saturates.
pub(super) fn e4m3_byte(value: f32) -> u8 {
    if value.is_nan() {
        return E4M3_NAN;
    }
    let steps = value.abs().min(448.0) * 512.0;
    let binade = (steps as u32 | 8).ilog2() - 3;
    let significand = (steps / (1 << binade) as f32).round_ties_even() as u8;
    u8::from(value.is_sign_negative()) << 7 | (8 * binade as u8 + significand)
}

pub(super) fn decode(ty: Type, bytes: &[u8]) -> Vec<f64> {
    fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
        let (elements, rest) = bytes.as_chunks();
        assert!(rest.is_empty(), "the bytes end inside an element");
        elements.iter().map(|&raw| value(raw)).collect()
    }
    match ty {
        Type::F32 => each(bytes, |b| f32::from_le_bytes(b).into()),
        Type::F16 => each(bytes, |b| f16_value(u16::from_le_bytes(b))),
        Type::BF16 => each(bytes, |[lo, hi]| f32::from_le_bytes([0, 0, lo, hi]).into()),
        Type::F64 => each(bytes, f64::from_le_bytes),
        Type::F8E4M3 => each(bytes, |[b]| e4m3_value(b)),
        Type::I8 => each(bytes, |b| i8::from_le_bytes(b).into()),
        Type::I16 => each(bytes, |b| i16::from_le_bytes(b).into()),
        Type::I32 => each(bytes, |b| i32::from_le_bytes(b).into()),
        Type::I64 => each(bytes, |b| i64::from_le_bytes(b) as f64),
        _ => unreachable!("{ty} is quantised"),
    }
}

pub(super) fn f16_value(bits: u16) -> f64 {
    f16::from_bits(bits).to_f32().into()
}

/// The bytes of `values` in a plain type, the same on every machine.
///
/// Narrow floats round to nearest even, through f32. Integers round to nearest even and
/// saturate, as does the 8-bit float.
///
/// # Panics
/// If `ty` is quantised.
pub fn encode(ty: Type, values: &[f64]) -> Vec<u8> {
    fn each<const N: usize>(values: &[f64], bytes: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
        let elements: Vec<[u8; N]> = values.iter().map(|&v| bytes(v)).collect();
        elements.into_flattened()
    }
    // The sign and payload of a computed NaN depend on the processor.
    let narrow = |v: f64| if v.is_nan() { f32::NAN } else { v as f32 };
    match ty {
        Type::F32 => each(values, |v| narrow(v).to_le_bytes()),
        Type::F16 => each(values, |v| f16::from_f32(narrow(v)).to_le_bytes()),
        Type::BF16 => each(values, |v| bf16::from_f32(narrow(v)).to_le_bytes()),
        Type::F64 => each(values, |v| if v.is_nan() { f64::NAN } else { v }.to_le_bytes()),
        Type::F8E4M3 => each(values, |v| [e4m3_byte(narrow(v))]),
        Type::I8 => each(values, |v| (v.round_ties_even() as i8).to_le_bytes()),
        Type::I16 => each(values, |v| (v.round_ties_even() as i16).to_le_bytes()),
        Type::I32 => each(values, |v| (v.round_ties_even() as i32).to_le_bytes()),
        Type::I64 => each(values, |v| (v.round_ties_even() as i64).to_le_bytes()),
        _ => panic!("{ty} is quantised, so it has no single encoding"),
    }
}

/// `value` as the float type `ty` stores it: [`encode`], then decode.
pub fn round_to(ty: Type, value: f64) -> f64 {
    match ty {
        Type::F64 => value,
        Type::F32 => (value as f32).into(),
        Type::F16 => f16::from_f32(value as f32).to_f32().into(),
        Type::BF16 => bf16::from_f32(value as f32).to_f32().into(),
        Type::F8E4M3 => e4m3_value(e4m3_byte(value as f32)),
        _ => panic!("{ty} is not a float type"),
    }
}
