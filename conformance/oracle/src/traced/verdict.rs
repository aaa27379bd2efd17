//! Judges a traced node on the operands that the program gave it.

use ggml_harness_vocabulary::Verdict;
use rayon::prelude::*;

use super::decoder::Decoded;
use super::pieces::Piece;
use super::region::{Held, boxed};
use crate::case::Case;
use crate::formats::{Codebooks, Type};
use crate::judge::{Deviation, Judge, Judgement, Node, Reading, bound_of, is_mask};
use crate::numbers::{Approx, Tensor};
use crate::op::{Expected, Inputs};
use crate::ops::products;

/// The f64 values, bounds and copies that a piece's reference holds for each element.
const BYTES_FOR_EACH_ELEMENT: usize = 48;
/// A node with more elements than this is saved only as the piece of it that failed.
const MOST_SAVED_ELEMENTS: usize = 1 << 22;

/// A node with all that was read of it.
pub struct TracedValues {
    pub node: Decoded,
    /// In the order of the node's operands.
    pub operands: Vec<Held>,
    pub output: Held,
}

pub struct NodeJudgement {
    /// Its mismatch is that of one piece, and holds the program's values.
    pub judgement: Judgement,
    pub wrong_elements: usize,
    /// The output has a NaN, or an infinity that is no mask's. With the operand that had one already, if any did.
    pub non_finite: Option<Option<&'static str>>,
    /// How far each element may be from its value, if that was asked for.
    pub bounds: Vec<f32>,
    failed_piece: usize,
}

struct PieceJudgement {
    judgement: Judgement,
    non_finite: Option<Option<&'static str>>,
    bounds: Vec<u8>,
}

/// Minus infinity is not, since masks are made of it.
fn is_spoilt(value: f64) -> bool {
    value.is_nan() || value == f64::INFINITY
}

/// The judge measures only the errors that it must explain, and a trace's report shows those of passes too.
fn measured(judgement: Judgement, got: &Reading, expected: &Expected) -> Judgement {
    match got {
        Ok(got) if judgement.verdict == Verdict::Pass => {
            Judgement { deviation: Deviation::of(got, expected), ..judgement }
        }
        _ => judgement,
    }
}

impl TracedValues {
    /// About the most memory that judging it takes.
    pub fn bytes_to_judge(node: &Decoded) -> usize {
        let pieces = node.pieces();
        pieces[0].elements(node) * BYTES_FOR_EACH_ELEMENT * pieces.len().min(rayon::current_num_threads())
    }

    /// Nothing if the reference gives an output of another type or size.
    pub fn judge(&self, judge: &Judge, wants_bounds: bool) -> Option<NodeJudgement> {
        let pieces = self.node.pieces();
        let judged = pieces.par_iter().map(|piece| self.judge_piece(piece, judge, wants_bounds));
        let judged: Vec<PieceJudgement> = judged.collect::<Option<_>>()?;

        let mut bounds =
            vec![0; if wants_bounds { 4 * self.node.shape.iter().product::<usize>() } else { 0 }];
        for (piece, it) in pieces.iter().zip(&judged).filter(|_| wants_bounds) {
            let (start, shape) = piece.part(None, self.node.shape);
            boxed(Type::F32, self.node.shape, start, shape).scatter(&it.bounds, &mut bounds);
        }
        let count = |verdict| judged.iter().filter(|it| it.judgement.verdict == verdict).count();
        // Pieces share the operands whose rounding loosens a bound, so most of them speak for all.
        let usual = if count(Verdict::Pass) > count(Verdict::Inconclusive) {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
        let gravity = |it: &Judgement| {
            // A piece that was excused has a message, and is not outvoted.
            let is_finding = it.verdict.is_finding();
            (is_finding, is_finding && !it.is_modelled(), !it.message.is_empty(), it.verdict == usual)
        };
        let (failed_piece, gravest) =
            judged.iter().enumerate().rev().max_by_key(|(_, it)| gravity(&it.judgement))?;
        let mismatches = judged.iter().filter_map(|it| it.judgement.mismatch.as_ref());
        let bound_used = judged.iter().map(|it| it.judgement.bound_used).fold(0.0, f64::max);
        let mut judgement = Judgement { bound_used, ..gravest.judgement.clone() };
        if judgement.verdict == Verdict::Pass {
            let passes = judged.iter().map(|it| &it.judgement).filter(|it| it.verdict == Verdict::Pass);
            judgement.deviation.distance = passes.map(|it| it.deviation.distance).fold(0.0, f64::max);
        }
        Some(NodeJudgement {
            judgement,
            wrong_elements: mismatches.map(|it| it.wrong_elements).sum(),
            non_finite: judged.iter().filter_map(|it| it.non_finite).max(),
            bounds: bounds.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes)).collect(),
            failed_piece,
        })
    }

    fn inputs(&self, piece: &Piece, codebooks: &Codebooks) -> (Case, Inputs) {
        let operands = self.node.operands.iter().zip(&self.operands);
        let inputs = operands.fold(Inputs::default(), |inputs, ((name, _), held)| {
            let (start, shape) = piece.part(Some(name), held.shape);
            inputs.with(name, held.part(start, shape, codebooks))
        });
        // An optimiser's keys are in a tensor.
        let mut case = piece.case.clone();
        let order = crate::ops::parameter_order(case.op.name).iter();
        for (key, value) in order.zip(inputs.get("parameters").map_or(&[][..], |it| &it.values)) {
            case.set(key, *value as f32);
        }
        (case, inputs)
    }

    /// The case and the operands that `replay` needs to compute the node again, or its piece that failed.
    pub fn to_replay(&self, judged: &NodeJudgement, codebooks: &Codebooks) -> Option<(Case, Inputs)> {
        self.operands.iter().all(|held| held.stand_in.is_none()).then_some(())?;
        let whole = Some(self.node.whole_piece()).filter(|it| it.elements(&self.node) <= MOST_SAVED_ELEMENTS);
        let piece = whole.unwrap_or_else(|| self.node.pieces().swap_remove(judged.failed_piece));
        let (case, inputs) = self.inputs(&piece, codebooks);
        Some((self.node.placed(case), inputs)).filter(|(case, _)| !case.is_tiled() && case.check().is_ok())
    }

    fn judge_piece(&self, piece: &Piece, judge: &Judge, wants_bounds: bool) -> Option<PieceJudgement> {
        let (case, inputs) = self.inputs(piece, judge.codebooks);
        let (start, shape) = piece.part(None, self.node.shape);
        let bytes = boxed(self.output.ty, self.node.shape, start, shape).gather(&self.output.bytes);
        let mut got = [Ok(Tensor::from_bytes(self.output.ty, shape, bytes.into_owned(), judge.codebooks))];

        let whole = self.node.placed(self.node.case.clone());
        let case = products::promising_random_signs(case, judge.precision);
        let mut node = Node::traced(case, inputs).piece_of(whole.clone());
        let mut proof = None;
        for (path, activations) in products::likely_paths(&node.case, &node.inputs, judge.precision) {
            if proof.is_none() {
                // The weights are lent, since they are large.
                let own = node.inputs.replace("b", activations);
                let mut on_path =
                    Node::traced(path, std::mem::take(&mut node.inputs)).piece_of(whole.clone());
                let (judgement, expected) = judge.node(&on_path, &got);
                proof =
                    Some(measured(judgement, &got[0], &expected)).filter(|it| it.verdict == Verdict::Pass);
                on_path.inputs.replace("b", own);
                node.inputs = on_path.inputs;
            }
        }
        let is_finite = got.iter().flatten().all(|got| got.values.iter().all(|value| value.is_finite()));
        if let Some(judgement) = proof.take_if(|_| is_finite && !wants_bounds) {
            return Some(PieceJudgement { judgement, non_finite: None, bounds: Vec::new() });
        }

        let expected = node.expected(judge.precision);
        let tensor = got[0].as_mut().ok()?;
        (expected.ty == tensor.ty && expected.shape.iter().product::<usize>() == tensor.values.len())
            .then_some(())?;
        tensor.shape = expected.shape;
        // Some of that op's snapshots are left as they were.
        let is_written = |want: &Approx| want.error.is_finite() || node.case.op.name != "GATED_DELTA_NET";
        let is_unforeseen = |(got, want): (&f64, &Approx)| {
            is_written(want) && (is_spoilt(*got) || got.is_infinite() && !is_mask(want.value))
        };
        let has_non_finite = !is_finite && tensor.values.iter().zip(&expected.values).any(is_unforeseen);
        let (judgement, expected) = judge.node(&node, &got);
        let mut judgement = proof.unwrap_or_else(|| measured(judgement, &got[0], &expected));

        // What a destination held before has no part in the result.
        let read = || node.inputs.iter().filter(|(name, _)| *name != "dst");
        let spoilt =
            || read().find(|(_, tensor)| tensor.values.iter().copied().any(is_spoilt)).map(|it| it.0);
        if judgement.verdict.is_finding() && !read().all(|(_, tensor)| Node::is_usable_in_a_trace(tensor)) {
            judgement = Judgement::new(
                Verdict::Inconclusive,
                "an operand has a NaN, or a value so large that nothing is promised",
            );
        }
        let bound =
            |index: usize| expected.values.get(index).map_or(0.0, |want| bound_of(expected.ty, *want) as f32);
        let count = if wants_bounds { shape.iter().product() } else { 0 };
        let bounds = (0..count).flat_map(|index| bound(index).to_ne_bytes()).collect();
        Some(PieceJudgement { judgement, non_finite: has_non_finite.then(spoilt), bounds })
    }
}
