//! Families with sparse weights, which keep each sum short however long the rows are. Each index is a
//! term in the sums of some row, and where the rows are too few, the seed chooses among further retests.

use super::data::{PILOT, filled_blocks, sign, stored};
use crate::case::Case;
use crate::formats::{Style, Type, random_blocks};
use crate::numbers::{Shape, Tensor, tabulate};
use crate::op::Draw;
use crate::ops::types::{of_small_integers, small_integers};

pub(super) const FAMILIES: [&str; 2] = ["spread", "few_blocks"];
/// An f16 holds every whole number up to this.
const MOST_STEPS: usize = 2048;
/// Among so few terms, one that is missing stands out from the rounding of an f16 sum.
const MOST_TERMS: usize = 32;
/// For each choice that retests make. Past that, some indices are left out.
const MOST_PARTS: usize = 8;

/// Things fall into `count` classes, of which each of `rows` rows takes one.
#[derive(Clone, Copy)]
struct Classes {
    count: usize,
    rows: usize,
}

impl Classes {
    fn retests(self) -> usize {
        self.count.div_ceil(self.rows).min(MOST_PARTS)
    }

    fn takes(self, retest: usize, row: usize, thing: usize) -> bool {
        thing % self.count == (row + retest % self.retests() * self.rows) % self.count
    }
}

/// Of the indices, among the rows of weights. The count is odd, so that a row has terms in every lane.
fn spread_classes(k: usize, m: usize, largest: i8) -> Classes {
    Classes { count: k.div_ceil(MOST_STEPS / largest as usize) | 1, rows: m }
}

/// Of the blocks among the rows of weights, and of the places in a block among the rows of activations.
fn block_classes(ty: Type, k: usize, m: usize, n: usize) -> [Classes; 2] {
    let blocks = k / ty.block_len();
    let count = m.min(blocks).max(blocks.div_ceil(MOST_TERMS));
    let places = ty.block_len().div_ceil(MOST_TERMS / blocks.div_ceil(count));
    [Classes { count, rows: m }, Classes { count: places, rows: n }]
}

/// `spread` uses every index, and `few_blocks` every scale and offset.
pub(super) fn retests(case: &Case) -> Vec<Case> {
    let (tile, ty) = (case.tile(), case.ty("type_a"));
    let [k, m, n] = ["k", "m", "n"].map(|key| tile.size(key));
    let [blocks, places] = block_classes(ty, k, m, n).map(Classes::retests);
    let counts = match small_integers(ty) {
        // The pilots face zeros, so a second round has them in other places.
        Some([_, largest]) if ty.is_quantized() => [2 * spread_classes(k, m, largest).retests(), blocks],
        Some([_, largest]) => [spread_classes(k, m, largest).retests(), 0],
        None => [blocks * places, blocks],
    };
    let seeds = FAMILIES
        .into_iter()
        .zip(counts)
        .flat_map(|(family, count)| (0..count).map(move |seed| (family, seed)));
    seeds.map(|(family, seed)| case.clone().and("data", family).and("seed", seed)).collect()
}

/// For a convolution whose sums have `k` terms.
pub(super) fn filter_retests(case: &Case, k: usize) -> Vec<Case> {
    let seeds = 0..spread_classes(k, case.tile().size("oc"), 1).retests();
    seeds.map(|seed| case.clone().and("data", "spread").and("seed", seed)).collect()
}

/// `spread` for a convolution, whose output channels are the rows of weights.
pub(super) fn filter_operands(
    case: &Case,
    draw: &mut Draw,
    a: (Type, Shape),
    b: (Type, Shape),
) -> [Tensor; 2] {
    let rows = case.size("oc");
    let as_matrix = [a.1.iter().product::<usize>() / rows, rows, 1, 1];
    let (mut filter, input) = spread(case, draw, [-1, 1], (a.0, as_matrix), b.1);
    filter.shape = a.1;
    [filter, stored(draw, b, &input)]
}

/// A type that cannot hold a lone zero has few blocks in both families, and a float has `spread` in both.
pub(super) fn operands(case: &Case, draw: &mut Draw, a: (Type, Shape), b: (Type, Shape)) -> [Tensor; 2] {
    let codes = small_integers(a.0).filter(|_| case.word("data") == "spread" || !a.0.is_quantized());
    let (weights, activations) = match codes {
        Some(codes) => spread(case, draw, codes, a, b.1),
        None => few_blocks(case, draw, a, b.1),
    };
    [weights, stored(draw, b, &activations)]
}

fn spread(
    case: &Case,
    draw: &mut Draw,
    codes: [i8; 2],
    (ty, a): (Type, Shape),
    b: Shape,
) -> (Tensor, Vec<f64>) {
    let (classes, retest) = (spread_classes(a[0], a[1], codes[1]), case.size("seed"));
    let shift = retest / classes.retests() % 2 * 16;
    let is_pilot = |i: usize| ty.is_quantized() && i % 32 == (i / 32 * 5 + shift) % 32;
    let weights = tabulate(a, |[i, row, ..]| match classes.takes(retest, row, i) && !is_pilot(i) {
        true => codes[draw.below(2)],
        false => 0,
    });
    let weights = of_small_integers(ty, a, &weights);
    (weights, tabulate(b, |[i, ..]| sign(draw) * if is_pilot(i) { PILOT } else { 1.0 }))
}

fn few_blocks(case: &Case, draw: &mut Draw, (ty, a): (Type, Shape), b: Shape) -> (Tensor, Vec<f64>) {
    let ([blocks, places], retest) = (block_classes(ty, a[0], a[1], case.size("n")), case.size("seed"));
    let mut bytes = match case.word("data") {
        // The first code of every type gives weights of one size, so that no term is too small to miss.
        "spread" => filled_blocks(draw, ty, a, &[0]),
        _ => random_blocks(ty, a.iter().product(), Style::Lattice, &mut draw.rng),
    };
    for (row, bytes) in bytes.chunks_mut(ty.row_bytes(a[0])).enumerate() {
        let all = bytes.chunks_mut(ty.block_bytes()).enumerate();
        all.filter(|(block, _)| !blocks.takes(retest, row % a[1], *block))
            .for_each(|(_, bytes)| bytes.fill(0));
    }
    let weights = Tensor::from_bytes(ty, a, bytes, draw.codebooks);
    // All activations are the largest 8-bit code, and are small enough to keep the sums within f16.
    let size = libm::ldexp(PILOT, -libm::frexp(weights.magnitudes().fold(1.0, f64::max)).1);
    // MUL_MAT has its tokens in dimension 1, and MUL_MAT_ID in dimension 2.
    let tokens = if case.get("experts").is_some() { 2 } else { 1 };
    let activations = tabulate(b, |index @ [i, ..]| {
        let is_used =
            places.takes(retest / blocks.retests(), index[tokens], i % ty.block_len() + i / ty.block_len());
        if is_used { sign(draw) * size } else { 0.0 }
    });
    (weights, activations)
}
