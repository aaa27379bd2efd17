//! A stage that adds or multiplies by an operand, in each form that a fusion must take or leave.

use super::super::types::{FLOATS, exactly};
use super::chain::{Chain, Joint, stored};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Shape, tabulate, times};
use crate::op::{Expected, Key};

/// How the operand is broadcast, then two forms that leave it out of the product: `itself` uses the
/// intermediate result twice, and `apart` puts the op right after it without reading it.
const FORMS: [&str; 10] =
    ["same", "row", "planes", "batches", "tiled", "split", "column", "scalars", "itself", "apart"];

#[derive(Clone, Copy)]
pub struct Binary {
    function: &'static str,
    operation: fn(Approx, Approx) -> Approx,
    operand: &'static str,
    usual_form: &'static str,
    is_last: bool,
    is_typed: bool,
}

/// `usual_form` is the one that models have. Only there may it be `input`, the chain's own operand `a`.
pub fn add(operand: &'static str, usual_form: &'static str) -> Binary {
    Binary {
        function: "ggml_add",
        operation: |a, b| a + b,
        operand,
        usual_form,
        is_last: false,
        is_typed: false,
    }
}

pub fn mul(operand: &'static str, usual_form: &'static str) -> Binary {
    Binary { function: "ggml_mul", operation: |a, b| a * b, ..add(operand, usual_form) }
}

fn largest_part(extent: usize) -> usize {
    (2..=extent).find(|parts| extent.is_multiple_of(*parts)).map_or(1, |parts| extent / parts)
}

impl Binary {
    /// With nothing after it, a swapped operand may be the larger one.
    pub fn last(self) -> Self {
        Self { is_last: true, ..self }
    }

    /// The last stage, with a cell for each type and side of the operand.
    pub fn in_every_type(self) -> Self {
        Self { is_typed: true, ..self.last() }
    }

    fn key(self, prefix: &str) -> String {
        format!("{prefix}_{}", self.operand)
    }

    fn is_swapped(self, case: &Case) -> bool {
        case.flag(&self.key("swap"))
    }

    /// A swapped operand cannot be the smaller one.
    fn form(self, case: &Case) -> &'static str {
        match case.word(&self.key("form")) {
            form if form == "input" || !self.is_swapped(case) => form,
            "tiled" | "split" if self.is_last => "longer",
            "planes" | "batches" if self.is_last => "taller",
            _ => "same",
        }
    }

    fn ty(self, case: &Case, of_flow: Type) -> Type {
        if self.is_typed { case.ty(&self.key("type")) } else { of_flow }
    }

    fn shape(self, case: &Case, flow @ [n0, n1, n2, n3]: Shape) -> Shape {
        match self.form(case) {
            "row" => [n0, 1, 1, 1],
            "planes" => [n0, 1, n2, 1],
            "batches" => [n0, n1, 1, n3],
            "tiled" => [n0, largest_part(n1), largest_part(n2), largest_part(n3)],
            "split" => [largest_part(n0), n1, n2, n3],
            "column" => [1, n1, 1, 1],
            "scalars" => [1, n1, n2, n3],
            "longer" => times(flow, [2, 1, 1, 1]),
            "taller" => times(flow, [1, 2, 1, 1]),
            _ => flow,
        }
    }

    fn keys(self) -> Vec<Key> {
        let forms = [&FORMS[..], &[self.usual_form; 8]].concat();
        let form = Key::one_of(&self.key("form"), &forms).typically(self.usual_form);
        if self.is_typed {
            vec![Key::cell(&self.key("type"), &FLOATS), form, Key::cell(&self.key("swap"), &[false, true])]
        } else {
            vec![form, Key::one_of(&self.key("swap"), &[false, false, false, false, true]).quiet()]
        }
    }

    /// Layouts are probed with the operand on the right, unless its side is a cell.
    fn has_probed_layout(self, case: &Case) -> bool {
        let is_on_the_left = self.form(case) == "apart" || (self.is_swapped(case) && !self.is_typed);
        !is_on_the_left || case.layout(self.operand).order[0] == 0
    }

    fn reference(self, case: &Case, operand: Expected, flow: Expected) -> Expected {
        let combine = |left: &Expected, right: &Expected, operation: fn(Approx, Approx) -> Approx| {
            let ([n0, n1, n2, n3], mut terms) = (right.shape, left.values.iter());
            let values = tabulate(left.shape, |[i0, i1, i2, i3]| {
                let other = right.values[i0 % n0 + n0 * (i1 % n1 + n1 * (i2 % n2 + n2 * (i3 % n3)))];
                operation(*terms.next().expect("one term for each index"), other)
            });
            Expected::within(left.ty, left.shape, values)
        };
        match self.form(case) {
            "itself" => combine(&flow, &flow, self.operation),
            "apart" => combine(&flow, &stored(combine(&operand, &operand, self.operation)), |a, b| a + b),
            _ if self.is_swapped(case) => combine(&operand, &flow, self.operation),
            _ => combine(&flow, &operand, self.operation),
        }
    }

    fn source(self, case: &Case) -> &'static str {
        if self.form(case) == "input" { "a" } else { self.operand }
    }
}

impl Chain {
    pub fn binary(self, stage: Binary) -> Self {
        let (flow, name) = (self.flow, stage.operand);
        let own = move |c: &Case| (stage.ty(c, flow(c).0), stage.shape(c, flow(c).1));
        let output = move |c: &Case| if stage.is_swapped(c) { own(c) } else { flow(c) };
        self.with(|mut op| {
            op = stage.keys().into_iter().fold(op, |op, key| op.key(key));
            // Only in the last stage does the side change the operand's shape.
            op = op.sweeps([stage.key("form")].into_iter().chain(stage.is_last.then(|| stage.key("swap"))));
            op = op.require("an operand on the left has whole rows", move |c| stage.has_probed_layout(c));
            op = op.require("with a `period`, an operand has each extent of the other, or 1", move |c| {
                !c.is_tiled() || !matches!(stage.form(c), "tiled" | "split" | "longer" | "taller")
            });
            if !stage.is_last {
                return op;
            }
            op.op.aliases.retain(|rule| rule.text == "a");
            if op.op.aliases.pop().is_some() {
                op = op.may_alias_if("a", move |c| output(c) == flow(c));
            }
            // The output fits in this operand only in some forms.
            op.may_alias_if(name, move |c| output(c) == own(c)).sweeps([stage.key("form"), "alias".into()])
        })
        .draws(&[name], move |c, draw, inputs| inputs.with(name, draw.tensor(own(c).0, own(c).1, "uniform")))
        .stage(
            move |c, g, joint: Joint| {
                let operand = g.input(stage.source(c));
                match stage.form(c) {
                    "itself" => joint.call(g, stage.function, args![joint.slot]),
                    "apart" => {
                        let aside = g.call(stage.function, args![operand, operand]);
                        joint.call(g, "ggml_add", args![aside])
                    }
                    _ if stage.is_swapped(c) => g.call(stage.function, args![operand, joint.slot]),
                    _ => joint.call(g, stage.function, args![operand]),
                }
            },
            move |c, x, _, flow| {
                let operand = &x[stage.source(c)];
                stage.reference(
                    c,
                    Expected::within(operand.ty, operand.shape, exactly(&operand.values)),
                    flow,
                )
            },
        )
    }
}
