//! Shrinks a failing case by its keys, so that a probe or a typed name shrinks like a drawn case.

use crate::case::{Case, Value};
use crate::op::{Domain, Key};

const MOST_TRIALS: usize = 600;
/// A smaller shape has other data, which may miss the value that failed, so it gets other seeds too.
const OTHER_SEEDS: i64 = 6;

/// Gives the smallest case found that `still_fails`, with what that returned for it.
pub fn shrink<T, E>(
    case: &Case,
    failure: T,
    mut still_fails: impl FnMut(&Case) -> Result<Option<T>, E>,
) -> Result<(Case, T), E> {
    let mut best = (case.clone(), failure);
    let mut tried = vec![case.clone()];
    let mut attempt = |best: &mut (Case, T), candidates: Vec<Case>| -> Result<bool, E> {
        for candidate in candidates {
            // Without its period, a case may be far costlier.
            let is_valid = || candidate.check().is_ok() && candidate.bytes() <= case.bytes().max(1 << 26);
            if tried.len() > MOST_TRIALS || tried.contains(&candidate) || !is_valid() {
                continue;
            }
            tried.push(candidate.clone());
            if let Some(failure) = still_fails(&candidate)? {
                *best = (candidate, failure);
                return Ok(true);
            }
        }
        Ok(false)
    };

    // An abort rarely depends on anything but the cell.
    attempt(&mut best, vec![simplest_in_cell(case)])?;
    loop {
        let before = best.0.clone();
        for position in 0..case.values.len() {
            loop {
                let candidates = simpler(&best.0, position);
                if !attempt(&mut best, candidates)? {
                    break;
                }
            }
        }
        let candidates = reseeded(&best.0);
        if best.0 == before && !attempt(&mut best, candidates)? {
            return Ok(best);
        }
    }
}

fn simplest_in_cell(case: &Case) -> Case {
    let values =
        case.entries().map(|(key, value)| if key.enumerated { value.clone() } else { key.simplest_in(case) });
    Case { op: case.op, values: values.collect() }
}

fn reseeded(case: &Case) -> Vec<Case> {
    let sizes = case.op.keys.iter().enumerate().filter(|(_, key)| key.multiplies);
    let smaller: Vec<Case> = sizes.flat_map(|(position, _)| simpler(case, position)).collect();
    let with_seed = |seed: i64| smaller.iter().map(move |case| case.clone().and("seed", seed));
    (0..OTHER_SEEDS).flat_map(with_seed).collect()
}

/// `case` with one key simpler, the boldest step first.
fn simpler(case: &Case, position: usize) -> Vec<Case> {
    let (key, value) = (&case.op.keys[position], &case.values[position]);
    let values = match (&key.domain, value) {
        _ if key.enumerated && !key.quiet => Vec::new(),
        (Domain::OneOf(values), _) => values.iter().take_while(|other| *other != value).cloned().collect(),
        (Domain::Layout { .. }, Value::Layout(layout)) => {
            layout.simpler().into_iter().map(Value::Layout).collect()
        }
        (_, Value::Subset(subset)) => subset.smaller().into_iter().map(Value::Subset).collect(),
        (Domain::Real { listed, .. }, Value::Real(real)) => {
            listed.iter().take_while(|other| *other != real).copied().map(Value::Real).collect()
        }
        (_, Value::Int(seed)) if key.name == "seed" => (0..OTHER_SEEDS.min(*seed)).map(Value::Int).collect(),
        // A shorter period would only hide more.
        _ if key.name == "period" => vec![Value::Int(0)],
        _ => smaller_numbers(key, value, case),
    };
    values.into_iter().map(|value| case.with(position, value)).collect()
}

fn smaller_numbers(key: &Key, value: &Value, case: &Case) -> Vec<Value> {
    let simplest = key.simplest_in(case);
    let mut values = Vec::new();
    for (component, (&number, &least)) in value.ints().iter().zip(simplest.ints()).enumerate() {
        let unit = if component == 0 { key.unit(case) as i64 } else { 1 };
        let distance = (number - least) / unit;
        // A tail fails at 9 and 257 but not at 128, so small sizes are tried as well as halves.
        let small = [0, 1, 2, 4, 8, 16, 32].into_iter().filter(|steps| *steps < distance.abs());
        let bisecting =
            std::iter::successors(Some(distance / 2), |cut| Some(cut / 2)).take_while(|cut| *cut != 0);
        for steps in small.map(|steps| steps * distance.signum()).chain(bisecting.map(|cut| distance - cut)) {
            let mut smaller = value.clone();
            smaller.ints_mut()[component] = least + steps * unit;
            values.push(smaller);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: &str = "CLAMP(type=f16,ne=[257,6,5,3],min=-1.37,max=2.2,data=wide,layout_a=perm0312+gap721+off4,threads=6,seed=99)";

    fn shrunk(fails: impl Fn(&Case) -> bool) -> String {
        let found = shrink(&LARGE.parse().unwrap(), (), |case| Ok::<_, ()>(fails(case).then_some(())));
        found.unwrap().0.to_string()
    }

    #[test]
    fn keeps_only_what_the_failure_needs() {
        assert_eq!(
            shrunk(|case| case.shape("ne")[0] >= 100
                && case.size("threads") >= 3
                && case.layout("a").gaps[1] > 0),
            "CLAMP(type=f16,ne=[100,1,1,1],min=0,max=1,data=uniform,layout_a=gap010,threads=3,seed=0)"
        );
    }

    #[test]
    fn finds_the_shortest_tail() {
        assert!(
            shrunk(|case| matches!(case.shape("ne")[0], n if n > 8 && n % 8 == 1)).contains("ne=[9,1,1,1]")
        );
    }
}
