//! Draws all of a case's extents together: most are small, and a few are where kernels go wrong.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::case::Case;
use crate::op::Domain;

/// More extents than any op has.
const MOST_EXTENTS: usize = 16;
/// Past what 16 bits, or one dimension of a launch grid, can count.
const HUGE: std::ops::RangeInclusive<usize> = 65_537..=66_600;
const MOST_HUGE_COST: usize = 140_000;

#[derive(Clone, Debug)]
pub(super) struct Sizes {
    small: Vec<usize>,
    /// Extents that replace small ones. The first is the last to be cut when the case costs too much.
    large: Vec<(Index, usize)>,
    most_cost: usize,
}

pub(super) fn strategy() -> BoxedStrategy<Sizes> {
    let near = |powers: std::ops::RangeInclusive<u32>| {
        (powers, 0..=2_usize).prop_map(|(power, step)| (1_usize << power) + step - 1)
    };
    // Around vector, block and tile widths, then whole tiles, then anything.
    let edge = || prop_oneof![3 => near(3..=8), 3 => (1..=6_usize, 2..=6_u32).prop_map(|(n, power)| n << power), 2 => 6..=300_usize];
    let long = prop_oneof![near(9..=13), 301..=9000_usize];
    let some = |count| prop::collection::vec(edge(), count);
    let large = prop_oneof![
        40 => Just((vec![], 6_000)),
        46 => some(1..=3).prop_map(|extents| (extents, 24_000)),
        11 => (long, some(0..=1)).prop_map(|(long, others)| ([vec![long], others].concat(), 48_000)),
        1 => HUGE.prop_map(|huge| (vec![huge], MOST_HUGE_COST)),
    ];
    let small =
        prop::collection::vec(select(vec![1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7]), MOST_EXTENTS);
    (small, large, any::<[Index; 3]>())
        .prop_map(|(small, (extents, most_cost), places)| Sizes {
            small,
            large: places.into_iter().zip(extents).collect(),
            most_cost,
        })
        .boxed()
}

struct Extent {
    position: usize,
    component: usize,
    unit: usize,
    most_units: usize,
    /// Extents of a lower rank are cut first.
    rank: usize,
}

impl Extent {
    fn is_unlimited(&self) -> bool {
        self.most_units * self.unit > *HUGE.end()
    }

    fn units(&self, case: &Case) -> usize {
        case.values[self.position].ints()[self.component] as usize / self.unit
    }

    fn set_units(&self, case: &mut Case, units: usize) {
        case.values[self.position].ints_mut()[self.component] =
            (units.clamp(1, self.most_units) * self.unit) as i64;
    }
}

/// The extents of the size keys, then the repeats.
fn extents(case: &Case) -> (Vec<Extent>, Vec<Extent>) {
    let (mut sizes, mut repeats) = (Vec::new(), Vec::new());
    for (position, (key, value)) in case.entries().enumerate().filter(|(_, (key, _))| key.multiplies) {
        for component in 0..value.ints().len() {
            let unit = if component == 0 { key.unit(case) } else { 1 };
            let (list, most) = match key.domain {
                Domain::Size { most, .. } => (&mut sizes, most),
                _ => (&mut repeats, i64::MAX),
            };
            list.push(Extent {
                position,
                component,
                unit,
                most_units: (most as usize / unit).max(1),
                rank: 0,
            });
        }
    }
    (sizes, repeats)
}

/// How many extents of the op's sizes may be huge.
pub(super) fn count_unlimited(case: &Case) -> usize {
    extents(case).0.iter().filter(|extent| extent.is_unlimited()).count()
}

pub(super) fn has_huge(case: &Case) -> bool {
    extents(case).0.iter().any(|extent| extent.units(case) * extent.unit >= *HUGE.start())
}

impl Sizes {
    /// `huge` counts among the unlimited extents. That one is made huge, and the rest small.
    pub(super) fn apply(&self, case: &mut Case, huge: Option<usize>) {
        let (mut extents, repeats) = extents(case);
        if extents.is_empty() {
            return;
        }
        for (extent, &small) in extents.iter().zip(self.small.iter().cycle()) {
            extent.set_units(case, if extent.unit > 16 { small.div_ceil(2) } else { small });
        }
        let (mut large, mut most_cost) = (&self.large[..], self.most_cost);
        if let Some(extent) =
            huge.and_then(|nth| extents.iter_mut().filter(|extent| extent.is_unlimited()).nth(nth))
        {
            let size = HUGE.start() + case.size("seed") % HUGE.count();
            extent.set_units(case, size.div_ceil(extent.unit));
            (extent.rank, large, most_cost) = (1, &[], MOST_HUGE_COST);
        }
        for (order, (place, size)) in large.iter().enumerate().rev() {
            // The first extent is the one that vector loops run along, so it is chosen more often.
            let chosen = place.index(extents.len() + extents.len().div_ceil(2));
            let extent = if chosen < extents.len() { &mut extents[chosen] } else { &mut extents[0] };
            extent.rank = self.large.len() - order;
            // A large block would make every such size one or two blocks, and miss odd counts.
            let units = size.div_ceil(extent.unit);
            extent.set_units(case, if extent.unit > 16 && units < 8 { 1 + size % 9 } else { units });
        }
        extents.extend(repeats);
        while case.cost() > most_cost {
            let can_be_cut = extents.iter().filter(|extent| extent.units(case) > 1);
            let Some(extent) = can_be_cut.min_by_key(|extent| (extent.rank, usize::MAX - extent.units(case)))
            else {
                return;
            };
            let units = extent.units(case);
            extent.set_units(case, if units < 8 { units - 1 } else { units.div_ceil(2) });
        }
    }
}
