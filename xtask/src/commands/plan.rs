//! `plan`: prints the expanded matrix.

use ggml_harness_backends::backend;
use ggml_harness_matrices::Release;
use ggml_harness_release::{DEFAULT_FOLDER, PackageOptions, Packager, Wanted};
use ggml_harness_session::legs::{GpuRunners, Legs, legs, parent_as_base, release_legs};
use ggml_harness_session::{Choice, Plan, Purpose};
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
    /// The legs' --base. `parent` is the commit before, which for a pull request is its target
    #[arg(long, value_name = "SOURCE", requires = "github")]
    base: Option<String>,
    /// Print the jobs of the project's release instead, as the step outputs `tag`, `first` and `second`
    #[arg(long, requires = "github", conflicts_with_all = ["base", "shards", "gpu_runners", "variants"])]
    release: bool,
    /// The release's tag [default: as for `package`]
    #[arg(long, requires = "release")]
    tag: Option<String>,
    /// Print the JSON schema of a matrix file instead
    #[arg(long, exclusive = true)]
    schema: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if args.schema {
        return app.tell(ggml_harness_matrices::schema().trim_end());
    }
    let choice = args.selection.choice(None)?;
    if args.release {
        return app.tell(release_outputs(app, &choice, args.tag.clone())?);
    }
    if args.github {
        let plan = choice.plan(Purpose::Distribute)?;
        let base = match args.base.as_deref() {
            Some("parent") => parent_as_base(&plan)?,
            Some("" | "none") => None,
            base => base,
        };
        let runners = args.gpu_runners.clone().unwrap_or_default();
        let Legs { hosted, gpu } = legs(&plan, args.shards.unwrap_or(1), &runners, base)?;
        return app.tell(format_args!("hosted={}\ngpu={}", json!(hosted), json!(gpu)));
    }
    let plan = choice.plan(Purpose::Describe)?;
    app.tell(if args.json { format!("{:#}", to_json(&plan)) } else { describe(&plan) })
}

/// Every archive is planned here, so that a mistake in the last leg shows before the first is built.
fn release_outputs(app: &App, choice: &Choice, tag: Option<String>) -> Result<String> {
    let matrix = choice.project.load_matrix(choice.matrix.as_deref())?;
    let release = choice.project.release.clone().unwrap_or_else(Release::built_in);
    let options = PackageOptions {
        origin: choice.source.resolve(&choice.project)?.origin()?.clone(),
        wanted: Wanted::Whole(release.clone().into()),
        tag,
        cpu_from: None,
        floor: Vec::new(),
        previous: None,
        execute: false,
        out: DEFAULT_FOLDER.into(),
    };
    let packager = Packager::plan(&app.context, &matrix, &options)?;
    let [first, second] = release_legs(&release, &matrix, packager.tag())?;
    Ok(format!("tag={}\nfirst={}\nsecond={}", packager.tag(), json!(first), json!(second)))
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
