//! Attention, and the indexer that chooses its keys.

use std::array::from_fn;

use super::{Family, Line, bit};
use crate::pasted::view::View;

pub(super) const TESTS: Family = &[
    ("FLASH_ATTN_EXT", attention),
    ("LIGHTNING_INDEXER", |line| {
        let repeats = line.size("ns") / line.size("nm");
        format!("type=$type_K,width=$hsk,heads_keys_tokens_masks=[$nh,$kv,$nb,$nm],nr={repeats}")
    }),
];

fn attention(line: &Line) -> String {
    if line.has("gqa") {
        line.refuse("no case calls `ggml_flash_attn_ext_rows`".to_owned());
    }
    let (type_k, type_v) = (line.ty("type_K|type_KV?f16"), line.ty("type_V|type_KV?f16"));
    let [dk, dv] = [("hsk|hs", type_k), ("hsv|hs", type_v)]
        .map(|(key, ty)| (line.size(key) as usize).next_multiple_of(ty.block_len()) as i64);
    let [group, batches] = if line.has("nr23") { line.sizes("nr23") } else { [line.size("nr?1"), 1] };
    let ([keys, queries, heads], order) =
        (["kv", "nb", "nh"].map(|key| line.size(key)), line.order("permute"));
    let q = View::dense([dk, queries, heads * group, batches]).padded(line.number("q_head_padding?0"));

    // Before these two keys, every test since `nr23` had views, and V was a part of K at DeepSeek's sizes.
    let is_view = if line.has("kv_view") { line.flag("kv_view") } else { line.has("nr23") };
    let shares_rows = match line.has("v_is_view_of_k") {
        true => line.flag("v_is_view_of_k"),
        false => line.has("sinks") && (dk, dv) == (576, 512),
    };
    let is_latent = shares_rows && type_k == type_v && dv < dk && order[0] == 0;
    if shares_rows && !is_latent {
        line.leave_out("v_is_view_of_k");
    }
    // A view is the first half of its parent's second dimension in memory.
    let halved = from_fn(|d| 1 + i64::from(d == order[1]));
    let k = View::dense([dk, keys, heads, batches]).stored(order).spaced_if(is_view, halved);
    if k.is_transposed() && (type_k.is_quantized() || type_v.is_quantized()) {
        line.unknown("permute", ());
    }
    format!(
        "type_k={type_k},type_v={type_v},keys={keys},queries={queries},dk={dk},dv={dv},kv_heads={heads},\
         batches={batches},group={group},prec={},scale={},{},max_bias=$max_bias?0,softcap=$logit_softcap?0,\
         sinks=$sinks?0,latent={},layout_q={},layout_k={k},layout_v={}",
        match line.text("prec?def") {
            "f32" => "f32",
            _ => {
                line.expect("prec", "def");
                "default"
            }
        },
        1.0 / (line.size("hsk|hs") as f32).sqrt(),
        mask(line, heads * group),
        bit(is_latent),
        q.stored(order),
        if is_latent { View::dense([1; 4]) } else { k },
    )
}

fn mask(line: &Line, heads: i64) -> String {
    let (mask_heads, is_sparse) = (line.size("mask_heads?1"), line.number("n_kv_max?0") > 0);
    if is_sparse {
        // A sparse case has its own number of keys in each row.
        line.leave_out("n_kv_max");
    }
    if !line.choice("mask?1", &[false, true]) {
        return "mask=none".into();
    }
    if mask_heads != 1 && mask_heads != heads {
        line.leave_out("mask_heads");
    }
    let shape = if mask_heads == 1 { "per_batch" } else { "per_head" };
    format!("mask={shape},{}", if is_sparse { "sparse=1,masking=few" } else { "" })
}
