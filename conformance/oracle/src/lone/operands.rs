//! Puts a lone node's operands into its program: repeated to their whole shape, and laid out with poisoned gaps.

use ggml_harness_vocabulary::{Program, Slot, Step, Tiling};

use crate::args;
use crate::case::{Case, Layout};
use crate::formats::{self, Type};
use crate::numbers::{Shape, Tensor};
use crate::op::Draw;

/// NaN in every float type and -1 in every integer type, so that reading a gap spoils the result.
const POISON: u8 = 0xFF;
/// Finite, so that an op applied to a destination's gap changes it.
const CANARY: u8 = 0x7B;
/// Of one operand with its gaps, unless it is as large without them. It lets an offset pass 32 bits.
const MOST_BYTES: usize = 5 << 30;

pub(super) fn tiling(ty: Type, tile: Shape, whole: Shape) -> Tiling {
    let [tile, whole] = [tile, whole].map(|[n0, n1, n2, n3]| [ty.row_bytes(n0), n1, n2, n3]);
    Tiling { tile, whole }
}

pub(super) fn owner(
    program: &mut Program,
    name: &'static str,
    (ty, [n0, n1, n2, n3]): (Type, Shape),
    bytes: Vec<u8>,
    tiling: Option<Tiling>,
) -> Slot {
    let slot = program.call("ggml_new_tensor_4d", args![ty, n0, n1, n2, n3]);
    program.push(Step::Data { slot, name, bytes, tiling });
    slot
}

/// `tile` is the operand as it was drawn.
pub(super) fn add(
    program: &mut Program,
    case: &Case,
    name: &'static str,
    tile: &Tensor,
    draw: &mut Draw,
) -> Result<Slot, String> {
    let (ty, layout, shape) = (tile.ty, case.layout(name), case.whole_shape(Some(name), tile.shape));
    let (order, repeats) = (layout.order.map(usize::from), tiling(ty, tile.shape, shape));
    let split = || format!("`{name}` is {ty}, and a block cannot be transposed");
    let (placement, size) = layout.place(ty, shape).ok_or_else(split)?;
    let most = MOST_BYTES.max(2 * repeats.whole.iter().product::<usize>());
    if size > most {
        return Err(format!("`{name}` takes {size} bytes with its gaps, and the limit is {most}"));
    }
    let is_written = case.op.written.contains(&name) || (case.in_place() && case.op.operands[0] == name);
    let laid_out = |dense: Vec<u8>, shape: Shape| match layout.place(ty, shape) {
        Some((placement, size)) if layout != Layout::DENSE => {
            let mut memory = vec![if is_written { CANARY } else { POISON }; size];
            placement.scatter(&dense, &mut memory);
            memory
        }
        _ => dense,
    };

    let chooses = case.repeating_axes().find(|(axis, _)| axis.chooser == Some(name));
    let is_whole_rows = order[0] == 0 && shape[0] == tile.shape[0] && layout.is_packed();
    let (bytes, tiling) = match chooses {
        Some((_, extent)) => {
            let ids = formats::decode(ty, &repeats.repeat(&tile.bytes), draw.codebooks);
            let ids: Vec<f64> =
                ids.into_iter().map(|id| a_repeat(id, case.size("period"), extent, draw)).collect();
            (laid_out(formats::encode(ty, &ids), shape), None)
        }
        None if shape == tile.shape => (laid_out(tile.bytes.clone(), shape), None),
        None if is_whole_rows => {
            let [tile_in_memory, whole] = [repeats.tile, repeats.whole].map(|it| order.map(|d| it[d]));
            (laid_out(tile.bytes.clone(), tile.shape), Some(Tiling { tile: tile_in_memory, whole }))
        }
        None => (laid_out(repeats.repeat(&tile.bytes), shape), None),
    };
    if layout == Layout::DENSE {
        return Ok(owner(program, name, (ty, shape), bytes, tiling));
    }
    let parent =
        owner(program, name, (ty, [size / ty.block_bytes() * ty.block_len(), 1, 1, 1]), bytes, tiling);
    let [n0, n1, n2, n3] = order.map(|dimension| shape[dimension]);
    let [_, nb1, nb2, nb3] = order.map(|dimension| placement.strides[dimension]);
    let view = program.call("ggml_view_4d", args![parent, n0, n1, n2, n3, nb1, nb2, nb3, placement.offset]);
    Ok(match order {
        [0, 1, 2, 3] => view,
        [d0, d1, d2, d3] => program.call("ggml_permute", args![view, d0, d1, d2, d3]),
    })
}

/// A place with the same data as `id`. A third are the last such place, which a narrow index cannot reach.
fn a_repeat(id: f64, period: usize, extent: usize, draw: &mut Draw) -> f64 {
    if id < 0.0 {
        return id;
    }
    let repeats = (extent - id as usize).div_ceil(period);
    id + (period * if draw.one_in(3) { repeats - 1 } else { draw.below(repeats) }) as f64
}
