//! Ops that treat an element by its side of a matrix's diagonal.

use super::{MOVABLE, gathered, source};
use crate::args;
use crate::case::Case;
use crate::defect::Imitation;
use crate::numbers::{Approx, Shape};
use crate::op::{Definition, Expected, Key};
use crate::ops::extents::elements;
use crate::ops::types::FLOATS;

pub fn ops() -> Vec<Definition> {
    vec![diag(), tri(), diag_mask("DIAG_MASK_INF", f64::NEG_INFINITY), diag_mask("DIAG_MASK_ZERO", 0.0)]
}

/// `ne` is the side of each matrix, then two batch extents.
fn of_squares(name: &'static str) -> Definition {
    Definition::new(name, [Key::cell("type", &MOVABLE), Key::sizes("ne", 3)])
        .cost(|c| elements(squares(c)) / 4)
}

fn squares(case: &Case) -> Shape {
    let [side, n2, n3] = case.sizes("ne");
    [side, side, n2, n3]
}

fn diag() -> Definition {
    of_squares("DIAG")
        .inputs(&["a"], |c, draw| {
            let [side, n2, n3] = c.sizes("ne");
            source(c, draw, [side, 1, n2, n3])
        })
        .call(|_, g| g.op("ggml_diag", args![g.input("a")]))
        .reference(|c, x, _| {
            gathered(&x["a"], squares(c), |[i0, i1, i2, i3]| (i0 == i1).then_some([i0, 0, i2, i3]))
        })
        .share(1)
}

fn tri() -> Definition {
    let kind = |c: &Case| -> (&'static str, fn(&usize, &usize) -> bool) {
        match c.word("keep") {
            "lower" => ("GGML_TRI_TYPE_LOWER", usize::lt),
            "lower_diag" => ("GGML_TRI_TYPE_LOWER_DIAG", usize::le),
            "upper" => ("GGML_TRI_TYPE_UPPER", usize::gt),
            _ => ("GGML_TRI_TYPE_UPPER_DIAG", usize::ge),
        }
    };
    of_squares("TRI")
        .key(Key::one_of("keep", &["lower", "lower_diag", "upper", "upper_diag"]))
        .inputs(&["a"], |c, draw| source(c, draw, squares(c)))
        .call(move |c, g| g.op("ggml_tri", args![g.input("a"), kind(c).0]))
        .reference(move |c, x, _| {
            let keeps = kind(c).1;
            gathered(&x["a"], squares(c), |index| keeps(&index[0], &index[1]).then_some(index))
        })
}

/// Row `i` keeps its first `n_past + i + 1` elements.
fn diag_mask(name: &'static str, masked: f64) -> Definition {
    let constructor = format!("ggml_{}", name.to_lowercase());
    Definition::new(name, [Key::cell("type", &FLOATS), Key::shape("ne"), Key::int("n_past", 0..=70_000)])
        .has_inplace_form()
        .adjust(|c| c.set("n_past", c.size("n_past") % (c.shape("ne")[0] + 1)))
        .inputs(&["a"], |c, draw| source(c, draw, c.shape("ne")))
        .call(move |c, g| g.op(&constructor, args![g.input("a"), c.int("n_past")]))
        .reference(move |c, x, p| {
            let (a, n_past) = (&x["a"], c.size("n_past"));
            let masked = if p.imitates(Imitation::FiniteMask) { masked.max(f32::MIN.into()) } else { masked };
            Expected::each(a.ty, a.shape, |index| {
                Approx::exact(if index[0] > n_past + index[1] { masked } else { a.at(index) })
            })
        })
        .may_alias("a")
}

#[cfg(test)]
mod tests {
    use crate::ops::worked::{counting, evaluate};

    #[test]
    fn worked_values() {
        assert_eq!(evaluate("DIAG(ne=[2,2,1])", &[("a", &counting(4))]), [1., 0., 0., 2., 3., 0., 0., 4.]);
        assert_eq!(evaluate("TRI(ne=[2,1,1],keep=lower)", &[("a", &counting(4))]), [0., 0., 3., 0.]);
        assert_eq!(evaluate("TRI(ne=[2,1,1],keep=upper_diag)", &[("a", &counting(4))]), [1., 2., 0., 4.]);
        let masked = evaluate("DIAG_MASK_INF(ne=[3,2,1,1],n_past=1)", &[("a", &counting(6))]);
        assert_eq!(masked, [1., 2., f64::NEG_INFINITY, 4., 5., 6.]);
    }

    #[test]
    fn opposite_triangles_make_up_the_matrix_and_a_causal_mask_is_one() {
        let a = counting(32);
        let of = |case: &str| evaluate(case, &[("a", &a)]);
        let (lower, upper) = (of("TRI(ne=[4,2,1],keep=lower_diag)"), of("TRI(ne=[4,2,1],keep=upper)"));
        assert_eq!(lower.iter().zip(upper).map(|(lower, upper)| lower + upper).collect::<Vec<_>>(), a);
        assert_eq!(of("DIAG_MASK_ZERO(ne=[4,4,2,1])"), lower);
    }
}
