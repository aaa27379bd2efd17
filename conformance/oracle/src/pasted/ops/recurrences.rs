//! Ops that carry a state from token to token, the triangular solve, and hyper-connections.

use super::{Family, Line, bit};
use crate::pasted::view::{HEADS_OUTSIDE, View};

pub(super) const TESTS: Family = &[
    ("RWKV_WKV6 RWKV_WKV7", |_| format!("type=$type,{HEADS}")),
    ("RWKV_WKV", |_| format!("RWKV_WKV6(type=$type,{HEADS})")),
    ("GATED_LINEAR_ATTN", |line| format!("type=$type,{HEADS},scale={}", 1.0 / line.real("head_size").sqrt())),
    ("GATED_DELTA_NET", |line| match line.has("n_pend") {
        true => format!(
            "ggml_gated_delta_net_ext({},pending=$n_pend,keep=$keep,layout_pending_k=gap001)",
            delta_net(line)
        ),
        false => format!("{},snapshots=$K?1", delta_net(line)),
    }),
    ("GATED_DELTA_NET_CACHE_FUSION", |line| {
        format!("GATED_DELTA_NET+CPY({},snapshots=$K?1)", delta_net(line))
    }),
    ("SSM_SCAN SSM_SCAN_ROLLBACK", ssm_scan),
    ("SSM_SCAN_CACHE_FUSION", |line| {
        line.leave_out_part("the CPY into a cache");
        ssm_scan(line)
    }),
    ("SOLVE_TRI", |line| {
        line.expect("type", "f32");
        // Every case's output starts as NaN.
        line.ignore(&["nan_out"]);
        let [columns, n, n2, n3] = line.shape("ne_rhs");
        if line.shape("ne_lhs") != [n, n, n2, n3] {
            line.unknown("ne_lhs", ());
        }
        format!("n={n},columns={columns},batches=[{n2},{n3}]")
    }),
    ("DSV4_HC_COMB", |_| "tokens=$n_tokens,iterations=$n_iter,eps=$eps".into()),
    ("DSV4_HC_PRE", |line| {
        let (streams, is_gated) = (line.size("n_hc?4"), line.flag("gated"));
        let scale = if is_gated { 1.0 / streams as f32 } else { 1.0 };
        format!("width=$n_embd,streams={streams},tokens=$n_tokens,gated={},scale={scale}", bit(is_gated))
    }),
    ("DSV4_HC_POST", |line| {
        line.expect("gated", "0");
        format!("width=$n_embd,streams=4,tokens=$n_tokens,comb={}", bit(!line.flag("identity|identity_post")))
    }),
];

const HEADS: &str = "head_size=$head_size,heads_tokens_sequences=[$head_count,$n_seq_tokens,$n_seqs]";

/// `q` and `k` come out of a norm, so `permuted` leaves them dense.
fn delta_net(line: &Line) -> String {
    line.expect("type", "f32");
    line.expect("correlated", "0");
    let dense = View::dense([1; 4]);
    format!(
        "{HEADS},nr=[$v_repeat?1,1],gates={},layout_q={},layout_k={},layout_v={}",
        line.choice("kda?0", &["per_head", "per_element"]),
        dense.padded(line.flag("padded_q").into()),
        dense.permuted_if(line.flag("permuted_k"), HEADS_OUTSIDE),
        dense.padded(line.number("padded_v?0")).permuted_if(line.flag("permuted"), HEADS_OUTSIDE),
    )
}

/// Mamba-1 has heads of one element, which the oldest versions count as `d_inner`.
fn ssm_scan(line: &Line) -> String {
    line.expect("xbc_overlap", "0");
    let [size, heads, groups] = ["head_dim?1", "n_head|d_inner", "n_group?1"].map(|key| line.size(key));
    if heads % groups != 0 {
        line.unknown("n_group", ());
    }
    format!(
        "SSM_SCAN(type=$type,rates={},d_state=$d_state,head_size={size},heads={},\
         groups_tokens_sequences=[{groups},$n_seq_tokens,$n_seqs],snapshots=$K?1,memory={})",
        if size == 1 && line.op == "SSM_SCAN" { "per_element" } else { "per_head" },
        heads / groups,
        line.choice("weak_decay?0", &["short", "long"]),
    )
}
