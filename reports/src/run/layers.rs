//! What the errors of a traced model's layers come to, in words.

use ggml_harness_vocabulary::{LayerErrors, NodeError};
use itertools::Itertools;

use super::{RunRecord, VariantRecord};
use crate::sheet::counted;

/// A line for each device.
pub(super) fn summaries(record: &RunRecord) -> impl Iterator<Item = String> {
    record.variants.iter().filter_map(summary)
}

/// Nothing unless the program names its layers.
pub(super) fn summary(variant: &VariantRecord) -> Option<String> {
    let numbered = variant.layers.iter().filter(|it| it.layer.is_some()).count();
    let failing = variant.layers.iter().filter(|it| it.failed_nodes > 0);
    let failures = match failing.clone().filter_map(|it| it.layer).collect_vec()[..] {
        _ if numbered == 0 => return None,
        [] if failing.count() > 0 => "nodes failed only outside the layers".to_owned(),
        [] => format!("no node failed in {}", counted(numbered, "layer")),
        [only] => format!("nodes failed in layer {only}"),
        ref all => format!("nodes failed in {} of {numbered} layers, from layer {} on", all.len(), all[0]),
    };
    let others = variant.layers.iter().filter_map(|it| Some((it, it.others.as_ref()?)));
    let largest =
        others.max_by(|a, b| a.1.error.total_cmp(&b.1.error)).map_or(String::new(), |(layer, node)| {
            format!(". The largest error that was accepted is {}, {}", error(node), place(layer))
        });
    Some(format!("On {}, {failures}{largest}.", variant.name))
}

pub(super) fn error(node: &NodeError) -> String {
    format!("{:.1e} in {}", node.error, node.op)
}

pub(super) fn place(layer: &LayerErrors) -> String {
    layer.layer.map_or("outside the layers".to_owned(), |number| format!("in layer {number}"))
}
