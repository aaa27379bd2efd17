//! ROPE and its gradient, and the tests of its fusions.

use super::{Family, Line};
use crate::pasted::view::{Extents, View};

pub(super) const TESTS: Family = &[
    ("ROPE", |line| format!("{},inplace=$inplace?0", rope(line))),
    ("ROPE_BACK", |line| {
        line.ignore(&["inplace"]);
        rope(line)
    }),
    ("ROPE_SET_ROWS", rope_set_rows),
    ("RMS_NORM_MUL_ROPE", rms_norm_mul_rope),
];

/// What `yarn=1` stands for.
const YARN: &str = "n_ctx_orig=4096,freq_base=1e6,freq_scale=0.00390625,ext_factor=1,beta_fast=32";

/// The keys for rotating `dims` values of each row, after `offset` others.
fn rotation(line: &Line, [width, heads, tokens, batches]: Extents, dims: i64, offset: i64) -> String {
    line.expect("truncate", "1");
    let (mode, sections) = match line.number("mode") {
        0 => ("norm", [0; 4]),
        2 => ("neox", [0; 4]),
        8 => ("mrope", [dims / 3, dims / 3, dims / 3, 0]),
        40 => ("imrope", [dims / 3, dims / 3, dims / 3, 0]),
        24 => ("vision", [dims / 4, dims / 4, 0, 0]),
        _ => line.unknown("mode", ("norm", [0; 4])),
    };
    format!(
        "mode={mode},sections={sections:?},heads_tokens_batches=[{heads},{tokens},{batches}],n_dims={dims},\
         n_offs={offset},n_rest={}",
        width - dims - offset
    )
}

fn has_sections(line: &Line) -> bool {
    line.number("mode") & 8 != 0
}

fn rope(line: &Line) -> String {
    let dense = View::dense(line.shape("ne_a"));
    let second_half = dense.spaced_if(true, [2, 1, 1, 1]).offset_by(dense.shape[0]);
    format!(
        "type=$type,{},max_pos=$n_ctx,factors=$ff,freq_scale=$fs,ext_factor=$ef,attn_factor=$af,\
         n_ctx_orig=$n_ctx_orig?0,freq_base=$freq_base?10000,beta_fast=$beta_fast?1,layout_a={}",
        rotation(line, dense.shape, line.number("n_dims"), line.number("n_offs?0")),
        line.choice("v?0", &[dense, dense.spaced_if(true, [2, 4, 3, 1]), second_half]),
    )
}

fn rope_set_rows(line: &Line) -> String {
    let [width, heads, tokens, lengths] = line.shape("ne_a|ne");
    // Before it was printed, it was fixed for the modes with sections.
    let dims = if line.has("n_dims") || has_sections(line) { line.number("n_dims?128") } else { width };
    let scaling = match (line.flag("yarn"), has_sections(line)) {
        (true, _) => YARN,
        (_, true) => "n_ctx_orig=0,freq_scale=1.4245,ext_factor=0.7465,attn_factor=1.4245,beta_fast=1",
        _ => "",
    };
    format!(
        "ROPE+SET_ROWS({},max_pos=512,type_cache=$type,type_ids=$type_idx,spare={},{scaling})",
        rotation(line, [width, heads, tokens, 1], dims, 0),
        tokens * (lengths - 1),
    )
}

fn rms_norm_mul_rope(line: &Line) -> String {
    line.expect("multi_add", "0");
    let shape @ [width, heads, tokens, _] = line.shape("ne");
    let [has_mul, has_rope] = ["mul?1", "rope?1"].map(|key| line.choice(key, &[false, true]));
    let (cache_type, scaling) = (line.text("set_rows_type?f16"), line.choice("yarn?0", &["", YARN]));
    let (into_cache, cache) = match line.flag("set_rows") {
        true => ("+SET_ROWS", format!("type_cache={cache_type},spare={tokens}")),
        false => ("", String::new()),
    };
    let weights = if line.flag("broadcast") { [width, 1, 1, 1] } else { [width, heads, tokens, 1] };
    if !has_rope {
        line.ignore(&["mode", "truncate"]);
        line.expect("mul", "0");
        return format!("RMS_NORM{into_cache}(ne=$ne,eps=$eps,{cache})");
    }
    if !has_mul {
        line.leave_out("mul");
    }
    let dims = Some(line.number("n_rot?0")).filter(|dims| *dims > 0).unwrap_or(width);
    if line.has("n_rot") && has_sections(line) {
        line.leave_out_part("the lengths of the sections");
    }
    // Of the modes with sections, these chains take only the interleaved one.
    let rotation = rotation(line, shape, dims, 0).replace("mode=mrope", "mode=imrope");
    if line.number("mode") == 8 {
        line.leave_out("mode");
    }
    format!(
        "RMS_NORM+MUL+ROPE{into_cache}({rotation},eps=$eps,form_w={},max_pos=512,{scaling},{cache})",
        super::chains::form(line, "broadcast", shape, weights),
    )
}
