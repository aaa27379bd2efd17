//! From pairs of times to a verdict. Only signs and ranks are used, so no outlier can decide one.
//!
//! A ratio is the candidate's time over the base's, in one pair.

use ggml_harness_vocabulary::timing::{Change, Estimate, THRESHOLD, median};

/// The pairs of each batch, and how many of them must agree. Chance does that 2.1% and 0.8% of the time.
const BATCHES: [(usize, usize); 3] = [(20, 15), (30, 22), (30, 22)];

/// # Panics
/// If there are no ratios.
pub fn estimate(ratios: &[f64]) -> Estimate {
    let sorted = sorted(ratios);
    let (ratio, outside) = (median(&sorted), outside_interval(sorted.len()));
    let (low, high) = (sorted[outside], sorted[sorted.len() - 1 - outside]);
    let confirmed = leanings(ratios).windows(2).find_map(|two| two[0].filter(|_| two[0] == two[1]));
    let is_level = low >= 1.0 / THRESHOLD && high <= THRESHOLD;
    let verdict = confirmed.unwrap_or(if is_level { Change::NoChange } else { Change::Inconclusive });
    // A slowdown that carries 85% of the pairs past 1 is confirmed more than 9 times in 10.
    let resolution = THRESHOLD.max(ratio / sorted[sorted.len() * 15 / 100]);
    Estimate { verdict, ratio, low, high, pairs: sorted.len(), resolution }
}

/// Whether a verdict needs another pair after these.
pub fn needs_more(ratios: &[f64]) -> bool {
    let leanings = leanings(ratios);
    let in_batches: usize = BATCHES[..leanings.len()].iter().map(|(pairs, _)| pairs).sum();
    match leanings[..] {
        [_, _, _] => false,
        [] => true,
        _ if ratios.len() > in_batches => true,
        [first] => first.is_some() || estimate(ratios).verdict == Change::Inconclusive,
        // A suspicion is only ever confirmed by pairs that had no part in raising it.
        [.., first, second] => second.is_some() && second != first,
    }
}

/// Which way each whole batch points.
fn leanings(mut ratios: &[f64]) -> Vec<Option<Change>> {
    let leaning = |&(pairs, agreeing): &(usize, usize)| {
        let batch = sorted(ratios.split_off(..pairs)?);
        Some(match median(&batch) {
            middle if middle > THRESHOLD && batch[pairs - agreeing] > 1.0 => Some(Change::Slower),
            middle if middle < 1.0 / THRESHOLD && batch[agreeing - 1] < 1.0 => Some(Change::Faster),
            _ => None,
        })
    };
    BATCHES.iter().map_while(leaning).collect()
}

/// How many of `count` ordered values lie beyond each end of the median's 95% interval.
fn outside_interval(count: usize) -> usize {
    let mut chance = 0.5_f64.powi(count as i32);
    let (mut tail, mut outside) = (chance, 0);
    loop {
        chance *= (count - outside) as f64 / (outside + 1) as f64;
        tail += chance;
        if tail > 0.025 {
            return outside;
        }
        outside += 1;
    }
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use ggml_harness_oracle::formats::Codebooks;
    use ggml_harness_oracle::op::Draw;

    use super::*;

    /// The verdicts of 2,000 runs in which every fifth sample is also disturbed by up to 3 times.
    fn share(of: Change, truth: f64, noise: f64) -> f64 {
        let codebooks = Codebooks::default();
        let mut draw = Draw::new(1, &codebooks);
        let mut time =
            || draw.between(1.0, 1.0 + noise) * if draw.one_in(5) { draw.between(1.0, 3.0) } else { 1.0 };
        let verdicts = (0..2000).map(|_| {
            let mut ratios = Vec::new();
            while needs_more(&ratios) {
                ratios.push(truth * time() / time());
            }
            estimate(&ratios).verdict
        });
        verdicts.filter(|&verdict| verdict == of).count() as f64 / 2000.0
    }

    #[test]
    fn noise_alone_confirms_nothing() {
        assert!(share(Change::Slower, 1.0, 0.5) <= 0.001);
        assert!(share(Change::Inconclusive, 1.0, 0.5) > 0.99);
        assert!(share(Change::NoChange, 1.0, 0.02) > 0.99);
    }

    #[test]
    fn a_tenth_is_confirmed_either_way_and_a_hundredth_is_not() {
        assert!(share(Change::Slower, 1.1, 0.05) > 0.9);
        assert!(share(Change::Faster, 0.9, 0.05) > 0.9);
        assert_eq!(share(Change::Slower, 1.01, 0.001), 0.0);
    }

    #[test]
    fn a_suspect_needs_15_of_20_and_then_22_of_30() {
        let batch = |slower, pairs| [vec![1.1; slower], vec![0.99; pairs - slower]].concat();
        let verdict = |batches: &[Vec<f64>]| estimate(&batches.concat()).verdict;
        assert_eq!(verdict(&[batch(15, 20), batch(22, 30)]), Change::Slower);
        assert_eq!(verdict(&[batch(20, 20), batch(21, 30)]), Change::Inconclusive);
        assert_eq!(verdict(&[batch(20, 20)]), Change::Inconclusive);

        let late = [batch(14, 20), batch(30, 30), batch(22, 30)];
        assert!(needs_more(&late[..2].concat()) && !needs_more(&late.concat()));
        assert_eq!((verdict(&late[..2]), verdict(&late)), (Change::Inconclusive, Change::Slower));
    }

    #[test]
    fn the_interval_has_the_ranks_of_the_sign_test() {
        let ends = |count: u32| {
            let estimate = super::estimate(&(1..=count).map(f64::from).collect::<Vec<_>>());
            [estimate.low, estimate.ratio, estimate.high]
        };
        assert_eq!([ends(1), ends(20), ends(50)], [[1.0; 3], [6.0, 10.5, 15.0], [18.0, 25.5, 33.0]]);
    }
}
