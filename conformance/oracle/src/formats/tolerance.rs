//! How far a quantised value may lie from its source.
//!
//! Most formats fix the scale of a block, so the error is the distance to the nearest level, plus
//! what rounding the stored scale does to that level. A tie may go either way.
//!
//! The K and IQ4 quantisers search for their scales. What makes a search legal is that it ends no
//! worse than it began: its weighted error is at most that of the fixed scale. No single term of
//! that sum can exceed the whole, which limits each element. Then the groups' scales are rounded
//! to a few bits, which moves each level by a known amount; choosing codes again only helps.

use super::blocks::{E2M1_HALVES, IQ4_LEVELS, group_len};
use super::plain::{e4m3_byte, e4m3_value};
use super::{Type, round_to};

/// The relative effect of a quantiser's f32 arithmetic: sixteen roundings.
const ARITHMETIC: f64 = 1.0 / (1 << 20) as f64;

/// A limit on `|decoded - source|` for each element, when a backend converts `source` to `ty`.
///
/// It is infinite where nothing is promised: past the range of the type or of its scale, and for
/// the codebook types, which no backend quantises to.
pub fn quantisation_tolerance(ty: Type, source: &[f64]) -> Vec<f64> {
    use Type::*;
    if !ty.is_quantized() {
        return source.iter().map(|&x| plain(ty, x)).collect();
    }
    let mut limits = Vec::with_capacity(source.len());
    for block in source.chunks(ty.block_len()) {
        let of_block = match ty {
            Q8_0 | Q8_1 => fixed_scale(block, Levels::Even(-127, 127), half_error),
            Q8K => fixed_scale(block, Levels::Even(-127, 127), |_| f32::MIN_POSITIVE.into()),
            Q4_0 => fixed_scale(block, Levels::Even(-8, 7), half_error),
            Q5_0 => fixed_scale(block, Levels::Even(-16, 15), half_error),
            Q2_0 | TQ1_0 | TQ2_0 => fixed_scale(block, Levels::Even(-1, 1), half_error),
            Q4_1 => fixed_range(block, 15),
            Q5_1 => fixed_range(block, 31),
            Q1_0 => sign_only(block),
            MXFP4 | NVFP4 => block.chunks(group_len(ty)).flat_map(|g| four_bit_float(ty, g)).collect(),
            Q3K => searched_scale(ty, block, Levels::Even(-4, 3), Some(32.0)),
            Q6K => searched_scale(ty, block, Levels::Even(-32, 31), Some(128.0)),
            IQ4NL => searched_scale(ty, block, Levels::Listed(&IQ4_LEVELS), None),
            IQ4XS => searched_scale(ty, block, Levels::Listed(&IQ4_LEVELS), Some(32.0)),
            Q2K => searched_range(ty, block, 3, 15.0),
            Q4K => searched_range(ty, block, 15, 63.0),
            Q5K => searched_range(ty, block, 31, 63.0),
            _ => vec![f64::INFINITY; block.len()],
        };
        let noise = ARITHMETIC * peak(block);
        limits.extend(of_block.iter().map(|limit| limit + noise));
    }
    limits
}

fn plain(ty: Type, x: f64) -> f64 {
    match ty.is_float() {
        true if x.abs() > ty.max_finite() => f64::INFINITY,
        true => (round_to(ty, x) - x).abs(),
        // Conversion to an integer truncates.
        false => x.fract().abs(),
    }
}

/// The multiples of a scale that a code can stand for.
#[derive(Clone, Copy)]
enum Levels {
    Even(i8, i8),
    Listed(&'static [i8]),
}

impl Levels {
    /// The sizes of the two end levels: the one that faces a block's peak, then the other.
    fn ends(self) -> (f64, f64) {
        match self {
            Levels::Even(low, high) => (-f64::from(low), high.into()),
            Levels::Listed(all) => (-f64::from(all[0]), all[all.len() - 1].into()),
        }
    }

    fn widest_gap(self) -> f64 {
        match self {
            Levels::Even(..) => 1.0,
            Levels::Listed(all) => all.windows(2).map(|w| f64::from(w[1] - w[0])).fold(0.0, f64::max),
        }
    }

    fn distance(self, x: f64, scale: f64) -> f64 {
        match self {
            _ if scale == 0.0 => x.abs(),
            Levels::Even(low, high) => (x - scale * (x / scale).round().clamp(low.into(), high.into())).abs(),
            Levels::Listed(all) => {
                all.iter().map(|&l| (x - scale * f64::from(l)).abs()).fold(f64::INFINITY, f64::min)
            }
        }
    }

    /// Each element's error when the peak sits on the lowest level. If the peak occurs with both
    /// signs, either may be chosen.
    fn residuals(self, group: &[f64]) -> Vec<f64> {
        let peak = peak(group);
        // A source that was computed in f32 may tie where its true values do not.
        let is_reached = |p: &f64| group.iter().any(|x| (x - p).abs() <= ARITHMETIC * peak);
        let peaks: Vec<f64> = [peak, -peak].into_iter().filter(is_reached).collect();
        let worst = |x| peaks.iter().map(|p| self.distance(x, -p / self.ends().0)).fold(0.0, f64::max);
        group.iter().map(|&x| worst(x)).collect()
    }
}

fn peak(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |peak, x| x.abs().max(peak))
}

fn extremes(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)))
}

/// The error of storing a scale as f16: a whole step, since a shader's conversion may truncate.
fn half_error(scale: f64) -> f64 {
    if scale.abs() > Type::F16.max_finite() {
        return f64::INFINITY;
    }
    2.0 * Type::F16.unit_roundoff() * scale.abs().max(Type::F16.min_normal())
}

/// An upper limit on the size of the code nearest to `x`.
fn code_size(x: f64, scale: f64) -> f64 {
    if scale == 0.0 { 0.0 } else { x.abs() / scale + 0.5 }
}

fn fixed_scale(block: &[f64], levels: Levels, scale_error: fn(f64) -> f64) -> Vec<f64> {
    let scale = peak(block) / levels.ends().0;
    let residuals = block.iter().zip(levels.residuals(block));
    residuals.map(|(&x, residual)| residual + code_size(x, scale) * scale_error(scale)).collect()
}

/// Codes 0 to `top` span the block from its least value to its greatest.
fn fixed_range(block: &[f64], top: i8) -> Vec<f64> {
    let (low, high) = extremes(block);
    let scale = (high - low) / f64::from(top);
    let limit = |above: f64| {
        Levels::Even(0, top).distance(above, scale)
            + code_size(above, scale) * half_error(scale)
            + half_error(low)
    };
    block.iter().map(|x| limit(x - low)).collect()
}

/// Each element keeps its sign, and takes the block's mean size.
fn sign_only(block: &[f64]) -> Vec<f64> {
    let len = block.len() as f64;
    let mean = block.iter().map(|x| x.abs()).sum::<f64>() / len;
    let mean_error = half_error(mean) + len * Type::F32.unit_roundoff() * mean;
    block.iter().map(|x| (x.abs() - mean).abs() + mean_error).collect()
}

/// MXFP4 puts the peak in E2M1's top binade; a logarithm in f32 may place a peak just under a
/// power of two in the next. NVFP4 puts it at 6, with a scale rounded either way to 8 bits.
fn four_bit_float(ty: Type, group: &[f64]) -> Vec<f64> {
    let peak = peak(group);
    let scales = if ty == Type::MXFP4 {
        [peak, peak * (1.0 + 8.0 * ARITHMETIC)].map(|p| libm::ldexp(1.0, libm::frexp(p).1 - 3))
    } else {
        let nearest = e4m3_byte((peak / 6.0) as f32);
        let below = nearest - u8::from(e4m3_value(nearest) > peak / 6.0);
        [below, (below + 1).min(0x7e)].map(e4m3_value)
    };
    let error = |x, scale: f64| Levels::Listed(&E2M1_HALVES).distance(x, scale / 2.0);
    group.iter().map(|&x| error(x, scales[0]).max(error(x, scales[1]))).collect()
}

/// The limit on each error `e` that follows from `Σ w·e^power <= Σ w·residual^power`, with room
/// for the f32 sums that the search compares.
fn shares(group: &[f64], residuals: &[f64], power: i32, weight: impl Fn(f64) -> f64) -> Vec<f64> {
    let term = |(&x, r): (&f64, &f64)| weight(x) * (r.powi(power) + 4.0 * ARITHMETIC * x.abs().powi(power));
    let budget: f64 = group.iter().zip(residuals).map(term).sum();
    let share = |x| match budget / weight(x) {
        _ if weight(x) == 0.0 => f64::INFINITY,
        share if power == 2 => share.sqrt(),
        share => share,
    };
    group.iter().map(|&x| share(x)).collect()
}

/// A search over one signed scale a group, weighted by `x²`. With `steps`, each group's scale is
/// then stored as an integer from `-steps` to `steps - 1`, so it may be a whole step off.
///
/// The weights say little about small elements. But the peak stays on an end level and within its
/// share, which confines the scale; that limits an element to half a gap plus the scale's drift.
fn searched_scale(ty: Type, block: &[f64], levels: Levels, steps: Option<f64>) -> Vec<f64> {
    let (long, short) = levels.ends();
    let mut searched = Vec::with_capacity(block.len());
    let mut largest_scale = 0.0f64;
    for group in block.chunks(group_len(ty)) {
        let peak = peak(group);
        if peak == 0.0 {
            searched.extend(group.iter().map(|_| (0.0, 1.0)));
            continue;
        }
        let shares = shares(group, &levels.residuals(group), 2, |x| x * x);
        let of_peak = shares.iter().copied().fold(peak, f64::min);
        let (least, most) = ((peak - of_peak) / long, (peak + of_peak) / short);
        let drift = 1.0 - short * least / peak;
        let half_gap = levels.widest_gap() / 2.0;
        searched.extend(group.iter().zip(shares).map(|(x, share)| {
            let error = share.min(half_gap * most + drift * x.abs());
            (error, ((x.abs() + error) / least).min(long))
        }));
        largest_scale = largest_scale.max(most);
    }
    let scale_error = match steps {
        Some(steps) => largest_scale / steps + steps * half_error(largest_scale / steps),
        None => half_error(largest_scale),
    };
    searched.iter().map(|(error, code)| error + code * scale_error).collect()
}

/// A search over a scale and a minimum that is never above zero, for codes 0 to `top`. Both are
/// then rounded to integers from 0 to `steps`. Q2_K weighs absolute errors by `|x|`; the others
/// weigh squared errors by `|x|` plus the group's root mean square.
///
/// A least-squares fit passes through the mean of its data, so some level lies within the
/// group's span, and the span limits an element that has no weight. The search tries spreads of
/// at least `top - 1` codes and refits them, for which twice the fixed scale leaves room.
///
/// Q2_K's sum of absolute errors is often more than the span, so its limit says little unless
/// the data lie close to four evenly spaced levels.
fn searched_range(ty: Type, block: &[f64], top: i8, steps: f64) -> Vec<f64> {
    let mut searched = Vec::with_capacity(block.len());
    let (mut largest_scale, mut largest_minimum) = (0.0f64, 0.0f64);
    for group in block.chunks(group_len(ty)) {
        let (low, high) = extremes(group);
        let low = low.min(0.0);
        let scale = (high - low) / f64::from(top);
        let residuals: Vec<f64> =
            group.iter().map(|x| Levels::Even(0, top).distance(x - low, scale)).collect();
        let shares = if ty == Type::Q2K {
            shares(group, &residuals, 1, f64::abs)
        } else {
            let rms = (group.iter().map(|x| x * x).sum::<f64>() / group.len() as f64).sqrt();
            shares(group, &residuals, 2, |x| rms + x.abs())
        };
        searched.extend(shares.iter().map(|share| share.min(high - low)));
        largest_scale = largest_scale.max(2.0 * scale);
        largest_minimum = largest_minimum.max(2.0 * scale - low);
    }
    let stored = |largest: f64| largest / steps / 2.0 + steps * half_error(largest / steps);
    let moved = f64::from(top) * stored(largest_scale) + stored(largest_minimum);
    searched.iter().map(|error| error + moved).collect()
}
