//! What a record keeps so that only the shards of one run are added up.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use ggml_harness_backends::source::Source;
use ggml_harness_conformance::runner::{Rules, Suite};
use ggml_harness_matrices::Variant;
use ggml_harness_reports::run::{Digest, Terms};
use ggml_harness_vocabulary::{During, Result};

pub(crate) fn terms(suite: &Suite, rules: &Rules) -> Result<Terms> {
    let defects: BTreeSet<_> =
        rules.expectations.iter().map(|it| format!("{} {:?}", it.backend, it.entry)).collect();
    Ok(Terms {
        cases: suite.cases,
        spares_slow_variants: suite.spares_slow_subjects,
        budget_ms: suite.budget.map(|budget| budget.as_millis() as u64),
        expectations: digest(defects),
        baseline: digest(rules.baseline_folder.as_deref().map(texts).transpose()?.unwrap_or_default()),
    })
}

/// All of a variant that decides what is built and run, apart from what each machine chooses for itself.
pub(crate) fn definition(variant: &Variant, source: &Source) -> Digest {
    let Variant { backend, platform, options, flags, env, edits, slowdown, .. } = variant;
    let of_host = source.host_settings(variant);
    let watch = (&variant.under, &variant.fails_on);
    Digest::of_text(&format!(
        "{:?}",
        (backend, platform, options, flags, env, edits, slowdown, of_host, watch)
    ))
}

fn digest(texts: BTreeSet<String>) -> Digest {
    Digest::of_text(&Vec::from_iter(texts).join("\0"))
}

/// With one kind of line ending, since git gives each machine its own.
fn texts(folder: &Path) -> Result<BTreeSet<String>> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let text = |file: std::path::PathBuf| {
        let bytes = fs::read(&file).during(|| format!("cannot read {}", file.display()))?;
        Ok(String::from_utf8_lossy(&bytes).replace('\r', ""))
    };
    files.filter(|file| file.is_file()).map(text).collect()
}
