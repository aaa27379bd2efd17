//! Holds a result to another result, where the reference cannot see it: a fused run of nodes against the
//! same nodes computed one by one, and an unknown op against ggml's CPU backend.

use ggml_harness_vocabulary::{TracedNode, Verdict};

use super::region::Held;
use crate::formats::{self, Codebooks, Type};
use crate::judge::{Judgement, compare};
use crate::numbers::{Approx, Tensor};
use crate::op::{Draw, Expected};

/// Two right answers may lie at opposite ends of a bound.
const ENDS: f64 = 2.0;
/// Random nudges partly cancel in an op that mixes elements.
const MARGIN: f64 = 2.0;
/// What a node may differ by from the CPU's, as a share of each element plus the root mean square. The first
/// allows for f16 in an op that maps each element on its own, and the second for f16 sums.
const HOST_TOLERANCES: [f64; 2] = [1.0 / 512.0, 1.0 / 16.0];

/// The bytes of `output` with each element at one end of its bound. Rounds come in pairs that move each
/// element both ways, so one of them reverses any close call. Nothing unless it is a float.
pub fn nudged(output: &Held, bounds: &[f32], round: usize, node: usize) -> Option<Vec<u8>> {
    let none = Codebooks::default();
    output.ty.is_float().then_some(())?;
    let mut draw = Draw::new(((node << 8) + round / 2) as u64, &none);
    let nudge = |(value, bound): (f64, &f32)| match (bound.is_finite(), draw.below(2) == round % 2) {
        (false, _) if value.is_finite() => f64::NAN,
        (false, _) => value,
        (true, is_up) => value + ENDS * f64::from(if is_up { *bound } else { -bound }),
    };
    Some(formats::encode(
        output.ty,
        &output.values(&none).into_iter().zip(bounds).map(nudge).collect::<Vec<_>>(),
    ))
}

/// `stepped` is one result of nodes that were each judged right, and `nudged` the same result when each
/// node's output is moved within its bound. A fused kernel may be as far off as those are.
pub fn fused_judgement(fused: &Held, stepped: &Held, nudged: &[&Held], codebooks: &Codebooks) -> Judgement {
    let (ty, values) = (stepped.ty, stepped.values(codebooks));
    let mut moves = vec![0.0_f64; values.len()];
    for other in nudged {
        for ((most, value), other) in moves.iter_mut().zip(&values).zip(other.values(codebooks)) {
            let distance = if other == *value { 0.0 } else { (other - value).abs() };
            *most = if distance.is_nan() { f64::INFINITY } else { most.max(distance) };
        }
    }
    let steps = ty.is_quantized().then(|| formats::quantisation_tolerance(ty, &values));
    let mut wanted = Vec::with_capacity(values.len());
    for (values, moves) in values.chunks(stepped.shape[0]).zip(moves.chunks(stepped.shape[0])) {
        let finite = || moves.iter().filter(|it| it.is_finite());
        // An element whose nudges all cancelled by chance takes its row's mean.
        let mean = finite().sum::<f64>() / moves.len() as f64;
        for (&value, &moved) in values.iter().zip(moves) {
            let stored = match &steps {
                Some(steps) => ENDS * steps[wanted.len()],
                None if ty.is_float() && value.is_finite() => {
                    ENDS * ty.unit_roundoff() * value.abs().max(ty.min_normal())
                }
                None => 0.0,
            };
            // Indices that a nudge has moved were a close call.
            let is_open =
                value.is_nan() || moved.is_infinite() || !ty.is_float() && steps.is_none() && mean > 0.0;
            wanted.push(if is_open {
                Approx::ANY
            } else {
                Approx::new(value, MARGIN * moved.max(mean) + stored)
            });
        }
    }
    let got = Tensor::from_bytes(ty, fused.shape, fused.bytes.clone(), codebooks);
    compare(&got, &Expected::within(ty, stepped.shape, wanted))
}

/// The verdict on a node that has no reference, and what each element was allowed.
pub fn agrees_with_host(
    node: &TracedNode,
    got: &Held,
    host: &Held,
    codebooks: &Codebooks,
) -> (Judgement, Vec<f32>) {
    let is_stored_whole = got.stand_in.is_none() && !got.ty.is_quantized();
    let maps = is_stored_whole && node.operands().all(|operand| operand.shape == node.output.shape);
    let share = if got.ty.is_float() || !is_stored_whole { HOST_TOLERANCES[usize::from(!maps)] } else { 0.0 };
    let values = host.values(codebooks);
    let finite = values.iter().filter(|value| value.is_finite());
    let usual = (finite.map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt();
    let stored = if got.ty.is_float() { ENDS * got.ty.unit_roundoff() } else { 0.0 };
    let allowed = |value: f64| match value {
        _ if value.is_nan() => Approx::ANY,
        _ if value.is_infinite() => Approx::exact(value),
        _ => Approx::new(value, share * (value.abs() + usual) + stored * value.abs()),
    };
    let wanted: Vec<Approx> = values.into_iter().map(allowed).collect();
    let bounds = wanted.iter().map(|it| it.error as f32).collect();
    let got = Tensor::from_values(Type::F64, got.shape, &got.values(codebooks));
    let judgement = compare(&got, &Expected::within(Type::F64, got.shape, wanted));
    let verdict = if judgement.verdict.is_right() { Verdict::AgreesWithCpu } else { Verdict::DiffersFromCpu };
    (Judgement { verdict, ..judgement }, bounds)
}
