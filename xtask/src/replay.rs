//! `replay`: runs cases by name, exactly as a run did.

use anyhow::Result;
use ggml_harness_backends::failure::Failure;
use ggml_harness_conformance::case::Case;
use ggml_harness_conformance::events::{Event, Verdict};
use ggml_harness_conformance::runner;
use ggml_harness_reports::run::{Header, Outcome, finding_text, write_reports};

use crate::app::App;
use crate::exit::Exit;
use crate::judging::JudgingArgs;
use crate::selection::{Purpose, Selection};
use crate::subjects;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A case, such as 'SCALE(type=f16,ne=[4,1,1,1])'. Several run in order, in one worker
    #[arg(required = true, value_name = "CASE")]
    cases: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    judging: JudgingArgs,
    /// Also write run.json, junit.xml, summary.md and index.html into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<std::path::PathBuf>,
}

/// The status is 1 if a case fails, even as a known defect: the question is whether it reproduces.
pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let cases: Result<Vec<Case>, _> = args.cases.iter().map(|name| name.parse::<Case>()).collect();
    let cases = cases.map_err(|error| Failure::Usage(error.to_string()))?;
    let mut plan = args.selection.plan(Purpose::Run)?;
    subjects::narrow(&mut plan, args.judging.backend.as_deref())?;
    if args.selection.variants.is_empty() {
        plan.variants.retain(|variant| variant.guard.is_none());
        plan.variants.truncate(1);
        plan.skipped.clear();
    }
    let expectations = args.judging.read_expectations()?;
    if args.selection.dry_run {
        app.print(plan)?;
        return Ok(Exit::Passed);
    }

    let source = plan.origin.open(&app.context)?;
    let judging = args.judging.judging(app, expectations)?;
    let header =
        Header { expectations: !args.judging.no_expectations, ..subjects::header(&args.selection, &source) };
    let mut recorder = subjects::recorder(header.clone(), &args.selection, &plan);
    let subjects = subjects::load(app, &source, &plan, args.judging.backend.as_deref(), &mut recorder)?;
    let mut events = Vec::new();
    runner::replay(&subjects, &judging, &cases, &app.context.cancel, &mut |event| events.push(event))?;

    let mut verdicts = Vec::new();
    for event in &events {
        recorder.record(event);
        match event {
            Event::Finding(finding) => app.print(finding_text(&header, finding).trim_end())?,
            Event::Judged(judged) => {
                verdicts.push(judged.verdict);
                let detail = match judged.verdict {
                    verdict if verdict.is_finding() => continue,
                    verdict if verdict.is_skip() => judged.message.clone(),
                    _ => format!("{:.0}% of the bound used", 100.0 * judged.bound_used),
                };
                app.print(format_args!(
                    "{}: {} on {}: {detail}",
                    judged.verdict, judged.case, judged.variant
                ))?;
            }
            _ => {}
        }
    }
    let record = recorder.finish(app.context.cancel.is_requested()).record;
    if let Some(folder) = &args.out {
        write_reports(&record, folder)?;
    }
    Ok(match record.outcome() {
        Outcome::BuildFailed => Exit::Toolchain,
        _ if verdicts.iter().copied().any(Verdict::is_finding) => Exit::Findings,
        _ if verdicts.iter().copied().all(Verdict::is_skip) => Exit::NothingRan,
        outcome => outcome.into(),
    })
}
