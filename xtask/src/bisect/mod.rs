//! `bisect`: finds the commit behind a failing case or a slowdown.
//!
//! Each commit is exported into the cache, as any `URL@rev` is, so the user's checkout is only read.

mod search;
mod symptom;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggml_harness_backends::source::{self, Origin, Source};
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::bench::statistics;
use ggml_harness_conformance::case::Case;
use ggml_harness_matrices::DEFAULT_PROFILE;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::sheet::counted;
use ggml_harness_vocabulary::failure::Failure;
use ggml_harness_vocabulary::git::{Repository, is_url};

use self::search::{Mark, first_bad};
use self::symptom::{Symptom, Target, Tester, described};
use crate::app::App;
use crate::bench::{self, Setup, Side};
use crate::exit::Exit;
use crate::judging::JudgingArgs;
use crate::selection::{Plan, Selection};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The case that fails. Several run in order, as in `replay`, and the last is judged
    #[arg(value_name = "CASE", required_unless_present = "slowdown", conflicts_with = "slowdown")]
    cases: Vec<String>,
    /// The benchmark that got slower, by its name or as a case
    #[arg(long, value_name = "BENCHMARK")]
    slowdown: Option<String>,
    /// A revision without the fault
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later revision with it
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,
    /// A git repository of ggml, or of a project that has it: a folder or a URL [default: the current one]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,
    /// The variant to build [default: cpu]
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// A YAML file of variants, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Print the range and build nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    fn target(&self, plan: &Plan) -> Result<Target> {
        let Some(name) = &self.slowdown else {
            let cases = self.cases.iter().map(|name| name.parse::<Case>()).collect::<Result<_, _>>();
            return Ok(Target::Cases(cases.map_err(Failure::usage)?));
        };
        let mut found = self.setup.select(&plan.variants[0], Some(name), None)?;
        if found.len() > 1 {
            let names: Vec<_> = found.iter().map(|benchmark| benchmark.name.as_str()).collect();
            return Err(Failure::Usage(format!(
                "--slowdown takes one benchmark, and `{name}` is {}",
                names.join(", ")
            ))
            .into());
        }
        Ok(Target::Slowdown(found.remove(0)))
    }

    fn repository(&self, app: &App) -> Result<Repository, Failure> {
        match self.repo.as_deref() {
            Some(url) if is_url(Path::new(url)) => {
                Repository::at(&source::history(&app.context, url)?, "--repo")
            }
            path => Repository::given_or_current(path.map(Path::new)),
        }
    }
}

/// Turns commits into subjects.
struct Workshop<'a> {
    app: &'a App,
    repository: &'a Repository,
    selection: &'a Selection,
    plan: &'a Plan,
    device: Option<&'a str>,
}

impl Workshop<'_> {
    fn source(&self, commit: &str) -> Result<Source> {
        let url = self.repository.root.to_string_lossy().into_owned();
        Ok(Origin::Git { url, revision: commit.to_owned() }.open(&self.app.context)?)
    }

    fn subject(&self, source: &Source) -> Result<Subject> {
        let side = Side::load(self.app, self.selection, self.plan, source, self.device)?;
        let missing = || Failure::NothingRan(format!("{} has no device", source.description)).into();
        side.subjects.into_iter().next().ok_or_else(missing)
    }

    /// The subject of a commit is someone else's text, so it never starts a line.
    fn title(&self, commit: &str) -> Result<String> {
        let subject =
            self.repository.git(["log", "-1", "--no-show-signature", "--format=%s", commit, "--"]).text()?;
        Ok(format!("{commit:.12} {}", line(&subject)))
    }
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let selection = Selection {
        source: None,
        matrix: args.matrix.clone(),
        profile: DEFAULT_PROFILE.to_owned(),
        variants: args.variant.iter().cloned().collect(),
        dry_run: args.dry_run,
    };
    let device = args.judging.backend.as_deref();
    let mut plan = bench::plan(&selection, device)?;
    if args.slowdown.is_some() {
        args.setup.align(&mut plan);
    }
    let (target, expectations) = (args.target(&plan)?, args.judging.read_expectations()?);
    let repository = args.repository(app)?;
    let (good, bad) = (repository.commit(&args.good)?, repository.commit(&args.bad)?);
    if good == bad || repository.git(["merge-base", "--is-ancestor", &good, &bad]).text_if_yes()?.is_none() {
        return Err(Failure::Usage(format!(
            "--good {} must be an ancestor of --bad {}",
            args.good, args.bad
        ))
        .into());
    }
    let shop = Workshop { app, repository: &repository, selection: &selection, plan: &plan, device };
    let count = repository.git(["rev-list", "--count", &format!("{good}..{bad}"), "--"]).text()?.parse()?;
    let (variant, commits) = (&plan.variants[0].name, counted(count, "commit"));
    app.print(format_args!(
        "{commits} on {variant}\ngood: {}\nbad:  {}",
        shop.title(&good)?,
        shop.title(&bad)?
    ))?;
    if args.dry_run {
        return Ok(Exit::Passed);
    }

    let judging = args.judging.judging(app, expectations)?;
    let tester = Tester { judging: &judging, context: &app.context };
    let (good_source, bad_source) = (shop.source(&good)?, shop.source(&bad)?);
    let (good_subject, bad_subject) = (shop.subject(&good_source)?, shop.subject(&bad_source)?);
    let symptom = tester.symptom(&target, &good_subject, &bad_subject)?;
    app.print(match &symptom {
        Symptom::Verdict { good, bad, .. } => format!("the verdict goes from {good} to {bad}"),
        Symptom::Slowdown { whole, .. } => format!("the time grows by {}", described(whole)),
    })?;

    // In a project that vendors ggml, most commits leave it as it was.
    let mut marks = HashMap::from([(good_source.hash, Mark::Good), (bad_source.hash, Mark::Bad)]);
    let suspects = first_bad(&repository, [&good, &bad], |commit, left| {
        let tested = shop.source(commit).and_then(|source| {
            if let Some(&mark) = marks.get(&source.hash) {
                return Ok((mark, "the same ggml as a commit already tested".to_owned()));
            }
            let subject =
                shop.subject(&source).inspect_err(|_| _ = marks.insert(source.hash.clone(), Mark::Skip))?;
            tester.test(&symptom, &subject).inspect(|(mark, _)| _ = marks.insert(source.hash, *mark))
        });
        app.context.stop_if_cancelled()?;
        let (mark, why) = tested.unwrap_or_else(|error| (Mark::Skip, format!("{error:#}")));
        let mark_word = format!("{mark:?}").to_lowercase();
        app.print(format_args!(
            "{mark_word}: {} ({}; {} before it)",
            shop.title(commit)?,
            line(&why),
            counted(left, "suspect")
        ))?;
        Ok(mark)
    })?;

    let [culprit] = &suspects[..] else {
        app.print("\nSome commits cannot be tested, so the first bad commit is one of:")?;
        suspects.iter().try_for_each(|commit| app.print(shop.title(commit)?))?;
        return Ok(Exit::Toolchain);
    };
    // A slowdown may have come in several steps, of which this is only the one that passed halfway.
    if let Symptom::Slowdown { benchmark, whole, .. } = &symptom {
        let subject = |commit: &str| shop.subject(&shop.source(commit)?);
        let own = subject(&repository.commit(&format!("{culprit}^"))?).and_then(|parent| {
            tester.time(benchmark, [&parent, &subject(culprit)?], &statistics::needs_more)
        });
        app.print(match own.unwrap_or_else(|error| Err(format!("{error:#}"))) {
            Ok(own) => format!(
                "against its parent: {}, {}, of {} in all",
                own.verdict,
                described(&own),
                described(whole)
            ),
            Err(reason) => format!("it cannot be timed against its parent: {}", line(&reason)),
        })?;
    }
    app.print(format_args!("\nThe first bad commit is {}", shop.title(culprit)?))?;
    Ok(Exit::Passed)
}
