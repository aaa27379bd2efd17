//! Values as C source.

use ggml_harness_vocabulary::{Arg, Slot};

use crate::formats::{Type, round_to};
use crate::numbers::{Approx, TINY};
use crate::op::Expected;

/// Writes a slot as the C expression for its tensor.
pub(super) type Naming = fn(Slot) -> String;

/// The shortest text that reads back as the same number.
pub(super) fn real(value: f64) -> String {
    match value {
        _ if value.is_nan() => "NAN".to_owned(),
        f64::INFINITY => "INFINITY".to_owned(),
        f64::NEG_INFINITY => "-INFINITY".to_owned(),
        _ => format!("{value:?}"),
    }
}

fn float(value: f32) -> String {
    if value.is_finite() { format!("{value:?}f") } else { real(value.into()) }
}

/// Text from a driver must not end the comment that it is in.
pub(super) fn comment(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '\\', " ")
}

pub(super) fn argument(arg: &Arg, name: Naming) -> String {
    match arg {
        Arg::Tensor(slot) => slot.map_or("NULL".to_owned(), name),
        Arg::Integer(value) | Arg::Implied(value) => value.to_string(),
        Arg::Real(value) => float(*value),
        Arg::Ints([a, b, c, d]) => format!("(int[]) {{{a}, {b}, {c}, {d}}}"),
        Arg::Longs([a, b, c, d]) => format!("(int64_t[]) {{{a}, {b}, {c}, {d}}}"),
        Arg::Constant(name) => name.to_string(),
    }
}

pub(super) fn extents(c_type: &str, [n0, n1, n2, n3]: [usize; 4]) -> String {
    format!("({c_type}[]) {{{n0}, {n1}, {n2}, {n3}}}")
}

fn definition(head: &str, items: Vec<String>, per_line: usize) -> String {
    let lines: String = items.chunks(per_line).map(|line| format!("    {},\n", line.join(", "))).collect();
    format!("\nstatic const {head} = {{\n{lines}}};\n")
}

/// A tensor's memory, gaps included: as numbers where C has the type, and otherwise as bytes.
pub(super) fn array(name: &str, ty: Option<&Arg>, bytes: &[u8]) -> String {
    let words = || bytes.as_chunks::<4>().0.iter().copied();
    let (c_type, items, per_line) = match ty {
        Some(ty) if *ty == Type::F32.into() => {
            ("float", words().map(f32::from_le_bytes).map(float).collect(), 8)
        }
        Some(ty) if *ty == Type::I32.into() => {
            ("int32_t", words().map(|word| i32::from_le_bytes(word).to_string()).collect(), 16)
        }
        _ => ("uint8_t", bytes.iter().map(|byte| format!("{byte:#04x}")).collect(), 16),
    };
    definition(&format!("{c_type} {name}[]"), items, per_line)
}

pub(super) fn reals(name: &str, values: impl Iterator<Item = f64>) -> String {
    definition(&format!("double {name}[]"), values.map(real).collect(), 6)
}

/// The values that the judge accepts for each element.
pub(super) fn limits(name: &str, expected: &Expected) -> String {
    let ty = expected.ty;
    let pair = |want: &Approx| {
        let (low, high) = (want.value - want.error, want.value + want.error);
        let (low, high) = match want.error {
            f64::INFINITY => (f64::NAN, f64::NAN),
            _ if ty.is_float() => (round_to(ty, low - TINY), round_to(ty, high + TINY)),
            // ggml decodes a block in f32, where the judge is exact.
            _ if ty.is_quantized() => (low - 1e-6 * want.most(), high + 1e-6 * want.most()),
            _ => (low, high),
        };
        format!("{{{}, {}}}", real(low), real(high))
    };
    definition(&format!("double {name}[][2]"), expected.values.iter().map(pair).collect(), 2)
}
