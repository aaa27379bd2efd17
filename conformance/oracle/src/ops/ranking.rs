//! Ops that compare elements. Ties give several right answers, so most are judged by a predicate.

use std::rc::Rc;

use super::extents::{elements, with_batched_cell};
use super::types::FLOATS;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, Tensor, tabulate, times};
use crate::op::{Axis, Definition, Draw, Expected, Inputs, Key, Ranking, Violation};

pub fn ops() -> Vec<Definition> {
    vec![
        argmax(),
        argsort(),
        largest("TOP_K", "ggml_top_k", Order::LargestUnsorted).share(3),
        largest("ggml_argsort_top_k", "ggml_argsort_top_k", Order::Descending).share(1),
        count_equal(),
        top_k_mask(),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Ascending,
    Descending,
    LargestUnsorted,
}

fn ranking(name: &'static str, ne: Key, shape: fn(&Case) -> Shape) -> Definition {
    let families = [
        "uniform", "ties", "negative", "positive", "constant", "wide", "close", "masked", "rising", "falling",
    ];
    Definition::new(name, [Key::cell("type", &FLOATS), ne, Key::one_of("data", &families)])
        .inputs(&["a"], move |c, draw| Inputs::new("a", scores(draw, c.ty("type"), shape(c), c.word("data"))))
}

fn scores(draw: &mut Draw, ty: Type, shape: Shape, family: &str) -> Tensor {
    match family {
        // A few steps of the type apart, so that a narrower comparison sees ties.
        "close" => draw.each(ty, shape, |draw, _| 1.0 + 2.0 * ty.unit_roundoff() * draw.below(64) as f64),
        "masked" => draw.each(ty, shape, masked),
        // These put the extremes in a row's first and last elements.
        "rising" => draw.each(ty, shape, |draw, [i0, ..]| i0 as f64 / 4.0 - draw.between(1.0, 1.2)),
        "falling" => draw.each(ty, shape, |draw, [i0, ..]| draw.between(1.0, 1.2) - i0 as f64 / 4.0),
        _ => draw.tensor(ty, shape, family),
    }
}

fn masked(draw: &mut Draw, _: [usize; 4]) -> f64 {
    if draw.one_in(3) { f64::NEG_INFINITY } else { draw.between(-3.0, 3.0) }
}

/// For each row of `a`, `count` different indices, whose values are the first `count` in that order.
fn ranked(a: &Tensor, shape: Shape, count: usize, order: Order) -> Expected {
    let (length, values) = (a.shape[0], a.values.clone());
    let mut sorted = values.clone();
    let compare =
        move |a: &f64, b: &f64| if order == Order::Ascending { a.total_cmp(b) } else { b.total_cmp(a) };
    for row in sorted.chunks_mut(length) {
        row.select_nth_unstable_by(count - 1, compare).0.sort_unstable_by(compare);
    }
    let is_ordered = order != Order::LargestUnsorted;
    let ranking = Rc::new(Ranking { scores: values, length, sorted, count, is_ordered });
    let held = ranking.clone();
    let expected = Expected::such_that(Type::I32, shape, move |got| {
        let Ranking { scores: values, sorted, .. } = &*held;
        let mut last_row_to_pick = vec![usize::MAX; length];
        for (row, picks) in got.values.chunks(count).enumerate() {
            let (values, sorted) = (&values[row * length..][..length], &sorted[row * length..][..count]);
            let violation = |place: usize, want: String| Err(Violation { index: row * count + place, want });
            let mut picked = Vec::with_capacity(count);
            for (place, &pick) in picks.iter().enumerate() {
                if !(0.0..length as f64).contains(&pick) {
                    return violation(place, format!("an index below {length}"));
                }
                if std::mem::replace(&mut last_row_to_pick[pick as usize], row) == row {
                    return violation(place, "an index that the row has not given yet".to_owned());
                }
                picked.push((values[pick as usize], place));
            }
            if !is_ordered {
                picked.sort_unstable_by(|a, b| compare(&a.0, &b.0));
            }
            if let Some((&(_, place), want)) = picked.iter().zip(sorted).find(|((got, _), want)| got != *want)
            {
                return violation(place, format!("an index of the value {}", *want as f32));
            }
        }
        Ok(())
    });
    Expected { ranking: Some(ranking), ..expected }
}

fn argmax() -> Definition {
    let matrix = |c: &Case| {
        let [n0, n1] = c.sizes("ne");
        [n0, n1, 1, 1]
    };
    ranking("ARGMAX", Key::sizes("ne", 2), matrix)
        .call(|_, g| g.op("ggml_argmax", args![g.input("a")]))
        .reference(|_, x, _| ranked(&x["a"], [x["a"].shape[1], 1, 1, 1], 1, Order::Descending))
        .always("ne=[66001,2],data=rising")
}

fn argsort() -> Definition {
    let order = |c: &Case| match c.word("order") {
        "asc" => ("GGML_SORT_ORDER_ASC", Order::Ascending),
        _ => ("GGML_SORT_ORDER_DESC", Order::Descending),
    };
    ranking("ARGSORT", Key::shape("ne"), |c| c.shape("ne"))
        .axes(Axis::of_rows())
        .key(Key::one_of("order", &["asc", "desc"]))
        .call(move |c, g| g.op("ggml_argsort", args![g.input("a"), order(c).0]))
        .reference(move |c, x, _| ranked(&x["a"], x["a"].shape, x["a"].shape[0], order(c).1))
        .always("ne=[66001,1,1,1],data=rising,order=desc")
}

fn largest(name: &'static str, constructor: &'static str, order: Order) -> Definition {
    ranking(name, Key::shape("ne"), |c| c.shape("ne"))
        .key(Key::size("k").typically(3_i64))
        .axes(Axis::of_rows())
        .cost(|c| elements(c.shape("ne")))
        .adjust(|c| c.set("k", (c.size("k") - 1) % c.shape("ne")[0] + 1))
        .require("`k` is at most the length of a row", |c| c.size("k") <= c.shape("ne")[0])
        .call(move |c, g| g.op(constructor, args![g.input("a"), c.int("k")]))
        .reference(move |c, x, _| {
            let ([_, n1, n2, n3], k) = (c.shape("ne"), c.size("k"));
            ranked(&x["a"], [k, n1, n2, n3], k, order)
        })
        .always("ne=[66001,1,1,1],data=rising,k=40")
        .always("ne=[2100,2,1,1],k=1025")
}

fn count_equal() -> Definition {
    let keys = [
        Key::cell("type", &[Type::I32, Type::I16, Type::F32]),
        Key::shape("ne").typically([17, 5, 2, 3]),
        Key::one_of("equal", &["some", "some", "all"]),
    ];
    with_batched_cell(Definition::new("COUNT_EQUAL", keys), 2)
        .inputs(&["a", "b"], |c, draw| {
            let (a, all) = (draw.tensor(c.ty("type"), c.shape("ne"), "uniform"), c.word("equal") == "all");
            // The others differ in one bit, so that a comparison of part of the bits counts them.
            let mut bytes = a.bytes.clone();
            for element in bytes.chunks_mut(a.ty.block_bytes()) {
                if !all && draw.one_in(2) {
                    element[draw.below(element.len())] ^= 1 << draw.below(6);
                }
            }
            let b = Tensor::from_bytes(a.ty, a.shape, bytes, draw.codebooks);
            Inputs::new("a", a).with("b", b)
        })
        .call(|_, g| g.op("ggml_count_equal", args![g.input("a"), g.input("b")]))
        .reference(|_, x, _| {
            let count = x["a"].values.iter().zip(&x["b"].values).filter(|(a, b)| a == b).count();
            Expected::within(Type::I64, [1; 4], vec![Approx::exact(count as f64)])
        })
        .always("ne=[66001,2,1,1],equal=all,threads=2")
}

/// Keeps the cells of `mask` that a row picks, and sets the rest to minus infinity. There are `nr` times
/// as many rows as the mask has. A pick is a cell, or one of `n_blocks` lists of cells. It is dead if its
/// score is minus infinity. The `extra` cells are kept without a pick. What is out of range is skipped.
fn top_k_mask() -> Definition {
    let keys = [
        Key::cell("type", &FLOATS),
        Key::shape("ne"),
        Key::repeats("nr", 3),
        Key::size("k").typically(3_i64),
        Key::flag("score"),
        Key::int("blocks", 0..=4).typically(2_i64),
        Key::int("n_blocks", 1..=40).typically(4_i64),
        Key::int("extra", 0..=3),
    ];
    let rows_of = |c: &Case, length: usize| -> Shape {
        let ([r1, r2, r3], [_, n1, n2, n3]) = (c.sizes("nr"), c.shape("ne"));
        times([length, n1, n2, n3], [1, r1, r2, r3])
    };
    let choices = |c: &Case| if c.has("blocks") { c.size("n_blocks") } else { c.shape("ne")[0] };
    Definition::new("TOP_K_MASK", keys)
        .cost(move |c| {
            let lengths = [c.shape("ne")[0], c.size("k"), choices(c), c.size("extra")];
            let picked = elements(rows_of(c, c.size("k"))).saturating_mul(c.size("blocks"));
            let listed = choices(c).saturating_mul(c.size("blocks"));
            lengths
                .map(|length| elements(rows_of(c, length)))
                .into_iter()
                .fold(picked.max(listed), usize::max)
        })
        .inputs(&["mask", "picks", "score", "blocks", "extra"], move |c, draw| {
            let (cells, choices) = (c.shape("ne")[0], choices(c));
            let mut indices = |shape, count: usize| {
                draw.each(Type::I32, shape, |draw, _| draw.integer(-1..=count as i64) as f64)
            };
            let picks = indices(rows_of(c, c.size("k")), choices);
            let blocks = c.has("blocks").then(|| indices([c.size("blocks"), choices, 1, 1], cells));
            let extra = c.has("extra").then(|| indices(rows_of(c, c.size("extra")), cells));
            Inputs::new("mask", draw.each(c.ty("type"), c.shape("ne"), masked))
                .with("picks", picks)
                .with("score", c.has("score").then(|| draw.each(Type::F32, rows_of(c, choices), masked)))
                .with("blocks", blocks)
                .with("extra", extra)
        })
        .call(|_, g| {
            let [score, blocks, extra] = ["score", "blocks", "extra"].map(|operand| g.optional(operand));
            g.op("ggml_top_k_mask", args![g.input("mask"), g.input("picks"), score, blocks, extra])
        })
        .reference(move |c, x, _| {
            let (mask, choices) = (&x["mask"], choices(c) as f64);
            let shape = rows_of(c, mask.shape[0]);
            let mut values = vec![Approx::exact(f64::NEG_INFINITY); elements(shape)];
            for (kept, [_, i1, i2, i3]) in values.chunks_mut(shape[0]).zip(tabulate(rows_of(c, 1), |row| row))
            {
                let of_row = |operand| x.get(operand).map(|tensor| tensor.row(i1, i2, i3));
                let is_live = |pick: f64| {
                    (0.0..choices).contains(&pick)
                        && of_row("score").is_none_or(|score| score[pick as usize].is_finite())
                };
                let picked =
                    x["picks"].row(i1, i2, i3).iter().filter(|&&pick| is_live(pick)).flat_map(|pick| {
                        x.get("blocks")
                            .map_or(std::slice::from_ref(pick), |blocks| blocks.row(*pick as usize, 0, 0))
                    });
                for &cell in picked.chain(of_row("extra").unwrap_or_default()) {
                    if (0.0..shape[0] as f64).contains(&cell) {
                        kept[cell as usize] = Approx::exact(mask.tiled([cell as usize, i1, i2, i3]));
                    }
                }
            }
            Expected::within(mask.ty, shape, values)
        })
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{accepts, counting, evaluate, expected};

    fn takes(case: &str, output: &[f64]) -> bool {
        accepts(&expected(case, &[("a", &[-3., -1., -7., -1.])]), output)
    }

    #[test]
    fn ties_may_go_either_way_and_nothing_else_may() {
        let argmax = |index| takes("ARGMAX(ne=[4,1])", &[index]);
        assert_eq!([-1., 0., 1., 2., 3., 4.].map(argmax), [false, false, true, false, true, false]);

        let sort = |output: [f64; 4]| takes("ARGSORT(ne=[4,1,1,1],order=asc)", &output);
        assert!(sort([2., 0., 1., 3.]) && sort([2., 0., 3., 1.]));
        assert!(!sort([2., 0., 1., 1.]) && !sort([0., 2., 1., 3.]) && !sort([1., 3., 0., 2.]));
    }

    #[test]
    fn only_the_sorted_form_of_top_k_has_an_order() {
        let top = |op, output: [f64; 3]| takes(&format!("{op}(ne=[4,1,1,1],k=3)"), &output);
        assert!(top("TOP_K", [0., 3., 1.]) && !top("TOP_K", [2., 3., 1.]) && !top("TOP_K", [1., 1., 0.]));
        assert!(top("ggml_argsort_top_k", [3., 1., 0.]) && !top("ggml_argsort_top_k", [0., 3., 1.]));
    }

    #[test]
    fn worked_values() {
        assert_eq!(
            evaluate("COUNT_EQUAL(ne=[3,1,1,1])", &[("a", &[1., 2., 3.]), ("b", &[1., 3., 3.])]),
            [2.]
        );
        let out = f64::NEG_INFINITY;
        let operands = [
            ("mask", &counting(5)[..]),
            ("picks", &[0., 1., 2.]),
            ("score", &[out, 0.5]),
            ("blocks", &[0., 1., 3., 5.]),
            ("extra", &[2.]),
        ];
        let case = "TOP_K_MASK(ne=[5,1,1,1],k=3,score=1,blocks=2,n_blocks=2,extra=1)";
        assert_eq!(evaluate(case, &operands), [out, out, 3., 4., out]);
    }
}
