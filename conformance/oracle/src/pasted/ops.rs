//! What the keys of `test-backend-ops` mean, op by op.

use super::Line;

type Translate = fn(&Line) -> Result<String, String>;
type Inexpressible = &'static [(&'static str, &'static str)];

/// The op, a key that only its lines have, the translation, and keys that are lost unless they are as given.
pub(super) const ALL: [(&str, &str, Translate, Inexpressible); 8] = [
    ("MUL_MAT", "per", mul_mat, &[("o", "1"), ("src_overlap", "0"), ("pad", "0")]),
    ("MUL_MAT_ID", "n_mats", mul_mat_id, &[("amax", "1.000000"), ("o", "1")]),
    ("FLASH_ATTN_EXT", "hsk", attention, &[("v_is_view_of_k", "0"), ("n_kv_max", "0")]),
    ("SOFT_MAX", "m_prec", soft_max, &[]),
    ("ROPE", "ne_a", rope, &[]),
    ("RMS_NORM", "v", rms_norm, &[]),
    ("CPY", "type_src", cpy, &[]),
    ("GET_ROWS", "be1", get_rows, &[]),
];

const IN_ORDER: [usize; 4] = [0, 1, 2, 3];

fn layout([d0, d1, d2, d3]: [usize; 4], [g0, g1, g2]: [i64; 3], offset: i64) -> String {
    format!("perm{d0}{d1}{d2}{d3}+gap{g0}.{g1}.{g2}+off{offset}")
}

/// The shape that `ggml_permute` gives a tensor.
fn permuted(shape: [i64; 4], order: [usize; 4]) -> [i64; 4] {
    let mut result = [0; 4];
    order.into_iter().zip(shape).for_each(|(axis, extent)| result[axis] = extent);
    result
}

/// How much longer than `used` a dimension is, where 0 means that it is not a view.
fn spare(line: &Line, key: &str, used: i64) -> Result<i64, String> {
    line.number_or_zero(key).map(|whole| if whole == 0 { 0 } else { whole - used })
}

/// The keys that are written the same way in both.
fn same(line: &Line, keys: &[&str]) -> Result<String, String> {
    let entries = keys.iter().map(|key| Ok(format!("{key}={}", line.text(key)?)));
    entries.collect::<Result<Vec<_>, String>>().map(|entries| entries.join(","))
}

fn mul_mat(line: &Line) -> Result<String, String> {
    let (order, k_gap) = (line.order("per")?, spare(line, "k_v", line.number("k")?)?);
    let m_gap = spare(line, "m_v", line.number("m")?)?;
    Ok(format!(
        "{},data=uniform,layout_a={},layout_b={}",
        same(line, &["type_a", "type_b", "k", "m", "n", "bs", "nr"])?,
        layout(order, [k_gap / line.block_len("type_a")?, m_gap, 0], 0),
        layout(order, [k_gap / line.block_len("type_b")?, 0, 0], 0),
    ))
}

fn mul_mat_id(line: &Line) -> Result<String, String> {
    let (experts, used) = (line.number("n_mats")?, line.number("n_used")?);
    Ok(format!(
        "{},experts={experts},used={used},b_rows={},data=uniform,layout_a={},layout_ids={}",
        same(line, &["type_a", "type_b", "k", "m", "n"])?,
        if line.number("b")? == 1 { 1 } else { used },
        layout(IN_ORDER, [0, spare(line, "m_v", line.number("m")?)?, 0], 0),
        layout(IN_ORDER, [experts - used, 0, 0], 0),
    ))
}

fn attention(line: &Line) -> Result<String, String> {
    let padded = |size, ty| -> Result<i64, String> {
        let block = line.block_len(ty)?;
        Ok((line.number(size)? + block - 1) / block * block)
    };
    let ([group, batches], order) = (line.numbers("nr23")?, line.order("permute")?);
    let (dk, keys, heads) = (padded("hsk", "type_K")?, line.number("kv")?, line.number("nh")?);
    // A cache is a view of the first half of its second dimension in memory.
    let gap = line.number_or_zero("kv_view")?.signum() * permuted([dk, keys, heads, batches], order)[1];
    let cache = layout(order, [0, gap, 0], 0);
    Ok(format!(
        "type_k={},type_v={},keys={keys},queries={},dk={dk},dv={},kv_heads={heads},batches={batches},group={group},\
         prec={},scale={},mask={},softcap={},{},layout_q={},layout_k={cache},layout_v={cache}",
        line.text("type_K")?,
        line.text("type_V")?,
        line.number("nb")?,
        padded("hsv", "type_V")?,
        if line.text("prec")? == "f32" { "f32" } else { "default" },
        1.0 / (line.number("hsk")? as f32).sqrt(),
        if line.number("mask")? == 1 { "per_batch" } else { "none" },
        line.text("logit_softcap")?,
        same(line, &["max_bias", "sinks"])?,
        layout(order, [0; 3], 0),
    ))
}

fn soft_max(line: &Line) -> Result<String, String> {
    Ok(format!(
        "{},mask={},nr={},inplace={}",
        same(line, &["type", "ne", "scale", "max_bias", "sinks"])?,
        if line.number("mask")? == 1 { line.text("m_prec")? } else { "none" },
        line.text("nr23")?,
        line.number_or_zero("inplace")?,
    ))
}

fn rope(line: &Line) -> Result<String, String> {
    let ([width, heads, tokens, batches], dims) = (line.numbers("ne_a")?, line.number("n_dims")?);
    let (mode, sections) = match line.number("mode")? {
        0 => ("norm", [0; 4]),
        2 => ("neox", [0; 4]),
        8 => ("mrope", [dims / 3, dims / 3, dims / 3, 0]),
        40 => ("imrope", [dims / 3, dims / 3, dims / 3, 0]),
        24 => ("vision", [dims / 4, dims / 4, 0, 0]),
        other => return Err(format!("there is no mode {other}")),
    };
    let view = match line.number("v")? {
        0 => layout(IN_ORDER, [0; 3], 0),
        2 => layout(IN_ORDER, [width, 0, 0], width),
        _ => layout(IN_ORDER, [width, 3 * heads, 2 * tokens], 0),
    };
    let offset = line.number_or_zero("n_offs")?;
    Ok(format!(
        "type={},mode={mode},n_dims={dims},heads_tokens_batches=[{heads},{tokens},{batches}],n_offs={offset},\
         n_rest={},sections={sections:?},max_pos={},factors={},freq_scale={},ext_factor={},attn_factor={},\
         n_ctx_orig=0,beta_fast=1,beta_slow=1,inplace={},layout_a={view}",
        line.text("type")?,
        width - dims - offset,
        line.number("n_ctx")?,
        line.text("ff")?,
        line.text("fs")?,
        line.text("ef")?,
        line.text("af")?,
        line.number_or_zero("inplace")?,
    ))
}

fn rms_norm(line: &Line) -> Result<String, String> {
    let whole: [i64; 4] = line.numbers("ne")?;
    let shape = if line.number("v")? == 1 { whole.map(|extent| extent / 2) } else { whole };
    Ok(format!(
        "{},ne={shape:?},inplace={},layout_a={}",
        same(line, &["type", "eps"])?,
        line.number_or_zero("inplace")?,
        layout(IN_ORDER, std::array::from_fn(|d| whole[d] - shape[d]), 0),
    ))
}

fn cpy(line: &Line) -> Result<String, String> {
    let mut order = line.order("permute_src")?;
    if line.number_or_zero("_src_transpose")? == 1 {
        order = order.map(|axis| [1, 0, 2, 3][axis]);
    }
    let shape = permuted(line.numbers(if line.keys.contains_key("ne") { "ne" } else { "ne_src" })?, order);
    let target = line.numbers("ne_dst").ok().filter(|shape: &[i64; 4]| shape[0] > 0).unwrap_or(shape);
    let (target, target_layout) = match line.numbers::<4>("dst_alloc") {
        Ok(whole) => {
            let gaps = [
                (whole[0] - target[0]) / line.block_len("type_dst")?,
                whole[1] - target[1],
                whole[2] - target[2],
            ];
            (target, layout(IN_ORDER, gaps, 0))
        }
        Err(_) => {
            (permuted(target, line.order("permute_dst")?), layout(line.order("permute_dst")?, [0; 3], 0))
        }
    };
    Ok(format!(
        "type={},type_dst={},ne={shape:?},ne_dst={target:?},layout_a={},layout_dst={target_layout}",
        line.text("type_src")?,
        line.text("type_dst")?,
        layout(order, [0; 3], 0),
    ))
}

fn get_rows(line: &Line) -> Result<String, String> {
    /// The rows before the view in its parent.
    const SKIPPED: i64 = 3;
    let (width, listed, block) = (line.number("n")?, line.number("r")?, line.block_len("type")?);
    let source = match (line.number_or_zero("vs0")?, line.number_or_zero("offset_cols")?) {
        (0, _) => layout(IN_ORDER, [0; 3], 0),
        (_, columns) => {
            layout(IN_ORDER, [columns / block, SKIPPED, 0], columns + SKIPPED * (width + columns) / block)
        }
    };
    let (rows, indices) = match line.number("v")? {
        0 => (listed, layout(IN_ORDER, [0; 3], 0)),
        _ => (listed / 2, layout(IN_ORDER, [listed + 1 - listed / 2, 0, 0], 1)),
    };
    Ok(format!(
        "type={},ne=[{width},{},{},{}],rows={rows},layout_a={source},layout_ids={indices}",
        line.text("type")?,
        line.number("m")?,
        line.number("be1")?,
        line.number_or_zero("be2")?.max(1),
    ))
}
