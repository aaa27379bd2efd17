//! FLASH_ATTN_EXT: softmax(scale QK + mask) V, with grouped heads, ALiBi, a soft cap and sinks.

mod reference;
mod spread;
mod staging;

use ggml_harness_vocabulary::Slot;

use self::reference::reference;
use super::logits::{FEW_KEYS, draw_mask, mask_pattern, max_bias};
use super::types::floats_and_quantised;
use crate::args;
use crate::case::{Case, Layout, Value};
use crate::formats::Type;
use crate::numbers::Shape;
use crate::op::{Axis, Definition, Draw, Forms, Graph, Inputs, Key, Load};

/// The types that llama.cpp offers for its cache, which are also tried in every pairing.
const CACHE_TYPES: [Type; 4] = [Type::F32, Type::F16, Type::Q8_0, Type::Q4_0];

/// Head sizes of K and V that GPU kernels are specialised for.
/// A repeat is drawn more often.
#[rustfmt::skip]
const MODEL_HEADS: [(usize, usize); 17] = [
    (64, 64), (64, 64), (64, 64), (128, 128), (128, 128), (128, 128), (256, 256), (256, 256), (40, 40),
    (72, 72), (80, 80), (96, 96), (112, 112), (192, 128), (320, 256), (512, 512), (576, 512),
];

/// What `adjust` cuts a case back to.
const MOST_ADJUSTED_COST: usize = 80_000;

pub fn ops() -> Vec<Definition> {
    let keys = [
        Key::cell("type_k", &floats_and_quantised()),
        Key::cell("type_v", &floats_and_quantised()),
        Key::size("keys").typically(7_i64),
        Key::size("queries").typically(3_i64),
        Key::size("dk").blocks_of(&["type_k"]).at_most(576).typically(64_i64),
        Key::size("dv").blocks_of(&["type_v"]).at_most(512).typically(64_i64),
        Key::size("kv_heads").typically(2_i64),
        Key::size("batches").typically(2_i64),
        Key::repeats("group", 1),
        Key::one_of("prec", &["f32", "default"]),
        Key::real("scale", &[1.0, 0.125]).or_within(0.02..=0.5),
        Key::one_of("mask", &["none", "shared", "shared", "per_batch", "per_head"]).typically("per_batch"),
        mask_pattern(),
        max_bias().typically(0.0),
        Key::real("softcap", &[0.0, 0.0, 0.0, 1.5, 30.0]).typically(0.0),
        Key::flag("sinks"),
        // The backend is told the most keys that any row of the mask leaves.
        Key::one_of("sparse", &[false, false, true]).quiet(),
        // V is the start of each row of K, as in DeepSeek's latent attention.
        Key::int("latent", 0..=0).quiet(),
        Key::one_of("data", &["uniform", "uniform", "pilot", "pilot", "flat", "peaked", "spread"])
            .typically("pilot"),
    ];
    let op = Definition::new("FLASH_ATTN_EXT", keys)
        .cells_where(|c| {
            let (k, v) = (c.ty("type_k"), c.ty("type_v"));
            k == v || (CACHE_TYPES.contains(&k) && CACHE_TYPES.contains(&v))
        })
        .adjust(adjust)
        .require("`max_bias` needs a mask", |c| c.has("mask") || c.real("max_bias") == 0.0)
        .require("`sparse` needs a mask", |c| c.has("mask") || !c.flag("sparse"))
        .require("`latent` needs one type, a K that is wider than V, and no layout of V", |c| {
            let fits = c.ty("type_k") == c.ty("type_v") && c.size("dv") < c.size("dk");
            !c.flag("latent") || fits && c.layout("v") == Layout::DENSE && c.layout("k").order[0] == 0
        })
        .cost(cost)
        .axes([
            // ALiBi gives each head a slope of its own.
            Axis::new("kv_heads", 0, 1)
                .at(2, &["q", "k", "v", "mask"])
                .at(0, &["sinks"])
                .only_if(|c| c.real("max_bias") == 0.0),
            // `spread` is cheap enough for each query to keep its own row of the mask.
            Axis::new("queries", 0, 2)
                .at(1, &["q", "mask"])
                .not_in(&["k", "v"])
                .only_if(|c| c.word("data") != "spread"),
            Axis::new("batches", 0, 3),
        ])
        .load(load)
        .retests(spread::retests)
        .inputs(&["q", "k", "v", "mask", "sinks"], inputs)
        .fit(fit)
        .call(|c, g| {
            let (q, k, mask) = (g.input("q"), g.input("k"), g.optional("mask"));
            let v = g.optional("v").unwrap_or_else(|| latent_values(c, g));
            let result = g.op(
                "ggml_flash_attn_ext",
                args![q, k, v, mask, c.real("scale"), c.real("max_bias"), c.real("softcap")],
            );
            if let Some(sinks) = g.optional("sinks") {
                g.call("ggml_flash_attn_ext_add_sinks", args![result, sinks]);
            }
            if c.flag("sparse") {
                g.call("ggml_flash_attn_ext_set_n_kv_max", args![result, most_live_keys(c)]);
            }
            if c.word("prec") == "f32" {
                g.call("ggml_prec_set_acc", args![result, "GGML_PREC_F32"]);
            }
            result
        })
        .reference(reference);
    // A long context as llama.cpp runs it, which few drawn cases are large enough to be.
    let op = op
        .always("type_k=f16,type_v=f16,keys=1200,queries=2,dk=64,dv=64,prec=f32,scale=0.125,data=uniform")
        // The last thread's share of the keys is empty.
        .always("type_k=f16,type_v=f16,keys=512,dk=64,dv=64,prec=f32,scale=0.125,data=peaked,threads=30")
        .always("type_k=f16,type_v=f16,keys=2048,dk=128,dv=128,prec=f32,scale=0.125,data=peaked,threads=4");
    vec![op.share(16)]
}

fn latent_values(case: &Case, graph: &mut Graph) -> Slot {
    let [dk, dv, keys, kv_heads, batches] =
        ["dk", "dv", "keys", "kv_heads", "batches"].map(|key| case.size(key));
    let placed = case.layout("k").place(case.ty("type_k"), [dk, keys, kv_heads, batches]);
    let [_, nb1, nb2, nb3] = placed.expect("a rule keeps its rows whole").0.strides;
    graph.call("ggml_view_4d", args![graph.input("k"), dv, keys, kv_heads, batches, nb1, nb2, nb3, 0_usize])
}

fn cost(case: &Case) -> usize {
    let [keys, queries, dk, dv, kv_heads, batches, group] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"].map(|key| case.size(key));
    let of_keys = if case.word("data") == "spread" { keys / 8 } else { keys * (1 + (dk + dv) / 32) };
    let for_each_query = of_keys + dk + dv;
    kv_heads * batches * (keys * (dk + dv) / 2 + group * queries * for_each_query) / 2
}

fn load(case: &Case) -> Load {
    let [keys, queries, dk, dv, kv_heads, batches, group] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"].map(|key| case.size(key));
    let of_head =
        keys * (case.ty("type_k").row_bytes(dk) + case.ty("type_v").row_bytes(dv)) + 4 * dk * queries * group;
    let rows = queries * group * kv_heads * batches;
    let is_row_by_row = queries < 64 || !matches!(case.ty("type_k"), Type::F32 | Type::F16);
    Load { is_row_by_row, ..Load::of([of_head, kv_heads, batches], [4, dv, rows], [keys, dk + dv, rows]) }
}

/// Kernels switch on several extents at once, which independent draws would rarely line up.
fn adjust(case: &mut Case) {
    let seed = case.size("seed");
    let (shape, heads, rest) = (seed % 8, seed / 8 % 4, seed / 32);
    let mut may_cut = vec!["kv_heads", "batches"];
    match shape {
        // A prompt: more queries than a tile.
        2 | 3 => {
            case.set("queries", 64 + rest % 70);
            case.set("keys", case.size("keys").max(rest / 70 % 200));
            may_cut.push("keys");
        }
        // One token against a long cache, which is split among threads.
        4 => {
            case.set("queries", 1_i64);
            case.set("batches", 1_i64);
            case.set("keys", 512 + rest % 600);
        }
        // A few tokens of a large group, against a cache that is padded as llama.cpp pads it.
        5 | 6 => {
            case.set("queries", 1 + rest % 5);
            case.set("group", [2_usize, 4, 5, 8, 16][rest / 5 % 5]);
            case.set("keys", 256 * (1 + rest / 25 % 2));
            may_cut.push("queries");
        }
        _ => may_cut.extend(["keys", "queries"]),
    }
    let blocks = ["type_k", "type_v"].map(|key| case.ty(key).block_len());
    let mut fitting =
        MODEL_HEADS.into_iter().cycle().skip(rest / 7 % MODEL_HEADS.len()).take(MODEL_HEADS.len());
    // A probe keeps its typical sizes, and a quarter of the cases keep those that they were drawn with.
    if let Some((dk, dv)) = fitting.find(|(dk, dv)| heads > 0 && dk % blocks[0] == 0 && dv % blocks[1] == 0) {
        case.set("dk", dk);
        case.set("dv", dv);
        if dk == 576 && case.ty("type_k") == case.ty("type_v") && case.layout("k").order[0] == 0 {
            case.set("latent", true);
            case.set("layout_v", Value::Layout(Layout::DENSE));
        }
    }
    for key in may_cut {
        while cost(case) > MOST_ADJUSTED_COST && case.size(key) > 1 {
            case.set(key, case.size(key) / 2);
        }
    }
    if !case.has("mask") {
        case.set("max_bias", 0.0);
        case.set("sparse", false);
    }
}

fn fit(case: &mut Case, forms: &Forms) {
    let [(_, [dk, queries, heads, batches]), (type_k, [_, keys, kv_heads, _]), (type_v, [dv, ..])] =
        ["q", "k", "v"].map(|name| forms.of(name));
    case.set("type_k", type_k);
    case.set("type_v", type_v);
    let names = ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"];
    for (key, size) in names.into_iter().zip([keys, queries, dk, dv, kv_heads, batches, heads / kv_heads]) {
        case.set(key, size);
    }
    let mask = match forms.get("mask") {
        None => "none",
        Some((_, [.., 1, 1])) => "shared",
        Some((_, [.., 1, _])) => "per_batch",
        Some(_) => "per_head",
    };
    case.set("mask", mask);
    case.set("sinks", forms.get("sinks").is_some());
}

fn most_live_keys(case: &Case) -> usize {
    match case.word("masking") {
        "one" => 1,
        "few" => FEW_KEYS.min(case.size("keys")),
        _ => case.size("keys"),
    }
}

fn mask_shape(case: &Case) -> Shape {
    let [keys, queries, batches] = ["keys", "queries", "batches"].map(|key| case.size(key));
    match case.word("mask") {
        "per_head" => [keys, queries, case.size("kv_heads") * case.size("group"), batches],
        "per_batch" => [keys, queries, 1, batches],
        _ => [keys, queries, 1, 1],
    }
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    if case.word("data") == "spread" {
        return spread::inputs(case, draw.codebooks);
    }
    let [keys, queries, dk, dv, kv_heads, batches] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches"].map(|key| case.size(key));
    let (heads, family, type_v) = (kv_heads * case.size("group"), case.word("data"), case.ty("type_v"));
    // A power of two near 1 / sqrt(dk) keeps the logits of order 1.
    let step = libm::ldexp(1.0, if family == "peaked" { -3 } else { -6 } - dk.ilog2() as i32 / 2);
    let mut pilot = 0;
    let q = draw.each(Type::F32, [dk, queries, heads, batches], |draw, [i, ..]| {
        if i % 32 == 0 {
            pilot = draw.below(32);
        }
        step * match family {
            "flat" => 0.0,
            "uniform" => draw.between(-127.0, 127.0),
            // With one 127 in each 32 values, Q survives every conversion, even to 8 bits.
            _ if i % 32 == pilot => 127.0,
            _ => draw.integer(-61..=61) as f64,
        }
    });
    let v_shape = [dv, keys, kv_heads, batches];
    let v = match family {
        "flat" if type_v.is_float() => draw.each(type_v, v_shape, |draw, _| draw.integer(1..=3) as f64),
        _ => draw.tensor(type_v, v_shape, "uniform"),
    };
    Inputs::new("q", q)
        .with("k", draw.tensor(case.ty("type_k"), [dk, keys, kv_heads, batches], "uniform"))
        .with("v", (!case.flag("latent")).then_some(v))
        .with(
            "mask",
            case.has("mask").then(|| draw_mask(draw, Type::F16, mask_shape(case), case.word("masking"))),
        )
        .with("sinks", case.has("sinks").then(|| draw.uniform(Type::F32, [heads, 1, 1, 1], -4.0, 6.0)))
}
