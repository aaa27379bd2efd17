//! The family `spread`, whose sums stay short at any length of the cache.
//!
//! Each key has a single 1, and a query is zero there or far below zero. So a query gives some keys one
//! and the same weight, and the others none. V is sparse, and an output is the mean of a few small integers,
//! from which no key can go missing. The heads of a group, and then further retests, choose every key in turn.

use std::collections::BTreeMap;

use super::mask_shape;
use super::staging::{DECODING, FLOOR, HEADROOM, ROUNDOFF};
use crate::case::Case;
use crate::formats::{Codebooks, Style, Type, random_blocks};
use crate::numbers::{Approx, Precision, Shape, TINY, Tensor, U, gamma, tabulate};
use crate::op::{Draw, Inputs};
use crate::ops::logits::{draw_mask, has_finite_values, softmax};
use crate::ops::types::{of_small_integers, small_integers};

/// In one output's sum. Their roundings in f16 add up to less than half of one of them.
const MOST_TERMS: usize = 16;
/// So many seeds in a row share all but their queries.
const MOST_RETESTS: usize = 8;
/// The logits of the keys that are not chosen are below this.
const NEGLIGIBLE: f64 = -20.0;
/// Under a lower soft cap, no logit could be negligible.
const LEAST_CAP: f32 = 30.0;

/// How many parts the keys fall into, of which a query chooses one.
fn parts(case: &Case) -> usize {
    let [keys, dv, group] = ["keys", "dv", "group"].map(|key| case.size(key));
    let wanted = keys.div_ceil(MOST_TERMS * dv).max(group.clamp(2, 4)).min(place_count(case));
    if small_integers(case.ty("type_k")).is_some() { wanted } else { 1 }
}

/// The last elements of a key, among which it has its 1. In latent attention, the values come before them.
fn place_count(case: &Case) -> usize {
    case.size("dk") - if case.flag("latent") { case.size("dv") } else { 0 }
}

/// `spread` has no finite value in its mask and needs a high soft cap, so those are retested on a few keys.
pub(super) fn retests(case: &Case) -> Vec<Case> {
    let own_cap = case.real("softcap");
    let cap = if own_cap == 0.0 { 0.0 } else { own_cap.max(LEAST_CAP) };
    let spread = |seed: usize| case.clone().and("data", "spread").and("softcap", cap).and("seed", seed);
    let on_few_keys = |family: &'static str| {
        let mask = case.option("mask").unwrap_or("shared");
        case.clone().and("mask", mask).and("masking", "few").and("data", family).and("seed", 0_i64)
    };
    let has_values =
        case.has("mask") && has_finite_values(case.word("masking")) && case.word("data") != "spread";
    (0..parts(case).div_ceil(case.size("group")).min(MOST_RETESTS))
        .map(spread)
        .chain(has_values.then(|| on_few_keys("flat")))
        .chain((cap != own_cap).then(|| on_few_keys("spread")))
        .collect()
}

pub(super) fn inputs(case: &Case, codebooks: &Codebooks) -> Inputs {
    let [keys, queries, dk, dv, kv_heads, batches, group] =
        ["keys", "queries", "dk", "dv", "kv_heads", "batches", "group"].map(|key| case.size(key));
    let (draw, parts) = (&mut Draw::new((case.size("seed") / MOST_RETESTS) as u64, codebooks), parts(case));
    // A part's keys lie near each other, so that a kernel which splits the cache meets pieces with no weight.
    let count = place_count(case);
    let places = tabulate([keys, kv_heads, batches, 1], |[key, ..]| {
        (key * count / keys + draw.below((count / parts).max(2))) % count
    });
    let part_of = |place: usize| place * parts / count;
    let mask = case.has("mask").then(|| {
        let mask = draw_mask(draw, Type::F16, mask_shape(case), case.word("masking"));
        let levelled: Vec<f64> = mask.values.iter().map(|&x| if x.is_finite() { 0.0 } else { x }).collect();
        Tensor::from_values(Type::F16, mask.shape, &levelled)
    });

    // 127 times a power of two survives every conversion, and 32 of them have a sum that an f16 holds.
    let scale = f64::from(case.real("scale"));
    let low = -scale.signum() * libm::ldexp(127.0, (-libm::frexp(scale * 127.0 / 64.0).1).min(4));
    let mut q = Vec::new();
    for [query, head, batch, _] in tabulate([queries, kv_heads * group, batches, 1], |index| index) {
        let mask = mask.as_ref().map(|mask| mask.row(query, head % mask.shape[2], batch % mask.shape[3]));
        let places = places[(head / group + kv_heads * batch) * keys..][..keys].iter().enumerate().rev();
        let mut live =
            places.filter(|(key, _)| mask.is_none_or(|it| it[*key] == 0.0)).map(|(_, it)| part_of(*it));
        let planned = (head % group + case.size("seed") % MOST_RETESTS * group + query) % parts;
        let part = live.clone().find(|part| *part == planned).or(live.next()).unwrap_or(planned);
        q.extend(std::iter::repeat_n(0.0, dk - count));
        q.extend((0..count).map(|place| if part_of(place) == part { 0.0 } else { low }));
    }

    let (type_k, type_v) = (case.ty("type_k"), case.ty("type_v"));
    let [k_shape, v_shape] = [dk, dv].map(|width| [width, keys, kv_heads, batches]);
    let key_parts: Vec<usize> = places.iter().copied().map(part_of).collect();
    let values =
        small_integers(type_v).map(|codes| integer_values(draw, codes, dv, keys.div_ceil(parts), &key_parts));
    let k = match small_integers(type_k) {
        Some(_) => {
            let mut all = vec![0; dk * places.len()];
            for (key, row) in all.chunks_mut(dk).enumerate() {
                row[dk - count + places[key]] = 1;
                values
                    .iter()
                    .for_each(|values| row[..dk - count].copy_from_slice(&values[key * dv..][..dk - count]));
            }
            of_small_integers(type_k, k_shape, &all)
        }
        None if case.flag("latent") => few_raw_rows(draw, type_k, k_shape, keys),
        None => draw.tensor(type_k, k_shape, "uniform"),
    };
    let v = (!case.flag("latent")).then(|| match values {
        Some(values) => of_small_integers(type_v, v_shape, &values),
        None => few_raw_rows(draw, type_v, v_shape, keys.div_ceil(parts)),
    });
    // With quantised keys, a kernel may shift all of a row's logits by several units, which only a sink would show.
    let sink = if type_k.is_quantized() { -60.0 } else { 0.0 };
    let sinks = case
        .has("sinks")
        .then(|| draw.uniform(Type::F32, [kv_heads * group, 1, 1, 1], sink - 4.0, sink + 6.0));
    Inputs::new("q", Tensor::from_values(Type::F32, [dk, queries, kv_heads * group, batches], &q))
        .with("k", k)
        .with("v", v)
        .with("mask", mask)
        .with("sinks", sinks)
}

/// The `of_part` keys of each part share the outputs out evenly. Where they are too many, some have only zeros.
fn integer_values(
    draw: &mut Draw,
    codes: [i8; 2],
    dv: usize,
    of_part: usize,
    key_parts: &[usize],
) -> Vec<i8> {
    let (mut all, mut next) = (vec![0; dv * key_parts.len()], BTreeMap::new());
    let count = (MOST_TERMS * dv / of_part).clamp(1, dv.min(4));
    for (row, part) in all.chunks_mut(dv).zip(key_parts) {
        let next = next.entry(part).or_insert(0);
        for _ in 0..if draw.below(of_part) < MOST_TERMS * dv { count } else { 0 } {
            row[*next % dv] = codes[draw.below(2)];
            *next += 1;
        }
    }
    all
}

/// For a type that cannot hold a lone zero: all but a few of each `of_part` rows are zero.
fn few_raw_rows(draw: &mut Draw, ty: Type, shape: Shape, of_part: usize) -> Tensor {
    let mut bytes = random_blocks(ty, shape.iter().product(), Style::Realistic, &mut draw.rng);
    let rows = bytes.chunks_mut(ty.row_bytes(shape[0]));
    rows.filter(|_| draw.below(of_part) >= MOST_TERMS).for_each(|row| row.fill(0));
    Tensor::from_bytes(ty, shape, bytes, draw.codebooks)
}

/// The elements of each row that are not zero: their place, value and magnitude.
struct SparseRows {
    entries: Vec<(usize, f64, f64)>,
    starts: Vec<usize>,
}

impl SparseRows {
    fn of(tensor: &Tensor) -> Self {
        let (mut entries, mut starts, mut magnitudes) = (Vec::new(), vec![0], tensor.magnitudes());
        for row in tensor.rows() {
            let all = row.iter().zip(&mut magnitudes).enumerate();
            entries
                .extend(all.filter(|(_, (_, size))| *size > 0.0).map(|(place, (x, size))| (place, *x, size)));
            starts.push(entries.len());
        }
        Self { entries, starts }
    }

    fn rows(&self, first: usize, count: usize) -> impl Iterator<Item = &[(usize, f64, f64)]> {
        self.starts[first..=first + count].windows(2).map(|ends| &self.entries[ends[0]..ends[1]])
    }
}

/// Nothing unless the operands prove that in each row some logits have only zeros for terms, and the
/// others are negligible. `roundoff` is that of the weighted sum.
pub(super) fn reference(
    case: &Case,
    x: &Inputs,
    v: &Tensor,
    p: &Precision,
    roundoff: f64,
) -> Option<Vec<Approx>> {
    let ([_, queries, heads, batches], [dv, keys, kv_heads, _]) = (x["q"].shape, v.shape);
    let (q, k, v) = (&x["q"], SparseRows::of(&x["k"]), SparseRows::of(v));
    let (scale, cap) = (f64::from(case.real("scale")), f64::from(case.real("softcap")));
    let staged = if p.attention.f16_staging { ROUNDOFF } else { U };
    let floor = if staged.max(roundoff) > U { FLOOR } else { TINY };
    let largest = v.entries.iter().map(|entry| entry.2).fold(0.0, f64::max);
    // The chosen logits are computed alike, so their error shows only beside a sink.
    let shift = if cap == 0.0 { 0.0 } else { p.tanh(Approx::exact(0.0)).error * cap.abs() };
    let shift = if x.get("sinks").is_some() { shift + floor * q.shape[0] as f64 } else { 0.0 };

    let mut values = Vec::with_capacity(dv * heads * queries * batches);
    for [head, query, batch, _] in tabulate([heads, queries, batches, 1], |index| index) {
        let (row, first) = (q.row(query, head, batch), (head / (heads / kv_heads) + kv_heads * batch) * keys);
        let mask = x.get("mask").map(|mask| mask.row(query, head % mask.shape[2], batch % mask.shape[3]));
        let (mut sums, mut chosen, mut others, mut highest) =
            (vec![[0.0; 3]; dv], 0.0, 0.0, f64::NEG_INFINITY);
        for (key, (of_key, of_value)) in k.rows(first, keys).zip(v.rows(first, keys)).enumerate() {
            let mut terms =
                of_key.iter().map(|(place, value, _)| row[*place] * value).filter(|it| *it != 0.0);
            match (mask.map_or(0.0, |mask| mask[key]), terms.next(), terms.next()) {
                (f64::NEG_INFINITY, ..) => {}
                (0.0, Some(term), None) => (others, highest) = (others + 1.0, highest.max(term * scale)),
                (0.0, None, _) => {
                    chosen += 1.0;
                    for &(place, value, magnitude) in of_value {
                        let [sum, size, terms] = &mut sums[place];
                        (*sum, *size, *terms) = (*sum + value, *size + magnitude, *terms + 1.0);
                    }
                }
                _ => return None,
            }
        }
        if chosen + others == 0.0 {
            values.extend(std::iter::repeat_n(Approx::exact(0.0), dv));
            continue;
        }
        let highest = if cap == 0.0 || others == 0.0 { highest } else { cap * libm::tanh(highest / cap) };
        if chosen == 0.0 || highest > NEGLIGIBLE {
            return None;
        }
        // No profile lets a logit with one term lose a tenth of its size.
        let stray = others * libm::exp(0.9 * highest);
        let sink = x.get("sinks").map(|sinks| sinks.values[head]);
        let weights = softmax(p, &[Approx::new(libm::log(chosen), shift)], sink, 4)?;
        let (weight, spread) = (weights.values[0] / chosen, weights.spreads[0]);
        // A weight that is subnormal loses a fixed part of the largest one, which may be the sink's.
        let underflow = HEADROOM * floor * libm::exp(sink.unwrap_or(0.0).max(0.0));
        let common =
            spread + weights.normaliser + gamma(chosen, U) + gamma(5.0, staged) + stray / chosen + underflow;
        values.extend(sums.into_iter().map(|[sum, size, terms]| {
            // Besides its terms, a sum is rounded when it is rescaled for the chosen keys, a sink and the other pieces.
            let of_terms = gamma(terms + 6.0, roundoff) + gamma(DECODING + 1.0, staged);
            let error = of_terms * size + stray * largest + underflow * (terms + 6.0) * (3.0 + 2.0 * largest);
            Approx::new(weight * sum, weight * error).rounded(common).widened(HEADROOM * floor)
        }));
    }
    Some(values)
}
