//! Finds where a series of ratios moves to a new level and stays there.

use ggml_harness_vocabulary::timing::median;
use serde::Serialize;

/// A level lasts at least this many runs. Anything shorter is a bad night.
const SHORTEST_LEVEL: usize = 3;
/// A drift shows as a change each time that it has added up to this much.
const LEAST_STEP: f64 = 1.02;
/// What a change must explain, in variances for each log of the series' length.
const PENALTY: f64 = 6.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ChangePoint {
    /// The first run at the new level.
    pub at: usize,
    pub before: f64,
    pub after: f64,
}

pub(super) fn find(ratios: &[f64]) -> Vec<ChangePoint> {
    let (count, window) = (ratios.len(), 2 * SHORTEST_LEVEL - 1);
    if count < 2 * SHORTEST_LEVEL {
        return Vec::new();
    }
    let logs: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
    // The median jump between neighbours is 0.954 standard deviations, whatever steps there are.
    let jumps: Vec<f64> = logs.windows(2).map(|two| (two[1] - two[0]).abs()).collect();
    let deviation = (median(&jumps) / 0.954).max(0.002);
    // Only outliers are replaced, since a running median alone would turn noise into short levels.
    let without_outliers = (0..count).map(|at| {
        let usual = median(&logs[at.saturating_sub(window / 2).min(count - window)..][..window]);
        if (logs[at] - usual).abs() > 3.0 * deviation { usual } else { logs[at] }
    });
    let penalty = PENALTY * deviation.powi(2) * (count as f64).ln();
    let mut ends = partition(&without_outliers.collect::<Vec<_>>(), penalty);
    loop {
        let change = |three: &[usize]| ChangePoint {
            at: three[1],
            before: median(&ratios[three[0]..three[1]]),
            after: median(&ratios[three[1]..three[2]]),
        };
        let changes: Vec<ChangePoint> = ends.windows(3).map(change).collect();
        let step = |change: &ChangePoint| (change.after / change.before).ln().abs();
        match changes.iter().min_by(|a, b| step(a).total_cmp(&step(b))) {
            Some(least) if step(least) < LEAST_STEP.ln() => ends.retain(|&end| end != least.at),
            _ => return changes,
        }
    }
}

/// The ends, from 0, of the levels that minimise squared error plus a penalty for each level.
fn partition(values: &[f64], penalty: f64) -> Vec<usize> {
    let mut sums = vec![0.0];
    for value in values {
        sums.push(sums[sums.len() - 1] + value);
    }
    // For each prefix: its least cost, and where its last level starts. The sum of squares is left
    // out, being the same for every partition.
    let mut best = vec![(f64::INFINITY, 0); sums.len()];
    best[0].0 = 0.0;
    for end in SHORTEST_LEVEL..sums.len() {
        for start in 0..=end - SHORTEST_LEVEL {
            let sum = sums[end] - sums[start];
            let cost = best[start].0 + penalty - sum * sum / (end - start) as f64;
            if cost < best[end].0 {
                best[end] = (cost, start);
            }
        }
    }
    let mut ends: Vec<usize> =
        std::iter::successors(Some(values.len()), |&end| (end > 0).then(|| best[end].1)).collect();
    ends.reverse();
    ends
}

#[cfg(test)]
mod tests {
    use ggml_harness_oracle::formats::Codebooks;
    use ggml_harness_oracle::op::Draw;

    use super::*;

    /// A year of nights with about 1% of noise, of which one in 30 is up to half slower.
    fn places(seed: u64, truth: impl Fn(usize) -> f64) -> Vec<usize> {
        let codebooks = Codebooks::default();
        let mut draw = Draw::new(seed, &codebooks);
        let night = |night| {
            let noise: f64 = (0..3).map(|_| draw.between(-0.01, 0.01)).sum();
            truth(night) * (1.0 + noise) * if draw.one_in(30) { draw.between(1.0, 1.5) } else { 1.0 }
        };
        find(&(0..365).map(night).collect::<Vec<_>>()).iter().map(|change| change.at).collect()
    }

    #[test]
    fn noise_and_bad_nights_are_hardly_ever_a_change() {
        let with_changes = (0..100).filter(|&seed| !places(seed, |_| 1.0).is_empty()).count();
        assert!(with_changes <= 10, "{with_changes} years of 100");
    }

    #[test]
    fn finds_a_step_its_repair_and_one_that_is_three_nights_old() {
        let truth = |night| if (100..110).contains(&night) || night >= 362 { 1.1 } else { 1.0 };
        assert_eq!(places(1, truth), [100, 110, 362]);
    }

    #[test]
    fn finds_a_drift_that_no_two_nights_show() {
        let found = places(2, |night| 1.0002_f64.powi(night as i32));
        assert!((1..=3).contains(&found.len()), "{found:?}");
    }

    #[test]
    fn a_change_has_the_level_on_each_side() {
        assert_eq!(find(&[1.0, 1.0, 1.0, 0.9, 0.9, 0.9]), [ChangePoint { at: 3, before: 1.0, after: 0.9 }]);
        assert_eq!(find(&[1.0, 1.0, 1.0, 1.0, 0.9, 0.9]), []);
    }
}
