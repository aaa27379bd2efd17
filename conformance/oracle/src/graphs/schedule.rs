//! Which batches a case computes, one after another, on the same backends.

use std::ops::Range;

use crate::case::Case;

/// Single tokens that follow the prompt in `drive=decode`.
const DECODE_STEPS: usize = 3;

/// A backend that captures graphs runs one plainly, captures it the second time, and replays it the third.
const PASSES_TO_REPLAY: usize = 3;

/// One run through a text. Runs of the same text share no cache, and should give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sequence {
    pub stream: usize,
    pub text: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Whole,
    /// With fewer nodes.
    Short,
    /// With the same nodes, but other edges.
    Rewired,
    /// With other parameters.
    Retuned,
    /// With other weights of the same shapes, which lie elsewhere.
    Moved,
}

#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub sequences: Vec<Sequence>,
    /// Of each sequence.
    pub positions: Range<usize>,
    pub form: Form,
}

impl Batch {
    /// Each sequence's positions in turn.
    pub fn tokens(&self) -> impl Iterator<Item = (Sequence, usize)> + '_ {
        self.sequences
            .iter()
            .flat_map(|&sequence| self.positions.clone().map(move |position| (sequence, position)))
    }

    pub fn count(&self) -> usize {
        self.sequences.len() * self.positions.len()
    }
}

pub(super) fn batches(case: &Case) -> Vec<Batch> {
    let count = case.size("tokens");
    let alone =
        |stream, positions, form| Batch { sequences: vec![Sequence { stream, text: 0 }], positions, form };
    let first = alone(0, 0..count, Form::Whole);
    match case.word("drive") {
        "decode" => {
            let prompt = count.saturating_sub(DECODE_STEPS).max(1);
            let steps = (prompt..count).map(|position| alone(1, position..position + 1, Form::Whole));
            [first, alone(1, 0..prompt, Form::Whole)].into_iter().chain(steps).collect()
        }
        "batch" => {
            let sequences = vec![Sequence { stream: 1, text: 1 }, Sequence { stream: 2, text: 0 }];
            vec![first.clone(), Batch { sequences, ..first }]
        }
        "resize" => vec![
            alone(1, 0..1, Form::Whole),
            first,
            alone(2, 0..count.div_ceil(2), Form::Short),
            alone(3, 0..count + 1, Form::Whole),
        ],
        "rewire" => vec![first, alone(1, 0..count, Form::Rewired)],
        _ => {
            let changed = match case.word("change") {
                "parameter" => alone(1, 0..count, Form::Retuned),
                "shape" => alone(1, 0..if count > 1 { count - 1 } else { 2 }, Form::Whole),
                "address" => alone(1, 0..count, Form::Moved),
                "nodes" => alone(1, 0..count, Form::Short),
                _ => return vec![first],
            };
            [first, changed]
                .into_iter()
                .flat_map(|batch| std::iter::repeat_n(batch, PASSES_TO_REPLAY))
                .collect()
        }
    }
}
