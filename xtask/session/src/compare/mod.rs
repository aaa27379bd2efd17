//! What an update of ggml does to a project.

mod api;
mod defects;
mod support;

use ggml_harness_backends::context::Context;
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::{Runner, Suite, uncovered_ops, uncovered_types};
use ggml_harness_reports::compare::{CompareRecord, FORMAT, VariantChanges};
use ggml_harness_vocabulary::{Failure, Result};

use self::api::Api;
use self::defects::DefectSearch;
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
        |it: &Loaded| compare_variant(context, runner, [base.base_of(&it.subject.variant)?, it], suite);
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

fn compare_variant(
    context: &Context,
    runner: &Runner,
    sides: [&Loaded; 2],
    suite: &Suite,
) -> Result<VariantChanges> {
    let [base, update] = sides.map(|loaded| &loaded.subject);
    let found = DefectSearch::new(sides, runner, context).run(suite)?;
    if found.executed == [0, 0] {
        return Err(Failure::NothingRan(format!("neither source computed a case on {}", update.variant)));
    }
    Ok(VariantChanges {
        name: update.variant.clone(),
        device: update.device.description.clone(),
        executed: found.executed,
        ops: support::names(&base.ops, &update.ops),
        types: support::names(&base.types, &update.types),
        cells: support::cells(&found.support[0], &found.support[1]),
        unjudged: [uncovered_ops(update), uncovered_types(update)].concat(),
        defects: found.defects,
        memory: found.memory,
    })
}
