//! Times the variants of one source, or of two against each other.

use std::time::{Instant, SystemTime};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::Origin;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::bench::{self, Benchmark, Set, statistics};
use ggml_harness_conformance::runner::Runner;
use ggml_harness_matrices::Variant;
use ggml_harness_reports::bench::{BenchRecord, Compared, Speeds, TimedAlone};
use ggml_harness_reports::run::Header;
use ggml_harness_vocabulary::{Failure, Result, ensure};
use itertools::Itertools;
use regex::Regex;

use crate::plan::without_device;
use crate::{Plan, Session};

/// What is timed, and how it is built.
#[derive(Clone)]
pub struct Setup {
    /// Nothing for the one that suits each variant.
    pub set: Option<Set>,
    pub threads: usize,
    pub aligns: bool,
    /// The text of `-o`, and `-p`.
    pub list: Option<String>,
    pub pattern: Option<Regex>,
}

impl Setup {
    /// A side may be built already, and all sides must be built alike.
    pub fn align(&self, plans: &mut [Plan]) {
        if self.aligns && !plans.iter().any(|plan| plan.origin().is_ok_and(Origin::is_built)) {
            plans.iter_mut().flat_map(|plan| &mut plan.variants).for_each(bench::align);
        }
    }

    pub fn benchmarks(&self, variant: &Variant) -> Result<Vec<Benchmark>> {
        let set = self.set.unwrap_or(Set::of(variant));
        let chosen =
            set.select(self.threads, self.list.as_deref(), self.pattern.as_ref()).map_err(Failure::Usage)?;
        ensure!(!chosen.is_empty(), NothingRan, "no benchmark is selected; `bench --dry-run` lists them");
        Ok(chosen)
    }
}

/// Builds `[base, candidate]`, and then times them, so that no build disturbs the timing.
pub fn measure(context: &Context, runner: &Runner, plans: &[Plan; 2], setup: &Setup) -> Result<BenchRecord> {
    let [base, candidate] = Session::open_both(context, plans)?;
    let (started, clock) = (SystemTime::now().into(), Instant::now());
    let mut variants = Vec::new();
    for loaded in &candidate.subjects {
        let (variant, described) = describe(&candidate, &plans[1], loaded)?;
        let (sides, benchmarks) = ([base.subject(&described.name)?, loaded], setup.benchmarks(variant)?);
        let comparison = bench::compare(sides, &benchmarks, runner, context, &statistics::needs_more)?;
        variants.push(Compared { comparison, ..described });
    }
    let Header { tool_version, program, matrix_argument, source, .. } =
        candidate.record.so_far().header.clone();
    Ok(BenchRecord {
        tool_version,
        program,
        started,
        duration_ms: clock.elapsed().as_millis() as u64,
        base: base.record.so_far().header.source.clone(),
        candidate: source,
        matrix_argument,
        variants,
    })
}

/// Builds one source and times it.
pub fn measure_alone(context: &Context, runner: &Runner, plan: &Plan, setup: &Setup) -> Result<Speeds> {
    let session = Session::open(context, plan)?.whole(context)?;
    let mut timed = Vec::new();
    for loaded in &session.subjects {
        let (variant, described) = describe(&session, plan, loaded)?;
        let benchmarks = setup.benchmarks(variant)?;
        let speeds = bench::time_alone(loaded, &benchmarks, runner, context)?;
        timed.extend(benchmarks.into_iter().zip(speeds).map(|(Benchmark { name, case }, speed)| {
            TimedAlone {
                variant: described.name.clone(),
                machine: described.machine(),
                name,
                case: case.to_string(),
                speed,
            }
        }));
    }
    Ok(Speeds { source: session.record.so_far().header.source.description.clone(), benchmarks: timed })
}

/// A subject's variant, and its row with nothing compared yet.
fn describe<'a>(session: &Session, plan: &'a Plan, loaded: &Loaded) -> Result<(&'a Variant, Compared)> {
    let name = &loaded.subject.variant;
    let missing = || Failure::Internal(format!("{name} is not in the plan"));
    let built = session.record.so_far().variant(name).ok_or_else(missing)?;
    // A variant with several devices has a subject `name@device` for each.
    let is_its_own = |it: &&Variant| it.name == *name || it.name == without_device(name);
    let variant = plan.variants.iter().find(is_its_own).ok_or_else(missing)?;
    let described = Compared {
        name: name.clone(),
        device: built.device.clone().unwrap_or_default(),
        isa: loaded.subject.kernels.isa.name().to_owned(),
        compiler: built.compiler.iter().chain(&variant.flags).join(" "),
        ..Compared::default()
    };
    Ok((variant, described))
}
