//! MUL_MAT_ID: each token's activations times the matrices of the experts that it chose.

use semver::Version;

use super::data;
use super::dots::Dots;
use super::matrix_cases as cases;
use super::mul_mat::with_slope;
use super::steering::{Dice, cut_back};
use super::weights::Weights;
use crate::args;
use crate::case::Case;
use crate::formats::Type;
use crate::numbers::{Approx, Precision, Tensor};
use crate::op::{Axis, Definition, Draw, Expected, ID_BYTES, Inputs, Key, Load};

pub(super) fn op() -> Definition {
    let keys = [
        Key::size("n").typically(9_i64),
        Key::size("experts").typically(3_i64),
        Key::int("used", 1..=8).typically(2_i64),
        // Rows of `b` for each token, which its experts take in turn.
        Key::int("b_rows", 1..=8).typically(2_i64),
        Key::one_of("routing", &["even", "even", "skewed"]).typically("skewed"),
        // Some ids are -1, which chooses no expert and gives zeros.
        Key::cell("skips", &[false, true]).quiet(),
        data::matrix_key(),
    ];
    Definition::new(
        "MUL_MAT_ID",
        cases::leading_keys().into_iter().chain(keys).chain(cases::hint_keys(false)),
    )
    .weights("a")
    .cells_where(|c| {
        let may_skip = [Type::F32, Type::F16, Type::Q4_0, Type::Q4K].contains(&c.ty("type_a"));
        cases::is_cell(c, false) && (!c.flag("skips") || (may_skip && c.ty("type_b") == Type::F32))
    })
    .favours(cases::has_many_paths)
    .since(|c| c.flag("skips").then_some(Version::new(1, 0, 0)))
    .require("a token uses each expert at most once", |c| c.size("used") <= c.size("experts"))
    .require("`used` is a multiple of `b_rows`", |c| c.size("used").is_multiple_of(c.size("b_rows")))
    .adjust(adjust)
    .cost(|c| {
        let [k, m, n, experts, used] = ["k", "m", "n", "experts", "used"].map(|key| c.size(key));
        let rows = n.saturating_mul(used).min(1 << 40);
        cases::cost(k * m * experts + k.saturating_mul(rows) / 2, m.saturating_mul(rows).min(1 << 30), k)
            + experts * (1 + n / 4)
    })
    .axes([
        Axis::new("m", 0, 0).at(1, &["a"]).not_in(&["b", "ids"]),
        Axis::new("n", 0, 2).at(1, &["ids"]).not_in(&["a"]),
        Axis::new("experts", 0, None).at(2, &["a"]).chosen_by("ids"),
    ])
    .load(|c| {
        let [k, m, n, experts, used] = ["k", "m", "n", "experts", "used"].map(|key| c.size(key));
        let activations = (c.ty("type_b").row_bytes(k) * n)
            .saturating_mul(c.size("b_rows"))
            .saturating_add(ID_BYTES.saturating_mul(n * used));
        let bytes = activations.saturating_add(c.ty("type_a").row_bytes(k) * m * experts);
        Load::of([bytes], [4, m, used, n], [k, m, used, n])
    })
    .retests(cases::retests)
    .inputs(&["a", "b", "ids"], inputs)
    .fit(|c, forms| {
        let ((type_a, [k, m, experts, _]), (type_b, [_, b_rows, n, _])) = (forms.of("a"), forms.of("b"));
        let used = forms.of("ids").1[0];
        c.set("type_a", type_a);
        c.set("type_b", type_b);
        let sizes = [("k", k), ("m", m), ("n", n), ("experts", experts), ("used", used), ("b_rows", b_rows)];
        sizes.into_iter().for_each(|(key, size)| c.set(key, size));
    })
    .call(|c, g| {
        let result = g.op("ggml_mul_mat_id", args![g.input("a"), g.input("b"), g.input("ids")]);
        cases::with_hints(c, g, result)
    })
    .reference(reference)
    .always("type_a=q4_0,m=2,n=65539,experts=3,used=1,data=pilot,threads=2")
    .always("type_a=q4_K,m=70,n=300,experts=2,used=2,data=lattice,threads=2")
    .share(20)
}

fn adjust(case: &mut Case) {
    let dice = &mut Dice::of(case);
    let chosen = cases::choose_extents(case, dice);
    if let Some(n) = chosen {
        case.set("n", n);
        case.set("experts", dice.within(2, 8));
        // Few rows, many experts and few tokens.
        if dice.one_in(5) {
            case.set("m", dice.tiled(1, 16));
            case.set("n", dice.within(1, 4));
            case.set("experts", dice.tiled(9, 130));
        }
    }
    if case.has("buffer") {
        case.set("experts", case.size("experts").max(2));
    }
    cases::suit_buffer(case, dice);
    case.set("used", case.size("used").min(case.size("experts")));
    if chosen.is_some() || case.has("buffer") {
        cut_back(case, &[&["k"], &["experts", "used"], &["n"]]);
    }
    let used = case.size("used").min(case.size("experts"));
    let b_rows = match case.size("b_rows") {
        rows if used.is_multiple_of(rows) => rows,
        rows if rows % 2 == 0 => used,
        _ => 1,
    };
    case.set("used", used);
    case.set("b_rows", b_rows);
    cases::suit_data(case);
}

fn inputs(case: &Case, draw: &mut Draw) -> Inputs {
    let [k, m, n, experts, used, b_rows] =
        ["k", "m", "n", "experts", "used", "b_rows"].map(|key| case.size(key));
    let (a, b) = ((case.ty("type_a"), [k, m, experts, 1]), (case.ty("type_b"), [k, b_rows, n, 1]));
    let [a, b] = data::matrix_operands(case, draw, a, b);
    // Skewed routing sends every token to the same experts, and none to the rest.
    let favoured = draw.distinct(if case.word("routing") == "skewed" { used } else { experts }, experts);
    let mut ids: Vec<f64> = (0..n)
        .flat_map(|_| draw.distinct(used, favoured.len()))
        .map(|place| favoured[place] as f64)
        .collect();
    if case.flag("skips") {
        let rarity = 1 + draw.below(6);
        ids.iter_mut().filter(|_| draw.one_in(rarity)).for_each(|id| *id = -1.0);
    }
    Inputs::new("a", a).with("b", b).with("ids", Tensor::from_values(Type::I32, [used, n, 1, 1], &ids))
}

fn reference(case: &Case, x: &Inputs, p: &Precision) -> Expected {
    let (a, b, ids) = (&x["a"], &x["b"], &x["ids"]);
    let ([k, m, experts, _], [used, n, ..]) = (a.shape, ids.shape);
    let mut slots = vec![Vec::new(); experts];
    for (slot, &id) in ids.values.iter().enumerate().filter(|(_, id)| **id >= 0.0) {
        slots[id as usize].push(slot);
    }
    let arithmetic = cases::arithmetic(case, p, a.ty, b.ty);
    let weights = Weights::of(a, &arithmetic);

    let mut values = vec![Approx::exact(0.0); m * used * n];
    for (expert, slots) in slots.iter().enumerate().filter(|(_, slots)| !slots.is_empty()) {
        let rows: Vec<&[f64]> =
            slots.iter().map(|slot| b.row(slot % used % b.shape[1], slot / used, 0)).collect();
        let weights = weights.matrix(expert, experts);
        let dots = Dots { k, weights, activations: &rows.concat(), arithmetic: &arithmetic };
        for (row, slot) in dots.bounded(data::signs(case)).chunks(m).zip(slots) {
            values[slot * m..][..m].copy_from_slice(row);
        }
    }
    with_slope(case, [a, b], &arithmetic, [m, used, n, 1], values, (m * used + n) as f64 / k as f64)
}
