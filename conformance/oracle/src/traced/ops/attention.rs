//! The nodes around attention.

use super::products::hint;
use super::{Decoder, ratios};

pub(super) fn soft_max(d: &mut Decoder) -> Option<()> {
    let rows = d.bind(&["a", "mask?", "sinks?"])?.of("a")[1];
    d.keep_rows("mask", rows);
    d.fit().reals(0, &["scale", "max_bias"]);
    Some(())
}

pub(super) fn attention(d: &mut Decoder) -> Option<()> {
    let [_, queries, heads, batches] = d.bind(&["q", "k", "v", "mask?", "sinks?"])?.of("q");
    d.keep_rows("mask", queries);
    let prec = if hint(d, 3)? == "f32" { "f32" } else { "default" };
    // The most keys that a row of the mask leaves. It changes no result.
    d.int(4);
    d.fit().reals(0, &["scale", "max_bias", "softcap"]).set("prec", prec);
    let has_own_heads = [0, 1, heads].contains(&d.of("mask")[2]);
    (has_own_heads && d.of("k")[1..] == d.of("v")[1..] && d.of("k")[3] == batches).then_some(())
}

pub(super) fn rope(d: &mut Decoder) -> Option<()> {
    let modes = [(0, "norm"), (2, "neox"), (8, "mrope"), (24, "vision"), (40, "imrope")];
    let (_, mode) = modes.into_iter().find(|(number, _)| *number == d.int(2))?;
    let ([declared, offset], sections) = (d.sizes([1, 15])?, d.sizes([11, 12, 13, 14])?);
    let dims = if mode == "vision" { 2 * declared } else { declared };
    (offset + dims <= d.bind(&["a", "pos", "factors?"])?.of("a")[0]).then_some(())?;
    d.set("mode", mode).set("n_dims", dims).set("n_offs", offset).set("sections", sections).fit();
    d.ints(4, &["n_ctx_orig"]);
    d.reals(5, &["freq_base", "freq_scale", "ext_factor", "attn_factor", "beta_fast", "beta_slow"]);
    Some(())
}

pub(super) fn indexer(d: &mut Decoder) -> Option<()> {
    let [width, heads, tokens, streams] = d.bind(&["q", "k", "weights", "mask"])?.of("q");
    let [keys, _, _, masks] = d.of("mask");
    d.types(&[("type", "k")]).set("width", width).set("nr", streams / masks);
    d.set("heads_keys_tokens_masks", [heads, keys, tokens, masks]);
    Some(())
}

pub(super) fn top_k_mask(d: &mut Decoder) -> Option<()> {
    let mask = d.bind(&["mask", "picks", "score?", "blocks?", "extra?"])?.of("mask");
    let ([_, r1, r2, r3], [blocks, n_blocks, ..]) = (ratios(d.shape, mask), d.of("blocks"));
    let (k, extra, has_score) = (d.of("picks")[0], d.of("extra")[0], d.get("score").is_some());
    d.types(&[("type", "mask")]).set("ne", mask).set("nr", [r1, r2, r3]).set("k", k).set("score", has_score);
    d.set("blocks", blocks).set("n_blocks", n_blocks.max(1)).set("extra", extra);
    Some(())
}
