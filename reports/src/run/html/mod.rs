//! `index.html`: one file that works offline. Findings, types and trends are drawn by its script,
//! from data, which keeps a large run's page small.

mod findings;
mod grid;
mod layers;
mod speed;

use std::path::Path;

use ggml_harness_vocabulary::{Failure, Result};
use indexmap::IndexSet;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde_json::json;

use super::{RunRecord, markdown};
use crate::bench::{BenchRecord, Trends};
use crate::escape::{lines, script_json};
use crate::file::write_atomically;
use crate::folder::{PAGE, SUMMARY, marked};

const SCRIPT: &str = concat!(
    include_str!("page.js"),
    include_str!("findings.js"),
    include_str!("grid.js"),
    include_str!("trends.js")
);

/// Whichever of these there are, as one report.
#[derive(Default)]
pub struct Page<'a> {
    pub run: Option<&'a RunRecord>,
    pub benchmarks: &'a [BenchRecord],
    pub trends: Option<&'a Trends>,
}

impl Page<'_> {
    /// Writes `summary.md` and `index.html`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let comparisons = self.benchmarks.iter().map(|record| record.sheet().markdown());
        let sections = comparisons.chain(self.trends.map(|trends| trends.sheet().markdown()));
        let mut sections: Vec<String> = sections.collect();
        if let Some(run) = self.run {
            // An issue cuts a long text short, so a run that passed goes last.
            let place = if run.outcome() == super::Conclusion::Passed { sections.len() } else { 0 };
            sections.insert(place, markdown::render(run));
        }
        write_atomically(&folder.join(SUMMARY.name), marked(&sections.join("\n")))?;
        write_atomically(&folder.join(PAGE.name), self.html()?)
    }

    fn html(&self) -> Result<String> {
        let mut texts = Texts::default();
        let (run, grid) = self.run.map(|record| grid::of(record, &mut texts)).unzip();
        let series = self.trends.iter().flat_map(|trends| &trends.series);
        let series: Vec<_> = series.map(|series| speed::series(series, &mut texts)).collect();
        let texts: Vec<_> = texts.0.iter().map(|text| lines(text)).collect();
        let data = json!({ "grid": grid, "series": series, "texts": texts });
        let page = context! {
            run,
            comparisons => self.benchmarks.iter().map(speed::comparison).collect::<Vec<_>>(),
            history => self.trends.map(|trends| context! { headline => trends.sheet().headline, has_series => !series.is_empty() }),
            data => Value::from_safe_string(script_json(&data).map_err(Failure::internal)?),
            style => Value::from_safe_string(include_str!("page.css").to_owned()),
            script => Value::from_safe_string(SCRIPT.to_owned()),
        };
        render(page).map_err(Failure::internal)
    }
}

/// The script's texts, each stored once. Their control characters are spelt out as the page is made.
#[derive(Default)]
struct Texts(IndexSet<String>);

impl Texts {
    fn add(&mut self, text: &str) -> usize {
        self.0.insert_full(text.to_owned()).0
    }
}

/// Every string that is put in the page has its control characters spelt out, and then the
/// template's name has it escaped as HTML.
fn render(page: Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => minijinja::escape_formatter(out, state, &lines(text).into()),
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment.add_template("parts.html", include_str!("parts.html"))?;
    environment.add_template("lead.html", include_str!("lead.html"))?;
    environment.add_template("layers.html", include_str!("layers.html"))?;
    environment.add_template("grid.html", include_str!("grid.html"))?;
    environment.add_template("speed.html", include_str!("speed.html"))?;
    environment.render_named_str("page.html", include_str!("page.html"), page)
}
