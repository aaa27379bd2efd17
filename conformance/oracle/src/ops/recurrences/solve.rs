//! SOLVE_TRI: the X with `A X = B`, for a lower triangular A, by substitution.

use crate::args;
use crate::formats::Type;
use crate::numbers::Approx;
use crate::op::{Definition, Expected, Inputs, Key, MODERATE_FAMILIES};

pub fn op() -> Definition {
    let keys = [
        Key::size("n").at_most(300),
        Key::size("columns").typically(3_i64),
        Key::sizes("batches", 2).typically([2, 4]),
        Key::one_of("data", &MODERATE_FAMILIES),
    ];
    Definition::new("SOLVE_TRI", keys)
        .cost(|c| {
            let (volume, n) = (c.volume(), c.size("n"));
            volume.saturating_mul(8 + n) / 8 + (volume / c.size("columns")).saturating_mul(n) / 2
        })
        .inputs(&["a", "b"], |c, draw| {
            let (n, [n2, n3]) = (c.size("n"), c.sizes("batches"));
            // The rest of a row adds up to about its diagonal element, so an error grows slowly if at all.
            let a = draw.each(Type::F32, [n, n, n2, n3], |draw, [column, row, ..]| match column.cmp(&row) {
                std::cmp::Ordering::Less => draw.between(-2.0, 2.0) / row as f64,
                std::cmp::Ordering::Equal => {
                    draw.between(0.75, 3.0) * if draw.one_in(3) { -1.0 } else { 1.0 }
                }
                std::cmp::Ordering::Greater => 0.0,
            });
            Inputs::new("a", a)
                .with("b", draw.tensor(Type::F32, [c.size("columns"), n, n2, n3], c.word("data")))
        })
        // Left, lower and with its own diagonal: the constructor takes no other form.
        .call(|_, g| g.op("ggml_solve_tri", args![g.input("a"), g.input("b"), true, true, false]))
        .reference(|_, x, p| {
            let (a, b) = (&x["a"], &x["b"]);
            let [columns, n, ..] = b.shape;
            let mut solved: Vec<Approx> = Vec::with_capacity(b.values.len());
            for (number, (factors, sides)) in a.rows().zip(b.rows()).enumerate() {
                let row = number % n;
                let first = (number - row) * columns;
                for (column, &side) in sides.iter().enumerate() {
                    let known = (0..row)
                        .map(|earlier| -solved[first + earlier * columns + column] * factors[earlier]);
                    solved.push(p.divide(Approx::sum(known.chain([side.into()])), factors[row]));
                }
            }
            Expected::within(Type::F32, b.shape, solved)
        })
}
