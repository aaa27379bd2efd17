//! Takes an output's elements out of the memory that it is a view of.

use std::borrow::Cow;

use ggml_harness_vocabulary::{Output, Verdict};

use super::{Deviation, Judgement};
use crate::case::Placement;
use crate::formats::{Codebooks, Type};
use crate::numbers::{Shape, Tensor};

/// An output's elements, or why it has none that could be right.
pub(crate) type Reading = Result<Tensor, Box<Judgement>>;

/// `before` is what the memory held at first, if the output may be only a part of it.
pub(crate) fn read(
    output: &Output,
    (ty, shape): (Type, Shape),
    before: Option<&[u8]>,
    codebooks: &Codebooks,
) -> Reading {
    let bytes = elements(output, (ty, shape), before, codebooks)?;
    Ok(Tensor::from_bytes(ty, shape, bytes.into_owned(), codebooks))
}

/// The bytes of the elements, in order.
pub(crate) fn elements<'a>(
    output: &'a Output,
    (ty, shape): (Type, Shape),
    before: Option<&[u8]>,
    codebooks: &Codebooks,
) -> Result<Cow<'a, [u8]>, Box<Judgement>> {
    if output.type_name != ty.name() || output.shape != shape {
        let message = format!("the output is {} {:?}, not {ty} {shape:?}", output.type_name, output.shape);
        // No element can be compared, but one that was left unwritten still shows.
        let as_given = (output.type_name == ty.name() && ty.is_float() && !output.shape.contains(&0))
            .then(|| read(output, (ty, output.shape), None, codebooks).ok());
        let non_finite =
            as_given.flatten().map_or(0, |got| got.values.iter().filter(|it| it.is_nan()).count());
        let deviation = Deviation { distance: 0.0, non_finite };
        return Err(Judgement { deviation, ..Judgement::new(Verdict::Wrong, message) }.into());
    }
    let placement = Placement {
        block_bytes: ty.block_bytes(),
        blocks: [shape[0] / ty.block_len(), shape[1], shape[2], shape[3]],
        strides: output.strides,
        offset: output.offset,
    };
    if placement.end() > output.memory.len() || before.is_some_and(|it| placement.end() > it.len()) {
        return Err(Judgement::new(Verdict::OutOfBounds, "the output's strides leave its memory").into());
    }
    let bytes = placement.gather(&output.memory);
    if let Some(before) = before.filter(|before| before.len() > bytes.len()) {
        let mut allowed = before.to_vec();
        placement.scatter(&bytes, &mut allowed);
        if let Some(byte) = allowed.iter().zip(&output.memory).position(|(allowed, got)| allowed != got) {
            let message =
                format!("byte {byte} of the destination's parent, in a gap of the view, was overwritten");
            return Err(Judgement::new(Verdict::OutOfBounds, message).into());
        }
    }
    Ok(bytes)
}
