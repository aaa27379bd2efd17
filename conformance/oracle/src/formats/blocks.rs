//! One form for every quantised block: groups of integer codes, each with a scale and an offset.

use super::bits::{Fields, IQ4XS_SCALES, Q3K_SCALES, half_fields, u16_at, u32_at};
use super::plain::{e4m3_value, f16_value};
use super::{Codebooks, Type, grids};

/// The sixteen unevenly spaced levels of IQ4_NL and IQ4_XS.
pub(super) const IQ4_LEVELS: [i8; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// The values of the 4-bit float E2M1, in halves.
pub(super) const E2M1_HALVES: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// Elements that share one scale and one offset.
pub(super) const fn group_len(ty: Type) -> usize {
    use Type::*;
    match ty {
        IQ1M => 8,
        Q2K | Q3K | Q6K | IQ2XS | IQ2S | NVFP4 => 16,
        Q4K | Q5K | IQ1S | IQ2XXS | IQ3XXS | IQ3S | IQ4XS => 32,
        _ => ty.block_len(),
    }
}

/// Scratch space for the blocks of one type.
pub(super) struct Block {
    pub codes: [i8; 256],
    pub scales: [f64; 32],
    pub offsets: [f64; 32],
}

impl Block {
    pub fn new() -> Block {
        Block { codes: [0; 256], scales: [0.0; 32], offsets: [0.0; 32] }
    }

    pub fn groups(&self, ty: Type) -> impl Iterator<Item = (&[i8], f64, f64)> {
        let groups = self.codes[..ty.block_len()].chunks_exact(group_len(ty));
        groups.enumerate().map(|(g, codes)| (codes, self.scales[g], self.offsets[g]))
    }

    pub fn unpack(&mut self, ty: Type, raw: &[u8], codebooks: &Codebooks) {
        // A constant type turns each layout into fixed shifts that vectorise.
        macro_rules! specialised {
            ($($name:ident)*) => {
                match ty {
                    $(Type::$name => self.unpack_scalar(Type::$name, raw),)*
                    _ => grids::unpack(self, ty, raw, codebooks),
                }
            };
        }
        specialised!(Q1_0 Q2_0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q8_1 Q2K Q3K Q4K Q5K Q6K Q8K
            TQ1_0 TQ2_0 IQ4NL IQ4XS MXFP4 NVFP4);
    }

    #[inline(always)]
    fn unpack_scalar(&mut self, ty: Type, raw: &[u8]) {
        let codes = &mut self.codes[..ty.block_len()];
        match Fields::codes_of(ty) {
            Some(fields) => fields.read(raw, codes),
            None => read_trits(raw, codes),
        }
        let levels: &[i8] = match ty {
            Type::Q1_0 => &[-1, 1],
            Type::IQ4NL | Type::IQ4XS => &IQ4_LEVELS,
            Type::MXFP4 | Type::NVFP4 => &E2M1_HALVES,
            _ => &[],
        };
        if !levels.is_empty() {
            codes.iter_mut().for_each(|c| *c = levels[*c as usize]);
        }
        self.read_scales(ty, raw);
    }

    #[inline(always)]
    fn read_scales(&mut self, ty: Type, raw: &[u8]) {
        let half = |n: usize| half_fields(ty).get(n).map_or(0.0, |&at| f16_value(u16_at(raw, at)));
        let (scale, second) = (half(0), half(1));
        let groups = ty.block_len() / group_len(ty);
        let mut signed = [0; 16];
        match ty {
            Type::Q3K => Q3K_SCALES.read(raw, &mut signed),
            Type::IQ4XS => IQ4XS_SCALES.read(raw, &mut signed[..groups]),
            _ => {}
        }
        let less_minimum =
            |(steps, minimum): (u8, u8)| (scale * f64::from(steps), -second * f64::from(minimum));
        for g in 0..groups {
            (self.scales[g], self.offsets[g]) = match ty {
                Type::Q2K => less_minimum((raw[g] & 15, raw[g] >> 4)),
                Type::Q4K | Type::Q5K => less_minimum(six_bit_pair(&raw[4..16], g)),
                Type::Q3K | Type::IQ4XS => (scale * f64::from(signed[g]), 0.0),
                Type::Q6K => (scale * f64::from(raw[192 + g] as i8), 0.0),
                Type::Q8K => (f32::from_bits(u32_at(raw, 0)).into(), 0.0),
                Type::MXFP4 => (libm::ldexp(0.5, i32::from(raw[0]) - 127), 0.0),
                // ggml reads the NaN scale as zero, and ignores the sign bit.
                Type::NVFP4 if raw[g] & 0x7f == 0x7f => (0.0, 0.0),
                Type::NVFP4 => (e4m3_value(raw[g] & 0x7f) / 2.0, 0.0),
                _ => (scale, second),
            };
        }
    }
}

/// The scale and the minimum of group `g`, from twelve bytes. Groups 0 to 3 own the low six bits
/// of bytes 0 to 7. Groups 4 to 7 own a nibble of bytes 8 to 11, and the bits left over above.
fn six_bit_pair(packed: &[u8], g: usize) -> (u8, u8) {
    let field = |which: usize| {
        let own = packed[4 * which + g % 4];
        match g {
            0..4 => own & 63,
            _ => packed[8 + g % 4] >> (4 * which) & 15 | own >> 6 << 4,
        }
    };
    (field(0), field(1))
}

/// TQ1_0 reads each byte as a fraction of 256, whose base-3 digits are the codes plus one.
fn read_trits(raw: &[u8], codes: &mut [i8]) {
    let mut codes = codes.iter_mut();
    for (bytes, digits) in [(&raw[..32], 5), (&raw[32..48], 5), (&raw[48..52], 4)] {
        for digit in 1..=digits {
            let shift = 3u32.pow(digit);
            for (&byte, code) in bytes.iter().zip(&mut codes) {
                *code = (u32::from(byte) * shift / 256 % 3) as i8 - 1;
            }
        }
    }
}
