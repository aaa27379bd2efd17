//! `faults`: plants faults in a copy of the pinned ggml, and checks that the default run catches each.

use std::path::PathBuf;

use ggml_harness_conformance::faults::{self, Fault};
use ggml_harness_conformance::runner::{Runner, Suite};
use ggml_harness_reports::sheet::table;
use ggml_harness_session::ProjectFile;
use ggml_harness_session::faults::{FaultyBuild, Peer};
use ggml_harness_vocabulary::{Finding, Result, Verdict, bail, suggest};

use crate::app::App;
use crate::arguments::judging::{Jobs, JudgingArgs};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only these faults [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Whose faults to plant
    #[arg(long, value_name = "NAME", default_value = "cpu", value_parser = ["cpu", "vulkan-lavapipe"])]
    variant: String,
    /// Also score the test-backend-ops.cpp at this path
    #[arg(long, value_name = "FILE")]
    peer: Option<PathBuf>,
    /// The seed of the random cases [default: that of `ci`]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Judge against the pinned ggml without the faults, as `ci --base` would
    #[arg(long, value_name = "SOURCE", value_parser = ["pinned"])]
    base: Option<String>,
    /// Judge under this precision profile, such as a GPU's looser one [default: the variant's]
    #[arg(long, value_name = "NAME")]
    precision: Option<String>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    judging: JudgingArgs,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let faults = faults::of_variant(&args.variant);
    let ids = || faults.iter().map(|fault| fault.id.as_str());
    if let Some(id) = args.ids.iter().find(|id| !ids().any(|known| known == *id)) {
        bail!(Usage, "there is no fault `{id}`{}", suggest::hint(id, ids()));
    }
    if let Some(path) = args.peer.as_ref().filter(|path| !path.is_file()) {
        bail!(Usage, "--peer {} is not a file", path.display());
    }
    // The faults are planted in the pinned ggml, which is no project's.
    let (context, rules) = (&app.context, args.judging.rules(&ProjectFile::default())?);
    let build =
        FaultyBuild::new(context, &args.variant, &faults, args.precision.as_deref(), args.base.is_some())?;
    let runner = Runner::new(context, rules)?;
    let peer = args.peer.as_ref().map(|path| Peer::build(context, path, &build.loaded)).transpose()?;
    let new_findings = |ops: &[&str], switch: usize| {
        // Shrinking a model's case takes longer than finding it.
        let triages = switch > 0 && faults[switch - 1].says.is_some();
        build.new_findings(
            &runner,
            &Suite { triages, ..build.suite(ops, args.seed, args.jobs.count()) },
            switch,
        )
    };

    let mut chosen: Vec<(&Fault, usize)> = faults.iter().zip(1..).collect();
    chosen.retain(|(fault, _)| args.ids.is_empty() || args.ids.contains(&fault.id));
    let ops: Vec<&str> = chosen.iter().map(|(fault, _)| fault.op.as_str()).collect();
    if let Some(Finding { case, .. }) = new_findings(&ops, 0)?.first() {
        app.print(format_args!("With every fault off, {case} fails, so a catch would prove nothing."))?;
        return Ok(Exit::Findings);
    }

    let mut rows = vec![["fault", "kind", "undoes", "failing cases", "test-backend-ops"].map(str::to_owned)];
    let (mut caught, mut caught_by_peer) = (0, 0);
    for &(fault, number) in &chosen {
        let mut findings = new_findings(&[&fault.op], number)?;
        findings.retain(|finding| fault.says.as_ref().is_none_or(|text| finding.message.contains(text)));
        // A loss of accuracy shows only against a base, so it is named only if nothing else shows.
        findings.sort_by_key(|finding| finding.verdict == Verdict::LessAccurate);
        app.print(match findings.first() {
            Some(first) => format!("{}: {} {}", fault.id, first.verdict, first.case),
            None => format!("{}: MISSED. {}", fault.id, fault.what),
        })?;
        let by_peer = peer.as_ref().map(|peer| peer.catches(fault, number)).transpose()?;
        caught += usize::from(!findings.is_empty());
        caught_by_peer += usize::from(by_peer == Some(true));
        let cases: u64 = findings.iter().map(|finding| finding.count).sum();
        let by_peer = by_peer.map_or("not run", |caught| if caught { "caught" } else { "missed" });
        let undoes = fault.undoes.clone().unwrap_or_default();
        rows.push([fault.id.clone(), fault.kind.clone(), undoes, cases.to_string(), by_peer.to_owned()]);
    }
    app.print(format_args!("\n{}\n\nCaught {caught} of {} faults.", table(rows), chosen.len()))?;
    if peer.is_some() {
        app.print(format_args!("test-backend-ops caught {caught_by_peer}."))?;
    }
    Ok(if caught == chosen.len() { Exit::Passed } else { Exit::Findings })
}
