//! Rotary position embedding in every mode, with YaRN scaling, and its inverse.

use std::f64::consts::TAU;

use ggml_harness_vocabulary::{Arg, Slot};

use super::types::{FLOATS, exactly};
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, U, gamma};
use crate::op::{Axis, Definition, Expected, Graph, Inputs, Key, Violation};

const MODES: [(&str, &str); 5] = [
    ("norm", "GGML_ROPE_TYPE_NORMAL"),
    ("neox", "GGML_ROPE_TYPE_NEOX"),
    ("mrope", "GGML_ROPE_TYPE_MROPE"),
    ("imrope", "GGML_ROPE_TYPE_IMROPE"),
    ("vision", "GGML_ROPE_TYPE_VISION"),
];

pub fn ops() -> Vec<Definition> {
    vec![rotation("ROPE", "", 1.0).has_inplace_form().share(8), rotation("ROPE_BACK", "_back", -1.0).share(3)]
}

/// Each token has four positions, and each pair takes one of them.
fn has_sections(case: &Case) -> bool {
    !matches!(case.word("mode"), "norm" | "neox")
}

fn is_vision(case: &Case) -> bool {
    case.word("mode") == "vision"
}

/// A row is `n_offs` plain values, `n_dims` that are rotated, and `n_rest` more plain ones.
/// In vision mode, ggml is told the number of pairs instead of `n_dims`.
pub(super) fn width(case: &Case) -> usize {
    case.size("n_offs") + case.size("n_dims") + case.size("n_rest")
}

fn rotation(name: &'static str, suffix: &'static str, direction: f64) -> Definition {
    let even = |key| Key::count(key, &[0, 0, 0, 2, 4, 6, 16, 32]);
    let keys = [
        Key::cell("type", &FLOATS),
        Key::cell("mode", &MODES.map(|(word, _)| word)),
        Key::size("n_dims").multiple_of(|c| if is_vision(c) { 4 } else { 2 }).at_most(2048).typically(12_i64),
        Key::sizes("heads_tokens_batches", 3),
        even("n_offs"),
        even("n_rest").typically(2_i64),
        Key::ints("sections", 4, 0..=24),
        Key::count("max_pos", &[8, 512, 4096, 131_072]),
        Key::flag("factors"),
        Key::real("freq_base", &[10_000.0, 100.0, 1e6]),
        Key::real("freq_scale", &[1.0, 1.0, 0.25]).or_within(0.1..=1.5),
        Key::real("ext_factor", &[0.0, 0.0, 1.0, 0.75]),
        Key::real("attn_factor", &[1.0, 1.0, 1.4]),
        Key::count("n_ctx_orig", &[4096, 64, 512]),
        Key::real("beta_fast", &[32.0, 8.0]),
        Key::real("beta_slow", &[1.0, 2.0]),
    ];
    Definition::new(name, keys)
        .adjust(fit_sections)
        .require("`n_offs` and `n_rest` are even", |c| (c.int("n_offs") | c.int("n_rest")) % 2 == 0)
        .require("vision mode rotates the whole row", |c| !is_vision(c) || width(c) == c.size("n_dims"))
        .require("`sections` add up to at most the row, and the first is not 0", |c| {
            let sections = c.shape("sections");
            !has_sections(c) || (sections[0] > 0 && sections.iter().sum::<usize>() <= width(c))
        })
        .require("vision mode has two sections, which cover the pairs", |c| {
            let [rows, columns, ..] = c.shape("sections");
            !is_vision(c) || rows + columns == c.size("n_dims") / 2
        })
        .cost(|c| c.volume() / c.size("n_dims") * width(c))
        .axes([
            Axis::new("heads_tokens_batches", 0, 1).not_in(&["pos", "factors"]),
            Axis::new("heads_tokens_batches", 1, 2)
                .at(0, &["pos"])
                .not_in(&["factors"])
                .only_if(|c| !has_sections(c)),
            Axis::new("heads_tokens_batches", 2, 3),
        ])
        // A GPU's fast powers leave the angles of a late position in doubt.
        .retests(|c| vec![c.clone().and("max_pos", c.int("max_pos").min(512))])
        .inputs(&["a", "pos", "factors"], |c, draw| {
            let [heads, tokens, batches] = c.sizes("heads_tokens_batches");
            let positions = if has_sections(c) { 4 * tokens } else { tokens };
            // A shift of the cache rotates by negative positions.
            let pos = draw.each(Type::I32, [positions, 1, 1, 1], |draw, _| {
                draw.integer(-c.int("max_pos") / 4..=c.int("max_pos")) as f64
            });
            Inputs::new("a", draw.tensor(c.ty("type"), [width(c), heads, tokens, batches], "uniform"))
                .with("pos", pos)
                .with(
                    "factors",
                    c.has("factors")
                        .then(|| draw.uniform(Type::F32, [c.size("n_dims") / 2, 1, 1, 1], 0.5, 4.0)),
                )
        })
        .fit(|c, forms| {
            let (ty, [width, heads, tokens, batches]) = forms.of("a");
            c.set("type", ty);
            c.set("heads_tokens_batches", [heads, tokens, batches]);
            c.set("n_rest", width - c.size("n_offs") - c.size("n_dims"));
            c.set("factors", forms.get("factors").is_some());
        })
        .call(move |c, g| call(c, g, suffix))
        .reference(move |c, x, p| reference(c, x, p, direction))
        .may_alias("a")
}

/// Cuts the drawn sections down to the pairs that there are.
fn fit_sections(case: &mut Case) {
    let (mut sections, mut left) = (case.shape("sections"), case.size("n_dims") / 2);
    sections[0] = sections[0].max(1);
    for section in &mut sections {
        *section = (*section).min(left.div_ceil(2)) * usize::from(has_sections(case));
        left -= *section;
    }
    if is_vision(case) {
        sections = [sections[0], case.size("n_dims") / 2 - sections[0], 0, 0];
        case.set("n_offs", 0_i64);
        case.set("n_rest", 0_i64);
    } else if has_sections(case) && case.int("seed") % 2 == 0 {
        // Models cover the pairs exactly. Shorter sections repeat.
        sections[0] += left;
    }
    case.set("sections", sections);
}

fn declared_dims(case: &Case) -> usize {
    case.size("n_dims") / if is_vision(case) { 2 } else { 1 }
}

fn call(case: &Case, graph: &mut Graph, suffix: &str) -> Slot {
    let mode = MODES.iter().find(|(word, _)| *word == case.word("mode")).map(|(_, constant)| *constant);
    let mut args =
        args![graph.input("a"), graph.input("pos"), graph.optional("factors"), declared_dims(case)];
    args.extend(has_sections(case).then(|| Arg::Ints(case.ints("sections"))));
    args.extend(args![mode.expect("the key holds a listed mode"), case.int("n_ctx_orig")]);
    args.extend(
        ["freq_base", "freq_scale", "ext_factor", "attn_factor", "beta_fast", "beta_slow"]
            .map(|key| Arg::Real(case.real(key))),
    );
    let result =
        graph.op(&format!("ggml_rope_{}{suffix}", if has_sections(case) { "multi" } else { "ext" }), args);
    if let offset @ 1.. = case.size("n_offs") {
        graph.call("ggml_rope_set_offset", args![result, offset]);
    }
    result
}

/// Which of a token's positions turns `pair`, and the index of its frequency.
fn axis_and_frequency(case: &Case, pair: usize) -> (usize, usize) {
    if !has_sections(case) {
        return (0, pair);
    }
    let sections = case.shape("sections");
    let place = pair % sections.iter().sum::<usize>();
    if case.word("mode") == "imrope" {
        return (if place < 3 * sections[place % 3] { place % 3 } else { 3 }, pair);
    }
    let (mut axis, mut within) = (0, place);
    while within >= sections[axis] {
        within -= sections[axis];
        axis += 1;
    }
    (axis, if is_vision(case) { within } else { pair })
}

/// YaRN keeps the fast pairs as trained and stretches the slow ones. This is the share that is kept.
fn yarn_ramp(case: &Case, p: &Precision, pair: usize) -> Approx {
    let dims = declared_dims(case) as f64;
    // The pair that turns so many times over the trained context.
    let pair_turning = |key| {
        let wavelength = case.int("n_ctx_orig") as f64 / (f64::from(case.real(key)) * TAU);
        dims * libm::log(wavelength) / (2.0 * libm::log(case.real("freq_base").into()))
    };
    let ramp = |nudge: f64| {
        let low = (pair_turning("beta_fast") + nudge).floor().max(0.0);
        let high = (pair_turning("beta_slow") + nudge).ceil().min(dims - 1.0);
        1.0 - ((pair as f64 - low) / (high - low).max(0.001)).clamp(0.0, 1.0)
    };
    // In f32, an end that is nearly whole may round to either side.
    let doubt = 16.0 * U * dims;
    Approx::exact(0.0).widened(doubt).through(ramp).widened(2.0 * U * (p.ulps.divide + 1.0))
}

/// The angle of `pair` for each unit of position.
fn frequency(case: &Case, p: &Precision, pair: usize, index: usize, factor: f64) -> Approx {
    let base = f64::from(case.real("freq_base"));
    let exponent = -2.0 * index as f64 / declared_dims(case) as f64;
    // A running product of a rounded ratio, whose own exponent was rounded too.
    let roundings = (index as f64 + 1.0) * (2.0 * p.ulps.pow + 1.0)
        + 2.0 * p.ulps.divide * exponent.abs() * libm::log(base).abs();
    let trained = p.divide(Approx::exact(libm::pow(base, exponent)).rounded(gamma(roundings, U)), factor);
    let stretched = trained * case.real("freq_scale");
    if case.real("ext_factor") == 0.0 {
        return stretched;
    }
    let kept = yarn_ramp(case, p, pair) * case.real("ext_factor");
    stretched * (-kept + 1.0) + trained * kept
}

fn reference(case: &Case, x: &Inputs, p: &Precision, direction: f64) -> Expected {
    let a = &x["a"];
    let ([width, heads, tokens, _], pairs, offset) = (a.shape, case.size("n_dims") / 2, case.size("n_offs"));
    let mut gain = Approx::from(case.real("attn_factor"));
    if case.real("ext_factor") != 0.0 {
        gain = gain * (p.log(p.divide(1.0, case.real("freq_scale"))) * Approx::constant(0.1) + 1.0);
    }
    let frequencies: Vec<(usize, Approx)> = (0..pairs)
        .map(|pair| {
            let (axis, index) = axis_and_frequency(case, pair);
            (
                axis,
                frequency(case, p, pair, index, x.get("factors").map_or(1.0, |factors| factors.values[pair])),
            )
        })
        .collect();
    let is_adjacent = case.word("mode") == "norm";
    let places = move |pair: usize| {
        if is_adjacent {
            (offset + 2 * pair, offset + 2 * pair + 1)
        } else {
            (offset + pair, offset + pair + pairs)
        }
    };

    let mut values = exactly(&a.values);
    for (plane, rows) in values.chunks_mut(width * heads).enumerate() {
        for (pair, &(axis, frequency)) in frequencies.iter().enumerate() {
            let (sin, cos) =
                p.sin_cos(frequency * (direction * x["pos"].values[axis * tokens + plane % tokens]));
            let (sin, cos, (first, second)) = (sin * gain, cos * gain, places(pair));
            for row in rows.chunks_mut(width) {
                (row[first], row[second]) =
                    (row[first] * cos - row[second] * sin, row[first] * sin + row[second] * cos);
            }
        }
    }

    // At a large position the angle is uncertain, but the pair's length is not.
    let (input, roundoff, sine) =
        (a.values.clone(), a.ty.unit_roundoff(), p.sin_cos(Approx::exact(0.0)).1.error);
    let floor = 2.0 * roundoff * a.ty.min_normal();
    Expected::within(a.ty, a.shape, values).and(move |got| {
        let rows = (0..input.len()).step_by(width);
        for (first, second) in rows
            .flat_map(|row| (0..pairs).map(places).map(move |(first, second)| (row + first, row + second)))
        {
            let length =
                |values: &[f64]| (values[first] * values[first] + values[second] * values[second]).sqrt();
            let want =
                (gain * length(&input)).abs().rounded(2.0 * (sine + 3.0 * U) + roundoff).widened(floor);
            if (length(&got.values) - want.value).abs() > want.error {
                return Err(Violation { index: first, want: format!("a pair of length {:.7}", want.value) });
            }
        }
        Ok(())
    })
}
