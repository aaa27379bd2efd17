//! A token's result must not depend on how it was batched: alone or beside another sequence, in one
//! pass or token by token.

use std::collections::BTreeMap;

use super::nodes::NodeVerdicts;
use super::script::Script;
use crate::numbers::Tensor;

/// One token's row in one pass.
struct Seen<'a> {
    pass: usize,
    result: &'a [f64],
    choices: Vec<&'a [f64]>,
    /// The relative bounds of the pass's nodes, added in quadrature.
    slack: f64,
}

fn length(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}

/// Says where two passes first disagree.
pub(super) fn disagreement(script: &Script, verdicts: &NodeVerdicts) -> Option<String> {
    let mut first_seen = BTreeMap::new();
    for (index, (pass, judged)) in script.passes.iter().zip(&verdicts.passes).enumerate() {
        let (Some(rows), Some([result, choices @ ..])) = (&pass.rows, judged.rows.as_deref()) else {
            continue;
        };
        for (row, (sequence, position)) in pass.batch.tokens().enumerate() {
            let seen = Seen {
                pass: index,
                result: result.row(row, 0, 0),
                choices: choices.iter().map(|chosen: &Tensor| chosen.row(row, 0, 0)).collect(),
                slack: judged.variance.sqrt(),
            };
            let reach = if rows.is_causal { position + 1 } else { pass.batch.positions.end };
            let token = (pass.batch.form as u8, sequence.text, position, reach);
            let Some(first): Option<&Seen> = first_seen.get(&token) else {
                first_seen.insert(token, seen);
                continue;
            };
            let apart = length(first.result.iter().zip(seen.result).map(|(a, b)| a - b));
            let (share, slack) = (apart / length(first.result.iter().copied()), first.slack + seen.slack);
            if first.choices == seen.choices && share > slack {
                return Some(format!(
                    "each node is within its bound, yet the result for token {position} differs between passes {} and {} \
                     by {share:.1e} of its length, and the nodes' bounds allow {slack:.1e}",
                    first.pass + 1,
                    seen.pass + 1
                ));
            }
        }
    }
    None
}
