//! Matrix products.

use super::{Family, Line};
use crate::formats::Type;
use crate::pasted::view::{TRANSPOSED, View};

pub(super) const TESTS: Family = &[
    ("MUL_MAT MUL_MAT_W4A4", |line| mul_mat(line, "")),
    ("MUL_MAT_HADAMARD", |line| mul_mat(line, "hint=hadamard")),
    ("MUL_MAT_W4A8", |line| mul_mat(line, "src=q8")),
    ("MUL_MAT_PREC_SRC1_BF16", |line| mul_mat(line, "src=bf16,data=outliers")),
    ("MUL_MAT_PREC_SRC1_F32", |line| mul_mat(line, PAST_F16)),
    ("MUL_MAT_PREC_SRC1_BF16_SRC0", |line| {
        line.leave_out_part("weights above 65,504");
        mul_mat(line, "src=bf16")
    }),
    ("MUL_MAT_ID MUL_MAT_ID_W4A4", |line| {
        let is_large = f64::from(line.real("amax?1")) > Type::F16.max_finite();
        mul_mat_id(line, if is_large { PAST_F16 } else { "" })
    }),
    ("MUL_MAT_ID_W4A8", |line| mul_mat_id(line, "src=q8")),
    ("MUL_MAT_ID_PREC_SRC1_BF16", |line| mul_mat_id(line, "src=bf16,data=outliers")),
    ("MUL_MAT_ID_PREC_SRC1_F32", |line| mul_mat_id(line, PAST_F16)),
    ("OUT_PROD", |line| {
        let b = View::dense([1; 4]).permuted_if(line.flag("trans_b"), TRANSPOSED);
        format!(
            "type_a=$type_a,type_b=$type_b,m=$m,n=$n,k=$k,bs=$bs,nr={:?},layout_b={b}",
            line.sizes::<2>("nr?1,1")
        )
    }),
];

/// Activations that no f16 holds, with the hint that they need.
const PAST_F16: &str = "src=f32,data=outliers";

/// The parent's extent, where 0 means that the operand is no view.
fn parent_extent(line: &Line, key: &str, used: i64) -> i64 {
    match if line.has(key) { line.number(key) } else { 0 } {
        0 => used,
        whole if whole >= used => whole,
        // The rows would overlap.
        _ => {
            line.leave_out(key);
            used
        }
    }
}

fn mul_mat(line: &Line, further: &str) -> String {
    let ([k, m, n], [b2, b3], [r2, r3]) =
        (["k", "m", "n"].map(|key| line.size(key)), line.sizes("bs"), line.sizes("nr"));
    let (type_a, type_b, order) = (line.ty("type_a"), line.ty("type_b"), line.order("per"));
    line.expect("o", "1");
    line.expect("pad", "0");
    // One table has the older flag `v` under the newer name.
    let width =
        if line.flag("v") || line.number("k_v?0") == 1 { 2 * k } else { parent_extent(line, "k_v", k) };
    let mut a = View::dense([k, m, b2, b3]).within([width, parent_extent(line, "m_v", m), b2, b3]);
    let mut b = View::dense([k, n, b2 * r2, b3 * r3]).padded(width - k);
    if line.flag("src_overlap") {
        // They are the two halves of the same rows.
        line.leave_out("src_overlap");
        let parent = [2 * k, m.max(n), b2 * r2, b3 * r3];
        (a, b) = (a.within(parent), b.within(parent).offset_by(k));
    }
    let (offset, block_bytes) = (line.number("offset_a?0"), type_a.block_bytes() as i64);
    if offset % block_bytes != 0 {
        line.leave_out("offset_a");
    }
    let [a, b] = [a.of(type_a).offset_by(offset / block_bytes), b.of(type_b)].map(|view| view.stored(order));
    if [(type_a, a), (type_b, b)].iter().any(|(ty, view)| ty.is_quantized() && view.is_transposed()) {
        line.unknown("per", ());
    }
    format!(
        "MUL_MAT(type_a={type_a},type_b={type_b},k={k},m={m},n={n},bs=$bs,nr=$nr,layout_a={a},layout_b={b},{further})"
    )
}

/// The keys that say which experts each token takes.
pub(super) fn routing(line: &Line) -> String {
    let (experts, used, skipped) =
        (line.size("n_mats"), line.size("n_used"), i64::from(line.flag("ids_offset")));
    format!(
        "experts={experts},used={used},b_rows={},skips=$skip?0,layout_ids={}",
        if line.flag("b") { 1 } else { used },
        View::dense([used, 1, 1, 1]).padded(experts + skipped - used).offset_by(skipped),
    )
}

fn mul_mat_id(line: &Line, further: &str) -> String {
    line.expect("o", "1");
    if further != PAST_F16 && line.real("amax?1") != 1.0 {
        line.leave_out("amax");
    }
    let (k, m) = (line.size("k"), line.size("m"));
    let a = View::dense([k, m, 1, 1]).within([k, parent_extent(line, "m_v", m), 1, 1]);
    let (type_a, type_b) = (line.ty("type_a"), line.ty("type_b"));
    format!(
        "MUL_MAT_ID(type_a={type_a},type_b={type_b},k={k},m={m},n=$n,{},layout_a={a},{further})",
        routing(line)
    )
}
