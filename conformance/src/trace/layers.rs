//! Which layer of a model each node is in, and the largest errors of each layer.

use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Event, LayerErrors, NodeError, TracedNode};
use regex::regex;

use super::log::Place;

/// llama.cpp ends a node's name with its layer, and weights have theirs between dots. The inner option is
/// nothing for the nodes that llama.cpp names after the last layer.
fn layer_of(node: &TracedNode) -> Option<Option<u32>> {
    let numbered = regex!(r"(?:-|_l|(?:blk|blocks|layers|h)\.)(\d+)(?:$|[ .])");
    let number = |name: &str| numbered.captures(name)?[1].parse().ok();
    let weights = || node.operands().map(|it| &it.name).filter(|name| name.contains('.'));
    if node.output.name.starts_with("result_") || weights().any(|name| name.starts_with("output")) {
        return Some(None);
    }
    number(&node.output.name).or_else(|| weights().find_map(|name| number(name))).map(Some)
}

/// An unnamed node is in the layer of the last node before it that names one.
pub(super) fn layers_of(nodes: &[TracedNode]) -> impl Iterator<Item = Option<u32>> {
    nodes.iter().scan(None, |last, node| {
        *last = layer_of(node).unwrap_or(*last);
        Some(*last)
    })
}

#[derive(Default)]
pub(super) struct Layers {
    by_variant: BTreeMap<String, BTreeMap<Option<u32>, LayerErrors>>,
    /// The number of the latest graph, and the layer of each of its nodes.
    latest: (u64, Vec<Option<u32>>),
}

impl Layers {
    pub fn add(&mut self, place: &Place, op: &str, has_failed: bool, error: f64) {
        if self.latest.0 != place.graph {
            self.latest = (place.graph, layers_of(place.nodes).collect());
        }
        let layer = place.indices.last().and_then(|index| *self.latest.1.get(*index)?);
        let own = self.by_variant.entry(place.variant.clone()).or_default();
        let errors = own.entry(layer).or_insert(LayerErrors { layer, ..LayerErrors::default() });
        errors.nodes += 1;
        errors.failed_nodes += u64::from(has_failed);
        // JSON has no infinity.
        let error = Some(error as f32).filter(|error| error.is_finite()).unwrap_or(0.0);
        let largest = if has_failed { &mut errors.failed } else { &mut errors.others };
        if largest.as_ref().is_none_or(|largest| error > largest.error) {
            *largest = Some(NodeError { op: op.to_owned(), error });
        }
    }

    pub fn into_events(self) -> impl Iterator<Item = Event> {
        let event = |(variant, layers): (_, BTreeMap<_, _>)| Event::Layers {
            variant,
            layers: layers.into_values().collect(),
        };
        self.by_variant.into_iter().map(event)
    }
}
