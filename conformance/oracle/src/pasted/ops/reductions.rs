//! Ops that sum, pool, resize or rank.

use std::array::from_fn;

use super::{Family, Line, bit};
use crate::pasted::view::{Extents, TRANSPOSED, View, times};

pub(super) const TESTS: Family = &[
    ("SUM CUMSUM", |line| format!("type=$type,{}", sliced(line).permuted(line.order("permute")).as_a())),
    ("SUM_ROWS MEAN", |line| {
        format!("type=$type,{}", sliced(line).permuted_if(line.flag("permute"), [0, 2, 3, 1]).as_a())
    }),
    ("REPEAT_BACK", repeat_back),
    ("GET_ROWS_BACK", get_rows_back),
    ("POOL_1D", |line| pool(line, 1) + ",kernel=$k0,stride=$s0,pad=$p0"),
    ("POOL_2D", |line| pool(line, 2) + ",kernel=[$k0,$k1],stride=[$s0,$s1],pad=[$p0,$p1]"),
    ("UPSCALE", upscale),
    ("ARGMAX", |line| format!("type=$type,ne={:?}", matrix(line))),
    ("ARGSORT", |line| format!("type=$type,ne=$ne,order={}", line.choice("order", &["asc", "desc"]))),
    ("TOP_K", |line| format!("type=$type,ne=$ne,k=$k,data={}", line.choice("ties?0", &["uniform", "ties"]))),
    ("COUNT_EQUAL", |line| {
        line.expect("type", "f32");
        line.leave_out_part("the ARGMAX of each operand");
        format!(
            "type=i32,ne=[{},1,1,1],equal={}",
            matrix(line)[1],
            line.choice("same_src?0", &["some", "all"])
        )
    }),
    ("TOP_K_MASK", top_k_mask),
];

/// A slice has every second plane, and lacks the first volume.
fn sliced(line: &Line) -> View {
    let shape @ [n0, n1, n2, n3] = line.shape("ne");
    if !line.flag("slice") {
        return View::dense(shape);
    }
    if n2 % 2 == 1 {
        line.leave_out_part("the odd last plane between volumes");
    }
    let [planes, volumes] = [n2 / 2, n3 - 1].map(|extent| line.filled("ne", extent));
    View::dense([n0, n1, planes, volumes]).spaced_if(true, [1, 2, 1, 1]).starting_at([0, 0, 0, 1])
}

fn matrix(line: &Line) -> [i64; 2] {
    match line.shape("ne") {
        [n0, n1, 1, 1] => [n0, n1],
        _ => line.unknown("ne", [1, 1]),
    }
}

/// A view has half of the repeats.
fn repeat_back(line: &Line) -> String {
    let (shape, all) = (line.shape("ne"), line.shape("nr"));
    let repeats: Extents = if line.flag("v") { from_fn(|d| (all[d] / 2).max(1)) } else { all };
    let a = View::dense(times(shape, all)).corner(times(shape, repeats));
    format!("type=$type,ne=$ne,nr={repeats:?},layout_a={a}")
}

fn get_rows_back(line: &Line) -> String {
    line.expect("b", "1");
    line.expect("v", "0");
    if !line.ty("type").is_float() {
        line.refuse(format!("ggml has no gradients of the type {}", line.text("type")));
    }
    "type=$type,ne=[$n,$m],rows=$r".into()
}

fn pool(line: &Line, dimensions: usize) -> String {
    if (0..dimensions).any(|d| line.number(&format!("p{d}")) >= line.number(&format!("k{d}"))) {
        line.refuse("a window lies wholly in the padding, where ggml defines no result".to_owned());
    }
    "type=$type_input,pool=$pool_type,ne=$ne_input".into()
}

fn upscale(line: &Line) -> String {
    const MODES: [&str; 3] = ["nearest", "bilinear", "bicubic"];
    let a = View::dense(line.shape("ne")).permuted_if(line.flag("transpose"), TRANSPOSED);
    let a = a.permuted(line.order("permute"));
    let target = match line.has("ne_tgt") {
        true => line.shape("ne_tgt"),
        false => times(a.shape, [line.size("scale_factor"), line.size("scale_factor"), 1, 1]),
    };
    // Versions print the mode and its flags as words, as ggml's number, or as both.
    let mut bits = 0;
    for key in ["mode?nearest", "flags?none"] {
        for word in line.text(key).split('|') {
            bits |= match word {
                "none" => 0,
                "align_corners" => 1 << 8,
                "antialias" => 1 << 9,
                _ => (MODES.iter().position(|mode| *mode == word))
                    .or(word.parse().ok().filter(|bits| *bits < 1 << 10))
                    .unwrap_or_else(|| line.unknown(key, 0)),
            };
        }
    }
    let mode = MODES.get(bits & 0xff).unwrap_or_else(|| line.unknown("mode", &MODES[0]));
    let [align_corners, antialias] = [8, 9].map(|place| bit(bits >> place & 1 == 1));
    format!(
        "type=$type,{},to={target:?},mode={mode},align_corners={align_corners},antialias={antialias}",
        a.as_a()
    )
}

fn top_k_mask(line: &Line) -> String {
    line.expect("real", "0");
    if line.number("n_blk") == 0 {
        line.expect("n_pick", line.text("n_kv"));
    }
    let shapes =
        line.choice("bcast?0", &["ne=[$n_kv,$nb,1,$ns],nr=[1,$nh,1]", "ne=[$n_kv,1,1,1],nr=[$nb,$nh,$ns]"]);
    format!("type=$type,{shapes},k=$n_top,score=$score,blocks=$n_blk,n_blocks=$n_pick,extra=$n_extra")
}
