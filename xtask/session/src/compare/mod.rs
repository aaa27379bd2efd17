//! What an update of ggml does to a project.

mod api;
mod defects;
mod support;

use std::collections::BTreeMap;

use ggml_harness_backends::context::Context;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::{Runner, Suite, uncovered_ops, uncovered_types};
use ggml_harness_oracle::generate::Support;
use ggml_harness_reports::compare::{CompareRecord, FORMAT, Memory, VariantChanges};
use ggml_harness_vocabulary::{Event, Failure, Finding, Result, ensure};

use self::api::Api;
use crate::{Plan, Session};

/// Compares `[base, update]`. The record has no speed, and does not say which ops were chosen.
pub fn compare(
    context: &Context,
    runner: &Runner,
    plans: &[Plan; 2],
    suite: &Suite,
) -> Result<CompareRecord> {
    let [base, update] = Session::open_both(context, plans)?;
    let api = match (&base.source, &update.source) {
        (Some(base), Some(update)) => Api::read(&base.root)?.changes(&Api::read(&update.root)?),
        _ => Vec::new(),
    };
    let changes =
        |it: &Loaded| compare_variant(context, runner, [base.subject(&it.subject.variant)?, it], suite);
    Ok(CompareRecord {
        format: FORMAT,
        variants: update.subjects.iter().map(changes).collect::<Result<_>>()?,
        sources: [&base, &update].map(|session| session.record.so_far().header.source.description.clone()),
        seed: suite.seed,
        ops: None,
        api,
        speed: None,
    })
}

/// What one run showed.
#[derive(Default)]
struct Seen {
    support: Support,
    findings: Vec<Finding>,
    executed: [u64; 2],
    /// By whole-graph case.
    compute_bytes: BTreeMap<String, u64>,
}

fn run(context: &Context, runner: &Runner, loaded: Loaded, suite: &Suite) -> Result<Seen> {
    let mut seen = Seen::default();
    let mut surveys = runner.run(&[loaded], suite, None, &mut |event| match event {
        Event::Progress { stage, done, total } => context.observer.advance(stage, done, total),
        Event::Judged(judged) => {
            let sides = seen.executed.iter_mut().zip(judged.sides.into_iter().flatten());
            sides.for_each(|(executed, verdict)| *executed += u64::from(!verdict.is_skip()));
        }
        Event::Finding(finding) => seen.findings.push(*finding),
        Event::Graph { case, facts, .. } if !facts.compute_bytes.is_empty() => {
            seen.compute_bytes.insert(case, facts.compute_bytes.values().sum());
        }
        _ => {}
    })?;
    context.stop_if_cancelled()?;
    Ok(Seen { support: surveys.remove(0).support, ..seen })
}

fn compare_variant(
    context: &Context,
    runner: &Runner,
    sides: [&Loaded; 2],
    suite: &Suite,
) -> Result<VariantChanges> {
    let [base, update] = sides.map(|loaded| &loaded.subject);
    let paired = Loaded { base: Some(Box::new(sides[0].clone())), ..sides[1].clone() };
    let now = run(context, runner, paired, suite)?;
    ensure!(now.executed != [0, 0], NothingRan, "neither source computed a case on {}", update.variant);
    // The base alone runs only what gives its cells and its buffers.
    let graphs = now.compute_bytes.keys().map(|name| name.parse().map_err(Failure::internal));
    let filter = suite.filter.with_cases(graphs.collect::<Result<_>>()?);
    let before = run(context, runner, sides[0].clone(), &Suite { cases: 0, filter, ..*suite })?;
    let on_both = |(graph, &bytes): (&String, &u64)| {
        Some(Memory { graph: graph.clone(), bytes: [*before.compute_bytes.get(graph)?, bytes] })
    };
    let cells = support::cells(&before.support, &now.support);
    Ok(VariantChanges {
        name: update.variant.clone(),
        device: update.device.description.clone(),
        executed: now.executed,
        ops: support::names(&base.ops, &update.ops),
        types: support::names(&base.types, &update.types),
        unjudged: [uncovered_ops(update), uncovered_types(update)].concat(),
        defects: defects::changes(&now.findings, &cells.lost),
        cells,
        memory: now.compute_bytes.iter().filter_map(on_both).collect(),
    })
}
