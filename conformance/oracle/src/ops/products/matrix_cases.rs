//! The keys, cells and sizes that MUL_MAT and MUL_MAT_ID share.

use ggml_harness_vocabulary::Slot;

use super::arithmetic::{Arithmetic, Hints};
use super::steering::Dice;
use super::{data, sparse};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::Precision;
use crate::op::{Graph, Key};
use crate::ops::types::every_type;

/// Weights that stand for the rest beside an unusual type of activations, which shared code handles.
const SAMPLED: [Type; 7] =
    [Type::Q4_0, Type::Q4_1, Type::Q8_0, Type::Q4K, Type::Q6K, Type::IQ4NL, Type::IQ2XXS];

pub(super) fn leading_keys() -> [Key; 4] {
    [
        Key::cell("type_a", &every_type()),
        Key::cell("type_b", &[Type::F32, Type::F16, Type::BF16, Type::Q8_0, Type::Q8_1, Type::Q8K]),
        Key::size("k").blocks_of(&["type_a", "type_b"]).typically(48_i64),
        Key::size("m").typically(12_i64),
    ]
}

/// Most cases have no hint. `set_prec` asks for f32 through `ggml_mul_mat_set_prec`.
pub(super) fn hint_keys(has_set_prec: bool) -> [Key; 2] {
    let mut acc = [&["default"; 8][..], &["f32", "f32", "bf16", "f16"]].concat();
    acc.extend(has_set_prec.then_some("set_prec"));
    let src = [&["default"; 45][..], &["f32", "bf16", "f16", "q8", "q4"]].concat();
    [Key::one_of("acc", &acc).quiet(), Key::one_of("src", &src).quiet()]
}

fn hints(case: &Case) -> Hints {
    Hints { acc: case.word("acc"), src: case.word("src") }
}

pub(super) fn with_hints(case: &Case, graph: &mut Graph, result: Slot) -> Slot {
    let constant = |hint| match hint {
        "bf16" => "GGML_PREC_BF16",
        "f16" => "GGML_PREC_F16",
        "q8" => "GGML_PREC_Q8",
        "q4" => "GGML_PREC_Q4",
        _ => "GGML_PREC_F32",
    };
    let Hints { acc, src } = hints(case);
    if acc != "default" {
        let function = if acc == "set_prec" { "ggml_mul_mat_set_prec" } else { "ggml_prec_set_acc" };
        graph.call(function, args![result, constant(acc)]);
    }
    if src != "default" {
        graph.call("ggml_prec_set_src", args![result, constant(src), 1_i64]);
    }
    result
}

/// Every type of weights meets f32, and with `all_meet_f16` every usual one meets f16 too.
pub(super) fn is_cell(case: &Case, all_meet_f16: bool) -> bool {
    let (a, b) = (case.ty("type_a"), case.ty("type_b"));
    let is_float = a.is_float() && a != Type::F64;
    let is_usual = is_float || a.is_quantized();
    let eight_bit = match a.block_len() {
        256 => Type::Q8K,
        _ if a.has_offset() => Type::Q8_1,
        _ => Type::Q8_0,
    };
    match b {
        _ if case.has("buffer") => b == Type::F32 && is_usual,
        Type::F32 => true,
        Type::F16 if all_meet_f16 => is_usual,
        Type::F16 | Type::BF16 => is_float || a == Type::Q4_0,
        _ => b == eight_bit && SAMPLED.contains(&a),
    }
}

/// Float and repacked weights have a kernel for each shape of tile.
pub(super) fn has_many_paths(case: &Case) -> bool {
    !case.ty("type_a").is_quantized() || case.has("buffer")
}

pub(super) fn cost(inputs: usize, outputs: usize, k: usize) -> usize {
    inputs / 3 + outputs / 2 + outputs * k / 256
}

/// Kernels switch on `k`, `m` and `n` at once, which independent draws would rarely line up.
/// Gives the number of rows of activations, unless the case stays as it was drawn.
pub(super) fn choose_extents(case: &mut Case, dice: &mut Dice) -> Option<usize> {
    let style = dice.style;
    let (m, n) = match style {
        0..=3 => return None,
        // One token, then a few.
        4 | 5 => (dice.tiled(1, 140), 1),
        6..=9 => (dice.tiled(1, 70), dice.within(2, 9)),
        // A prompt, then one that passes a tile of 256 on one side.
        10..=13 => (dice.tiled(4, 70), dice.within(8, 40)),
        14 if dice.one_in(2) => (dice.tiled(250, 330), dice.within(8, 20)),
        14 => (dice.tiled(4, 20), dice.within(250, 300)),
        _ => (dice.tiled(30, 140), dice.within(30, 135)),
    };
    let block = case.ty("type_a").block_len().max(case.ty("type_b").block_len());
    let is_long = style < 10 && dice.one_in(6);
    let k = match block {
        1 if dice.one_in(3) => dice.within(1, 140),
        1 => dice.within(1, if is_long { 70 } else { 9 }) * [8, 16, 32][dice.within(0, 2)],
        256 => block * dice.within(1, if is_long { 9 } else { 3 }),
        _ => block * dice.within(1, if is_long { 35 } else { 9 } * 32 / block + 1),
    };
    case.set("k", k);
    case.set("m", m);
    Some(n)
}

/// Repacking interleaves rows, so it declines most other counts. A few of those are still tried.
pub(super) fn suit_buffer(case: &mut Case, dice: &mut Dice) {
    let rows = match case.word("buffer") {
        "none" => 1,
        _ if dice.one_in(8) => [1, 4][dice.within(0, 1)],
        "CPU_REPACK" if !dice.is_probe() => 8,
        _ => 32,
    };
    case.set("m", case.size("m").next_multiple_of(rows));
}

/// Large values show whether a backend keeps to the hints, and without them may be outside the contract.
pub(super) fn suit_data(case: &mut Case) {
    let family = case.word("data");
    if matches!(family, "large" | "outliers") && matches!(case.word("acc"), "default" | "f16") {
        case.set("acc", "f32");
    }
    if family == "outliers" && case.ty("type_b") == Type::F16 {
        case.set("data", "large");
    } else if family == "outliers" && case.word("src") != "f32" && !case.size("seed").is_multiple_of(5) {
        case.set("src", "bf16");
    }
}

/// No other data can stand in for outliers, and a Hadamard matrix is fixed.
pub(super) fn retests(case: &Case) -> Vec<Case> {
    match case.word("data") {
        "outliers" => Vec::new(),
        _ if case.option("hint").is_some() => vec![case.clone().and("data", "one_hot")],
        _ => sparse::retests(case),
    }
}

pub(super) fn arithmetic(case: &Case, p: &Precision, a: Type, b: Type) -> Arithmetic {
    let mut arithmetic = Arithmetic::of_matrices(p, a, b, hints(case));
    arithmetic.has_sparse_weights = data::is_sparse(case);
    arithmetic
}
