//! What one product may lose: a precision profile, narrowed by the operands' types and the hints.
//!
//! A hint takes a freedom away: `acc=f32` forbids f16 sums, and `src=f16` forbids 8-bit activations. Only `acc=bf16` on
//! CUDA and HIP adds one. No profile can allow 4-bit activations, or one scale for a whole row.

use super::block_losses::BlockLoss;
use crate::defect::Imitation;
use crate::formats::Type;
use crate::numbers::{Activations, F16Accumulator, Precision, Staging, TINY, U};

/// A binary float format that an operand or a sum may be held in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Format {
    pub roundoff: f64,
    pub least_step: f64,
    pub most: f64,
    truncates: bool,
}

impl Format {
    pub const F32: Self = Self { roundoff: U, least_step: TINY, most: f32::MAX as f64, truncates: false };
    pub const F16: Self =
        Self { roundoff: 1.0 / 2048.0, least_step: 1.0 / 16_777_216.0, most: 65504.0, truncates: false };
    const BF16: Self = Self { roundoff: 1.0 / 256.0, ..Self::F32 };
    const TF32: Self = Self { roundoff: Self::F16.roundoff, truncates: true, ..Self::F32 };

    /// How far storing `x` may move it.
    pub fn loss(self, x: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        let step = (f64::from_bits(x.to_bits() & EXPONENT) * 2.0 * self.roundoff).max(self.least_step);
        match off_grid(x, step) {
            _ if x.abs() > self.most => f64::INFINITY,
            distance if self.truncates && distance > 0.0 => step,
            distance => distance,
        }
    }

    /// The largest relative error of one rounding.
    pub fn relative_loss(self) -> f64 {
        if self.truncates { 2.0 * self.roundoff } else { self.roundoff }
    }
}

/// The distance from `x` to the nearest multiple of `step`, a power of two.
fn off_grid(x: f64, step: f64) -> f64 {
    // Beside this, an f64 has no bits left for a fraction of a step.
    let shift = step * (3_u64 << 51) as f64;
    (x - ((x + shift) - shift)).abs()
}

/// The hints of `ggml_prec_set_acc` and `ggml_prec_set_src`, as a case's keys spell them.
#[derive(Clone, Copy, Debug)]
pub struct Hints {
    pub acc: &'static str,
    pub src: &'static str,
}

impl Hints {
    pub const NONE: Self = Self { acc: "default", src: "default" };
}

#[derive(Clone, Debug)]
pub(super) struct Arithmetic {
    pub weights: Type,
    pub weight_staging: Vec<Format>,
    activation_staging: Vec<Format>,
    /// Activations may become 8-bit codes, with one scale for this many.
    eight_bit_block: Option<usize>,
    /// Or with one for 64.
    has_wide_blocks: bool,
    pub block_loss: Option<BlockLoss>,
    /// The sum of each 32 activations may be held in f16, to meet the weights' offsets.
    f16_block_sums: bool,
    /// That sum may also take away the bias of unsigned codes.
    pub biased_codes: bool,
    /// An 8-bit scale may be off in its last bits even when it should be a power of two.
    pub approximate_scale: bool,
    pub accumulator: Format,
    /// The roundings that a term meets outside the sum: decoding its weight, and the product.
    pub roundings: f64,
    /// A factor is computed and not read, so no data makes the result exact.
    pub is_never_exact: bool,
    /// Most weights are zero, so it pays to find the terms of each sum.
    pub has_sparse_weights: bool,
}

impl Arithmetic {
    /// Float arithmetic, in which activations may take the weights' type.
    pub fn of_floats(p: &Precision, weights: Type) -> Self {
        let products = &p.products;
        let format = |staging: &Staging| match staging {
            Staging::F16 => Format::F16,
            Staging::Bf16 => Format::BF16,
            Staging::Tf32 => Format::TF32,
        };
        let weight_staging: Vec<Format> = products.staging.iter().map(format).collect();
        let own_format = match weights {
            Type::F16 | Type::F8E4M3 => Some(Format::F16),
            Type::BF16 => Some(Format::BF16),
            _ => None,
        };
        let is_f16 = match products.f16_accumulator {
            F16Accumulator::Never => false,
            F16Accumulator::F16Weights => weights == Type::F16,
            F16Accumulator::Always => true,
        };
        Self {
            weights,
            activation_staging: weight_staging.iter().copied().chain(own_format).collect(),
            weight_staging,
            eight_bit_block: None,
            has_wide_blocks: false,
            block_loss: None,
            f16_block_sums: false,
            biased_codes: false,
            approximate_scale: false,
            accumulator: Format {
                truncates: products.truncates,
                ..if is_f16 { Format::F16 } else { Format::F32 }
            },
            roundings: 4.0,
            is_never_exact: false,
            has_sparse_weights: false,
        }
    }

    /// A hint gives a backend no freedom that its profile lacks.
    pub fn of_matrices(p: &Precision, weights: Type, activations: Type, hints: Hints) -> Self {
        let mut this = Self::of_floats(p, weights);
        if !matches!(hints.acc, "default" | "f16") && !p.imitates(Imitation::IgnoresF32Hint) {
            this.accumulator = Format { truncates: this.accumulator.truncates, ..Format::F32 };
        }
        let src = if p.imitates(Imitation::IgnoresSrcHint) { "default" } else { hints.src };
        this.activation_staging.retain(|&format| match src {
            "f32" => false,
            "bf16" => format != Format::F16,
            _ => true,
        });
        let kind = p.products.activations;
        let may_quantise = kind != Activations::Float && matches!(src, "default" | "q8" | "q4");
        if weights.is_quantized() && (may_quantise || activations.is_quantized()) {
            let is_q8_1 = kind == Activations::Q8_1;
            let block = if weights.block_len() == 256 && !is_q8_1 { 256 } else { 32 };
            this.eight_bit_block = Some(block).filter(|_| !activations.is_quantized());
            this.biased_codes = is_q8_1 && matches!(weights, Type::Q4_0 | Type::Q5_0 | Type::IQ1S);
            this.f16_block_sums = this.biased_codes || (weights.has_offset() && block == 32);
            this.approximate_scale = this.eight_bit_block.is_some() && p.ulps.divide > 1.0;
            let is_among = |names: &[String]| may_quantise && names.iter().any(|name| name == weights.name());
            this.has_wide_blocks = is_among(&p.products.one_scale_for_64);
            this.block_loss = match (is_among(&p.products.integer_division), &p.products.f16_scale_products) {
                (true, _) => Some(BlockLoss::IntegerDivision),
                (_, names) => is_among(names).then_some(BlockLoss::F16Products),
            };
        }
        this
    }

    /// Both operands may also be rounded to f16.
    pub fn stage_in_f16(&mut self) {
        self.weight_staging.push(Format::F16);
        self.activation_staging.push(Format::F16);
    }

    /// How far each activation may move on its way into the kernel, by whichever path moves it most.
    pub fn activation_losses(&self, values: &[f64]) -> Vec<f64> {
        let mut losses = vec![0.0_f64; values.len()];
        for format in &self.activation_staging {
            losses.iter_mut().zip(values).for_each(|(loss, &x)| *loss = loss.max(format.loss(x)));
        }
        let wide = self.eight_bit_block.and(self.has_wide_blocks.then_some(64));
        for block in self.eight_bit_block.into_iter().chain(wide) {
            for (losses, values) in losses.chunks_mut(block).zip(values.chunks(block)) {
                add_eight_bit_losses(losses, values);
            }
        }
        if self.f16_block_sums {
            for (losses, values) in losses.chunks_mut(32).zip(values.chunks(32)) {
                add_block_sum_losses(losses, values);
            }
        }
        losses
    }
}

/// Each value goes to the nearest multiple of `peak / 127`. Either side of a tie is as far away.
fn add_eight_bit_losses(losses: &mut [f64], values: &[f64]) {
    let step = values.iter().fold(0.0_f64, |peak, x| if x.abs() > peak { x.abs() } else { peak }) / 127.0;
    if step == 0.0 {
        return;
    }
    // A block of 256 keeps its scale in f32.
    let stored = if values.len() < 256 { Format::F16 } else { Format::F32 };
    let scale_loss = match stored.loss(step) {
        0.0 if libm::frexp(step).0 == 0.5 => 0.0,
        f64::INFINITY => f64::INFINITY,
        _ => ((stored.roundoff + 16.0 * U) * step).max(stored.least_step / 2.0),
    };
    let inverse = 1.0 / step;
    for (loss, &x) in losses.iter_mut().zip(values) {
        let code = x * inverse;
        let distance = off_grid(code, 1.0);
        *loss = loss.max(distance * step + scale_loss * (code.abs() + distance));
    }
}

/// A relative error in a sum is the same relative error in each of its terms.
fn add_block_sum_losses(losses: &mut [f64], values: &[f64]) {
    let (sum, doubt): (f64, f64) = (values.iter().sum(), losses.iter().sum());
    if doubt > 0.0 || Format::F16.loss(sum) > 0.0 {
        let overflow = if sum.abs() + doubt > Format::F16.most { f64::INFINITY } else { 0.0 };
        for (loss, x) in losses.iter_mut().zip(values) {
            *loss += Format::F16.roundoff * (x.abs() + *loss) + Format::F16.least_step / 32.0 + overflow;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Codebooks, round_to};
    use crate::op::Draw;

    #[test]
    fn a_format_loses_what_its_type_does() {
        let tensor = Draw::new(3, &Codebooks::default()).tensor(Type::F32, [5000, 1, 1, 1], "wide");
        for x in tensor.values {
            assert_eq!(Format::BF16.loss(x), (x - round_to(Type::BF16, x)).abs(), "{x}");
            assert_eq!(Format::F16.loss(x), (x - round_to(Type::F16, x)).abs(), "{x}");
        }
    }

    #[test]
    fn small_integers_survive_eight_bits_only_beside_a_pilot() {
        let p = Precision::named("cpu").unwrap();
        let arithmetic = Arithmetic::of_matrices(p, Type::Q4_0, Type::F32, Hints::NONE);
        let mut block: Vec<f64> = (0..32).map(|i| f64::from(i % 7 - 3)).collect();
        assert!(arithmetic.activation_losses(&block).iter().any(|&loss| loss > 0.0));
        block[9] = -127.0;
        assert_eq!(arithmetic.activation_losses(&block), [0.0; 32]);
    }
}
