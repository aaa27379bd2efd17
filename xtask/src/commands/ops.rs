//! `ops`: lists the ops, or the keys of one.

use ggml_harness_oracle::generate::probes;
use ggml_harness_oracle::op::Op;
use ggml_harness_oracle::ops;
use ggml_harness_vocabulary::{Failure, Result};
use itertools::Itertools;

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this op's keys, their values and an example case
    #[arg(value_name = "OP")]
    op: Option<String>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    match &args.op {
        Some(name) => app.tell(description(ops::named(name).map_err(Failure::Usage)?)),
        None => app.tell(ops::all().iter().map(|op| op.name).sorted().join("\n")),
    }
}

fn description(op: &'static Op) -> String {
    let keys = op.described_keys();
    let name_width = keys.iter().map(|key| key.name.len()).fold("Key".len(), usize::max);
    let default_width = keys.iter().map(|key| key.default.len()).fold("Default".len(), usize::max);
    let row = |name: &str, default: &str, values: &str| {
        format!("{name:name_width$}  {default:default_width$}  {values}")
    };
    let rows = keys.iter().map(|key| row(key.name, &key.default, &key.values)).join("\n");
    let rules = op.rules().map(|rule| format!("\n  {rule}")).join("");
    let example = probes(op).into_iter().find(|case| case.check().is_ok());
    let example =
        example.map(|case| format!("\n\nExample:\n  ggml-harness replay '{case}'")).unwrap_or_default();
    format!("{}\n{rows}\n\nRules:{rules}{example}", row("Key", "Default", "Values"))
}

#[cfg(test)]
mod tests {
    use ggml_harness_oracle::case::Case;

    use super::*;

    #[test]
    fn every_op_has_an_example_that_is_a_case_of_it() {
        for op in ops::all() {
            let case: Case = description(op).rsplit('\'').nth(1).expect(op.name).parse().unwrap();
            assert_eq!(case.op.name, op.name);
        }
    }

    #[test]
    fn a_key_has_its_default_and_each_value_once() {
        let text = description(ops::named("scale").unwrap());
        let rows: Vec<String> = text.lines().map(|row| row.split_whitespace().join(" ")).collect();
        for row in ["type f32 f32, f16, bf16", "ne [1,1,1,1] 4 whole numbers from 1", "alias none none, a"] {
            assert!(rows.iter().any(|it| it == row), "{row}\n{text}");
        }
    }
}
