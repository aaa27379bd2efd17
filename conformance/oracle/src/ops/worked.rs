//! For tests: what a definition's reference gives for chosen inputs.

use ggml_harness_vocabulary::Verdict;

use crate::case::Case;
use crate::formats::Codebooks;
use crate::judge::compare;
use crate::numbers::{Precision, Tensor};
use crate::op::{Draw, Expected, Inputs};

/// The case's own inputs, with the values of the `given` operands replaced.
pub fn inputs(case: &str, given: &[(&str, &[f64])]) -> Inputs {
    let case: Case = case.parse().unwrap();
    let drawn = (case.op.computation.as_ref().unwrap().inputs)(
        &case,
        &mut Draw::new(case.int("seed") as u64, &Codebooks::default()),
    );
    assert!(given.iter().all(|(name, _)| drawn.get(name).is_some()), "{case} lacks a given operand");
    drawn.iter().fold(Inputs::default(), |inputs, (name, tensor)| {
        let values = given.iter().find(|(other, _)| *other == name).map(|(_, values)| values);
        inputs.with(
            name,
            values.map_or(tensor.clone(), |values| Tensor::from_values(tensor.ty, tensor.shape, values)),
        )
    })
}

pub fn expected(case: &str, given: &[(&str, &[f64])]) -> Expected {
    let parsed: Case = case.parse().unwrap();
    (parsed.op.computation.as_ref().unwrap().reference)(
        &parsed,
        &inputs(case, given),
        Precision::named("cpu").unwrap(),
    )
}

/// The true values of every output, in order.
pub fn evaluate(case: &str, given: &[(&str, &[f64])]) -> Vec<f64> {
    expected(case, given).outputs().flat_map(|output| &output.values).map(|element| element.value).collect()
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    let is_close = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance);
    assert!(got.len() == want.len() && is_close, "got {got:?}, not {want:?}");
}

pub fn accepts(expected: &Expected, output: &[f64]) -> bool {
    compare(&Tensor::from_values(expected.ty, expected.shape, output), expected).verdict == Verdict::Pass
}

/// 1, 2, 3 and so on.
pub fn counting(count: usize) -> Vec<f64> {
    (1..=count).map(|number| number as f64).collect()
}

/// Small whole numbers of both signs, in no order.
pub fn scattered(count: usize) -> Vec<f64> {
    (0..count).map(|position| (position * position * 7 % 23) as f64 - 11.0).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
