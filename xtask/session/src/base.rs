//! Gives each subject of a session its base: the same variant of another source.

use std::path::Path;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::Origin;
use ggml_harness_matrices::Variant;
use ggml_harness_vocabulary::{During, Finding, KnownAs, Result, Verdict};

use crate::plan::without_device;
use crate::{Choice, Input, Plan, Purpose, Session};

/// The argument that selects the variant where it can run.
fn optional(variant: &Variant) -> String {
    format!("{}?", variant.name)
}

impl Choice {
    /// The plans of the source that `argument` names and of this one, with the same variants.
    pub fn plans(&self, argument: &Path, purpose: Purpose) -> Result<[Plan; 2]> {
        let (mut base, mut candidate) = (self.base(argument), self.clone());
        // A recording, a bundle or a finished build has only its own variants, whatever the profile's are.
        if self.variants.is_empty() {
            let brought = base.plan(Purpose::Describe).during(|| "in --base")?;
            candidate.variants = match &brought.input {
                Input::Recording(_) | Input::Source(Origin::Bundle(_)) => {
                    brought.rows().map(|(variant, _)| variant.name.clone()).collect()
                }
                Input::Source(Origin::Prebuilt(_)) => brought.variants.iter().map(optional).collect(),
                Input::Source(_) => Vec::new(),
            };
        }
        let candidate = candidate.plan(purpose)?;
        // Only a run shows which backends of a finished build have a device.
        let is_prebuilt = matches!(candidate.input, Input::Source(Origin::Prebuilt(_)));
        let (running, uncertain): (Vec<_>, Vec<_>) = candidate
            .variants
            .iter()
            .partition(|variant| variant.guard.is_none() && (!is_prebuilt || self.requires(&variant.name)));
        base.variants =
            running.iter().map(|it| it.name.clone()).chain(uncertain.into_iter().map(optional)).collect();
        Ok([base.plan(purpose).during(|| "in --base")?, candidate])
    }
}

impl Session {
    /// Builds only those variants of the base that there is something to compare with.
    pub fn set_base(&mut self, context: &Context, plan: &Plan) -> Result<()> {
        let is_unguarded = |session: &Self, name: &str| {
            let findings = &session.record.so_far().findings;
            findings.iter().any(|it| it.variant == name && it.verdict == Verdict::Unguarded)
        };
        let loaded: Vec<_> = self.subjects.iter().map(|it| without_device(&it.subject.variant)).collect();
        let mut plan = plan.clone();
        plan.variants.retain(|it| loaded.contains(&without_device(&it.name)) || is_unguarded(self, &it.name));

        let base = Self::open(context, &plan)?;
        context.stop_if_cancelled()?;
        for loaded in &mut self.subjects {
            loaded.base = Some(Box::new(base.subject(&loaded.subject.variant)?.clone()));
        }
        let is_inherited = |finding: &&mut Finding| is_unguarded(&base, &finding.variant);
        for finding in self.record.findings_mut().iter_mut().filter(is_inherited) {
            (finding.known, finding.known_as) = (true, Some(KnownAs::Base));
        }
        self.record.header_mut().base = Some(base.record.so_far().header.source.clone());
        Ok(())
    }
}
