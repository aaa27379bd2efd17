//! `--changed`: leaves in a plan the variants that the difference from the base can affect.

use std::collections::BTreeSet;

use ggml_harness_backends::backend;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{Change, Effect};
use ggml_harness_matrices::Variant;
use ggml_harness_reports::escape::line;
use ggml_harness_vocabulary::{During, Result, ensure};
use itertools::Itertools;

use crate::Plan;
use crate::plan::Skipped;

pub struct Narrowed {
    /// What was taken or left out, and why.
    pub lines: Vec<String>,
    /// A changed file is in no variant that will run.
    pub has_untested_files: bool,
}

fn listed(files: &BTreeSet<&str>) -> String {
    match (files.first().map(|file| line(file)).unwrap_or_default(), files.len()) {
        (file, 0 | 1) => file,
        (file, count) => format!("{file} and {} more", count - 1),
    }
}

/// Unless variants were named, one of the matrix is added for each file that none of the profile's is built from.
pub fn narrow_to_change(context: &Context, plan: &mut Plan, base: &mut Plan) -> Result<Narrowed> {
    let open = |plan: &Plan| {
        let origin = plan.origin().during(|| "--changed compares two source trees")?;
        ensure!(
            !origin.is_built(),
            Usage,
            "--changed compares two source trees, and {origin} is compiled already"
        );
        origin.open(context)
    };
    let (before, after) = (open(base)?, open(plan)?);
    let change = Change::between(&before, &after);
    let (mut lines, mut untested) = (Vec::new(), change.files.clone());
    let planned = std::mem::take(&mut plan.variants);
    let planned = Vec::from_iter(planned.into_iter().map(|variant| (change.effect(&variant), variant)));
    // A guard is never run.
    for (effect, _) in planned.iter().filter(|(_, variant)| variant.guard.is_none()) {
        untested.retain(|file| !effect.files.contains(file));
    }
    let unjudged_on_cpu = untested.clone();
    for (Effect { files, files_of_host, has_other_settings }, variant) in planned {
        let taken_for = if has_other_settings {
            Ok("the project's settings for it changed".to_owned())
        } else if !files.is_empty() {
            Ok(format!("it is built from {}", listed(&files)))
        } else if files_of_host.is_empty() {
            Err("it is built from no changed file")
        } else if files_of_host.is_disjoint(&unjudged_on_cpu) {
            Err("only the CPU backend beside it changed, which another variant judges")
        } else {
            Ok(format!("the CPU backend beside it is built from {}", listed(&files_of_host)))
        };
        match taken_for {
            Ok(reason) => {
                lines.push(format!("taken: {}, since {reason}", variant.name));
                plan.variants.push(variant);
            }
            Err(reason) => {
                lines.push(format!("left out: {}, since {reason}", variant.name));
                plan.choice
                    .variants
                    .iter_mut()
                    .filter(|name| **name == variant.name)
                    .for_each(|name| name.push('?'));
                plan.skipped.push(Skipped { variant, reason: reason.to_owned() });
            }
        }
    }

    let matrix = plan.choice.project.load_matrix(plan.choice.matrix.as_deref())?;
    let is_open = plan.choice.variants.is_empty() && plan.choice.device.is_none();
    let is_plain = |variant: &&Variant| variant.gates && variant.guard.is_none();
    let plain = matrix.variants().filter(is_plain);
    // The first of each kind is the one that the others inherit from.
    for variant in plain
        .unique_by(|it| (it.backend.name(), it.platform.map(|it| it.arch()), it.software))
        .filter(|_| is_open)
    {
        if untested.is_empty() {
            break;
        }
        let files = &change.effect(variant).files & &untested;
        if files.is_empty() {
            continue;
        }
        if let Some(obstacle) = backend::obstacle(variant).or_else(|| backend::lack(&context.cache, variant))
        {
            lines.push(format!("left out: {}, since it cannot run here: {obstacle}", variant.name));
            continue;
        }
        lines.push(format!("added: {}, since it is built from {}", variant.name, listed(&files)));
        untested = &untested - &files;
        plan.variants.push(variant.clone());
    }
    if !untested.is_empty() {
        lines.push(format!("not tested: {}, which no variant of this run is built from", listed(&untested)));
    }
    base.variants.clone_from(&plan.variants);
    Ok(Narrowed { lines, has_untested_files: !untested.is_empty() })
}
