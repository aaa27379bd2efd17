//! The forest plots and the trends of the page.

use ggml_harness_vocabulary::timing::{Change, THRESHOLD};
use minijinja::{Value, context};
use serde_json::json;

use super::Texts;
use crate::bench::{BenchRecord, COLUMNS, Compared, Line, Night, Series, percent, row};
use crate::run::Conclusion;

/// How far a plot reaches. An interval that goes further is cut off, and its figures stand beside it.
const REACHES: [f64; 6] = [1.1, 1.2, 1.3, 1.5, 2.0, 4.0];

pub fn comparison(record: &BenchRecord) -> Value {
    let sizes = record.benchmarks().filter_map(|(_, it)| Some(it.timing()?.estimate.ratio.ln().abs()));
    let largest = sizes.fold(0.0, f64::max).exp() * THRESHOLD;
    let reach = REACHES.into_iter().find(|&reach| reach > largest).unwrap_or(REACHES[REACHES.len() - 1]);
    // In percent of the plot's width, on a log scale, so that half and double are equally far out.
    let place = |ratio: f64| (500.0 + 480.0 * (ratio.ln() / reach.ln()).clamp(-1.0, 1.0)).round() / 10.0;
    let variant = |variant: &Compared| {
        let rows = variant.timed().map(|(benchmark, timing)| {
            let estimate = timing.estimate;
            context! {
                case => benchmark.case,
                kind => kind(estimate.verdict),
                cells => row(variant, &benchmark.name, timing),
                places => [estimate.low, estimate.ratio, estimate.high].map(place),
            }
        });
        let untimed =
            variant.untimed().map(|(it, why)| (&it.name, if it.has_failed() { "new" } else { "skip" }, why));
        let commands =
            variant.comparison.benchmarks.iter().filter_map(|it| record.repeat_command(variant, it));
        context! {
            name => variant.name,
            facts => variant.facts(),
            rows => rows.collect::<Vec<_>>(),
            untimed => untimed.collect::<Vec<_>>(),
            commands => commands.collect::<Vec<_>>(),
        }
    };
    context! {
        passed => record.outcome() == Conclusion::Passed,
        headline => record.headline(),
        base => record.base.description,
        facts => record.facts(),
        columns => COLUMNS,
        axis => [1.0 / reach, reach].map(percent),
        band => [place(1.0 / THRESHOLD), (place(THRESHOLD) - place(1.0 / THRESHOLD)).round()],
        variants => record.variants.iter().map(variant).collect::<Vec<_>>(),
    }
}

/// The CSS class, which gives the colour and the symbol.
fn kind(change: Change) -> &'static str {
    match change {
        Change::Slower => "slower",
        Change::Faster => "faster",
        Change::Inconclusive => "inconclusive",
        Change::NoChange => "level",
    }
}

/// Ratios are whole thousandths of change, which keeps a year of them short.
pub fn series(series: &Series, texts: &mut Texts) -> serde_json::Value {
    let short = |ratio: f64| (1000.0 * (ratio - 1.0)).round() as i64;
    let line = |line: &Line| {
        let changes = line.changes.iter().map(|it| [it.at as i64, short(it.before), short(it.after)]);
        json!({
            "name": texts.add(&line.name),
            "case": texts.add(&line.case),
            "values": line.ratios.iter().map(|ratio| ratio.map(short)).collect::<Vec<_>>(),
            "changes": changes.collect::<Vec<_>>(),
        })
    };
    let lines: Vec<_> = series.lines.iter().map(line).collect();
    let night = |it: &Night| [texts.add(&it.started.date_naive().to_string()), texts.add(&it.candidate)];
    let nights: Vec<_> = series.nights.iter().map(night).collect();
    let title = texts.add(&format!("{} on {}, against {}", series.variant, series.machine, series.base));
    json!({ "title": title, "nights": nights, "lines": lines })
}
