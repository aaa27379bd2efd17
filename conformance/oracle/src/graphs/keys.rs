//! The keys of a graph case.
//!
//! A `random` graph has 2 to 30 nodes, mostly fused chains and near misses of them. A step that `nodes` leaves out
//! hands its operand on. `type` is that of the weights, but a matrix whose rows are not whole blocks is q8_0. `heads`
//! counts K and V heads, each with `group` query heads. Only listed cases have a `change`, and drawn ones never do.
//!
//! All passes of a case share their backends and their allocator. Memory is reserved first, and a graph that is the
//! same as the last one is computed again with new inputs, as in llama.cpp.

use crate::case::Case;
use crate::formats::{Codebooks, Type};
use crate::op::{Definition, Draw, Key, Op};

pub(super) const MOST_NODES: usize = 30;

const MODELS: [&str; 7] = ["random", "llama", "llama_flash", "moe", "whisper", "whisper_flash", "rwkv"];

const WEIGHTS: [Type; 10] = [
    Type::F16,
    Type::Q4_0,
    Type::Q4K,
    Type::F32,
    Type::BF16,
    Type::Q8_0,
    Type::Q5_1,
    Type::Q6K,
    Type::IQ4NL,
    Type::MXFP4,
];

/// Each key's largest value. They keep a graph within what a worker takes.
const LIMITS: [(&str, &str, usize); 4] = [
    ("`layers` is at most 4", "layers", 4),
    ("`tokens` is at most 512", "tokens", 512),
    ("`heads` is at most 64", "heads", 64),
    ("`group` is at most 16", "group", 16),
];

pub(crate) fn op() -> Op {
    let keys = [
        Key::cell("model", &MODELS),
        Key::cell("type", &WEIGHTS),
        Key::cell("route", &["allocator", "host", "split", "device"]),
        Key::one_of("drive", &["once", "decode", "batch", "resize", "rewire"]).typically("decode"),
        Key::subset("nodes", MOST_NODES).quiet(),
        Key::int("layers", 1..=2).quiet(),
        Key::size("width").multiple_of(width_unit),
        Key::size("tokens").typically(4_i64),
        Key::int("heads", 1..=2).quiet(),
        Key::int("group", 1..=3).quiet(),
        Key::one_of("head_size", &[64_i64, 64, 32, 128]).quiet(),
        Key::one_of("cache", &[Type::F16, Type::F16, Type::Q8_0, Type::F32]).quiet(),
        Key::one_of("pipelined", &[false, false, false, true]).quiet(),
        Key::one_of("interrupt", &[0_i64, 0, 0, 0, 0, 1, 2, 5, 13]).typically(2_i64).quiet(),
        Key::undrawn("change", &["none", "parameter", "shape", "address", "nodes"]),
    ];
    let op = Definition::new("GRAPH", keys)
        // A block's cells differ in their wiring, which two types show as well as ten.
        .cells_where(|c| {
            let ty = c.ty("type");
            is(c, "random")
                || matches!(ty, Type::F16 | Type::Q4_0)
                || ty == Type::Q6K && c.word("route") == "split"
        })
        .adjust(adjust)
        .require("a whisper block has no `drive=decode`", |c| {
            !is(c, "whisper") || c.word("drive") != "decode"
        })
        .require("only a random graph has `drive=rewire`", |c| is(c, "random") || c.word("drive") != "rewire")
        .require("a quantised `cache` needs `model=llama_flash`", |c| {
            !c.ty("cache").is_quantized() || c.word("model") == "llama_flash"
        })
        .require("a `change` needs `model=random` and `drive=once`", |c| {
            c.word("change") == "none" || is(c, "random") && c.word("drive") == "once"
        })
        .always("route=allocator,nodes=0-13,width=32,tokens=2,change=parameter,seed=2")
        .always("route=allocator,nodes=0-13,width=32,tokens=3,change=shape,seed=3")
        .always("route=allocator,nodes=0-13,width=32,tokens=2,change=address,seed=4")
        .always("route=allocator,nodes=0-13,width=32,tokens=2,change=nodes,seed=5")
        .always("type=q4_0,route=device,nodes=0-13,width=64,tokens=1,change=parameter,seed=6")
        .always("type=q4_0,route=device,nodes=0-13,width=64,tokens=2,change=shape,seed=7")
        .always("type=q4_0,route=device,nodes=0-13,width=64,tokens=1,change=address,seed=8")
        .always("type=q4_0,route=device,nodes=0-13,width=64,tokens=1,change=nodes,seed=9")
        .favours(|c| is(c, "random"))
        .cost(cost)
        .share(12);
    LIMITS
        .into_iter()
        .fold(op, |op, (text, key, most)| op.require(text, move |c| c.size(key) <= most))
        .into_graphs()
}

fn is(case: &Case, family: &str) -> bool {
    case.word("model").starts_with(family)
}

fn width_unit(case: &Case) -> usize {
    let least = match case.word("model") {
        "random" => 2,
        "rwkv" => 64,
        _ => 32,
    };
    case.ty("type").block_len().max(least)
}

fn cost(case: &Case) -> usize {
    let [layers, width, tokens, heads, group, head_size] =
        ["layers", "width", "tokens", "heads", "group", "head_size"].map(|key| case.size(key) as f64);
    let (width, layers) = match case.word("model") {
        "random" => (width, 3.0),
        "moe" => (width, 4.0 * layers),
        _ => (width.max(heads * group * head_size), layers),
    };
    (layers * (2.0 * width * width + 8.0 * tokens * heads * (width + group * tokens))) as usize
}

/// Sizes are drawn here, since those of a single op would be cut to nothing by a graph's cost.
fn adjust(case: &mut Case) {
    let codebooks = Codebooks::default();
    let mut draw = Draw::new(!case.int("seed") as u64, &codebooks);
    let unit = width_unit(case);
    let most_units = if unit == 2 { 40 } else { (96 / unit).max(1) };
    case.set("width", unit * (1 + draw.below(most_units)));
    // From 32 tokens on, the scheduler moves a product to the device even if its weights are on the host.
    let is_probe = case.int("seed") == 1;
    let is_prompt = if is_probe { is(case, "moe") } else { draw.one_in(6) };
    case.set("tokens", if is_prompt { 32 + draw.below(4) } else { 2 + draw.below(8) });
    // Barriers between nodes are most of a small graph's time.
    let threads = [1_i64, 1, 2, 2, 3, 4][draw.below(6)];
    // A plan that is kept for other edges overlaps a node with its operand, and threads would race there.
    case.set("threads", if case.word("drive") == "rewire" { 1 } else { threads });
    if case.size("heads") * case.size("group") * case.size("head_size") > 256 {
        case.set("head_size", 32_i64);
    }
    if case.word("drive") == "rewire" && !is(case, "random")
        || case.word("drive") == "decode" && is(case, "whisper")
    {
        case.set("drive", "batch");
    }
    if case.ty("cache").is_quantized() && case.word("model") != "llama_flash" {
        case.set("cache", Type::F16);
    }
    let unused: &[&str] = match case.word("model") {
        "random" => &["layers", "group", "head_size", "cache"],
        "llama" | "llama_flash" => &["nodes"],
        "whisper" | "whisper_flash" => &["nodes", "group", "cache"],
        _ => &["nodes", "heads", "group", "head_size", "cache"],
    };
    let has_no_scheduler = case.word("route") == "allocator";
    let simplest = Case::simplest(case.op);
    for key in unused.iter().chain(has_no_scheduler.then_some(&"pipelined")).chain(&["runs"]) {
        case.set(key, simplest.get(key).cloned().expect("the key is the definition's"));
    }
}
