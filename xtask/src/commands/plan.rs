//! `plan`: prints the expanded matrix.

use ggml_harness_backends::backend;
use ggml_harness_session::legs::{GpuRunners, Legs, legs};
use ggml_harness_session::{Plan, Purpose};
use ggml_harness_vocabulary::Result;
use serde_json::{Value, json};

use crate::app::App;
use crate::arguments::selection::{Selection, describe};
use crate::exit::Exit;

const JSON_FORMAT: u32 = 1;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON, with every CMake option of each variant
    #[arg(long)]
    json: bool,
    /// Print the jobs of a GitHub Actions matrix, as the step outputs `hosted` and `gpu`
    #[arg(long, conflicts_with = "json")]
    github: bool,
    /// How many jobs share the cases of each leg [default: 1]
    #[arg(long, value_name = "N", requires = "github", value_parser = clap::value_parser!(u32).range(1..=256))]
    shards: Option<u32>,
    /// Self-hosted labels by backend, such as 'cuda=self-hosted,nvidia vulkan=self-hosted,amd'
    #[arg(long, value_name = "LIST", requires = "github", value_parser = GpuRunners::parse)]
    gpu_runners: Option<GpuRunners>,
    /// Print the JSON schema of a matrix file instead
    #[arg(long, exclusive = true)]
    schema: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if args.schema {
        return app.tell(ggml_harness_matrices::schema().trim_end());
    }
    let choice = args.selection.choice(None)?;
    if args.github {
        let runners = args.gpu_runners.clone().unwrap_or_default();
        let Legs { hosted, gpu } =
            legs(&choice.plan(Purpose::Distribute)?, args.shards.unwrap_or(1), &runners)?;
        return app.tell(format_args!("hosted={}\ngpu={}", json!(hosted), json!(gpu)));
    }
    let plan = choice.plan(Purpose::Describe)?;
    app.tell(if args.json { format!("{:#}", to_json(&plan)) } else { describe(&plan) })
}

fn to_json(plan: &Plan) -> Value {
    let variants = plan.rows().map(|(variant, skip)| {
        let mut row = json!(variant);
        row["backend"] = json!(variant.backend.name());
        row["isa"] = json!(backend::isa(variant));
        row["precision"] = json!(backend::precision(variant));
        row["targets"] = json!(backend::targets(variant));
        row["options"] = json!(backend::options(variant));
        row["project_settings"] = json!(plan.origin().ok().and_then(|origin| origin.host_settings(variant)));
        row["skip"] = json!(skip);
        row
    });
    json!({
        "format": JSON_FORMAT,
        "project": plan.choice.project.file.as_ref().map(|file| file.to_string_lossy()),
        "source": plan.input.to_string(),
        "profile": plan.profile,
        "variants": variants.collect::<Vec<_>>(),
    })
}
