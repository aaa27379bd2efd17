//! Ops that copy, select or place elements.

use std::array::from_fn;

use super::{Family, Line};
use crate::pasted::view::{Extents, HEADS_OUTSIDE, IN_ORDER, TRANSPOSED, View};

pub(super) const TESTS: Family = &[
    ("CPY", cpy),
    ("CONT", cont),
    ("DUP", |line| whole_blocks(line, "type", View::dense(line.shape("ne")).permuted(line.order("permute")))),
    ("GET_ROWS", get_rows),
    ("SET_ROWS", set_rows),
    ("REPEAT", |_| "type=$type,ne=$ne,nr=$nr,template=1".into()),
    ("CONCAT", concat),
    ("SET", set),
    ("ACC", acc),
    ("PAD", pad),
    ("PAD_REFLECT_1D", pad_reflect),
    ("ROLL", |line| {
        let a = View::dense(line.shape("ne_a?10,5,4,3")).permuted_if(line.flag("permute"), HEADS_OUTSIDE);
        format!("{},shift=[$shift0,$shift1,$shift3,$shift4]", a.as_a())
    }),
    ("DIAG", |line| squares(line, |_| 1)),
    ("TRI", |line| {
        let keep = line.choice("tri_type", &["upper_diag", "upper", "lower_diag", "lower"]);
        format!("{},keep={keep}", squares(line, |side| side))
    }),
    ("DIAG_MASK_INF", |_| "type=$type,ne=$ne,n_past=$n_past".into()),
];

/// The keys of an operand `a` that may be both quantised and permuted.
fn whole_blocks(line: &Line, type_key: &str, a: View) -> String {
    keep_blocks(line, type_key, a);
    format!("type=${type_key},{}", a.as_a())
}

fn keep_blocks(line: &Line, type_key: &str, view: View) {
    if line.ty(type_key).is_quantized() && view.is_transposed() {
        line.refuse(format!("it transposes the blocks of {}, which ggml keeps whole", line.text(type_key)));
    }
}

fn cpy(line: &Line) -> String {
    let a = View::dense(line.shape("ne_src|ne"))
        .permuted(line.order("permute_src|permute"))
        .permuted_if(line.flag("_src_transpose"), TRANSPOSED);
    let has_shape = line.text("ne_dst?[-1,-1,-1,-1]") != "[-1,-1,-1,-1]";
    let dst = View::dense(if has_shape { line.shape("ne_dst") } else { a.shape }).of(line.ty("type_dst"));
    let dst = if line.has("dst_alloc") {
        line.expect("permute_dst", "[0,0,0,0]");
        dst.within(line.shape("dst_alloc"))
    } else {
        dst.permuted(line.order("permute_dst"))
    };
    keep_blocks(line, "type_dst", dst);
    // Without a shape of its own, a large case can have a period.
    let shape = if dst.shape == a.shape { [0; 4] } else { dst.shape };
    format!("{},type_dst=$type_dst,ne_dst={shape:?},layout_dst={dst}", whole_blocks(line, "type_src", a))
}

fn cont(line: &Line) -> String {
    let whole = View::dense(line.shape("ne"));
    let [n0, n1, n2, n3] = whole.shape;
    let a = match (line.text("permute?[0,0,0,0]"), line.flag("use_view_slice")) {
        ("[0,0,0,0]", true) => whole.of(line.ty("type")).corner([n0, 1, n2, n3]).offset_by(n1 - 1),
        ("[0,0,0,0]", false) => whole.permuted(TRANSPOSED),
        _ => whole.permuted(line.order("permute")),
    };
    whole_blocks(line, "type", a)
}

fn get_rows(line: &Line) -> String {
    /// Of the parent, before the view.
    const SKIPPED_ROWS: i64 = 3;
    let [width, rows, n2, n3, listed] = ["n", "m", "be1|b?1", "be2?1", "r"].map(|key| line.size(key));
    let (mut a, columns) =
        (View::dense([width, rows, n2, n3]).of(line.ty("type")), line.number("offset_cols?0"));
    if line.flag("vs0") {
        a = a.within([width + columns, rows + SKIPPED_ROWS, n2, n3]).starting_at([
            columns,
            SKIPPED_ROWS,
            0,
            0,
        ]);
    }
    let mut ids = View::dense([listed, n2, n3, 1]);
    if line.flag("v") {
        // The versions that can offset the source offset the indices too.
        let skipped = i64::from(line.has("vs0"));
        ids = ids.padded(skipped).corner([line.filled("r", listed / 2), n2, n3, 1]).offset_by(skipped);
    }
    format!("type=$type,{},rows={},layout_ids={ids}", a.as_a(), ids.shape[0])
}

fn set_rows(line: &Line) -> String {
    let ([width, all_rows, n2, n3], [r2, r3], listed) =
        (line.shape("ne"), line.sizes("nr23"), line.size("r"));
    let rows = if line.flag("v") { line.filled("r", listed / 2) } else { listed };
    format!(
        "type=$type_dst|type,type_src=$type_src?f32,type_ids=$type_idx?i64,ne=[{width},{rows},{n2},{n3}],\
         nr=$nr23,spare={},layout_src={},layout_ids={}",
        all_rows - rows,
        View::dense([width, listed, n2 * r2, n3 * r3]).corner([width, rows, n2 * r2, n3 * r3]),
        View::dense([listed, n2, n3, 1]).corner([rows, n2, n3, 1]),
    )
}

fn concat(line: &Line) -> String {
    let (ty, shape, dim) = (line.ty("type"), line.shape("ne_a"), line.choice("dim", &IN_ORDER));
    let (length, views) = (line.size("ne_b_d"), line.number("v?0"));
    let has = |bit: i64| views & bit != 0;
    if !(0..32).contains(&views) {
        line.leave_out("v");
    }
    let a =
        View::dense(shape).of(ty).spaced_if(has(1), [2, 4, 3, 1]).spaced_if(has(4) && !has(1), [1, 1, 2, 4]);
    let b = View::dense(from_fn(|d| if d == dim { length } else { shape[d] })).of(ty);
    let b = match [2, 8, 16].map(has) {
        [true, ..] => b.spaced_if(true, [3, 2, 4, 1]),
        [false, false, true] => b.stored(TRANSPOSED),
        [_, has_gaps, _] => b.spaced_if(has_gaps, [1, 1, 3, 2]),
    };
    keep_blocks(line, "type", b);
    let more = length / if dim == 0 { ty.block_len() as i64 } else { 1 };
    format!("type=$type,dim={dim},{},more={more},layout_b={b}", a.as_a())
}

/// The target is twice as long in the dimensions before `dim`, and the region starts a quarter of the way in.
fn set(line: &Line) -> String {
    line.expect("type_src", line.text("type_dst"));
    line.leave_out_part("the region's strides, which are the source's and here the target's");
    let (shape, dim) = (line.shape("ne"), line.choice("dim", &[0, 1, 2, 3, 4]));
    let spare: Extents = from_fn(|d| if d < dim { shape[d] } else { 0 });
    let (before, after) = (spare.map(|extent| extent / 2), spare.map(|extent| extent - extent / 2));
    format!("type=$type_dst,ne=$ne,before={before:?},after={after:?},inplace=$inplace?0")
}

fn acc(line: &Line) -> String {
    let (whole, shape) = (line.shape("ne_a"), line.shape("ne_b"));
    let b = match line.number("stride_dim?-1") {
        dim @ 1..=3 => View::dense(shape)
            .within(from_fn(|d| shape[d] + i64::from(d as i64 == dim)))
            .starting_at([0, 1, 0, 0]),
        _ => View::dense(shape),
    };
    let after: Extents = from_fn(|d| whole[d] - shape[d]);
    format!("type=$type,ne=$ne_b,after={after:?},layout_b={b}")
}

fn pad(line: &Line) -> String {
    let whole = View::dense(line.shape("ne_a"));
    let half = whole.corner(whole.shape.map(|extent| (extent + 1) / 2));
    let a = line.choice("tfrm|v?0", &[whole, half, whole.permuted([2, 1, 0, 3])]);
    let side = |letter: char| -> Extents { from_fn(|d| line.number(&format!("{letter}p{d}"))) };
    let (left, right) = match line.has("pad_0") {
        true => ([0; 4], [line.number("pad_0"), line.number("pad_1"), 0, 0]),
        false => (side('l'), side('r')),
    };
    let border = match line.flag("circular") {
        true if (0..4).any(|d| left[d] > a.shape[d]) => "laps",
        true => "circular",
        false => "zeros",
    };
    format!("type=$type,{},left={left:?},right={right:?},border={border}", a.as_a())
}

fn pad_reflect(line: &Line) -> String {
    // The versions without `view` use only two of the extents that they print.
    let shape @ [n0, n1, ..] = line.shape("ne_a");
    let a = View::dense(if line.has("view") { shape } else { [n0, n1, 1, 1] });
    format!("type=$type,{},pad=[$pad_0,$pad_1]", a.offset_by(line.flag("view").into()).as_a())
}

/// `rows` gives the second extent that the op takes with the first.
fn squares(line: &Line, rows: fn(i64) -> i64) -> String {
    let [side, n1, n2, n3] = line.shape("ne");
    if n1 != rows(side) {
        line.unknown("ne", ());
    }
    format!("type=$type,ne=[{side},{n2},{n3}]")
}
