//! The proptest strategy of each kind of key. Sizes are drawn together, in `sizes`.

use proptest::prelude::*;
use proptest::sample::select;

use crate::case::{Layout, Subset, Value};
use crate::op::{Domain, Key};

/// Nothing for a key that the cell or the sizes decide, or that only a typed name changes.
pub(super) fn of_key(key: &Key) -> Option<BoxedStrategy<Value>> {
    Some(match &key.domain {
        Domain::Size { .. } => return None,
        Domain::OneOf(_) if key.enumerated || key.undrawn => return None,
        Domain::OneOf(values) => select(values.clone()).boxed(),
        Domain::Int { range } if range.start() == range.end() => return None,
        Domain::Int { range } => {
            let simplest = key.simplest.clone();
            // A stride of 1 or a padding of 0 often has a path of its own. A seed has no corners.
            let corner_weight = u32::from(key.name != "seed");
            let number = prop_oneof![3 => range.clone(), corner_weight => Just(simplest.ints()[0])];
            let numbers = prop::collection::vec(number, simplest.ints().len());
            let all_simplest = Just(simplest.clone());
            let drawn = numbers.prop_map(move |numbers| {
                let mut value = simplest.clone();
                value.ints_mut().copy_from_slice(&numbers);
                value
            });
            prop_oneof![7 => drawn, corner_weight => all_simplest].boxed()
        }
        Domain::Real { listed, range: None } => select(listed.clone()).prop_map(Value::Real).boxed(),
        Domain::Real { listed, range: Some(range) } => {
            // Hundredths keep names short, and most are not exact in binary.
            let hundredths = (range.start() * 100.0).ceil() as i32..=(range.end() * 100.0).floor() as i32;
            prop_oneof![select(listed.clone()), hundredths.prop_map(|n| n as f32 / 100.0)]
                .prop_map(Value::Real)
                .boxed()
        }
        Domain::Subset { limit } => {
            (2..=*limit).prop_map(|count| Value::Subset(Subset::first(count))).boxed()
        }
        Domain::Layout { .. } => layout().prop_map(Value::Layout).boxed(),
    })
}

fn layout() -> impl Strategy<Value = Layout> {
    let dense = Layout::DENSE;
    let whole_rows = select(vec![[0, 2, 1, 3], [0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2], [0, 3, 2, 1]]);
    let split_rows =
        || Just([0, 1, 2, 3]).prop_shuffle().prop_filter("rows are split", |order: &[u8; 4]| order[0] != 0);
    let gaps = || [0..=9_u32, 0..=2, 0..=2];
    let arrangement = prop_oneof![
        7 => Just(dense),
        2 => (1..=9_u32).prop_map(move |gap| Layout { gaps: [gap, 0, 0], ..dense }),
        2 => gaps().prop_map(move |gaps| Layout { gaps, ..dense }),
        3 => (whole_rows, prop_oneof![Just([0; 3]), gaps()]).prop_map(move |(order, gaps)| Layout { order, gaps, ..dense }),
        1 => split_rows().prop_map(move |order| Layout { order, ..dense }),
        1 => (split_rows(), gaps()).prop_map(move |(order, gaps)| Layout { order, gaps, ..dense }),
    ];
    (arrangement, prop_oneof![5 => Just(0), 1 => 1..=9_u32])
        .prop_map(|(layout, offset)| Layout { offset, ..layout })
}
