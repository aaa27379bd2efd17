//! How an operand lies in memory: a permuted view, with gaps and an offset, of a dense parent.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::formats::Type;
use crate::numbers::Shape;

const IN_ORDER: [u8; 4] = [0, 1, 2, 3];

/// Written `dense`, or as parts joined by `+`: `perm0213+gap010+off1`. Gaps past 9 are written `gap32.0.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The operand's dimensions, from the fastest in memory to the slowest.
    pub order: [u8; 4],
    /// Unused blocks, rows and planes at the end of the three fastest dimensions in memory.
    pub gaps: [u32; 3],
    /// Unused blocks before the first element.
    pub offset: u32,
    /// Added, in blocks, to the stride of each dimension of extent 1 but the fastest. Nothing moves.
    pub idle: u32,
}

/// A family of layouts that a kernel takes or refuses as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum LayoutClass {
    /// It starts inside its parent.
    Offset,
    /// Rows are evenly spaced, with a gap after each.
    RowGap,
    /// There is a gap after each plane or volume.
    Gaps,
    /// Rows are whole, and the higher dimensions are out of order.
    Permuted,
    /// Rows are not contiguous.
    Transposed,
    /// Rows are not contiguous, and no dimension need be.
    Strided,
}

impl LayoutClass {
    pub const ALL: [Self; 6] =
        [Self::Offset, Self::RowGap, Self::Gaps, Self::Permuted, Self::Transposed, Self::Strided];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The member that breaks the most assumptions. A kernel that takes it takes the class.
    pub fn probe(self) -> Layout {
        let (order, gaps, offset) = match self {
            Self::Offset => (IN_ORDER, [0; 3], 1),
            Self::RowGap => (IN_ORDER, [1, 0, 0], 0),
            Self::Gaps => (IN_ORDER, [1; 3], 0),
            Self::Permuted => ([0, 3, 2, 1], [0; 3], 0),
            Self::Transposed => ([3, 2, 1, 0], [0; 3], 0),
            Self::Strided => ([3, 2, 1, 0], [1; 3], 0),
        };
        Layout { order, gaps, offset, idle: 0 }
    }
}

/// Where a layout puts an operand's blocks, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub block_bytes: usize,
    /// The operand's shape, with dimension 0 in blocks.
    pub blocks: Shape,
    pub strides: [usize; 4],
    pub offset: usize,
}

impl Layout {
    pub const DENSE: Self = Self { order: IN_ORDER, gaps: [0; 3], offset: 0, idle: 0 };

    /// The operand fills its parent.
    pub fn is_packed(self) -> bool {
        self.gaps == [0; 3] && self.offset == 0
    }

    pub fn classes(self) -> impl Iterator<Item = LayoutClass> {
        let has_gaps = self.gaps != [0; 3];
        let permuted = self.order != IN_ORDER;
        let (arrangement, gaps) = match (self.order[0] != 0, self.gaps) {
            (true, _) if has_gaps => (Some(LayoutClass::Strided), None),
            (true, _) => (Some(LayoutClass::Transposed), None),
            (false, [_, 0, 0]) if !permuted => (None, has_gaps.then_some(LayoutClass::RowGap)),
            (false, _) => (permuted.then_some(LayoutClass::Permuted), has_gaps.then_some(LayoutClass::Gaps)),
        };
        [arrangement, gaps, (self.offset > 0).then_some(LayoutClass::Offset)].into_iter().flatten()
    }

    /// Also gives the parent's size in bytes. A quantised block cannot be transposed.
    pub fn place(self, ty: Type, shape: Shape) -> Option<(Placement, usize)> {
        if ty.is_quantized() && self.order[0] != 0 {
            return None;
        }
        let blocks = [shape[0] / ty.block_len(), shape[1], shape[2], shape[3]];
        let mut strides = [0; 4];
        let mut size = ty.block_bytes();
        for (position, dimension) in self.order.into_iter().map(usize::from).enumerate() {
            let idle = if position > 0 && blocks[dimension] == 1 { self.idle } else { 0 };
            strides[dimension] = size.saturating_add(idle as usize * ty.block_bytes());
            let gap = self.gaps.get(position).copied().unwrap_or(0);
            size = size.saturating_mul(blocks[dimension] + gap as usize);
        }
        let offset = self.offset as usize * ty.block_bytes();
        let placement = Placement { block_bytes: ty.block_bytes(), blocks, strides, offset };
        Some((placement, size.saturating_add(offset)))
    }

    /// The layout that gives these strides to every dimension that has more than one block, if any does.
    pub fn of_strides(blocks: Shape, strides: [usize; 4], block_bytes: usize) -> Option<Self> {
        let with_order = |order: [usize; 4]| {
            // The stride and the position of the last dimension that could take a gap.
            let (mut gaps, mut step, mut extent, mut open) = ([0; 3], block_bytes, 1, None);
            for (position, dimension) in order.into_iter().enumerate() {
                if blocks[dimension] > 1 {
                    let steps = Some(strides[dimension]).filter(|it| it.is_multiple_of(step))? / step;
                    if steps != extent {
                        gaps[open?] = u32::try_from(steps.checked_sub(extent)?).ok()?;
                    }
                    (step, extent, open) = (strides[dimension], blocks[dimension], Some(position));
                }
                open = open.or(Some(position));
            }
            Some(Self { order: order.map(|dimension| dimension as u8), gaps, ..Self::DENSE })
        };
        let orders = crate::numbers::tabulate([4; 4], |[d3, d2, d1, d0]| [d0, d1, d2, d3]).into_iter();
        orders.filter(|order| (0..4).all(|dimension| order.contains(&dimension))).find_map(with_order)
    }

    /// Layouts that are one step nearer to dense.
    pub fn simpler(self) -> Vec<Self> {
        let mut layouts =
            vec![Self::DENSE, Self { offset: 0, ..self }, Self { offset: self.offset.min(1), ..self }];
        layouts.extend([Self { order: IN_ORDER, ..self }, Self { idle: 0, ..self }]);
        for position in 0..3 {
            for most in [0, 1] {
                let mut gaps = self.gaps;
                gaps[position] = gaps[position].min(most);
                layouts.push(Self { gaps, ..self });
            }
            if self.order[position] > self.order[position + 1] {
                let mut order = self.order;
                order.swap(position, position + 1);
                layouts.push(Self { order, ..self });
            }
        }
        layouts.retain(|&layout| layout != self);
        layouts
    }
}

impl Placement {
    /// Calls `visit` with the place in memory of each contiguous run, in the operand's own order.
    pub fn for_each_run(&self, mut visit: impl FnMut(std::ops::Range<usize>)) {
        // Leading dimensions that follow one another in memory make one run.
        let mut counts = self.blocks;
        let mut run = self.block_bytes;
        for (count, &stride) in counts.iter_mut().zip(&self.strides) {
            if stride != run && *count != 1 {
                break;
            }
            run *= std::mem::replace(count, 1);
        }
        for i3 in 0..counts[3] {
            for i2 in 0..counts[2] {
                for i1 in 0..counts[1] {
                    let row =
                        self.offset + i1 * self.strides[1] + i2 * self.strides[2] + i3 * self.strides[3];
                    for start in (0..counts[0]).map(|i0| row + i0 * self.strides[0]) {
                        visit(start..start + run);
                    }
                }
            }
        }
    }

    /// One past the last byte that the operand uses.
    pub fn end(&self) -> usize {
        let spans = self
            .blocks
            .iter()
            .zip(&self.strides)
            .map(|(count, stride)| count.saturating_sub(1).saturating_mul(*stride));
        spans.fold(self.offset.saturating_add(self.block_bytes), usize::saturating_add)
    }

    pub fn scatter(&self, mut dense: &[u8], memory: &mut [u8]) {
        self.for_each_run(|run| {
            let (part, rest) = dense.split_at(run.len());
            memory[run].copy_from_slice(part);
            dense = rest;
        });
    }

    pub fn gather<'a>(&self, memory: &'a [u8]) -> Cow<'a, [u8]> {
        let (size, mut dense) = (self.blocks.iter().product::<usize>() * self.block_bytes, Cow::default());
        self.for_each_run(|run| match run.len() == size {
            true => dense = Cow::Borrowed(&memory[run]),
            false => dense.to_mut().extend_from_slice(&memory[run]),
        });
        dense
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = |values: &[u8]| values.iter().map(u8::to_string).collect::<String>();
        let gaps = self.gaps.map(|gap| gap.to_string());
        let gaps = gaps.join(if gaps.iter().all(|gap| gap.len() == 1) { "" } else { "." });
        let parts = [
            (self.order != IN_ORDER).then(|| format!("perm{}", digits(&self.order))),
            (self.gaps != [0; 3]).then(|| format!("gap{gaps}")),
            (self.offset > 0).then(|| format!("off{}", self.offset)),
            (self.idle > 0).then(|| format!("idle{}", self.idle)),
            (*self == Self::DENSE).then(|| "dense".to_owned()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("+"))
    }
}

impl FromStr for Layout {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        fn numbers<T: FromStr, const N: usize>(text: &str) -> Result<[T; N], ()> {
            let parts: Vec<&str> = if text.contains('.') {
                text.split('.').collect()
            } else {
                text.split_inclusive(|_| true).collect()
            };
            let numbers: Result<Vec<T>, _> = parts.into_iter().map(str::parse).collect();
            numbers.map_err(drop)?.try_into().map_err(drop)
        }
        let mut layout = Self::DENSE;
        for part in text.split('+').filter(|&part| part != "dense") {
            if let Some(order) = part.strip_prefix("perm") {
                layout.order = numbers(order)?;
            } else if let Some(gaps) = part.strip_prefix("gap") {
                layout.gaps = numbers(gaps)?;
            } else if let Some(idle) = part.strip_prefix("idle") {
                layout.idle = idle.parse().map_err(drop)?;
            } else {
                layout.offset = part.strip_prefix("off").ok_or(())?.parse().map_err(drop)?;
            }
        }
        IN_ORDER.iter().all(|dimension| layout.order.contains(dimension)).then_some(layout).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scattered(layout: &str, shape: Shape) -> Vec<u8> {
        let (placement, size) = layout.parse::<Layout>().unwrap().place(Type::I8, shape).unwrap();
        let dense: Vec<u8> = (1..=shape.iter().product::<usize>() as u8).collect();
        let mut memory = vec![0; size];
        placement.scatter(&dense, &mut memory);
        assert_eq!(placement.gather(&memory), dense);
        memory
    }

    #[test]
    fn places_elements_as_the_name_says() {
        assert_eq!(scattered("dense", [2, 2, 1, 1]), [1, 2, 3, 4]);
        assert_eq!(scattered("gap010", [1, 2, 2, 1]), [1, 2, 0, 3, 4, 0]);
        assert_eq!(scattered("gap100+off2", [2, 2, 1, 1]), [0, 0, 1, 2, 0, 3, 4, 0]);
        assert_eq!(scattered("perm1023", [3, 2, 1, 1]), [1, 4, 2, 5, 3, 6]);
        assert_eq!(scattered("perm1023+gap100", [3, 1, 1, 1]), [1, 0, 2, 0, 3, 0]);
    }

    #[test]
    fn a_witness_is_in_its_class_alone_and_its_name_reads_back() {
        for class in LayoutClass::ALL {
            let layout = class.probe();
            assert_eq!(layout.classes().collect::<Vec<_>>(), [class]);
            assert_eq!(layout.to_string().parse(), Ok(layout));
        }
    }

    #[test]
    fn an_idle_stride_is_odd_and_moves_nothing() {
        let (placement, size) = "idle3".parse::<Layout>().unwrap().place(Type::I8, [4, 1, 2, 1]).unwrap();
        assert_eq!((placement.strides, size), ([1, 7, 4, 11], 8));
    }

    #[test]
    fn strides_give_back_the_layout_that_made_them() {
        for text in ["dense", "gap200", "perm0213+gap030", "perm1023+gap104", "perm3210"] {
            let (layout, shape) = (text.parse::<Layout>().unwrap(), [5, 3, 2, 4]);
            let strides = layout.place(Type::F32, shape).unwrap().0.strides;
            assert_eq!(Layout::of_strides(shape, strides, 4), Some(layout));
        }
        let column = Layout::of_strides([1, 3, 1, 1], [4, 40, 120, 120], 4);
        assert_eq!(column.unwrap().to_string(), "gap900");
        assert_eq!(Layout::of_strides([5, 3, 1, 1], [4, 8, 0, 0], 4), None);
    }

    #[test]
    fn wide_gaps_read_back() {
        let layout: Layout = "gap1056.0.3+off12".parse().unwrap();
        assert_eq!((layout.gaps, layout.offset), ([1056, 0, 3], 12));
        assert_eq!(layout.to_string(), "gap1056.0.3+off12");
    }

    #[test]
    fn refuses_what_is_no_layout() {
        for text in ["", "perm0113", "gap10", "off-1", "gap1.2", "sparse"] {
            assert!(text.parse::<Layout>().is_err(), "{text}");
        }
    }
}
