//! Every dot product of some rows of weights with some rows of activations, each with its bound.
//!
//! Nothing here trusts the generator about exactness: that is proven from the operands.
//!
//! The proof needs every conversion to lose nothing, all terms to be multiples of one power of two, and their
//! magnitudes to sum to at most 2^24 of those steps, or 2,048 in f16. An exact product of 64 rows or more on each side
//! is judged by Freivalds' check and never computed.
//!
//! Where the proof fails, a sum of `k` nonzero terms `w x` has a bound. `u` is the accumulator's roundoff, `e` is what
//! an activation really loses on the worst legal path, and `|w|` counts a block's scaled code and its offset
//! separately.
//!
//! - With any signs, conversions may cost `Σ|w|e`, and summing `k u Σ|w x|`.
//! - With random signs, conversions may cost `8 √Σ(w e)²` (Hoeffding), and f32 sums `8 k u √Σ(w x)²` (Higham and Mary).
//!   Up to 64 terms the latter is a worst case.
//! - With random signs, f16 sums are a random walk to the result `y`, and may cost `8 u √(k/3) (√Σ(w x)² + |y|/√3)`.
//!
//! Staged weights and scales, decoding, the bias of unsigned codes and flushed denormals each add a term. A sum that
//! may overflow f16 is not judged.

use super::arithmetic::{Arithmetic, Format};
use super::block_losses;
use super::weights::Matrix;
use crate::formats::Type;
use crate::numbers::{Approx, U, gamma};

/// The standard deviations that a bound for random signs allows. By Hoeffding's inequality a sum of
/// randomly signed errors passes it less than once in 10^13 times.
const LAMBDA: f64 = 8.0;

/// The share of the absolute sum that a scale from an approximate division may cost.
const APPROXIMATE_DIVISION: f64 = 1.0 / (1 << 20) as f64;

/// No block type has a code, or an entry in its codebook, of more than eight bits.
const LARGEST_CODE: f64 = 128.0;

/// What is known of the signs of a dot product's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signs {
    /// Those of at least one operand are random, so errors mostly cancel.
    Random,
    /// Nothing, so errors may all add up.
    Any,
}

/// Rows of `k` weights and rows of `k` activations. The weights' row is the faster index of the result.
#[derive(Clone, Copy)]
pub(super) struct Dots<'a> {
    pub k: usize,
    pub weights: Matrix<'a>,
    pub activations: &'a [f64],
    pub arithmetic: &'a Arithmetic,
}

/// A proof that no legal order of summing rounds anything.
pub(super) struct Exact {
    /// Powers of two that all weights, and all activations, are multiples of.
    pub steps: [f64; 2],
    /// For each row of activations, at least the sum of its terms' magnitudes.
    sums: Vec<f64>,
}

impl Dots<'_> {
    pub fn bounded(&self, signs: Signs) -> Vec<Approx> {
        let losses = self.arithmetic.activation_losses(self.activations);
        let of_blocks = self.arithmetic.block_loss.map(|kind| block_losses::of_each_dot(self, kind, &losses));
        let mut bounded = self.summed(losses, signs);
        for (value, loss) in bounded.iter_mut().zip(of_blocks.into_iter().flatten()) {
            *value = if loss.is_finite() { value.widened(loss) } else { Approx::ANY };
        }
        bounded
    }

    fn summed(&self, losses: Vec<f64>, signs: Signs) -> Vec<Approx> {
        let values = multiply(self.k, self.weights.values, self.activations);
        let Some(exact) = self.proof_given(&losses) else { return self.rounded(&values, losses, signs) };
        let slack = if self.arithmetic.approximate_scale { APPROXIMATE_DIVISION } else { 0.0 };
        let rows = values.chunks(self.weights.values.len() / self.k).zip(exact.sums);
        rows.flat_map(|(row, sum)| row.iter().map(move |&value| Approx::new(value, slack * sum))).collect()
    }

    pub fn proof(&self) -> Option<Exact> {
        self.proof_given(&self.arithmetic.activation_losses(self.activations))
            .filter(|_| self.arithmetic.block_loss.is_none())
    }

    fn proof_given(&self, losses: &[f64]) -> Option<Exact> {
        let (by, accumulator) = (self.arithmetic, self.arithmetic.accumulator);
        if by.is_never_exact || losses.iter().any(|&loss| loss != 0.0) || self.weight_loss() != [0.0; 2] {
            return None;
        }
        let Matrix { values, biases, offsets, .. } = self.weights;
        // Most data fails in its first sum, and the steps of all the rest can only be finer.
        let (weights, activations) = (&values[..self.k], &self.activations[..self.k]);
        let first_sum: f64 = weights.iter().zip(activations).map(|(w, x)| (w * x).abs()).sum();
        if common_step(weights).zip(common_step(activations)).is_some_and(|(w, x)| first_sum > w * x / U) {
            return None;
        }
        let parts = [values, biases, offsets].map(common_step);
        let steps = [parts.into_iter().flatten().reduce(f64::min), common_step(self.activations)];
        let steps = steps.map(|step| step.unwrap_or(1.0));
        let sums = if by.has_sparse_weights { self.largest_sums(f64::abs) } else { self.sums_with_peaks() };
        let step = steps[0] * steps[1];
        let most = (step / accumulator.roundoff).min(accumulator.most);
        let hidden = self.weights.hidden_size();
        let fits = |(row, &sum): (&[f64], &f64)| {
            sum <= most && sum + hidden * row.iter().map(|x| x.abs()).sum::<f64>() <= step / U
        };
        let is_exact = step >= accumulator.least_step && self.activations.chunks(self.k).zip(&sums).all(fits);
        is_exact.then_some(Exact { steps, sums })
    }

    /// For each row of activations, its largest dot product with a row of weights, after `size` of each factor.
    fn largest_sums(&self, size: fn(f64) -> f64) -> Vec<f64> {
        let [weights, activations] = [self.weights.magnitudes, self.activations]
            .map(|all| all.iter().map(|&x| size(x)).collect::<Vec<_>>());
        let sums = multiply(self.k, &weights, &activations);
        sums.chunks(weights.len() / self.k).map(|sums| sums.iter().copied().fold(0.0, f64::max)).collect()
    }

    /// At least as much as each row's largest sum of magnitudes, and far cheaper.
    fn sums_with_peaks(&self) -> Vec<f64> {
        let mut peaks = vec![0.0_f64; self.k];
        for row in self.weights.magnitudes.chunks(self.k) {
            peaks.iter_mut().zip(row).for_each(|(peak, w)| *peak = peak.max(w.abs()));
        }
        let sum = |row: &[f64]| row.iter().zip(&peaks).map(|(x, peak)| x.abs() * peak).sum();
        self.activations.chunks(self.k).map(sum).collect()
    }

    /// The relative and the absolute error of a staged weight.
    fn weight_loss(&self) -> [f64; 2] {
        // A block may be decoded in the staging format: a scale, a product and an offset.
        // What a subnormal scale loses is then multiplied by the code.
        let (roundings, half_steps) =
            if self.arithmetic.weights.is_quantized() { (3.0, LARGEST_CODE + 2.0) } else { (1.0, 1.0) };
        self.arithmetic.weight_staging.iter().fold([0.0; 2], |[relative, absolute], format| {
            match self
                .weights
                .values
                .iter()
                .chain(self.weights.magnitudes)
                .map(|&w| format.loss(w))
                .fold(0.0, f64::max)
            {
                0.0 => [relative, absolute],
                f64::INFINITY => [f64::INFINITY; 2],
                _ => [
                    relative.max(gamma(roundings, format.relative_loss())),
                    absolute.max(half_steps * format.least_step / 2.0),
                ],
            }
        })
    }

    /// A bound is a sum of `magnitude x doubt`, or for random signs the root of a sum of their
    /// squares, so one more matrix product gives all of them.
    fn rounded(&self, values: &[f64], mut doubts: Vec<f64>, signs: Signs) -> Vec<Approx> {
        let (by, accumulator) = (self.arithmetic, self.arithmetic.accumulator);
        let power = |x: f64| if signs == Signs::Random { x * x } else { x.abs() };
        let mut magnitudes: Vec<f64> = self.weights.magnitudes.iter().map(|&w| power(w)).collect();
        let [staging, staging_floor] = self.weight_loss();
        // IQ1_S has its bias staged as part of its offset.
        let is_bias_staged = by.weights == Type::IQ1S && staging > 0.0;
        if by.biased_codes && (is_bias_staged || doubts.iter().any(|&loss| loss > 0.0)) {
            for (block, &bias) in magnitudes.chunks_mut(32).zip(self.weights.biases) {
                block.iter_mut().for_each(|magnitude| *magnitude += power(bias));
            }
        }
        let hidden = self.weights.hidden_size();
        let root = |x: f64| if signs == Signs::Random { x.sqrt() } else { x };
        let mut rows = Vec::new();
        let counts = by.has_sparse_weights.then(|| self.largest_sums(|x| f64::from(x != 0.0)));
        for (doubts, row) in doubts.chunks_mut(self.k).zip(self.activations.chunks(self.k)) {
            let used = row.iter().filter(|&&x| x != 0.0).count() as f64;
            let terms = counts.as_ref().map_or(used, |counts| counts[rows.len()]);
            let factors = Factors::new(by, terms, signs);
            let (mut size, mut length) = (0.0, 0.0);
            for (doubt, x) in doubts.iter_mut().zip(row) {
                let most = x.abs() + *doubt;
                size += most;
                length += power(most);
                *doubt = power(factors.of_losses * (*doubt + staging * most) + factors.of_terms * most);
            }
            // Biased sums are whole numbers within a group, and are added in f32 once for each group.
            let of_biases = gamma(used / 16.0 + by.roundings, U) * hidden * factors.of_losses * root(length);
            rows.push((factors, of_biases + staging_floor * size + terms * accumulator.least_step));
        }
        let spreads = multiply(self.k, &magnitudes, &doubts);

        let m = self.weights.values.len() / self.k;
        let mut bounded = Vec::with_capacity(values.len());
        for ((values, spreads), (factors, floor)) in values.chunks(m).zip(spreads.chunks(m)).zip(rows) {
            bounded.extend(values.iter().zip(spreads).map(|(&value, &spread)| {
                let spread = root(spread);
                let error = spread + factors.of_result * value.abs() + floor;
                // A sum that may leave the accumulator's range is outside the contract.
                let is_in_range = value.abs() + spread * factors.reach <= accumulator.most;
                if is_in_range && error.is_finite() { Approx::new(value, error) } else { Approx::ANY }
            }));
        }
        bounded
    }
}

/// What multiplies each part of a bound, for a sum of so many terms.
struct Factors {
    of_losses: f64,
    of_terms: f64,
    of_result: f64,
    /// Times the bound, at least how far a partial sum strays from the result. Zero for f32.
    reach: f64,
}

impl Factors {
    fn new(by: &Arithmetic, terms: f64, signs: Signs) -> Self {
        let u = by.accumulator.relative_loss();
        let is_f16 = by.accumulator.roundoff == Format::F16.roundoff;
        let reach = |sums: f64, of_terms: f64| if is_f16 && terms > 0.0 { sums / of_terms } else { 0.0 };
        if signs == Signs::Any {
            let of_terms = gamma(terms + by.roundings, u);
            return Self { of_losses: 1.0, of_terms, of_result: 0.0, reach: reach(1.0, of_terms) };
        }
        // A sum of n magnitudes is at most root n times the root of the sum of their squares, so up
        // to 64 terms these are worst cases. Past that, the second is the bound of Higham and Mary.
        let root = terms.sqrt();
        let of_losses = root.min(LAMBDA);
        let any_order = root * gamma(root * of_losses + by.roundings, u);
        // That is useless in f16, where partial sums are taken to be a random walk to the result.
        let walk = LAMBDA * u * ((terms + by.roundings) / 3.0).sqrt();
        let (of_terms, of_result) =
            if is_f16 && walk < any_order { (walk, walk / 3.0_f64.sqrt()) } else { (any_order, 0.0) };
        Self { of_losses, of_terms, of_result, reach: reach(of_losses, of_terms) }
    }
}

/// The largest power of two that divides every value, unless all are zero.
fn common_step(values: &[f64]) -> Option<f64> {
    let lowest_bit = |x: &f64| {
        let bits = x.to_bits();
        if *x == 0.0 { u32::MAX } else { (bits >> 52 & 0x7ff) as u32 + (bits | 1 << 52).trailing_zeros() }
    };
    let exponent = values.iter().map(lowest_bit).min().filter(|&exponent| exponent != u32::MAX)?;
    Some(libm::ldexp(1.0, exponent as i32 - 1075))
}

/// Each run of `rows x columns` values, with its rows and columns exchanged.
pub(super) fn transposed<T: Copy>(values: &[T], rows: usize, columns: usize) -> Vec<T> {
    let mut result = Vec::with_capacity(values.len());
    for matrix in values.chunks(rows * columns) {
        (0..columns).for_each(|column| result.extend(matrix[column..].iter().step_by(columns)));
    }
    result
}

/// The dot product of each row of `a` with each row of `b`.
fn multiply(k: usize, a: &[f64], b: &[f64]) -> Vec<f64> {
    let (m, n) = (a.len() / k, b.len() / k);
    // Packing costs more than it saves on a thin product.
    if m.min(n) < 4 || m * n * k < 2048 {
        return b.chunks_exact(k).flat_map(|b| a.chunks_exact(k).map(move |a| dot(a, b))).collect();
    }
    let mut result = vec![0.0; m * n];
    let (k_stride, m_stride) = (k as isize, m as isize);
    // SAFETY: `b` holds n rows of k and `a` holds m rows of k, by the divisions above, and `result`
    // holds n rows of m and overlaps neither.
    #[expect(unsafe_code, reason = "matrixmultiply takes raw pointers")]
    unsafe {
        let (a, b, out) = (a.as_ptr(), b.as_ptr(), result.as_mut_ptr());
        matrixmultiply::dgemm(n, k, m, 1.0, b, k_stride, 1, a, 1, k_stride, 0.0, out, m_stride, 1);
    }
    result
}

/// Four partial sums, so that the compiler can use vectors.
pub(in crate::ops) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums = a_lanes
        .iter()
        .zip(b_lanes)
        .fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
