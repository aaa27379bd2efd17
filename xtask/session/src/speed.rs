//! Times the variants of two sources against each other.

use std::time::{Instant, SystemTime};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::Origin;
use ggml_harness_conformance::bench::{self, Benchmark, Set, statistics};
use ggml_harness_conformance::runner::Runner;
use ggml_harness_matrices::Variant;
use ggml_harness_reports::bench::{BenchRecord, Compared};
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
        let name = &loaded.subject.variant;
        let missing = || Failure::Internal(format!("{name} is not in the plan"));
        let built = candidate.record.so_far().variant(name).ok_or_else(missing)?;
        // A variant with several devices has a subject `name@device` for each.
        let is_its_own = |it: &&Variant| it.name == *name || it.name == without_device(name);
        let variant = plans[1].variants.iter().find(is_its_own).ok_or_else(missing)?;
        let benchmarks = setup.benchmarks(variant)?;
        let sides = [base.subject(name)?, loaded];
        variants.push(Compared {
            name: name.clone(),
            device: built.device.clone().unwrap_or_default(),
            isa: loaded.subject.kernels.isa.name().to_owned(),
            compiler: built.compiler.iter().chain(&variant.flags).join(" "),
            comparison: bench::compare(sides, &benchmarks, runner, context, &statistics::needs_more)?,
        });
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
