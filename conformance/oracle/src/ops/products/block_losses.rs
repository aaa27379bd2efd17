//! What an integer kernel may lose when it scales the sum of one block of 32 terms.

use super::arithmetic::Format;
use super::dots::{Dots, dot};

const BLOCK: usize = 32;
/// Of Q5_1, which has the longest codes among the types with one offset for a block.
const LARGEST_CODE: f64 = 31.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockLoss {
    /// A group's scale is applied by an integer division, which loses less than one unit.
    IntegerDivision,
    /// The two scales are multiplied in f16, and so are the offset and the activations' sum.
    F16Products,
}

/// A block of activations as the kernel has it.
struct Block<'a> {
    values: &'a [f64],
    scale: f64,
    sum: f64,
    /// How far all of its values together may have moved.
    doubt: f64,
}

impl<'a> Block<'a> {
    fn new((values, losses): (&'a [f64], &[f64])) -> Self {
        let peak = values.iter().fold(0.0_f64, |peak, x| peak.max(x.abs()));
        Self { values, scale: peak / 127.0, sum: values.iter().sum(), doubt: losses.iter().sum() }
    }

    /// A product with an inexact factor may lie anywhere between two f16 values.
    fn rounding(&self, product: f64) -> f64 {
        let Format { roundoff, least_step, .. } = Format::F16;
        let at_worst = if self.doubt > 0.0 { roundoff * product.abs() + least_step / 2.0 } else { 0.0 };
        Format::F16.loss(product).max(at_worst)
    }

    fn loss(&self, kind: BlockLoss, weights: &[f64], (scale, offset): (f64, f64)) -> f64 {
        let unit = scale.abs() * self.scale;
        if kind == BlockLoss::IntegerDivision {
            return unit * (1.0 + Format::F16.roundoff);
        }
        let of_codes = (dot(weights, self.values) - offset * self.sum).abs();
        let most = of_codes + LARGEST_CODE * scale.abs() * self.doubt;
        let of_scales = if unit > 0.0 { self.rounding(unit) / unit * most } else { 0.0 };
        of_scales + self.rounding(offset * (self.sum.abs() + self.doubt))
    }
}

/// The worst case for each dot product, in the result's order. `losses` are those of the activations.
pub(super) fn of_each_dot(dots: &Dots, kind: BlockLoss, losses: &[f64]) -> Vec<f64> {
    let blocks: Vec<Block> =
        dots.activations.chunks(BLOCK).zip(losses.chunks(BLOCK)).map(Block::new).collect();
    let rows = dots.weights.values.chunks(dots.k).zip(dots.weights.block_scales.chunks(dots.k / BLOCK));
    let mut all = Vec::new();
    for blocks in blocks.chunks(dots.k / BLOCK) {
        all.extend(rows.clone().map(|(weights, scales)| {
            let each = blocks.iter().zip(weights.chunks(BLOCK)).zip(scales);
            each.map(|((block, weights), &scales)| block.loss(kind, weights, scales)).sum::<f64>()
        }));
    }
    all
}
