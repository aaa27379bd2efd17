//! Large cases. With `period`, the data repeats along the op's axes, so that only a tile is drawn and
//! only the tile's reference is computed. Every element of the output is still judged.

use super::{Case, MOST_PLAIN_COST};
use crate::numbers::Shape;
use crate::op::{Axis, Load};

/// Primes, so that a row which is read in place of another has other data unless they are a multiple apart.
const PERIODS: [usize; 4] = [13, 3, 31, 127];
/// A tile of this cost is judged in well under a second.
const MOST_TILE_COST: usize = 1 << 22;
/// Operands as bytes and as f64, the reference with its bounds, and the copies on the way.
const BYTES_FOR_EACH_COST: usize = 64;

impl Case {
    pub(crate) fn extent(&self, axis: &Axis) -> usize {
        self.get(axis.key).map_or(1, |value| value.ints()[axis.component] as usize)
    }

    /// The axes that are longer than the period, each with its extent.
    pub(crate) fn repeating_axes(&self) -> impl Iterator<Item = (&'static Axis, usize)> {
        let axes = self.op.axes.iter().map(|axis| (axis, self.extent(axis)));
        axes.filter(|(axis, extent)| (1..*extent).contains(&self.size("period")) && (axis.applies)(self))
    }

    pub fn is_tiled(&self) -> bool {
        self.repeating_axes().next().is_some()
    }

    /// The case that this one repeats. It is this one if nothing repeats.
    pub(crate) fn tile(&self) -> Self {
        let mut tile = self.clone();
        for (axis, _) in self.repeating_axes() {
            let position = self.op.position(axis.key).expect("an axis is one of the op's keys");
            tile.values[position].ints_mut()[axis.component] = self.int("period");
        }
        tile
    }

    /// The shape of an operand, or with no name of an output, from its shape in the tile.
    pub(crate) fn whole_shape(&self, operand: Option<&str>, mut shape: Shape) -> Shape {
        for (axis, extent) in self.repeating_axes() {
            if let Some(dimension) = axis.dimension(operand).filter(|dimension| shape[*dimension] > 1) {
                shape[dimension] = shape[dimension] / self.size("period") * extent;
            }
        }
        shape
    }

    pub(crate) fn lacks_period(&self) -> bool {
        !self.op.axes.is_empty() && self.int("period") == 0 && self.cost() > MOST_PLAIN_COST
    }

    /// With the first period that makes it cheap to judge, or else the best. Nothing may repeat with it.
    pub fn with_period(self) -> Self {
        if self.op.axes.is_empty() {
            return self;
        }
        let periods = PERIODS.into_iter().chain([i32::MAX as usize]);
        let candidates = periods.map(|period| self.clone().and("period", period));
        let valid = candidates.filter(|case| case.check().is_ok());
        valid
            .min_by_key(|case| case.tile().cost().max(MOST_TILE_COST))
            .unwrap_or_else(|| self.and("period", 13_i64))
    }

    pub fn load(&self) -> Load {
        let widest = self.types().map(|ty| ty.block_bytes() as f64 / ty.block_len() as f64).reduce(f64::max);
        let tensor = || widest.unwrap_or(4.0) * self.cost() as f64;
        let usual = || Load { input_bytes: 2.0 * tensor(), output_bytes: tensor(), ..Load::default() };
        self.op.load.as_ref().map_or_else(usual, |load| load(self))
    }

    /// About the most memory that the judge and the worker need for it.
    pub fn bytes(&self) -> usize {
        // Weights that a buffer type rearranges are there twice, and an output is on both sides of a pipe.
        // An operand with gaps is repeated before it is sent.
        let is_sent_whole =
            self.layouts().any(|(name, it)| name != "ids" && !(it.is_packed() && it.order[0] == 0));
        let copies = if is_sent_whole { 4.0 } else { 1.0 + f64::from(self.buffer().is_some()) };
        let of_whole = |load: Load| copies * load.input_bytes + 3.0 * load.output_bytes;
        let whole = if self.is_tiled() { of_whole(self.load()) as usize } else { 0 };
        self.tile().cost().saturating_mul(BYTES_FOR_EACH_COST).saturating_add(whole)
    }

    /// About how long one core with 256-bit vectors takes to run and judge it once.
    pub fn seconds(&self) -> f64 {
        let Load { input_bytes, output_bytes, products, is_row_by_row } = self.load();
        let products_a_second = match self.main_type().is_quantized() {
            _ if is_row_by_row => 10e9,
            true => 35e9,
            false => 20e9,
        };
        self.tile().cost() as f64 / 12e6
            + input_bytes / 2e9
            + output_bytes / 0.7e9
            + products / products_a_second
    }

    /// The first of a family of retests is always followed by the others.
    pub(crate) fn seconds_with_retests(&self, is_inconclusive: bool) -> f64 {
        let retests = (self.op.retests)(self);
        let follow = is_inconclusive || retests.first() == Some(self);
        self.seconds() * (1 + retests.iter().filter(|it| follow && *it != self).count()) as f64
    }
}
