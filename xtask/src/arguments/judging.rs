//! The arguments that decide which cases are run, and how they are judged.

use std::path::PathBuf;
use std::time::Duration;

use ggml_harness_backends::cpu;
use ggml_harness_conformance::runner::{CaseFilter, Excuses, Rules, Runner};
use ggml_harness_session::{Choice, Plan, ProjectFile, Purpose, Session};
use ggml_harness_vocabulary::{Failure, Result, Shard, yaml};
use itertools::Itertools;
use regex::Regex;

use super::selection::{Selection, describe};
use crate::app::App;

pub const DEFAULT_TIMEOUT: &str = "30s";
const MOST_JOBS: i64 = 1024;

#[derive(Debug, clap::Args)]
pub struct Jobs {
    /// How many cases run at once [default: the number of cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_JOBS))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn count(&self) -> usize {
        self.jobs.map_or_else(cpu::cores, usize::from)
    }
}

#[derive(Debug, clap::Args)]
pub struct FilterArgs {
    /// Only these ops, regular expressions for ops, or whole cases, with commas between them
    #[arg(short, long, value_name = "OPS")]
    pub ops: Option<String>,
    /// Only cases whose key=value list matches this regular expression
    #[arg(short, long, value_name = "REGEX")]
    pub params: Option<Regex>,
    /// Print the names of the ops that -o selects, or of all, and do nothing
    #[arg(long)]
    pub list_ops: bool,
}

impl FilterArgs {
    /// What `--list-ops` prints, if it is given.
    pub fn listed_ops(&self) -> Result<Option<String>> {
        let filter = self.list_ops.then(|| self.filter(None)).transpose()?;
        Ok(filter.map(|filter| filter.op_names().into_iter().join("\n")))
    }

    pub fn filter(&self, shard: Option<Shard>) -> Result<CaseFilter> {
        CaseFilter::new(self.ops.as_deref(), self.params.clone(), shard)
            .map_err(|cause| Failure::Usage(format!("in -o: {cause}")))
    }
}

#[derive(Debug, clap::Args)]
pub struct JudgingArgs {
    /// Only this backend or device, such as cpu or CUDA0
    #[arg(short, long, value_name = "NAME")]
    pub backend: Option<String>,
    /// Excuse nothing: known defects and the baseline's aborts are findings like any other
    #[arg(long)]
    pub no_expectations: bool,
    /// A YAML file of further known defects (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "no_expectations")]
    expectations: Vec<PathBuf>,
    /// A YAML file of further models, whose shapes are then in the run (repeatable)
    #[arg(long, value_name = "FILE")]
    models: Vec<PathBuf>,
    /// A folder of baselines, which replace the built-in ones of the same version
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// How long one case may take before it is a hang
    #[arg(long, value_name = "TIME", default_value = DEFAULT_TIMEOUT, value_parser = duration)]
    timeout: Duration,
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be more than zero".to_owned()),
        other => other.map_err(|error| error.to_string()),
    }
}

/// The built-in rules, with the project's files and these further ones. Reads the files, so that a bad one
/// is reported before any download.
pub fn rules(
    project: &ProjectFile,
    expectations: &[PathBuf],
    models: &[PathBuf],
    timeout: Duration,
) -> Result<Rules> {
    let mut rules = Rules::built_in(timeout);
    // A script may still name a file that the project now lists.
    let files = project.expectations.iter().chain(expectations);
    for path in files.unique_by(|path| path.canonicalize().unwrap_or_else(|_| path.into())) {
        rules.expectations.add(&path.display().to_string(), &yaml::read(path)?)?;
    }
    for path in project.models.iter().chain(models) {
        rules.models.add(&path.display().to_string(), &yaml::read(path)?)?;
    }
    Ok(rules)
}

impl JudgingArgs {
    pub fn rules(&self, project: &ProjectFile) -> Result<Rules> {
        let mut rules = rules(project, &self.expectations, &self.models, self.timeout)?;
        rules.baseline_folder = self.baseline.clone().or(project.baseline.clone());
        rules.excuses = if self.no_expectations { Excuses::None } else { Excuses::Known };
        Ok(rules)
    }
}

#[derive(Debug, clap::Args)]
pub struct Base {
    /// Fail only on what is worse than on this ggml: a git revision, any kind of source, or `pinned`
    #[arg(long, value_name = "SOURCE")]
    pub base: Option<PathBuf>,
}

/// The arguments of a command that judges the subjects of one source.
#[derive(Debug, clap::Args)]
pub struct SessionArgs {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub judging: JudgingArgs,
}

impl SessionArgs {
    pub fn choice(&self) -> Result<Choice> {
        self.selection.choice(self.judging.backend.as_deref())
    }

    /// The plans of `--source`, and of `--base` if it is given.
    pub fn plan_against(&self, base: &Base, purpose: Purpose) -> Result<(Plan, Option<Plan>)> {
        match &base.base {
            Some(base) => self.choice()?.plans(base, purpose).map(|[base, plan]| (plan, Some(base))),
            None => Ok((self.choice()?.plan(purpose)?, None)),
        }
    }

    /// Under `--dry-run` it prints the plan and gives nothing.
    pub fn open(&self, app: &App, plan: &Plan, base: Option<&Plan>) -> Result<Option<(Session, Runner)>> {
        let rules = self.judging.rules(&plan.choice.project)?;
        if self.selection.dry_run {
            base.iter().try_for_each(|base| app.print(format_args!("base: {}", base.input)))?;
            return app.print(describe(plan)).map(|()| None);
        }
        let mut session = Session::open(&app.context, plan)?;
        base.iter().try_for_each(|base| session.set_base(&app.context, base))?;
        session.record.header_mut().expectations = !self.judging.no_expectations;
        Ok(Some((session, Runner::new(&app.context, rules)?)))
    }
}
