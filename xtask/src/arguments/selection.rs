//! The arguments that choose a source and variants, and the words for the plan that they give.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ggml_harness_backends::backend;
use ggml_harness_matrices::{DEFAULT_PROFILE, Profile};
use ggml_harness_reports::sheet::table;
use ggml_harness_session::{Choice, Input, Plan, ProjectFile, SourceChoice};
use ggml_harness_vocabulary::Result;
use itertools::Itertools;

#[derive(Clone, Debug, clap::Args)]
pub struct Selection {
    /// A ggml folder, a project that holds one, a finished build, an archive, URL@rev, a bundle, a recording or `pinned`
    /// [default: that of ggml-harness.yaml, else the current project's ggml, else the pinned one]
    #[arg(long)]
    pub source: Option<PathBuf>,
    /// A YAML file of variants and profiles, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    pub matrix: Option<PathBuf>,
    /// Which variants, and how many cases: quick, platforms, full, large, nightly, or one from --matrix
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PROFILE)]
    pub profile: String,
    /// Take this variant instead of the profile's (repeatable). NAME? and START* skip what cannot run here
    #[arg(long = "variant", value_name = "NAME")]
    pub variants: Vec<String>,
    /// Print the plan and do nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Selection {
    /// `device` is the value of `-b`.
    pub fn choice(&self, device: Option<&str>) -> Result<Choice> {
        Ok(Choice {
            project: ProjectFile::find()?,
            source: SourceChoice::of(self.source.as_deref()),
            matrix: self.matrix.clone(),
            profile: self.profile.clone(),
            variants: self.variants.clone(),
            device: device.map(str::to_owned),
        })
    }
}

/// What `plan` and `--dry-run` print.
pub fn describe(plan: &Plan) -> String {
    let Profile { name, seed, cases, .. } = &plan.profile;
    let cases = match &plan.input {
        Input::Source(_) => format!("profile: {name}, seed {seed}, {cases} random cases per variant"),
        Input::Recording(_) => "cases: those of the recording".to_owned(),
    };
    let heading = ["variant", "backend", "isa", "plan"].map(str::to_owned);
    let rows = plan.rows().map(|(variant, skip)| {
        let mut terms = if variant.gates { "" } else { ", not gating" }.to_owned();
        if variant.slowdown > 1 {
            terms += &format!(", 1/{} of the cases", variant.slowdown);
        }
        let mut action = match (skip, &variant.guard) {
            (Some(reason), _) => format!("skip: {reason}"),
            (None, Some(_)) => format!("expect the guard to refuse{terms}"),
            (None, None) => format!("judge as {}{terms}", backend::precision(variant)),
        };
        let options = variant.options.iter().map(|(k, v)| format!("-D{k}={v}"));
        let env = variant.env.iter().map(|(k, v)| format!("{k}={v}"));
        let targets = backend::targets(variant);
        let edits = variant.edits.iter().map(|edit| format!("(edits {})", edit.file));
        let settings = targets.into_iter().chain(env).chain(options).chain(variant.flags.clone());
        let mut settings: Vec<_> = settings.chain(edits).collect();
        settings.dedup_by(|next, last| next == last && next.starts_with('('));
        if skip.is_none() && !settings.is_empty() {
            action += &format!(": {}", settings.join(" "));
        }
        let [backend, level] = plan.backend_and_level(variant);
        [&variant.name, backend, level, &action].map(str::to_owned)
    });
    let (project, table) = (project_line(&plan.choice.project), table(std::iter::once(heading).chain(rows)));
    let why = plan.fallback().map_or(String::new(), |why| format!(" ({why})"));
    format!("{project}source: {}{why}\n{cases}\n{}\n{table}", plan.input, host_lines(plan))
}

/// Empty if the project has no file.
pub fn project_line(project: &ProjectFile) -> String {
    project.file.as_ref().map_or(String::new(), |file| format!("project: {}\n", file.display()))
}

/// What the project around ggml adds to the builds, with a line for the variants that get the same.
fn host_lines(plan: &Plan) -> String {
    let mut lines: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for variant in &plan.variants {
        let summary = match plan.origin().map(|origin| origin.host_settings(variant)) {
            Ok(Some(settings)) => settings.summary(),
            Ok(None) => return "the project's own GGML_* settings are read once it is unpacked\n".to_owned(),
            Err(_) => None,
        };
        summary.into_iter().for_each(|summary| lines.entry(summary).or_default().push(&variant.name));
    }
    lines
        .iter()
        .map(|(summary, names)| format!("the project's own {summary}: {}\n", names.join(", ")))
        .join("")
}
