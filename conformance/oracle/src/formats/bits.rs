//! Where a block keeps its codes and its scales, as data that both reading and writing use.

use super::Type;

/// An array of `bits`-wide fields that starts at byte `at`.
///
/// `run` consecutive fields take the lowest bits of `run` consecutive bytes, the next `run`
/// fields take the bits above, and so on until those bytes are full.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    at: usize,
    bits: usize,
    run: usize,
}

pub(super) const fn plane(at: usize, bits: usize, run: usize) -> Plane {
    Plane { at, bits, run }
}

impl Plane {
    fn mask(self) -> u8 {
        u8::MAX >> (8 - self.bits)
    }

    fn locate(self, index: usize) -> (usize, usize) {
        let (layer, layers) = (index / self.run, 8 / self.bits);
        let byte = self.at + layer / layers * self.run + index % self.run;
        (byte, layer % layers * self.bits)
    }

    #[inline(always)]
    pub fn get(self, block: &[u8], index: usize) -> u8 {
        let (byte, shift) = self.locate(index);
        block[byte] >> shift & self.mask()
    }

    /// Stores the low bits of `value`.
    pub fn set(self, block: &mut [u8], index: usize, value: u8) {
        let (byte, shift) = self.locate(index);
        block[byte] = block[byte] & !(self.mask() << shift) | (value & self.mask()) << shift;
    }

    /// Adds each field, moved up by `up` bits, to its code.
    #[inline(always)]
    fn add_to(self, block: &[u8], up: usize, codes: &mut [i8]) {
        for (layer, codes) in codes.chunks_exact_mut(self.run).enumerate() {
            let (byte, shift) = self.locate(layer * self.run);
            for (code, raw) in codes.iter_mut().zip(&block[byte..byte + self.run]) {
                *code += ((raw >> shift & self.mask()) << up) as i8;
            }
        }
    }
}

/// Integers stored as low bits, optional high bits, and a bias that is taken off.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    low: Plane,
    high: Option<Plane>,
    bias: i8,
}

const fn fields(low: Plane, high: Option<Plane>, bias: i8) -> Fields {
    Fields { low, high, bias }
}

pub(super) const Q3K_SCALES: Fields = fields(plane(96, 4, 8), Some(plane(104, 2, 4)), 32);
pub(super) const IQ4XS_SCALES: Fields = fields(plane(4, 4, 1), Some(plane(2, 2, 1)), 32);

impl Fields {
    /// The codes of a type that stores one field for each element.
    #[inline(always)]
    pub fn codes_of(ty: Type) -> Option<Fields> {
        use Type::*;
        Some(match ty {
            Q1_0 => fields(plane(2, 1, 1), None, 0),
            Q2_0 => fields(plane(2, 2, 1), None, 1),
            Q4_0 => fields(plane(2, 4, 16), None, 8),
            Q4_1 => fields(plane(4, 4, 16), None, 0),
            Q5_0 => fields(plane(6, 4, 16), Some(plane(2, 1, 1)), 16),
            Q5_1 => fields(plane(8, 4, 16), Some(plane(4, 1, 1)), 0),
            Q8_0 => fields(plane(2, 8, 32), None, 0),
            Q8_1 | Q8K => fields(plane(4, 8, 32), None, 0),
            Q2K => fields(plane(16, 2, 32), None, 0),
            Q3K => fields(plane(32, 2, 32), Some(plane(0, 1, 32)), 4),
            Q4K => fields(plane(16, 4, 32), None, 0),
            Q5K => fields(plane(48, 4, 32), Some(plane(16, 1, 32)), 0),
            Q6K => fields(plane(0, 4, 64), Some(plane(128, 2, 32)), 32),
            TQ2_0 => fields(plane(0, 2, 32), None, 1),
            IQ4NL => fields(plane(2, 4, 16), None, 0),
            IQ4XS => fields(plane(8, 4, 16), None, 0),
            MXFP4 => fields(plane(1, 4, 16), None, 0),
            NVFP4 => fields(plane(4, 4, 8), None, 0),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn read(self, block: &[u8], values: &mut [i8]) {
        values.fill(-self.bias);
        self.low.add_to(block, 0, values);
        if let Some(high) = self.high {
            high.add_to(block, self.low.bits, values);
        }
    }

    pub fn write(self, block: &mut [u8], values: impl IntoIterator<Item = i8>) {
        values.into_iter().enumerate().for_each(|(index, value)| self.set(block, index, value));
    }

    pub fn set(self, block: &mut [u8], index: usize, value: i8) {
        let stored = (value + self.bias) as u8;
        self.low.set(block, index, stored);
        if let Some(high) = self.high {
            high.set(block, index, stored >> self.low.bits);
        }
    }
}

/// The byte offsets of a block's f16 scale and, where it has one, of the f16 behind its offsets.
#[inline(always)]
pub(super) fn half_fields(ty: Type) -> &'static [usize] {
    use Type::*;
    match ty {
        Q4_1 | Q5_1 | Q4K | Q5K => &[0, 2],
        Q2K => &[80, 82],
        Q3K => &[108],
        Q6K => &[208],
        TQ1_0 => &[52],
        TQ2_0 => &[64],
        Q8K | IQ1M | MXFP4 | NVFP4 => &[],
        _ => &[0],
    }
}

/// IQ1_M spreads its f16 scale over the top four bits of these bytes, lowest part first.
pub(super) const IQ1M_SCALE_BYTES: [usize; 4] = [49, 51, 53, 55];

pub(super) fn u16_at(block: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([block[at], block[at + 1]])
}

pub(super) fn u32_at(block: &[u8], at: usize) -> u32 {
    u32::from(u16_at(block, at)) | u32::from(u16_at(block, at + 2)) << 16
}
