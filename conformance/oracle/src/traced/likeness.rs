//! Cases that are like a traced node but draw their own data, and so may show its fault without the model.

use ggml_harness_vocabulary::TracedNode;

use super::decoder::Decoded;
use crate::case::Case;
use crate::op::Domain;

/// The keys that choose data, about which a node's description says nothing.
const DATA_KEYS: [&str; 7] = ["data", "masking", "max_pos", "memory", "routing", "max_time", "most_logit"];

/// The case with each kind of data, on one thread and on `threads`.
pub fn variations(case: &Case, threads: usize) -> Vec<Case> {
    let threaded = case.clone().and("threads", threads);
    let mut cases = vec![threaded.clone(), case.clone()];
    for (position, key) in case.op.keys.iter().enumerate().filter(|(_, key)| DATA_KEYS.contains(&&*key.name))
    {
        let values = match &key.domain {
            Domain::OneOf(values) => values.clone(),
            _ => vec![key.typical.clone()],
        };
        for case in values.into_iter().map(|value| threaded.with(position, value)) {
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
    }
    // Among a cache's many rows, a few indices would rarely be the one that matters.
    cases.extend(case.get("spare").map(|_| threaded.and("spare", 0_i64)));
    cases.retain(|case| case.to_string().parse::<Case>().is_ok());
    cases
}

/// The chain of these nodes' ops, with each key that it shares with one of them, and its operands in the forms
/// that models have. Nothing if no chain has these ops.
pub fn chain_like(nodes: &[&TracedNode]) -> Option<Case> {
    let is_named =
        |part: &str, node: &TracedNode| part == node.op || part == "GLU" && node.op.ends_with("GLU");
    let has_ops = |name: &str| {
        name.split('+').count() == nodes.len()
            && name.split('+').zip(nodes).all(|(part, node)| is_named(part, node))
    };
    let op = crate::ops::all().iter().find(|op| has_ops(op.name))?;
    let mut chain = Case::simplest(op);
    for (key, value) in op.keys.iter().zip(&mut chain.values).filter(|(key, _)| key.name.starts_with("form_"))
    {
        value.clone_from(&key.typical);
    }
    // The earliest node has the last word.
    for case in nodes.iter().rev().filter_map(|node| Decoded::new(node)).map(|it| it.case) {
        for (key, value) in case.entries() {
            let position = op.position(&key.name);
            if let Some((position, Ok(value))) =
                position.map(|it| (it, op.keys[it].parse(&value.to_string())))
            {
                chain.values[position] = value;
            }
        }
    }
    chain.to_string().parse().ok()
}
