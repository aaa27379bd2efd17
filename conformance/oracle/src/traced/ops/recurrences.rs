//! The recurrences, and the ops that mix residual streams.

use super::{Decoder, ratios};

pub(super) fn state_space(d: &mut Decoder) -> Option<()> {
    let [d_state, _, _, states] = d.bind(&["state", "x", "dt", "rate", "b", "c", "ids"])?.of("state");
    let ([size, heads, tokens, sequences], groups) = (d.of("x"), d.of("b")[1]);
    let (rates, snapshots) = (if d.of("rate")[0] == 1 { "per_head" } else { "per_element" }, d.int(0).max(1));
    d.types(&[("type", "state")]).set("rates", rates).set("d_state", d_state).set("head_size", size);
    d.set("heads", heads / groups).set("groups_tokens_sequences", [groups, tokens, sequences]);
    d.set("spare", states.saturating_sub(sequences)).set("snapshots", snapshots);
    Some(())
}

pub(super) fn delta_net(d: &mut Decoder) -> Option<()> {
    const OPERANDS: [&str; 10] =
        ["q", "k", "v", "gate", "beta", "state", "pending_k", "pending_v", "pending_gates", "replays"];
    // Before it took snapshots, the op had no parameter.
    let snapshots = d.int(0).max(1);
    if d.int(1) > 0 && snapshots == 1 {
        d.become_op("ggml_gated_delta_net_ext");
        d.bind(&OPERANDS)?.ints(1, &["pending", "keep"]);
    } else {
        (d.int(1) == 0).then_some(())?;
        d.bind(&OPERANDS[..6])?.set("snapshots", snapshots);
    }
    let ([_, key_heads, _, key_sequences], [size, heads, tokens, sequences]) = (d.of("k"), d.of("v"));
    let gates = if d.of("gate")[0] == 1 { "per_head" } else { "per_element" };
    d.set("gates", gates)
        .set("head_size", size)
        .set("heads_tokens_sequences", [key_heads, tokens, key_sequences]);
    d.set("nr", ratios([heads, sequences], [key_heads, key_sequences]));
    let has_one_state = d.of("state").iter().product::<usize>() == size * size * heads * sequences;
    (has_one_state && d.of("q") == d.of("k") && d.of("k")[0] == size).then_some(())
}

pub(super) fn hyper_connections(d: &mut Decoder) -> Option<()> {
    let streams = match d.case.op.name {
        "DSV4_HC_COMB" => {
            let (tokens, scales) = (d.bind(&["mixes", "scale", "base"])?.of("mixes")[1], d.of("scale")[0]);
            d.set("tokens", tokens).set("spare_scales", scales.checked_sub(3)?);
            d.reals(0, &["eps"]).ints(1, &["iterations"]);
            return Some(());
        }
        "DSV4_HC_PRE" => {
            // Before it had a gated form, the op had no scale.
            let scale = if d.int(0) == 0 && d.int(1) == 0 { 1.0 } else { d.real(0) };
            d.bind(&["x", "weights"])?.set("scale", scale).ints(1, &["gated"]).of("x")
        }
        _ => {
            let has_comb = d.bind(&["x", "residual", "post", "comb?"])?.get("comb").is_some();
            d.set("comb", has_comb).of("residual")
        }
    };
    d.set("width", streams[0]).set("streams", streams[1]).set("tokens", streams[2]);
    Some(())
}
