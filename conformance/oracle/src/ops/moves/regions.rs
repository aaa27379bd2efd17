//! Writing or adding `b` into a strided region of `a`.

use std::array::from_fn;

use ggml_harness_vocabulary::Slot;

use super::MOVABLE;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, tabulate};
use crate::op::{Definition, Expected, Graph, Inputs, Key};
use crate::ops::extents::{change, elements, with_margins};
use crate::ops::types::{FLOATS, exactly};

pub fn ops() -> Vec<Definition> {
    vec![
        into_region("SET", &MOVABLE, |_, new| new).call(set),
        // One IEEE addition is correctly rounded.
        into_region("ACC", &FLOATS, |old, new| old + new).call(|c, g| with_all_strides("ggml_acc", c, g)),
    ]
}

/// The box that holds the region: `before` it, `b` on every `step`th position, then `after` it.
fn surround(case: &Case) -> Shape {
    let [ne, before, step, after] = ["ne", "before", "step", "after"].map(|key| case.shape(key));
    from_fn(|d| before[d] + (ne[d] - 1) * step[d] + 1 + after[d])
}

/// The name gives the shape of `a`, and the region's three strides and offset in elements.
fn is_given(case: &Case) -> bool {
    case.shape("ne_a") != [0; 4]
}

struct Region {
    parent: Shape,
    /// In elements, as is the offset.
    strides: [usize; 4],
    offset: usize,
}

impl Region {
    /// The `parent` is the `box` itself, the box with dimensions 1 and 2 `swapped`, or one `flat` row.
    fn of(case: &Case) -> Self {
        if is_given(case) {
            let [s1, s2, s3, offset] = case.sizes("place");
            return Self { parent: case.shape("ne_a"), strides: [1, s1, s2, s3], offset };
        }
        let [n0, n1, n2, n3] = surround(case);
        let volume = n0 * n1 * n2;
        let (parent, pitches) = match case.word("parent") {
            "swapped" => ([n0, n2, n1, n3], [1, n0 * n2, n0, volume]),
            "flat" => ([volume * n3, 1, 1, 1], [1, n0, n0 * n1, volume]),
            _ => ([n0, n1, n2, n3], [1, n0, n0 * n1, volume]),
        };
        let (before, step) = (case.shape("before"), case.shape("step"));
        let offset = (0..4).map(|d| before[d] * pitches[d]).sum();
        Self { parent, strides: from_fn(|d| pitches[d] * step[d]), offset }
    }

    /// Each dimension of `b` starts after the end of those with smaller strides, and the last ends within `a`.
    fn holds(&self, b: Shape) -> bool {
        let mut dimensions: Vec<(usize, usize)> =
            self.strides.into_iter().zip(b).filter(|it| it.1 > 1).collect();
        dimensions.sort_unstable();
        let next = |span: usize, (stride, extent): (usize, usize)| {
            (stride >= span).then(|| span + stride * (extent - 1))
        };
        dimensions
            .into_iter()
            .try_fold(1, next)
            .is_some_and(|span| self.offset + span <= elements(self.parent))
    }

    /// The three strides and the offset that ggml takes.
    fn in_bytes(&self, ty: Type) -> [usize; 4] {
        [self.strides[1], self.strides[2], self.strides[3], self.offset].map(|count| count * ty.block_bytes())
    }
}

/// `b` has the shape `ne`.
fn into_region(name: &'static str, types: &[Type], combine: fn(f64, f64) -> f64) -> Definition {
    let keys = [
        Key::cell("type", types),
        Key::shape("ne"),
        Key::ints("before", 4, 0..=3),
        Key::ints("step", 4, 1..=2).typically([1, 2, 1, 1]),
        Key::ints("after", 4, 0..=2),
        Key::one_of("parent", &["box", "box", "swapped", "flat"]),
        // Never drawn: with these, a name gives any region in place of the four keys above.
        Key::ints("ne_a", 4, 0..=0).quiet(),
        Key::ints("place", 4, 0..=0).quiet(),
    ];
    let margins = &[("step", 1), ("after", 0), ("before", 0)];
    let whole_rows = |c: &mut Case| change(c, "step", |d, step| if d == 0 { 1 } else { step });
    with_margins(Definition::new(name, keys), margins, surround, whole_rows)
        .has_inplace_form()
        .require("`step` starts with 1", |c| c.shape("step")[0] == 1)
        .require("`a` is under 1 GB", |c| elements(surround(c)).max(elements(c.shape("ne_a"))) < 1 << 28)
        .require("`place` lies within `ne_a`, and has no element twice", |c| {
            !is_given(c) || Region::of(c).holds(c.shape("ne"))
        })
        .inputs(&["a", "b"], |c, draw| {
            let a = draw.tensor(c.ty("type"), Region::of(c).parent, "uniform");
            Inputs::new("a", a).with("b", draw.tensor(c.ty("type"), c.shape("ne"), "uniform"))
        })
        .reference(move |c, x, _| {
            let (a, b, Region { strides, offset, .. }) = (&x["a"], &x["b"], Region::of(c));
            let targets =
                tabulate(b.shape, |index| offset + (0..4).map(|d| index[d] * strides[d]).sum::<usize>());
            let mut values = exactly(&a.values);
            for (target, &new) in targets.into_iter().zip(&b.values) {
                values[target] = Approx::exact(combine(a.values[target], new));
            }
            Expected::within(a.ty, a.shape, values)
        })
}

fn with_all_strides(function: &str, case: &Case, graph: &mut Graph) -> Slot {
    let [nb1, nb2, nb3, offset] = Region::of(case).in_bytes(case.ty("type"));
    graph.op(function, args![graph.input("a"), graph.input("b"), nb1, nb2, nb3, offset])
}

/// Uses the shortest constructor that can describe the region. They take the other strides from `a`.
fn set(case: &Case, graph: &mut Graph) -> Slot {
    let [nb1, _, _, offset] = Region::of(case).in_bytes(case.ty("type"));
    let (a, b) = (graph.input("a"), graph.input("b"));
    match (case.word("parent"), case.shape("step")) {
        _ if is_given(case) => with_all_strides("ggml_set", case, graph),
        ("box", [1, 1, 1, 1]) => graph.op("ggml_set_1d", args![a, b, offset]),
        ("box", [1, _, 1, 1]) => graph.op("ggml_set_2d", args![a, b, nb1, offset]),
        _ => with_all_strides("ggml_set", case, graph),
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{counting, evaluate};

    #[test]
    fn worked_values() {
        let of = |case| evaluate(case, &[("a", &counting(6)), ("b", &[10., 20.])]);
        assert_eq!(of("SET(ne=[1,2,1,1],before=[1,0,0,0],step=[1,2,1,1])"), [1., 10., 3., 4., 5., 20.]);
        assert_eq!(of("ACC(ne=[2,1,1,1],before=[0,1,0,0],after=[0,1,0,0])"), [1., 2., 13., 24., 5., 6.]);
        assert_eq!(of("SET(ne=[1,2,1,1],after=[0,0,2,0],parent=swapped)"), [10., 2., 3., 20., 5., 6.]);
    }
}
