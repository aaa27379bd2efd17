//! `plan`: prints the expanded matrix.

use anyhow::Result;
use ggml_harness_backends::backend;
use serde_json::{Value, json};

use crate::app::App;
use crate::exit::Exit;
use crate::selection::{Plan, Purpose, Selection};

const JSON_FORMAT: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON, with every CMake option of each variant
    #[arg(long)]
    json: bool,
    /// Print the JSON schema of a matrix file instead
    #[arg(long, exclusive = true)]
    schema: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if args.schema {
        app.print(ggml_harness_matrices::schema().trim_end())?;
        return Ok(Exit::Passed);
    }
    let plan = args.selection.plan(Purpose::Describe)?;
    if args.json {
        app.print(format_args!("{:#}", to_json(&plan)))?;
    } else {
        app.print(plan)?;
    }
    Ok(Exit::Passed)
}

fn to_json(plan: &Plan) -> Value {
    let variants = plan.rows().map(|(variant, skip)| {
        let mut row = json!(variant);
        row["isa"] = json!(backend::isa(variant));
        row["targets"] = json!(backend::targets(variant));
        row["options"] = json!(backend::options(variant));
        row["skip"] = json!(skip);
        row
    });
    json!({
        "format": JSON_FORMAT,
        "source": plan.origin.to_string(),
        "profile": plan.profile,
        "variants": variants.collect::<Vec<_>>(),
    })
}
