//! Tools for an `adjust` that lines several extents up, which independent draws would rarely do.

use crate::case::Case;
use crate::formats::Codebooks;
use crate::op::Draw;

/// What [`cut_back`] leaves of a case.
const MOST_ADJUSTED_COST: usize = 40_000;

/// Further choices for a case. A probe gets none of them: its `style` is 1.
pub(super) struct Dice {
    pub style: usize,
    draw: Draw<'static>,
}

impl Dice {
    pub fn of(case: &Case) -> Self {
        static NONE: std::sync::LazyLock<Codebooks> = std::sync::LazyLock::new(Codebooks::default);
        Self { style: case.size("seed") % 16, draw: Draw::new(!case.int("seed") as u64, &NONE) }
    }

    pub fn is_probe(&self) -> bool {
        self.style == 1
    }

    pub fn within(&mut self, least: usize, most: usize) -> usize {
        least + self.draw.below(most - least + 1)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        !self.is_probe() && self.draw.one_in(count)
    }

    /// Often whole tiles, since a fast path may take nothing else.
    pub fn tiled(&mut self, least: usize, most: usize) -> usize {
        let tile = [1, 1, 4, 4, 8, 16][self.draw.below(6)];
        self.within(least, most).next_multiple_of(tile)
    }
}

/// Shrinks the largest number among each group of keys in turn, until the case is cheap enough.
pub(super) fn cut_back(case: &mut Case, groups: &[&[&str]]) {
    for keys in groups {
        while case.cost() > MOST_ADJUSTED_COST {
            let positions = keys.iter().filter_map(|key| case.op.position(key));
            let extents = positions.flat_map(|position| {
                let unit = case.op.keys[position].unit(case) as i64;
                let numbers = case.values[position].ints().iter().enumerate();
                numbers.map(move |(component, number)| (number / unit, unit, position, component))
            });
            let Some((units @ 2.., unit, position, component)) = extents.max() else { break };
            case.values[position].ints_mut()[component] = (units * 2 / 3) * unit;
        }
    }
}
