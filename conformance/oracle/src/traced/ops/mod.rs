//! What each op's sources and parameters mean, as ggml's constructors fill them.

mod attention;
mod moves;
mod products;
mod recurrences;

use super::decoder::Decoder;

/// The ops of one operand that have no parameter.
const PLAIN: &str = "ABS SGN NEG STEP RELU FLOOR CEIL ROUND TRUNC TANH ELU SIGMOID SILU GELU GELU_QUICK GELU_ERF \
    EXP EXPM1 SOFTPLUS HARDSIGMOID HARDSWISH";
const ADAMW: [&str; 5] = ["a", "grad", "m", "v", "parameters"];

pub(super) fn decode(d: &mut Decoder) -> Option<()> {
    match d.case.op.name {
        name if PLAIN.split_whitespace().any(|it| it == name) => {
            // The parameter is the kind of unary op, which the name has given.
            d.int(0);
            single(d)?
        }
        "SQR" | "SQRT" | "LOG" | "SIN" | "COS" | "SUM" | "SUM_ROWS" | "MEAN" | "CUMSUM" => single(d)?,
        "LEAKY_RELU" => single(d)?.reals(0, &["slope"]),
        "FILL" => single(d)?.reals(0, &["value"]),
        "SCALE" => single(d)?.reals(0, &["scale", "bias"]),
        "CLAMP" => single(d)?.reals(0, &["min", "max"]),
        "NORM" | "RMS_NORM" | "L2_NORM" => single(d)?.reals(0, &["eps"]),
        "GROUP_NORM" => single(d)?.ints(0, &["groups"]).reals(1, &["eps"]),
        "XIELU" => {
            // ggml stores the alphas after their softplus.
            let before =
                |after: f32| Some(libm::log(libm::expm1(after.into())) as f32).filter(|it| it.is_finite());
            let (_, alpha_n, alpha_p) = (d.int(0), before(d.real(1) - d.real(3))?, before(d.real(2))?);
            single(d)?.set("alpha_n", alpha_n).set("alpha_p", alpha_p).reals(3, &["beta", "eps"])
        }
        "ADD" if d.node.operands().next()?.type_name != d.node.output.type_name => {
            d.become_op("ggml_add_cast");
            let ty = d.output_type();
            d.bind(&["a", "b"])?.fit().set("type_dst", ty);
            (d.of("a") == d.of("b")).then_some(d)?
        }
        "ADD" | "SUB" | "MUL" | "DIV" => d.bind(&["a", "b"])?.fit(),
        "ADD1" => d.bind(&["a", "b"])?.fit().types(&[("type_b", "b")]).set("batched", true),
        "ADD_ID" => {
            let experts = d.bind(&["a", "b", "ids"])?.of("b")[1];
            d.fit().types(&[("type_b", "b")]).set("experts", experts)
        }
        "REGLU" | "GEGLU" | "SWIGLU" | "GEGLU_ERF" | "GEGLU_QUICK" => {
            d.int(0);
            d.bind(&["a", "b?"])?.fit().ints(1, &["swapped"])
        }
        "SWIGLU_OAI" => {
            d.int(0);
            d.bind(&["a", "b"])?.fit().reals(2, &["alpha", "limit"])
        }
        "SWIGLU_CLAMP" => {
            d.int(0);
            d.bind(&["a", "b"])?.fit().reals(3, &["limit"])
        }
        "ARANGE" => {
            let (count, start, _stop, step) = (d.shape[0], d.real(0), d.real(1), d.real(2));
            d.set("count", count).set("start", start).set("step", step).set("short", 0.5)
        }
        "TIMESTEP_EMBEDDING" => {
            let steps = d.bind(&["times"])?.of("times")[0];
            d.types(&[("type", "times")]).set("steps", steps).ints(0, &["dim", "max_period"])
        }
        "ARGMAX" => {
            let [n0, n1, ..] = d.bind(&["a"])?.of("a");
            d.types(&[("type", "a")]).set("ne", [n0, n1])
        }
        "ARGSORT" => {
            let order = d.word(0, &["asc", "desc"])?;
            single(d)?.set("order", order)
        }
        "TOP_K" => {
            let k = d.shape[0];
            single(d)?.set("k", k)
        }
        "COUNT_EQUAL" => d.bind(&["a", "b"])?.fit().set("batched", true),
        "SILU_BACK" | "SIGMOID_BACK" => pair(d, ["grad", "x"])?,
        "RMS_NORM_BACK" => pair(d, ["dy", "x"])?.reals(0, &["eps"]),
        "SOFT_MAX_BACK" => pair(d, ["dy", "y"])?.reals(0, &["scale", "max_bias"]),
        "CROSS_ENTROPY_LOSS" => pair(d, ["logits", "labels"])?,
        "CROSS_ENTROPY_LOSS_BACK" => {
            let shape = d.bind(&["dloss", "logits", "labels"])?.of("logits");
            d.types(&[("type", "logits"), ("type_labels", "labels")]).set("ne", shape)
        }
        "OPT_STEP_SGD" => d.bind(&["a", "grad", "parameters"])?.fit().types(&[("type_grad", "grad")]),
        "OPT_STEP_ADAMW" => d.bind(&ADAMW)?.fit().types(&[("type_grad", "grad")]),
        "SOFT_MAX" => return attention::soft_max(d),
        "FLASH_ATTN_EXT" => return attention::attention(d),
        "ROPE" | "ROPE_BACK" => return attention::rope(d),
        "LIGHTNING_INDEXER" => return attention::indexer(d),
        "TOP_K_MASK" => return attention::top_k_mask(d),
        "MUL_MAT" | "MUL_MAT_ID" | "OUT_PROD" | "SOLVE_TRI" => return products::matrices(d),
        name if name.contains("CONV") || name.contains("COL") => return products::windows(d),
        name if name.starts_with("DSV4_HC") => return recurrences::hyper_connections(d),
        "SSM_SCAN" => return recurrences::state_space(d),
        "GATED_DELTA_NET" => return recurrences::delta_net(d),
        "RWKV_WKV6" => d.bind(&["k", "v", "q", "bonus", "decay", "state"])?.fit(),
        "RWKV_WKV7" => d.bind(&["q", "decay", "k", "v", "a", "b", "state"])?.fit(),
        "GATED_LINEAR_ATTN" => d.bind(&["k", "v", "q", "decay", "state"])?.fit().reals(0, &["scale"]),
        _ => return moves::decode(d),
    };
    Some(())
}

fn single<'d, 'a>(d: &'d mut Decoder<'a>) -> Option<&'d mut Decoder<'a>> {
    Some(d.bind(&["a"])?.fit())
}

/// Two operands of one shape, the second with a type of its own.
fn pair<'d, 'a>(d: &'d mut Decoder<'a>, [first, second]: [&'static str; 2]) -> Option<&'d mut Decoder<'a>> {
    let shape = d.bind(&[first, second])?.of(first);
    Some(d.types(&[("type", first), (&format!("type_{second}"), second)]).set("ne", shape))
}

/// How many times `small` goes into `large`, in each dimension.
fn ratios<const N: usize>(large: [usize; N], small: [usize; N]) -> [usize; N] {
    std::array::from_fn(|d| large[d] / small[d])
}
