//! `faults`: plants faults in a copy of the pinned ggml, and checks that the default run catches each.

mod peer;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ggml_harness_backends::source;
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::faults::{self, Fault, SWITCH};
use ggml_harness_conformance::runner::{self, Judging, Suite};
use ggml_harness_matrices::{Edit, Seed};
use ggml_harness_vocabulary::events::Event;
use ggml_harness_vocabulary::failure::Failure;
use ggml_harness_vocabulary::finding::Finding;
use ggml_harness_vocabulary::suggest;

use crate::app::{App, table};
use crate::exit::Exit;
use crate::judging::JudgingArgs;
use crate::selection::{Purpose, Selection};
use crate::subjects;
use peer::Peer;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only these faults [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Also score the test-backend-ops.cpp at this path
    #[arg(long, value_name = "FILE")]
    peer: Option<PathBuf>,
    /// The seed of the random cases [default: that of `ci`]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    judging: JudgingArgs,
}

/// The default run, on a build that has every fault in it.
struct Trial<'a> {
    app: &'a App,
    subject: Subject,
    judging: Judging,
    seed: u64,
    cases: u64,
    jobs: usize,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let faults = faults::all();
    let ids = || faults.iter().map(|fault| fault.id.as_str());
    if let Some(id) = args.ids.iter().find(|id| !ids().any(|known| known == *id)) {
        return Err(Failure::Usage(format!("there is no fault `{id}`{}", suggest::hint(id, ids()))).into());
    }
    if let Some(path) = args.peer.as_ref().filter(|path| !path.is_file()) {
        return Err(Failure::Usage(format!("--peer {} is not a file", path.display())).into());
    }
    let trial = Trial::new(app, args, &faults)?;
    let peer = args.peer.as_ref().map(|path| Peer::build(app, path, &trial.subject.launch)).transpose()?;

    let chosen =
        faults.iter().zip(1..).filter(|(fault, _)| args.ids.is_empty() || args.ids.contains(&fault.id));
    let chosen: Vec<(&Fault, usize)> = chosen.collect();
    let ops: Vec<&str> = chosen.iter().map(|(fault, _)| fault.op.as_str()).collect();
    if let Some(finding) = trial.new_findings(&ops, 0)?.first() {
        app.print(format_args!(
            "With every fault off, {} fails, so a catch would prove nothing.",
            finding.case
        ))?;
        return Ok(Exit::Findings);
    }

    let mut rows = vec![["fault", "kind", "failing cases", "test-backend-ops"].map(str::to_owned)];
    let (mut caught, mut caught_by_peer) = (0, 0);
    for &(fault, number) in &chosen {
        let mut findings = trial.new_findings(&[&fault.op], number)?;
        findings.retain(|finding| fault.says.as_ref().is_none_or(|text| finding.message.contains(text)));
        app.print(match findings.first() {
            Some(first) => format!("{}: {} {}", fault.id, first.verdict, first.case),
            None => format!("{}: MISSED. {}", fault.id, fault.what),
        })?;
        let by_peer = peer.as_ref().map(|peer| peer.catches(fault, number)).transpose()?;
        caught += usize::from(!findings.is_empty());
        caught_by_peer += usize::from(by_peer == Some(true));
        let cases: u64 = findings.iter().map(|finding| finding.count).sum();
        let by_peer = by_peer.map_or("not run", |caught| if caught { "caught" } else { "missed" });
        rows.push([fault.id.clone(), fault.kind.clone(), cases.to_string(), by_peer.to_owned()]);
    }
    app.print(format_args!("\n{}\n\nCaught {caught} of {} faults.", table(rows), chosen.len()))?;
    if peer.is_some() {
        app.print(format_args!("test-backend-ops caught {caught_by_peer}."))?;
    }
    Ok(if caught == chosen.len() { Exit::Passed } else { Exit::Findings })
}

impl<'a> Trial<'a> {
    fn new(app: &'a App, args: &Args, faults: &[Fault]) -> Result<Self> {
        let selection = Selection::of_variant("cpu");
        let mut plan = selection.plan(Purpose::Run)?;
        let source = source::pinned(&app.context)?;
        let as_edit = |(file, planted): (String, faults::Planted)| Edit {
            file,
            find: planted.original,
            replace: planted.faulty,
            reason: "planted faults".to_owned(),
        };
        plan.variants[0].edits = faults::plant(faults, &source.root)?.into_iter().map(as_edit).collect();
        let mut recorder = subjects::recorder(subjects::header(&selection, &source), &selection, &plan);
        let subject = subjects::load(app, &source, &plan, None, &mut recorder)?.pop();
        let Seed::Fixed(seed) = plan.profile.seed else {
            unreachable!("the default profile's seed is fixed")
        };
        Ok(Self {
            app,
            subject: subject.context("the build with the faults did not load")?,
            judging: args.judging.judging(app, args.judging.read_expectations()?)?,
            seed: args.seed.unwrap_or(seed),
            cases: plan.profile.cases,
            jobs: args.jobs.map_or_else(ggml_harness_backends::cpu::cores, NonZeroUsize::get),
        })
    }

    /// A filter never changes a case, so these are the default run's findings in `ops`.
    fn new_findings(&self, ops: &[&str], switch: usize) -> Result<Vec<Finding>> {
        let mut subject = self.subject.clone();
        subject.launch.env.push((SWITCH.to_owned(), switch.to_string().into()));
        let selection = runner::Selection::exactly(ops);
        let suite = Suite { seed: self.seed, cases: self.cases, budget: None, selection, jobs: self.jobs };
        let mut findings = Vec::new();
        runner::run(&[subject], &self.judging, &suite, &self.app.context.cancel, &mut |event| match event {
            Event::Finding(finding) if !finding.known => findings.push(*finding),
            _ => {}
        })?;
        self.app.context.stop_if_cancelled()?;
        Ok(findings)
    }
}
