//! A build of the pinned ggml with every planted fault in it, of which one at a time is switched on.

mod peer;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source;
use ggml_harness_conformance::faults::{self, Fault, SWITCH};
use ggml_harness_conformance::runner::{CaseFilter, Runner, Suite};
use ggml_harness_conformance::{Access, Loaded};
use ggml_harness_matrices::{Edit, Profile};
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Event, Failure, Finding, Result};

pub use self::peer::Peer;
use crate::{Choice, Purpose, Session, SourceChoice};

pub struct FaultyBuild {
    context: Context,
    pub loaded: Loaded,
    profile: Profile,
}

impl FaultyBuild {
    /// `precision` takes the place of the variant's own profile.
    pub fn new(
        context: &Context,
        variant: &str,
        faults: &[Fault],
        precision: Option<&str>,
        has_base: bool,
    ) -> Result<Self> {
        // The CPU's faults are in code that a higher level may replace.
        let variant = if variant == "cpu" { "cpu-haswell" } else { variant };
        let mut plan = Choice::of(SourceChoice::Pinned, vec![variant.to_owned()]).plan(Purpose::Inspect)?;
        if let Some(name) = precision {
            Precision::named(name).map_err(Failure::Usage)?;
            plan.variants[0].precision = name.to_owned();
        }
        let base = has_base.then(|| plan.clone());
        let source = source::pinned(context)?;
        let as_edit = |(file, planted): (String, faults::Planted)| Edit {
            file,
            find: planted.original,
            replace: planted.faulty,
            reason: "planted faults".to_owned(),
        };
        // These match whole files, so they go before the variant's own edits.
        plan.variants[0].edits.splice(..0, faults::plant(faults, &source.root)?.into_iter().map(as_edit));
        let mut session = Session::of_source(context, &plan, &source)?.whole(context)?;
        base.iter().try_for_each(|base| session.set_base(context, base))?;
        Ok(Self { context: context.clone(), loaded: session.subjects.remove(0), profile: plan.profile })
    }

    /// The default run, of only these ops. A filter never changes a case.
    pub fn suite(&self, ops: &[&str], seed: Option<u64>, jobs: usize) -> Suite {
        Suite::of_profile(&self.profile, seed, CaseFilter::exactly(ops), jobs)
    }

    /// `switch` is a fault's number, from 1, or 0 for none.
    pub fn new_findings(&self, runner: &Runner, suite: &Suite, switch: usize) -> Result<Vec<Finding>> {
        let mut launch = self.loaded.launch()?.clone();
        launch.env.push((SWITCH.to_owned(), switch.to_string().into()));
        let faulty = Loaded { access: Access::Worker(launch), ..self.loaded.clone() };
        let mut findings = Vec::new();
        runner.run(&[faulty], suite, None, &mut |event| match event {
            Event::Finding(finding) if !finding.known => findings.push(*finding),
            _ => {}
        })?;
        self.context.stop_if_cancelled()?;
        Ok(findings)
    }
}
