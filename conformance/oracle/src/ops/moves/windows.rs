//! Windowed attention over an image: its square windows, and their relative positions.

use super::{gathered, source};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape};
use crate::op::{Definition, Expected, Inputs, Key};
use crate::ops::extents::elements;
use crate::ops::types::FLOATS;

pub fn ops() -> Vec<Definition> {
    vec![win_part(), win_unpart(), get_rel_pos(), add_rel_pos()]
}

/// `ne` is the image's channels, width and height.
fn of_windows(name: &'static str) -> Definition {
    let window = Key::size("window").at_most(33).typically(2_i64);
    Definition::new(name, [Key::cell("type", &FLOATS), Key::sizes("ne", 3).typically([4, 5, 3]), window])
        .cost(|c| elements(windows(c)))
        .share(1)
}

fn image(case: &Case) -> Shape {
    let [channels, width, height] = case.sizes("ne");
    [channels, width, height, 1]
}

/// They cover the image row by row, and the last ones overhang it.
fn windows(case: &Case) -> Shape {
    let ([channels, width, height], side) = (case.sizes("ne"), case.size("window"));
    [channels, side, side, width.div_ceil(side) * height.div_ceil(side)]
}

fn win_part() -> Definition {
    of_windows("WIN_PART")
        .inputs(&["a"], |c, draw| source(c, draw, image(c)))
        .call(|c, g| g.op("ggml_win_part", args![g.input("a"), c.int("window")]))
        .reference(|c, x, _| {
            let ([_, width, height], side) = (c.sizes("ne"), c.size("window"));
            let across = width.div_ceil(side);
            gathered(&x["a"], windows(c), |[channel, i1, i2, window]| {
                let (column, row) = (window % across * side + i1, window / across * side + i2);
                (column < width && row < height).then_some([channel, column, row, 0])
            })
        })
}

fn win_unpart() -> Definition {
    of_windows("WIN_UNPART")
        .inputs(&["a"], |c, draw| source(c, draw, windows(c)))
        .call(|c, g| {
            let [_, width, height] = c.ints("ne");
            g.op("ggml_win_unpart", args![g.input("a"), width, height, c.int("window")])
        })
        .reference(|c, x, _| {
            let ([_, width, _], side) = (c.sizes("ne"), c.size("window"));
            gathered(&x["a"], image(c), |[channel, column, row, _]| {
                Some([channel, column % side, row % side, column / side + row / side * width.div_ceil(side)])
            })
        })
}

/// For each query and key along one `side`, the row of `a` for the distance between them.
fn get_rel_pos() -> Definition {
    let keys = [Key::cell("type", &FLOATS), Key::size("channels"), Key::size("side").typically(3_i64)];
    Definition::new("GET_REL_POS", keys)
        .cost(|c| c.volume().saturating_mul(c.size("side")))
        .inputs(&["a"], |c, draw| source(c, draw, [c.size("channels"), 2 * c.size("side") - 1, 1, 1]))
        .call(|c, g| g.op("ggml_get_rel_pos", args![g.input("a"), c.int("side"), c.int("side")]))
        .reference(|c, x, _| {
            let (a, side) = (&x["a"], c.size("side"));
            Expected::each(Type::F16, [a.shape[0], side, side, 1], |[channel, key, query, _]| {
                Approx::exact(a.at([channel, query + side - 1 - key, 0, 0]))
            })
        })
        .share(1)
}

/// Adds a bias by the key's column and one by its row to each logit. `ne` is the biases' shape: the
/// side of the square of keys, the queries' width and height, and the heads.
fn add_rel_pos() -> Definition {
    Definition::new("ADD_REL_POS", [Key::cell("type", &FLOATS), Key::shape("ne")])
        .has_inplace_form()
        .cost(|c| c.volume().saturating_mul(c.shape("ne")[0]))
        .inputs(&["a", "by_column", "by_row"], |c, draw| {
            let [side, width, height, heads] = c.shape("ne");
            Inputs::new("a", draw.tensor(c.ty("type"), [side * side, width * height, heads, 1], "uniform"))
                .with("by_column", draw.tensor(Type::F32, c.shape("ne"), "uniform"))
                .with("by_row", draw.tensor(Type::F32, c.shape("ne"), "uniform"))
        })
        .call(|_, g| g.op("ggml_add_rel_pos", args![g.input("a"), g.input("by_column"), g.input("by_row")]))
        .reference(|c, x, _| {
            let (a, by_column, by_row, [side, width, ..]) =
                (&x["a"], &x["by_column"], &x["by_row"], c.shape("ne"));
            Expected::each(a.ty, a.shape, |index @ [key, query, head, _]| {
                let of = |position| [position, query % width, query / width, head];
                Approx::sum(
                    [a.at(index), by_column.at(of(key % side)), by_row.at(of(key / side))].map(Approx::exact),
                )
            })
        })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{counting, evaluate};

    #[test]
    fn worked_values() {
        let parts = evaluate("WIN_PART(ne=[1,3,2],window=2)", &[("a", &counting(6))]);
        assert_eq!(parts, [1., 2., 4., 5., 3., 0., 6., 0.]);
        assert_eq!(evaluate("GET_REL_POS(type=f16,side=2)", &[("a", &counting(3))]), [2., 1., 3., 2.]);
        let operands = [("a", &counting(4)[..]), ("by_column", &[10., 20.]), ("by_row", &[100., 200.])];
        assert_eq!(evaluate("ADD_REL_POS(ne=[2,1,1,1])", &operands), [111., 122., 213., 224.]);
    }

    #[test]
    fn windows_are_put_back_where_they_came_from() {
        let image = counting(70);
        let parts = evaluate("WIN_PART(ne=[2,7,5],window=3)", &[("a", &image)]);
        assert_eq!(evaluate("WIN_UNPART(ne=[2,7,5],window=3)", &[("a", &parts)]), image);
    }
}
