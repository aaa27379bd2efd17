//! Borders of zeros, of the opposite side, or of a reflection.

use std::array::from_fn;

use super::{MOVABLE, gathered, source};
use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::numbers::{Approx, Shape, unravel};
use crate::op::{Definition, Key};
use crate::ops::extents::{change, elements, with_margins};

pub fn ops() -> Vec<Definition> {
    vec![pad(), pad_reflect()]
}

fn padded(case: &Case) -> Shape {
    let (ne, left, right) = (case.shape("ne"), case.shape("left"), case.shape("right"));
    from_fn(|d| left[d] + ne[d] + right[d])
}

fn laps(case: &Case) -> bool {
    case.shape("left").iter().zip(case.shape("ne")).any(|(&left, extent)| left > extent)
}

/// The border is `zeros` or `circular`. With `laps`, a circular one is wider on the left than `a` is.
fn pad() -> Definition {
    let keys = [
        Key::cell("type", &MOVABLE),
        Key::cell("border", &["zeros", "circular", "laps"]),
        Key::shape("ne"),
        Key::ints("left", 4, 0..=4),
        Key::ints("right", 4, 0..=5).typically([3, 2, 1, 2]),
    ];
    let fit_border = |c: &mut Case| {
        let ne = c.ints::<4>("ne");
        match c.word("border") {
            "circular" => change(c, "left", |d, left| left.min(ne[d])),
            "laps" if !laps(c) => change(c, "left", |d, left| if d == 0 { left + ne[0] + 1 } else { left }),
            _ => {}
        }
    };
    with_margins(Definition::new("PAD", keys), &[("left", 0), ("right", 0)], padded, fit_border)
        .require(
            "a circular border with a `left` above `ne` is written `border=laps`, and no other is",
            |c| c.word("border") == "zeros" || laps(c) == (c.word("border") == "laps"),
        )
        .inputs(&["a"], |c, draw| source(c, draw, c.shape("ne")))
        .call(|c, g| {
            let (a, circular) = (g.input("a"), if c.word("border") == "zeros" { "" } else { "_circular" });
            match (c.shape("left"), c.shape("right")) {
                ([0, 0, 0, 0], [r0, r1, r2, r3]) => {
                    g.op(&format!("ggml_pad{circular}"), args![a, r0, r1, r2, r3])
                }
                ([l0, l1, l2, l3], [r0, r1, r2, r3]) => {
                    g.op(&format!("ggml_pad_ext{circular}"), args![a, l0, r0, l1, r1, l2, r2, l3, r3])
                }
            }
        })
        .reference(|c, x, p| {
            let (ne, left, wraps) = (c.ints::<4>("ne"), c.ints::<4>("left"), c.word("border") != "zeros");
            let mut expected = gathered(&x["a"], padded(c), |index| {
                let origin: [i64; 4] = from_fn(|d| index[d] as i64 - left[d]);
                let is_inside = (0..4).all(|d| (0..ne[d]).contains(&origin[d]));
                (is_inside || wraps).then(|| from_fn(|d| origin[d].rem_euclid(ne[d]) as usize))
            });
            for (position, value) in
                expected.values.iter_mut().enumerate().filter(|_| p.imitates(Imitation::WrapsOnce))
            {
                let index = unravel(padded(c), position);
                if (0..4).any(|d| index[d] as i64 + ne[d] < left[d]) {
                    *value = Approx::ANY;
                }
            }
            expected
        })
        .always("ne=[3,2,2,1],left=[300,0,1,0],right=[70,33,0,0]")
        .always("border=circular,ne=[300,9,1,2],left=[290,8,0,1],right=[33,9,1,0]")
        .share(3)
}

/// `pad` is the width on the left, then on the right. The first and last elements are not repeated.
fn pad_reflect() -> Definition {
    let keys = [Key::cell("type", &MOVABLE), Key::shape("ne"), Key::ints("pad", 2, 0..=70_000)];
    Definition::new("PAD_REFLECT_1D", keys)
        .cost(|c| 2 * elements(c.shape("ne")))
        .adjust(|c| {
            let [width, ..] = c.ints::<4>("ne");
            change(c, "pad", |_, pad| pad % width);
        })
        .require("each `pad` is less than a row", |c| {
            c.sizes::<2>("pad").iter().all(|&pad| pad < c.shape("ne")[0])
        })
        .inputs(&["a"], |c, draw| source(c, draw, c.shape("ne")))
        .call(|c, g| {
            let [left, right] = c.ints("pad");
            g.op("ggml_pad_reflect_1d", args![g.input("a"), left, right])
        })
        .reference(|c, x, _| {
            let ([n0, n1, n2, n3], [left, right]) = (c.shape("ne"), c.sizes("pad"));
            gathered(&x["a"], [left + n0 + right, n1, n2, n3], |[i0, i1, i2, i3]| {
                Some([n0 - 1 - (n0 - 1).abs_diff(i0.abs_diff(left)), i1, i2, i3])
            })
        })
        .always("ne=[65600,2,1,1],pad=[5,300]")
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::evaluate;

    #[test]
    fn worked_values() {
        let of = |case| evaluate(case, &[("a", &[1., 2., 3.])]);
        assert_eq!(of("PAD(ne=[3,1,1,1],left=[1,0,0,0],right=[0,1,0,0])"), [0., 1., 2., 3., 0., 0., 0., 0.]);
        assert_eq!(
            of("PAD(border=circular,ne=[3,1,1,1],left=[2,0,0,0],right=[1,0,0,0])"),
            [2., 3., 1., 2., 3., 1.]
        );
        assert_eq!(of("PAD(border=laps,ne=[3,1,1,1],left=[4,0,0,0])"), [3., 1., 2., 3., 1., 2., 3.]);
        assert_eq!(of("PAD_REFLECT_1D(ne=[3,1,1,1],pad=[2,1])"), [3., 2., 1., 2., 3., 2.]);
    }

    #[test]
    fn a_border_counts_toward_the_size_limit() {
        let error = "PAD(left=[2000000000,2000000000,0,0])".parse::<crate::case::Case>().unwrap_err();
        assert!(error.to_string().contains("the limit is"), "{error}");
    }
}
