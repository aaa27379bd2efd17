//! The stage of the cases that real models run, and of those that are drawn near them.

use std::collections::BTreeMap;

use ggml_harness_backends::subject::Subject;
use ggml_harness_matrices::{Backend, Isa};
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::Support;
use ggml_harness_oracle::models::{ModelCase, Pace};
use ggml_harness_oracle::op::BUFFERS;
use ggml_harness_vocabulary::{During, Result};

use super::check_memory;
use super::findings::Provenance;
use super::stages::Stages;

/// For so many of a run's random cases, one more is drawn near a model's.
const CASES_FOR_EACH_NEARBY: u64 = 100;
/// Without 256-bit vectors or a dot product instruction, ggml's products are about so many times slower.
const SCALAR_SLOWNESS: u32 = 8;

/// The models' cases, each with its number, for some subjects that are equally fast.
pub(super) struct Planned {
    cases: Vec<(ModelCase, u64)>,
    subjects: Vec<usize>,
}

fn pace(subject: &Subject) -> Pace {
    let levels = [Isa::X64, Isa::Sse42, Isa::Sandybridge, Isa::Ivybridge, Isa::Piledriver, Isa::Neon];
    let is_cpu = subject.computing_backend() == Backend::Cpu;
    let is_scalar = is_cpu && levels.contains(&subject.kernels.level);
    let slowness = subject.slowdown.saturating_mul(if is_scalar { SCALAR_SLOWNESS } else { 1 });
    // A real GPU has time to spare for retests.
    Pace { slowness, needs_retests: !is_cpu && slowness > 1 }
}

/// As llama.cpp does, puts weights in the last extra buffer type that takes them, or else in none.
/// Nothing if this ggml lacks the cell.
fn placed(case: &Case, support: &Support) -> Option<Case> {
    let in_buffer = |buffer: &'static str| {
        let mut other = case.clone();
        other.set("buffer", buffer);
        (buffer == "none" || support.get(&other.cell())?.is_drawn).then_some(other)
    };
    let case =
        if case.buffer().is_some() { BUFFERS.into_iter().rev().find_map(in_buffer)? } else { case.clone() };
    let is_never_probed = !case.is_in_a_cell();
    (is_never_probed || support.contains_key(&case.cell())).then_some(case)
}

/// The cases of each subject, with the subjects that share each. A case that comes twice is kept once.
fn shared<T: Copy>(
    cases: impl IntoIterator<Item = (T, Case)>,
    subjects: &[usize],
    support: &[Support],
) -> Vec<(T, Case, Vec<usize>)> {
    let mut by_name: BTreeMap<String, (T, Case, Vec<usize>)> = BTreeMap::new();
    for (tag, case) in cases {
        for (subject, case) in subjects.iter().filter_map(|&it| Some((it, placed(&case, &support[it])?))) {
            let (.., sharing) = by_name.entry(case.to_string()).or_insert((tag, case, Vec::new()));
            sharing.extend(Some(subject).filter(|subject| !sharing.contains(subject)));
        }
    }
    by_name.into_values().collect()
}

impl Stages<'_, '_> {
    /// Fails before any case has run if one of them needs more memory than the machine has.
    pub(super) fn plan_models(&self) -> Result<Vec<Planned>> {
        let (models, mut by_pace) = (&self.run.runner.rules.models, BTreeMap::<Pace, Vec<usize>>::new());
        for (subject, rules) in self.run.subjects.iter().enumerate().filter(|_| self.suite.cases > 0) {
            by_pace.entry(pace(rules.subject())).or_default().push(subject);
        }
        let plan = |(pace, subjects)| {
            let mut cases =
                Vec::from_iter(models.cases(pace, self.suite.has_large_cases).into_iter().zip(0..));
            cases.retain(|(it, _)| self.suite.filter.has_op(it.case.op.name));
            for (it, _) in cases.iter().filter(|(it, _)| self.suite.filter.matches(&it.case)) {
                check_memory(&it.case).during(|| format!("in the model {}", models.name(it.model)))?;
            }
            Ok(Planned { cases, subjects })
        };
        by_pace.into_iter().map(plan).collect()
    }

    pub(super) fn run_models(&self, planned: Vec<Planned>, support: &[Support]) -> Result<()> {
        let mut units = Vec::new();
        for Planned { cases, subjects } in planned {
            let numbered = cases.into_iter().map(|(it, number)| ((it.model, number), it.case));
            units.extend(shared(numbered, &subjects, support));
        }
        units.retain(|((_, number), case, _)| self.suite.filter.takes(case, *number));
        // The longest go first, so that no lane ends alone.
        units.sort_by(|a, b| b.1.seconds().total_cmp(&a.1.seconds()));
        self.each("models", &units, |lane, &((position, _), ref case, ref subjects)| {
            self.run_named(lane, case, Provenance::Model { cost: case.cost(), position }, subjects)
        })?;
        Ok(())
    }

    /// Round `n` continues where round `n - 1` ended.
    pub(super) fn run_nearby(
        &self,
        support: &[Support],
        round: u64,
        is_over: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let quota = self.suite.cases.div_ceil(CASES_FOR_EACH_NEARBY);
        self.each(
            "cases near models",
            &Vec::from_iter(round * quota..(round + 1) * quota),
            |lane, &number| {
                let subjects: Vec<usize> =
                    (0..support.len()).filter(|it| self.gets(*it, number, quota)).collect();
                if subjects.is_empty() || is_over() || self.run.is_cancelled() {
                    return Ok(());
                }
                let drawn = self
                    .run
                    .runner
                    .rules
                    .models
                    .nearby(self.suite.seed, number, &|op| self.suite.filter.has_op(op))
                    .map(|case| ((), case));
                for (_, case, subjects) in shared(drawn, &subjects, support)
                    .into_iter()
                    .filter(|it| self.suite.filter.takes(&it.1, number))
                {
                    self.run_drawn(lane, &case, number, subjects)?;
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}
