//! Finds the commit behind a failing case or a slowdown.
//!
//! Each commit is exported into the cache, as any `URL@rev` is, so the user's checkout is only read.

mod regression;
mod search;

use std::collections::HashMap;
use std::path::Path;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{self, Origin, Source};
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::bench::statistics;
use ggml_harness_conformance::runner::Runner;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::sheet::counted;
use ggml_harness_vocabulary::git::{Repository, is_url};
use ggml_harness_vocabulary::{Failure, Result, ensure};

pub use self::regression::Target;
use self::regression::{Regression, Tester, described};
use self::search::{Mark, first_bad};
use crate::{Plan, Session};

/// The commits between a good and a bad one, and how each is built.
pub struct Bisection<'a> {
    context: &'a Context,
    plan: &'a Plan,
    repository: Repository,
    good: String,
    bad: String,
}

impl<'a> Bisection<'a> {
    /// `repo` is a folder or a URL. Reports the range.
    pub fn new(context: &'a Context, plan: &'a Plan, repo: Option<&str>, ends: [&str; 2]) -> Result<Self> {
        let repository = match repo {
            Some(url) if is_url(Path::new(url)) => Repository::at(&source::history(context, url)?, "--repo")?,
            path => Repository::given_or_current(path.map(Path::new))?,
        };
        let [first, last] = ends;
        let (good, bad) = (repository.commit(first)?, repository.commit(last)?);
        let is_ancestor =
            repository.git(["merge-base", "--is-ancestor", &good, &bad]).text_if_yes()?.is_some();
        ensure!(good != bad && is_ancestor, Usage, "--good {first} must be an ancestor of --bad {last}");
        let count = repository.git(["rev-list", "--count", &format!("{good}..{bad}"), "--"]).text()?;
        let commits = counted(count.parse::<usize>().map_err(Failure::machine)?, "commit");
        let range = Self { context, plan, repository, good, bad };
        let (variant, good, bad) =
            (&plan.variants[0].name, range.title(&range.good)?, range.title(&range.bad)?);
        context.observer.report(&format!("{commits} on {variant}\ngood: {good}\nbad:  {bad}"));
        Ok(range)
    }

    fn source(&self, commit: &str) -> Result<Source> {
        let url = self.repository.root.to_string_lossy().into_owned();
        Origin::Git { url, revision: commit.to_owned() }.open(self.context)
    }

    fn subject(&self, source: &Source) -> Result<Loaded> {
        let session = Session::of_source(self.context, self.plan, source)?.whole(self.context)?;
        let missing = || Failure::NothingRan(format!("{} has no device", source.description));
        session.subjects.into_iter().next().ok_or_else(missing)
    }

    /// A commit's title is someone else's text, so it never starts a line.
    fn title(&self, commit: &str) -> Result<String> {
        let subject =
            self.repository.git(["log", "-1", "--no-show-signature", "--format=%s", commit, "--"]).text()?;
        Ok(format!("{commit:.12} {}", line(&subject)))
    }

    /// Reports each step. Gives whether the search came down to one commit.
    pub fn search(&self, runner: &Runner, target: &Target) -> Result<bool> {
        let Self { context, repository, good, bad, .. } = self;
        let (tester, report) = (Tester { runner, context }, |line: String| context.observer.report(&line));
        let (good_source, bad_source) = (self.source(good)?, self.source(bad)?);
        let (good_subject, bad_subject) = (self.subject(&good_source)?, self.subject(&bad_source)?);
        let regression = tester.regression(target, &good_subject, &bad_subject)?;
        report(match &regression {
            Regression::Verdict { good, bad, .. } => format!("the verdict goes from {good} to {bad}"),
            Regression::Slowdown { whole, .. } => format!("the time grows by {}", described(whole)),
        });

        // In a project that vendors ggml, most commits leave it as it was.
        let build = |it: &Source| (it.hash.clone(), it.host_settings(&self.plan.variants[0]).summary());
        let mut marks = HashMap::from([(build(&good_source), Mark::Good), (build(&bad_source), Mark::Bad)]);
        let suspects = first_bad(repository, [good, bad], |commit, left| {
            let tested = self.source(commit).and_then(|source| {
                if let Some(&mark) = marks.get(&build(&source)) {
                    return Ok((mark, "the same ggml as a commit already tested".to_owned()));
                }
                let subject =
                    self.subject(&source).inspect_err(|_| _ = marks.insert(build(&source), Mark::Skip))?;
                let tested = tester.test(&regression, &subject);
                tested.inspect(|(mark, _)| _ = marks.insert(build(&source), *mark))
            });
            context.stop_if_cancelled()?;
            let (mark, why) = tested.unwrap_or_else(|error| (Mark::Skip, format!("{error}")));
            let (word, title) = (format!("{mark:?}").to_lowercase(), self.title(commit)?);
            report(format!("{word}: {title} ({}; {} before it)", line(&why), counted(left, "suspect")));
            Ok(mark)
        })?;

        let [culprit] = &suspects[..] else {
            report("\nSome commits cannot be tested, so the first bad commit is one of:".to_owned());
            suspects.iter().try_for_each(|commit| self.title(commit).map(report))?;
            return Ok(false);
        };
        // A slowdown may have come in several steps, of which this is only the one that passed halfway.
        if let Regression::Slowdown { benchmark, whole, .. } = &regression {
            let subject = |commit: &str| self.subject(&self.source(commit)?);
            let own = subject(&repository.commit(&format!("{culprit}^"))?).and_then(|parent| {
                tester.time(benchmark, [&parent, &subject(culprit)?], &statistics::needs_more)
            });
            report(match own.unwrap_or_else(|error| Err(format!("{error}"))) {
                Ok(own) => {
                    let [part, whole] = [&own, whole].map(described);
                    format!("against its parent: {}, {part}, of {whole} in all", own.verdict)
                }
                Err(reason) => format!("it cannot be timed against its parent: {}", line(&reason)),
            });
        }
        report(format!("\nThe first bad commit is {}", self.title(culprit)?));
        Ok(true)
    }
}
