//! Whole tensors laid side by side, or rotated.

use std::array::from_fn;

use super::{MOVABLE, gathered, source};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, times};
use crate::op::{Definition, Expected, Inputs, Key};
use crate::ops::extents::{change, elements};
use crate::ops::types::every_type;

pub fn ops() -> Vec<Definition> {
    vec![repeat(), concat(), roll()]
}

/// With `template`, the output's shape is given as a tensor.
fn repeat() -> Definition {
    let keys = [
        Key::cell("type", &every_type()),
        Key::shape("ne").blocks_of(&["type"]),
        Key::shape("nr").typically([2, 3, 2, 2]),
        Key::flag("template").quiet(),
    ];
    let repeated = |c: &Case| times(c.shape("ne"), c.shape("nr"));
    Definition::new("REPEAT", keys)
        .inputs(&["a"], |c, draw| source(c, draw, c.shape("ne")))
        .call(move |c, g| {
            let [n0, n1, n2, n3] = repeated(c);
            if c.flag("template") {
                let template = g.call("ggml_new_tensor_4d", args![c.ty("type"), n0, n1, n2, n3]);
                g.op("ggml_repeat", args![g.input("a"), template])
            } else {
                g.op("ggml_repeat_4d", args![g.input("a"), n0, n1, n2, n3])
            }
        })
        .reference(move |c, x, _| {
            let a = &x["a"];
            Expected::each(a.ty, repeated(c), |index| Approx::exact(a.tiled(index)))
        })
}

/// `b` differs from `a` only along `dim`, where it has `more` blocks, rows, planes or volumes.
fn concat() -> Definition {
    let keys = [
        Key::cell("type", &every_type()),
        Key::cell("dim", &[0_i64, 1, 2, 3]),
        Key::shape("ne").blocks_of(&["type"]),
        Key::size("more").typically(7_i64),
    ];
    let appended = |c: &Case| -> Shape {
        let (mut shape, dim) = (c.shape("ne"), c.size("dim"));
        shape[dim] = c.size("more") * if dim == 0 { c.ty("type").block_len() } else { 1 };
        shape
    };
    Definition::new("CONCAT", keys)
        // Blocks of any type are moved as bytes, so the quantised types share out the dimensions.
        .cells_where(|c| !c.ty("type").is_quantized() || c.ty("type") as usize % 4 == c.size("dim"))
        .favours(|c| c.ty("type") == Type::F32)
        .cost(move |c| elements(c.shape("ne")) + elements(appended(c)))
        .inputs(&["a", "b"], move |c, draw| {
            source(c, draw, c.shape("ne")).with("b", draw.tensor(c.ty("type"), appended(c), "uniform"))
        })
        .call(|c, g| g.op("ggml_concat", args![g.input("a"), g.input("b"), c.int("dim")]))
        .reference(|c, x: &Inputs, _| {
            let (a, b, dim) = (&x["a"], &x["b"], c.size("dim"));
            let mut shape = a.shape;
            shape[dim] += b.shape[dim];
            Expected::each(a.ty, shape, |mut index| {
                let part = if index[dim] < a.shape[dim] { a } else { b };
                index[dim] = index[dim].checked_sub(a.shape[dim]).unwrap_or(index[dim]);
                Approx::exact(part.at(index))
            })
        })
        .share(5)
}

fn roll() -> Definition {
    let keys = [Key::cell("type", &MOVABLE), Key::shape("ne"), Key::ints("shift", 4, -70_000..=70_000)];
    Definition::new("ROLL", keys)
        .adjust(|c| {
            let ne = c.ints::<4>("ne");
            change(c, "shift", |d, shift| shift % ne[d]);
        })
        .require("each `shift` is shorter than its dimension", |c| {
            c.ints::<4>("shift").iter().zip(c.ints::<4>("ne")).all(|(shift, extent)| shift.abs() < extent)
        })
        .inputs(&["a"], |c, draw| source(c, draw, c.shape("ne")))
        .call(|c, g| {
            let [s0, s1, s2, s3] = c.ints("shift");
            g.op("ggml_roll", args![g.input("a"), s0, s1, s2, s3])
        })
        .reference(|c, x, _| {
            let (ne, shift) = (c.ints::<4>("ne"), c.ints::<4>("shift"));
            gathered(&x["a"], c.shape("ne"), |index| {
                Some(from_fn(|d| (index[d] as i64 - shift[d]).rem_euclid(ne[d]) as usize))
            })
        })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{counting, evaluate};

    #[test]
    fn worked_values() {
        let a = [("a", &counting(4)[..])];
        assert_eq!(evaluate("REPEAT(ne=[2,2,1,1],nr=[2,1,1,1])", &a), [1., 2., 1., 2., 3., 4., 3., 4.]);
        assert_eq!(evaluate("REPEAT(ne=[2,2,1,1],nr=[1,2,1,1])", &a), [1., 2., 3., 4., 1., 2., 3., 4.]);
        assert_eq!(evaluate("ROLL(ne=[4,1,1,1],shift=[1,0,0,0])", &a), [4., 1., 2., 3.]);
        let both = [a[0], ("b", &[8., 9.])];
        assert_eq!(evaluate("CONCAT(dim=0,ne=[2,2,1,1],more=1)", &both), [1., 2., 8., 3., 4., 9.]);
        assert_eq!(evaluate("CONCAT(dim=1,ne=[2,2,1,1],more=1)", &both), [1., 2., 3., 4., 8., 9.]);
    }

    #[test]
    fn the_opposite_shift_undoes_a_roll() {
        let a = counting(120);
        let rolled = evaluate("ROLL(ne=[5,4,3,2],shift=[2,-3,1,1])", &[("a", &a)]);
        assert_ne!(rolled, a);
        assert_eq!(evaluate("ROLL(ne=[5,4,3,2],shift=[-2,3,-1,-1])", &[("a", &rolled)]), a);
    }
}
