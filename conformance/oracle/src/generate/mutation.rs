//! A case that differs from another in a few keys, with sizes that the generators need not draw.

use proptest::prelude::*;
use sha2::{Digest, Sha256};

use super::strategies;
use super::stream::{sample, seeded};
use crate::case::Case;
use crate::op::Domain;

const MOST_KEYS: u64 = 3;
/// Of a key that is no size, such as `threads`.
const MOST_COUNT: i64 = 64;
/// A mutation may take this long, or a tenth as long as its parent.
const MOST_SECONDS: f64 = 0.05;

impl Case {
    /// Nothing if this mutation breaks a rule of the op, or costs too much.
    pub fn mutation(&self, seed: u64, number: u64) -> Option<Self> {
        let mut runner = seeded(&Sha256::digest(format!("mutation {seed} {number}")));
        let mut case = self.clone();
        for _ in 0..=runner.rng().next_u64() % MOST_KEYS {
            let [place, part, choice, power] = std::array::from_fn(|_| runner.rng().next_u32() as usize);
            let position = place % case.values.len();
            let (key, unit) = (&case.op.keys[position], case.op.keys[position].unit(&case) as i64);
            let value = &mut case.values[position];
            let most = match &key.domain {
                Domain::Size { most, .. } => *most,
                Domain::OneOf(_) if key.open => MOST_COUNT,
                Domain::Int { .. } if choice % 3 == 0 => MOST_COUNT,
                Domain::OneOf(values) => {
                    *value = values[choice % values.len()].clone();
                    continue;
                }
                _ => {
                    *value = strategies::of_key(key).map_or(value.clone(), |it| sample(&it, &mut runner));
                    continue;
                }
            };
            let part = part % value.ints().len();
            let (unit, size) = (if part == 0 { unit } else { 1 }, &mut value.ints_mut()[part]);
            let (count, round) = (*size / unit, 1 << (power % 11));
            let counts = [1, count / 2, count - 1, count + 1, 2 * count, round - 1, round, round + 1];
            *size = (counts[choice / 3 % counts.len()].max(1) * unit).min(most);
        }
        // A name is checked against every rule when it is read.
        let read = |case: &Self| case.to_string().parse::<Self>().ok();
        read(&case).filter(|it| it != self && it.seconds() <= (self.seconds() / 10.0).max(MOST_SECONDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_extent_overflows_the_cost_of_a_case() {
        for op in crate::ops::all() {
            let probe = crate::generate::probes(op).remove(0);
            for position in (0..op.keys.len()).filter(|it| matches!(op.keys[*it].domain, Domain::Size { .. }))
            {
                for part in 0..probe.values[position].ints().len() {
                    let mut case = probe.clone();
                    case.values[position].ints_mut()[part] = (1 << 31) - 256;
                    assert!(case.check().is_err() || case.cost() >= probe.cost(), "{case}");
                }
            }
        }
    }

    #[test]
    fn mutations_are_valid_and_reach_other_types_and_sizes() {
        let parent: Case = "MUL_MAT(type_a=q4_0,k=64,m=3,n=2)".parse().unwrap();
        let all = Vec::from_iter((0..400).filter_map(|number| parent.mutation(1, number)));
        assert!(all.iter().all(|case| case.check().is_ok() && *case != parent));
        assert!(
            all.iter().any(|it| it.ty("type_a") != parent.ty("type_a"))
                && all.iter().any(|it| it.size("n") > 100)
        );
    }
}
