//! A case with the key `gradient_of` asks for ggml's automatic gradient of one operand.
//!
//! Its reference differentiates the op's own reference numerically, so no op needs a second formula.

use std::sync::LazyLock;

use ggml_harness_vocabulary::GRADIENT;

use crate::args;
use crate::case::{Case, Layout};
use crate::formats::{Codebooks, Type};
use crate::generate::{Stream, probes};
use crate::numbers::{Approx, Precision, U};
use crate::op::{Computation, Draw, Expected, Inputs, Op};

pub(crate) const KEY: &str = "gradient_of";
/// The operand that holds the gradient of the output.
const UPSTREAM: &str = "upstream";
/// The reference runs twice for each element of the operand.
const MOST_COST: usize = 4096;
const MOST_DRAWN_COST: usize = 200;
/// Of an element's size. Truncation then costs about as much as the rounding of f64.
const STEP: f64 = 1.0 / (1 << 22) as f64;
/// A backward pass may lose what a difference of two forward passes does, whose step is this share of the element.
const FORWARD_STEP: f64 = 1.0 / 16.0;
const DRAWS_FOR_EACH_CASE: u64 = 200;

pub(crate) static COMPUTATION: LazyLock<Computation> = LazyLock::new(|| Computation {
    inputs: Box::new(|case, draw| (forward(case).inputs)(case, draw)),
    call: Box::new(|case, graph| {
        let output = (forward(case).call)(case, graph);
        graph.call(GRADIENT, args![output, graph.input(UPSTREAM), graph.input(case.word(KEY))])
    }),
    reference: Box::new(reference),
    fit: |_, _| (),
});

fn forward(case: &Case) -> &'static Computation {
    case.op.computation.as_ref().expect("only a lone op has the key")
}

/// The rule that every case with the key meets.
pub(crate) fn is_plain(case: &Case) -> bool {
    case.option(KEY).is_none()
        || case.cost() <= MOST_COST
            && !case.is_tiled()
            && !case.in_place()
            && case.option("alias").or(case.option("buffer")).is_none()
            && case.layouts().all(|(_, layout)| layout == Layout::DENSE)
}

/// Adds the gradient of the output to the op's own operands.
pub(crate) fn with_upstream(case: &Case, inputs: Inputs, draw: &mut Draw) -> Result<Inputs, String> {
    let output = (forward(case).reference)(case, &inputs, Precision::named("f32")?);
    let is_f32 = inputs.get(case.word(KEY)).is_some_and(|it| it.ty == Type::F32) && output.ty == Type::F32;
    if !is_f32 || output.values.is_empty() || output.outputs().count() > 1 {
        return Err(
            "`gradient_of` needs an f32 operand that the case has, and one f32 output with a formula"
                .to_owned(),
        );
    }
    Ok(inputs.with(UPSTREAM, draw.tensor(Type::F32, output.shape, "uniform")))
}

fn reference(case: &Case, inputs: &Inputs, precision: &Precision) -> Expected {
    let (name, outputs_of) =
        (case.word(KEY), |inputs: &Inputs| (forward(case).reference)(case, inputs, precision).values);
    let (operand, middle, mut moved) = (&inputs[name], outputs_of(inputs), inputs.clone());
    let element = |(position, x): (usize, &f64)| {
        let size = if *x == 0.0 { 1.0 } else { x.abs() };
        let [below, above] = [-STEP, STEP].map(|step| {
            let mut tensor = operand.clone();
            tensor.values[position] += step * size;
            moved.replace(name, tensor);
            outputs_of(&moved)
        });
        if below.len() != middle.len() || above.len() != middle.len() {
            return Approx::ANY;
        }
        let term = |(index, (y, upstream)): (usize, (&Approx, &f64))| {
            let [left, right] =
                [y.value - below[index].value, above[index].value - y.value].map(|rise| rise / (STEP * size));
            let slope = (left + right) / 2.0;
            // At a kink, either side's slope is right.
            let of_reference = (left - right).abs() + 4.0 * f64::EPSILON * y.value.abs() / (STEP * size);
            // Terms of a backward pass may cancel, as in the norm of one element, which nothing moves.
            let of_backend = if left != 0.0 || right != 0.0 || index == position {
                (y.error / size.min(1.0) + U * slope.abs()) / FORWARD_STEP
            } else {
                0.0
            };
            // A masked element is infinite whatever its operand is.
            y.value.is_finite().then(|| Approx::new(slope, of_reference + of_backend) * *upstream)
        };
        Approx::sum(middle.iter().zip(&inputs[UPSTREAM].values).enumerate().filter_map(term))
    };
    Expected::within(Type::F32, operand.shape, operand.values.iter().enumerate().map(element).collect())
}

/// Up to `count` small cases for each operand of the op that can have a gradient.
pub fn cases(op: &'static Op, seed: u64, count: usize) -> Vec<Case> {
    let is_float = |ty: Type| matches!(ty, Type::F32 | Type::I32);
    let is_fit = |probe: &Case| probe.types().all(is_float) && !probe.in_place() && probe.buffer().is_none();
    let cells = Vec::from_iter(probes(op).into_iter().filter(is_fit));
    if cells.is_empty() || op.position(KEY).is_none() {
        return Vec::new();
    }
    let (stream, codebooks) = (Stream::new(op, seed), Codebooks::default());
    let numbered = (0..DRAWS_FOR_EACH_CASE * count as u64).zip(cells.iter().cycle());
    let drawn = numbered.map(|(number, probe)| stream.draw(number, probe).plain());
    let small = Vec::from_iter(drawn.filter(|case| case.cost() <= MOST_DRAWN_COST).take(2 * count));
    let of_operand = |operand: &&'static str| {
        let cases = small.iter().map(|case| case.clone().and(KEY, *operand));
        let is_valid = |case: &Case| case.check().is_ok() && crate::Prepared::new(case, &codebooks).is_ok();
        Vec::from_iter(cases.filter(is_valid).take(count))
    };
    op.operands.iter().flat_map(of_operand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prepared;

    fn gradient(name: &str) -> (Inputs, Vec<Approx>) {
        let Ok(Prepared::Lone(lone)) = Prepared::new(&name.parse().unwrap(), &Codebooks::default()) else {
            panic!("{name} is no case")
        };
        (lone.node.inputs.clone(), lone.reference(Precision::named("f32").unwrap()).values)
    }

    #[test]
    fn the_gradient_of_a_square_is_twice_its_operand() {
        let (inputs, got) = gradient("SQR(ne=[7,1,1,1],gradient_of=a)");
        for ((x, upstream), got) in inputs["a"].values.iter().zip(&inputs[UPSTREAM].values).zip(got) {
            let want = 2.0 * x * upstream;
            assert!((got.value - want).abs() < 1e-8 * want.abs() && got.error < 1e-4, "{got:?} for {want}");
        }
    }

    #[test]
    fn a_repeated_operand_gathers_its_copies() {
        let (inputs, got) = gradient("ADD(broadcast=1,ne=[1,1,1,1],nr=[3,1,1,1],gradient_of=b)");
        assert!((got[0].value - inputs[UPSTREAM].values.iter().sum::<f64>()).abs() < 1e-6);
    }

    #[test]
    fn every_op_gives_only_cases_that_can_be_read_back() {
        let all = Vec::from_iter(crate::ops::all().iter().flat_map(|op| cases(op, 1, 1)));
        assert!(all.len() > 100 && all.iter().all(|case| case.to_string().parse::<Case>().unwrap() == *case));
    }
}
