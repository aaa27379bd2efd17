//! The chart of a traced model's errors, with a bar for each layer.

use ggml_harness_vocabulary::{LayerErrors, NodeError};
use itertools::Itertools;
use minijinja::{Value, context};

use crate::run::layers::{error, place, summary};
use crate::run::{RunRecord, VariantRecord};

/// The scale is logarithmic and always ends at 1, so that two traces can be compared by eye.
const DECADES: f32 = 8.0;
const MOST_LABELS: usize = 10;

pub fn charts(record: &RunRecord) -> Vec<Value> {
    record.variants.iter().filter_map(chart).collect()
}

fn chart(variant: &VariantRecord) -> Option<Value> {
    let step = variant.layers.len().div_ceil(MOST_LABELS);
    // Most nodes that are in no layer make the output, so their bar is the last.
    let layers = variant.layers.iter().sorted_by_key(|it| it.layer.is_none()).enumerate();
    let bar = |(position, layer): (usize, &LayerErrors)| {
        let has_label =
            position % step == 0 && position + step < variant.layers.len().max(2 * step) || step == 1;
        let failed = layer.failed.as_ref();
        context! {
            name => layer.layer.map_or("rest".to_owned(), |number| number.to_string()),
            has_label => has_label || layer.layer.is_none(),
            place => place(layer),
            nodes => layer.nodes,
            failed_nodes => layer.failed_nodes,
            failed => failed.map_or(String::new(), |it| if it.error > 0.0 { error(it) } else { it.op.clone() }),
            others => layer.others.as_ref().map_or(String::new(), error),
            // A crash or a NaN has no error to measure.
            failed_height => failed.map_or(0, |it| if it.error > 0.0 { height(it).max(4) } else { 100 }),
            others_height => layer.others.as_ref().map_or(0, height),
        }
    };
    Some(context! { summary => summary(variant)?, bars => layers.map(bar).collect_vec() })
}

/// In hundredths of the chart.
fn height(node: &NodeError) -> u32 {
    (100.0 * (1.0 + node.error.log10() / DECADES)).clamp(0.0, 100.0).round() as u32
}
