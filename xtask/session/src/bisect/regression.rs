//! What is searched for, and whether a build shows it.

use ggml_harness_backends::context::Context;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::bench::{self, Benchmark, statistics};
use ggml_harness_conformance::runner::Runner;
use ggml_harness_oracle::case::Case;
use ggml_harness_reports::bench::{interval, percent};
use ggml_harness_vocabulary::timing::{Change, Estimate, Standing};
use ggml_harness_vocabulary::{Failure, Result, Verdict};

use super::search::Mark;

/// A commit is timed in batches of pairs, until it is clearly nearer to one end.
const BATCH: usize = 20;
const MOST_PAIRS: usize = 80;

pub enum Target {
    /// The last of these fails, after the others have run.
    Cases(Vec<Case>),
    Slowdown(Benchmark),
}

pub struct Tester<'a> {
    pub runner: &'a Runner,
    pub context: &'a Context,
}

/// How the two ends differ.
pub enum Regression<'a> {
    Verdict { cases: &'a [Case], good: Verdict, bad: Verdict },
    Slowdown { benchmark: &'a Benchmark, good: &'a Loaded, whole: Estimate },
}

pub fn described(estimate: &Estimate) -> String {
    format!("{} ({})", percent(estimate.ratio), interval(estimate))
}

impl Tester<'_> {
    /// Fails unless the ends are as the user says, since a search would otherwise blame just anything.
    pub fn regression<'a>(
        &self,
        target: &'a Target,
        good: &'a Loaded,
        bad: &Loaded,
    ) -> Result<Regression<'a>> {
        let refusal = match target {
            Target::Cases(cases) => match (self.verdict(cases, good)?, self.verdict(cases, bad)?) {
                (good, bad) if good != bad && bad != Verdict::Pass => {
                    return Ok(Regression::Verdict { cases, good, bad });
                }
                (good, bad) => format!("the case's verdict is `{good}` at --good and `{bad}` at --bad"),
            },
            Target::Slowdown(benchmark) => {
                match self.time(benchmark, [good, bad], &statistics::needs_more)? {
                    Ok(whole) if whole.verdict == Change::Slower => {
                        return Ok(Regression::Slowdown { benchmark, good, whole });
                    }
                    Ok(whole) => {
                        let found = format!("{}, {}", whole.verdict, described(&whole));
                        format!("--bad is not confirmed to be slower than --good: {found}")
                    }
                    Err(reason) => format!("the two ends cannot be timed: {reason}"),
                }
            }
        };
        Err(Failure::NothingRan(format!("{refusal}, so there is nothing to search for")))
    }

    /// The mark, and what it rests on.
    pub fn test(&self, regression: &Regression, subject: &Loaded) -> Result<(Mark, String)> {
        Ok(match *regression {
            Regression::Verdict { cases, good, bad } => match self.verdict(cases, subject)? {
                verdict if verdict == bad => (Mark::Bad, verdict.to_string()),
                verdict if verdict == good || verdict == Verdict::Pass => (Mark::Good, verdict.to_string()),
                // Another fault may hide the one that is searched for.
                verdict => (Mark::Skip, verdict.to_string()),
            },
            Regression::Slowdown { benchmark, good, whole } => {
                let needs_more = |ratios: &[f64]| {
                    let is_undecided = || {
                        ratios.len() < MOST_PAIRS
                            && nearer_end(&statistics::estimate(ratios), &whole) == Mark::Skip
                    };
                    ratios.is_empty() || !ratios.len().is_multiple_of(BATCH) || is_undecided()
                };
                match self.time(benchmark, [good, subject], &needs_more)? {
                    Ok(estimate) => (nearer_end(&estimate, &whole), described(&estimate)),
                    Err(reason) => (Mark::Skip, reason),
                }
            }
        })
    }

    fn verdict(&self, cases: &[Case], subject: &Loaded) -> Result<Verdict> {
        let judged = self.runner.last_verdicts(std::slice::from_ref(subject), cases)?;
        Ok(if judged[0].verdict == Verdict::Inconclusive { Verdict::Pass } else { judged[0].verdict })
    }

    /// An estimate, or why there is none.
    pub fn time(
        &self,
        benchmark: &Benchmark,
        sides: [&Loaded; 2],
        needs_more: &dyn Fn(&[f64]) -> bool,
    ) -> Result<Result<Estimate, String>> {
        let benchmarks = std::slice::from_ref(benchmark);
        let mut comparison = bench::compare(sides, benchmarks, self.runner, self.context, needs_more)?;
        Ok(match comparison.benchmarks.remove(0).standing {
            _ if comparison.is_void() => Err("the control shows that the timing is biased".to_owned()),
            Standing::Timed(timing) => Ok(timing.estimate),
            Standing::Failed { verdict, message } => Err(format!("{verdict}: {message}")),
            Standing::Skipped { reason } => Err(reason),
        })
    }
}

fn nearer_end(estimate: &Estimate, whole: &Estimate) -> Mark {
    match whole.ratio.sqrt() {
        halfway if estimate.low > halfway => Mark::Bad,
        halfway if estimate.high < halfway => Mark::Good,
        _ => Mark::Skip,
    }
}
