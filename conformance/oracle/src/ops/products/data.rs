//! The families of operands. Each is built to make one kind of fault stand clear of legal rounding.
//!
//! - `pilot`: weights and activations of ±1. Beside quantised weights, each 32 activations include one ±127, the pilot,
//!   which makes their 8-bit scale a power of two. Its weight is zero, so that the sums stay small. A type that cannot
//!   hold a lone zero gets the weights of `lattice`.
//! - `lattice`: random raw blocks with scales of 1/2 or 1, and whole activations within ±61 beside the pilot.
//! - `one_hot`: one activation in each row, and realistic scales, so that each output is one decoded weight.
//! - `jitter`: `lattice`, with activations moved by up to 3% of a step.
//! - `uniform`: realistic blocks and random floats.
//! - `ranged`: blocks of activations that are zero, tiny or of unlike sizes.
//! - `large`: sums past 65,504, with f32 asked for.
//! - `one_signed`: extreme codes against activations of one sign.
//! - `outliers`: one activation in 64 is above 65,504, mostly with the hints that forbid f16.
//! - `spread`: as `pilot`, but each row of weights is zero at all but 2,048 indices, and the rows cover every index
//!   between them.
//! - `few_blocks`: each row of weights has a few raw blocks, and each sum has at most 32 terms.

use half::f16;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::RngCore;

use super::dots::Signs;
use super::sparse;
use crate::case::Case;
use crate::formats::{Style, Type, integer_blocks, random_blocks};
use crate::numbers::{Shape, Tensor, tabulate};
use crate::op::{Draw, Key};
use crate::ops::types::small_integers;

/// The largest 8-bit code. One in a block makes the block's scale a power of two.
pub(super) const PILOT: f64 = 127.0;
/// With a pilot, 32 of these sum to a whole number that an f16 holds.
const MOST_CODE: i64 = 61;

/// A repeat is drawn more often.
const FAMILIES: [&str; 14] = [
    "uniform",
    "uniform",
    "pilot",
    "pilot",
    "pilot",
    "lattice",
    "lattice",
    "lattice",
    "lattice",
    "one_hot",
    "jitter",
    "ranged",
    "large",
    "one_signed",
];

pub(super) fn key() -> Key {
    Key::one_of("data", &FAMILIES).typically("lattice")
}

/// The matrix products have further families.
pub(super) fn matrix_key() -> Key {
    Key::one_of("data", &[&FAMILIES[..], &sparse::FAMILIES, &["outliers"]].concat()).typically("lattice")
}

pub(super) fn filter_key() -> Key {
    Key::one_of("data", &[&FAMILIES[..], &["spread"]].concat()).typically("lattice")
}

pub(super) fn matrix_operands(
    case: &Case,
    draw: &mut Draw,
    a: (Type, Shape),
    b: (Type, Shape),
) -> [Tensor; 2] {
    if is_sparse(case) { sparse::operands(case, draw, a, b) } else { operands(draw, case.word("data"), a, b) }
}

pub(super) fn is_sparse(case: &Case) -> bool {
    sparse::FAMILIES.contains(&case.word("data"))
}

/// For an op that mostly has short sums, which `pilot` keeps exact.
pub(super) fn pilot_retest(case: &Case) -> Vec<Case> {
    vec![case.clone().and("data", "pilot")]
}

pub(super) fn signs(case: &Case) -> Signs {
    if case.word("data") == "one_signed" { Signs::Any } else { Signs::Random }
}

/// Weights and activations, each from its type and shape.
pub(super) fn operands(draw: &mut Draw, family: &str, a: (Type, Shape), b: (Type, Shape)) -> [Tensor; 2] {
    // Only activations that meet quantised weights are quantised, so only they need pilots.
    let blocks = if a.0.is_quantized() { a.1[0].max(b.1[0]).div_ceil(32) } else { 0 };
    let pilots: Vec<usize> = (0..blocks).map(|_| draw.below(32)).collect();
    let weights = weights(draw, family, a, &pilots);
    let values = activations(draw, family, &weights, b.1, &pilots);
    [weights, stored(draw, b, &values)]
}

pub(super) fn sign(draw: &mut Draw) -> f64 {
    f64::from(draw.rng.next_u32() & 2) - 1.0
}

fn power_of_two(draw: &mut Draw, exponents: std::ops::RangeInclusive<i64>) -> f64 {
    libm::ldexp(1.0, draw.integer(exponents) as i32)
}

fn weights(draw: &mut Draw, family: &str, (ty, shape): (Type, Shape), pilots: &[usize]) -> Tensor {
    if !ty.is_quantized() {
        return match family {
            "pilot" => draw.each(ty, shape, |draw, _| sign(draw)),
            "lattice" | "jitter" => draw.each(ty, shape, |draw, _| draw.integer(-15..=15) as f64),
            "large" => draw.uniform(ty, shape, -120.0, 120.0),
            "one_signed" => draw.uniform(ty, shape, 0.125, 2.0),
            _ => draw.uniform(ty, shape, -2.0, 2.0),
        };
    }
    let bytes = match (family, small_integers(ty)) {
        ("pilot", Some(codes)) => {
            let code = |[i, ..]: [usize; 4]| {
                if pilots[i / 32] == i % 32 { 0 } else { codes[(draw.rng.next_u32() & 1) as usize] }
            };
            integer_blocks(ty, &tabulate(shape, code))
        }
        ("pilot" | "lattice" | "jitter", _) => return draw.blocks(ty, shape, Style::Lattice),
        ("one_signed", _) => {
            // These take a kernel's integer sums to their limits.
            filled_blocks(draw, ty, shape, &[0xff, 0xff, 0x00, 0x7f, 0x81, 0x77])
        }
        _ => return draw.blocks(ty, shape, Style::Realistic),
    };
    Tensor::from_bytes(ty, shape, bytes, draw.codebooks)
}

/// Blocks that are each filled with one of `fills`, and then given scales of 1/2 or 1.
pub(super) fn filled_blocks(draw: &mut Draw, ty: Type, shape: Shape, fills: &'static [u8]) -> Vec<u8> {
    let mut rng = FilledBlocks { rng: &mut draw.rng, block_bytes: ty.block_bytes(), fills };
    random_blocks(ty, shape.iter().product(), Style::Lattice, &mut rng)
}

struct FilledBlocks<'a> {
    fills: &'static [u8],
    rng: &'a mut ChaCha8Rng,
    block_bytes: usize,
}

impl RngCore for FilledBlocks<'_> {
    fn next_u32(&mut self) -> u32 {
        self.rng.next_u32()
    }

    fn next_u64(&mut self) -> u64 {
        self.rng.next_u64()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        for block in bytes.chunks_mut(self.block_bytes) {
            block.fill(self.fills[self.rng.next_u32() as usize % self.fills.len()]);
        }
    }
}

fn activations(draw: &mut Draw, family: &str, weights: &Tensor, shape: Shape, pilots: &[usize]) -> Vec<f64> {
    let has_pilots = weights.ty.is_quantized();
    // The longest run of activations that any backend gives one scale.
    let span = if weights.ty.block_len() == 256 { 256 } else { 32 };
    // Whole weights reach 4,096, and sums must stay inside the range of f16.
    let peak = weights.values.iter().take(4096).fold(1.0_f64, |peak, w| peak.max(w.abs()));
    let unit = libm::ldexp(1.0, -libm::frexp(peak).1);

    let mut values = vec![0.0; shape.iter().product()];
    for row in values.chunks_mut(shape[0]) {
        match family {
            "one_hot" => row[draw.below(shape[0])] = sign(draw) * PILOT * power_of_two(draw, -9..=-3),
            "pilot" => {
                for (block, values) in row.chunks_mut(32).enumerate() {
                    values.fill_with(|| sign(draw) * unit);
                    if let Some(pilot) = pilots.get(block).and_then(|&place| values.get_mut(place)) {
                        *pilot *= PILOT;
                    }
                }
            }
            "lattice" | "jitter" => {
                for values in row.chunks_mut(span) {
                    let step = unit * power_of_two(draw, -1..=0);
                    values.fill_with(|| step * draw.integer(-MOST_CODE..=MOST_CODE) as f64);
                    // Rounding to nearest moves these very little, and any other rounding a whole step.
                    if family == "jitter" {
                        values.iter_mut().for_each(|x| *x += step * draw.between(-0.03, 0.03));
                    }
                    for block in values.chunks_mut(32).filter(|_| has_pilots) {
                        block[draw.below(block.len())] = sign(draw) * PILOT * step;
                    }
                }
            }
            "one_signed" if has_pilots => {
                let step = sign(draw) * unit / 2.0;
                for block in row.chunks_mut(32) {
                    block.fill_with(|| step * (PILOT - draw.below(3) as f64));
                    block[draw.below(block.len())] = step * PILOT;
                }
            }
            "one_signed" => row.fill_with(|| draw.between(0.125, 2.0)),
            "ranged" => {
                let row_scale = power_of_two(draw, -6..=4);
                for block in row.chunks_mut(if draw.one_in(2) { span } else { 32 }) {
                    let scale = match draw.below(8) {
                        0 => 0.0,
                        1 if shape[0] > span => power_of_two(draw, -40..=-10),
                        _ => row_scale * power_of_two(draw, -2..=2),
                    };
                    block.fill_with(|| scale * draw.between(-1.0, 1.0));
                }
            }
            "outliers" => row.fill_with(|| draw.with_outliers()),
            "large" => row.fill_with(|| draw.between(-1500.0, 1500.0)),
            _ => row.fill_with(|| draw.between(-1.0, 1.0)),
        }
    }
    values
}

/// Activations in a plain type, or already in the 8-bit blocks that a kernel would make of them.
pub(super) fn stored(draw: &Draw, (ty, shape): (Type, Shape), values: &[f64]) -> Tensor {
    if !ty.is_quantized() {
        return Tensor::from_values(ty, shape, values);
    }
    let mut bytes = Vec::with_capacity(ty.row_bytes(values.len()));
    for block in values.chunks(ty.block_len()) {
        let scale = (block.iter().fold(0.0_f64, |peak, x| peak.max(x.abs())) / PILOT) as f32;
        let codes: Vec<i8> = block.iter().map(|x| (x / f64::from(scale)).round() as i8).collect();
        let sum = |codes: &[i8]| codes.iter().map(|&code| i16::from(code)).sum::<i16>();
        let half = f16::from_f32(scale);
        match ty {
            Type::Q8_0 => bytes.extend(half.to_le_bytes()),
            Type::Q8_1 => bytes.extend(
                [half, f16::from_f32(half.to_f32() * f32::from(sum(&codes)))]
                    .iter()
                    .flat_map(|x| x.to_le_bytes()),
            ),
            Type::Q8K => bytes.extend(scale.to_le_bytes()),
            _ => panic!("{ty} is no type for activations"),
        }
        bytes.extend(codes.iter().map(|&code| code as u8));
        if ty == Type::Q8K {
            bytes.extend(codes.chunks(16).flat_map(|codes| sum(codes).to_le_bytes()));
        }
    }
    Tensor::from_bytes(ty, shape, bytes, draw.codebooks)
}
