//! Tests of the fusions of norms, of elementwise ops and of a router.

use super::{Family, Line, bit};
use crate::pasted::view::{Extents, View, times};

pub(super) const TESTS: Family = &[
    ("RMS_NORM_MUL", |_| "RMS_NORM+MUL(type=$type,type_w=$type,ne=$ne,eps=$eps)".into()),
    ("RMS_NORM_MUL_ADD", rms_norm_mul_add),
    ("NORM_MUL_ADD", norm_mul_add),
    ("NORM_SCALE RMS_NORM_SCALE", |line| {
        let norm = line.choice("rms", &["NORM", "RMS_NORM"]);
        format!("{norm}+SCALE(type=$type,ne=$ne,eps=$eps,scale=$scale)")
    }),
    ("GROUP_NORM_MUL_ADD", |_| "GROUP_NORM+MUL+ADD(type=$type,ne=$ne,groups=$num_groups,eps=$eps)".into()),
    ("ADD_RMS_NORM_MUL", |line| {
        line.leave_out_part("the last ADD");
        "ADD+RMS_NORM+MUL(ne=$ne,eps=$eps,form_w=row,miss=read_again)".into()
    }),
    ("ADD_RMS_NORM", |line| {
        line.leave_out_part("the end at RMS_NORM, which a MUL follows");
        let flow = broadcast(line, [2, 3, 3, 4]);
        let form = form(line, "broadcast", flow, line.shape("ne"));
        format!("ADD+RMS_NORM+MUL(type=$type,ne={flow:?},eps=$eps,form_b={form},form_w=row)")
    }),
    ("ADD_ADD", |line| {
        line.expect("type_addend", line.text("type"));
        let a = View::dense(line.shape("ne")).spaced_if(line.flag("view"), [3, 2, 1, 1]);
        format!("ADD+ADD(type=$type,{},form_c={})", a.as_a(), line.choice("broadcast", &["same", "row"]))
    }),
    ("RELU_SQR", |_| "RELU+SQR(type=$type,ne=$ne)".into()),
    ("SOFTCAP", |line| {
        format!("SCALE+TANH+SCALE(type=$type,ne=$ne,scale={},cap=$softcap)", 1.0 / line.real("softcap"))
    }),
    ("SNAKE_FUSE", |line| {
        if line.text("type") != "f32" {
            line.leave_out_part("the type f32 of the two factors");
        }
        "MUL+SIN+SQR+MUL+ADD(type=$type,ne=$ne,form_frequency=column,form_gain=column,form_b=input)".into()
    }),
    ("SILU_MUL GELU_MUL SIGMOID_MUL SOFTPLUS_MUL", gate),
    ("TOPK_MOE", router),
    ("MOE_REDUCE MOE_EXPERT_REDUCE", |line| {
        line.expect("with_expert_scale", "0");
        line.expect("interleaved_views_adds", "1");
        let a = View::dense([line.size("n_embd"), line.size("n_expert_used"), line.size("n_tokens"), 1]);
        format!("MUL+ADD({},form_w=scalars)", a.offset_by(line.flag("unaligned_experts").into()).as_a())
    }),
];

/// The form in which an operand meets the tensor that flows along a chain. If none has its shape, it is
/// broadcast in another way, and `key` is left out.
pub(super) fn form(
    line: &Line,
    key: &str,
    flow @ [n0, n1, n2, n3]: Extents,
    operand: Extents,
) -> &'static str {
    let forms = [
        ("same", flow),
        ("row", [n0, 1, 1, 1]),
        ("planes", [n0, 1, n2, 1]),
        ("batches", [n0, n1, 1, n3]),
        ("column", [1, n1, 1, 1]),
        ("scalars", [1, n1, n2, n3]),
    ];
    match forms.into_iter().find(|(_, shape)| *shape == operand) {
        Some((form, _)) => form,
        None if times(operand, [1, 2, 2, 2]) == flow => "tiled",
        None if times(operand, [2, 1, 1, 1]) == flow => "split",
        None => {
            line.leave_out_part("the shape of a broadcast operand");
            line.leave_out(key);
            if operand[0] == n0 { "tiled" } else { "split" }
        }
    }
}

fn broadcast(line: &Line, factors: Extents) -> Extents {
    times(line.shape("ne"), if line.flag("broadcast") { factors } else { [1; 4] })
}

/// ADD or MUL by `nf` operands that are all like `b`.
pub(super) fn repeated(line: &Line, flow: Extents, b: View) -> String {
    /// After the first two.
    const MOST_TERMS: i64 = 10;
    let (further, form) = (line.number("nf") - 2, form(line, "nr", flow, b.shape));
    let terms = if line.op == "ADD" { further.min(MOST_TERMS) } else { 0 };
    // The further terms are dense, and of the whole shape.
    if terms < further || terms > 0 && (form != "same" || b.is_transposed()) {
        line.leave_out("nf");
    }
    let keys = format!("type=$type,ne={flow:?},form_b={form},form_c={form},layout_b={b},layout_c={b}");
    if line.op == "ADD" { format!("ADD+ADD({keys},terms={terms})") } else { format!("MUL+MUL({keys})") }
}

fn rms_norm_mul_add(line: &Line) -> String {
    line.expect("multi_add", "0");
    line.expect("alias_rms_input", "0");
    let (shape, flow) = (line.shape("ne"), broadcast(line, [2, 3, 3, 4]));
    let form_w = match line.number("weight_broadcast?0") {
        0 => form(line, "broadcast", flow, shape),
        rows => form(line, "weight_broadcast", flow, [shape[0], rows, 1, 1]),
    };
    let keys = format!("type=$type,ne={flow:?},eps=$eps,form_w={form_w},swap_w=$swap?0");
    if line.number("has_add?1") == 0 {
        line.expect("post_mul", "0");
        return format!("RMS_NORM+MUL({keys},type_w=$type_w|type)");
    }
    let keys = format!("{keys},form_b={},swap_b=$swap?0", form(line, "broadcast", flow, shape));
    match line.flag("post_mul") {
        true => format!("RMS_NORM+MUL+ADD+MUL({keys},form_s={})", form(line, "post_mul", flow, [1; 4])),
        false => format!("RMS_NORM+MUL+ADD({keys})"),
    }
}

fn norm_mul_add(line: &Line) -> String {
    line.expect("bias", "1");
    let flow = broadcast(line, [1, 2, 2, 2]);
    let form = if line.flag("affine") { "row" } else { form(line, "broadcast", flow, line.shape("ne")) };
    format!("NORM+MUL+ADD(type=$type,ne={flow:?},eps=$eps,form_w={form},form_b={form})")
}

fn gate(line: &Line) -> String {
    let (dense, is_swapped) = (View::dense(line.shape("ne")), line.flag("swap"));
    let spaced = |factors| dense.spaced_if(true, factors);
    let (a, b, form) = match line.text("layout") {
        "packed" => (dense, dense, "same"),
        "pad_unary" => (spaced([3, 1, 1, 1]), dense, "same"),
        "pad_other" => (dense, spaced([3, 1, 1, 1]), "same"),
        "strided_dim1" => (spaced([1, 3, 1, 1]), dense, "same"),
        "halves" => (spaced([2, 1, 1, 1]).offset_by(dense.shape[0]), spaced([2, 1, 1, 1]), "same"),
        "bcast" => (dense, dense, "row"),
        _ => {
            line.leave_out("layout");
            (dense, dense, "same")
        }
    };
    let miss = if line.text("tail?") == "reuse" { "read_again" } else { "none" };
    if miss == "none" {
        line.expect("tail", "");
    }
    let (chain, swap) = (line.op.replace('_', "+"), bit(is_swapped && form == "same"));
    format!("{chain}(type=$type,{},layout_b={b},form_b={form},swap_b={swap},miss={miss})", a.as_a())
}

fn router(line: &Line) -> String {
    const CHAINS: [&str; 4] = [
        "SOFT_MAX+ARGSORT+GET_ROWS",
        "SIGMOID+ARGSORT+GET_ROWS",
        "ARGSORT+GET_ROWS+SOFT_MAX",
        "SOFTPLUS+SQRT+ARGSORT+GET_ROWS",
    ];
    line.expect("norm_bias", "0");
    line.expect("n_expert_groups", "1");
    let chain = if line.flag("delayed_softmax") { CHAINS[2] } else { line.choice("gating_func?0", &CHAINS) };
    let [experts, tokens, ..] = line.shape("ne");
    let scale = Some(line.real("scale_w?0")).filter(|scale| *scale != 0.0).unwrap_or(1.0);
    format!(
        "{chain}(experts={experts},tokens={tokens},used=$n_expert_used,normalise=$with_norm,bias=$bias_probs?0,\
         scale={scale})"
    )
}
