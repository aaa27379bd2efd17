//! `replay`: runs cases by name, exactly as a run did.

use std::path::PathBuf;

use ggml_harness_backends::context::Observer;
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::folder;
use ggml_harness_reports::run::{Conclusion, finding_text, write_reports};
use ggml_harness_session::Purpose;
use ggml_harness_vocabulary::{CaseVerdict, During, Event, Failure, Result, Verdict, ensure};

use crate::app::App;
use crate::arguments::cases::CaseArgs;
use crate::arguments::judging::{Base, SessionArgs};
use crate::arguments::output::clear_if_given;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    cases: CaseArgs,
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    base: Base,
    /// Also write run.json, junit.xml, summary.md and index.html into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write a C program that shows the fault and needs only ggml
    #[arg(long, value_name = "FILE")]
    emit_c: Option<PathBuf>,
    /// Then run the cases in one process under this tool, such as 'gdb --args', valgrind or ncu
    #[arg(long, value_name = "COMMAND")]
    under: Option<String>,
}

/// The status is 1 if a case fails, even as a known defect: the question is whether it reproduces.
pub fn run(app: &App, args: &Args) -> Result<Exit> {
    clear_if_given(args.out.as_deref().filter(|_| !args.session.selection.dry_run), &folder::RUN)?;
    let given = args.cases.read(app)?;
    let cases = &given.cases;
    ensure!(args.emit_c.is_none() || cases.len() == 1, Usage, "--emit-c takes one case");
    let (plan, base) = args.session.plan_against(&args.base, Purpose::Inspect)?;
    if args.emit_c.is_some() {
        plan.origin().during(|| "--emit-c needs the source's ggml.h")?;
    }
    let tool = args.under.as_deref().map(words_of_tool).transpose()?;
    if tool.is_some() {
        plan.origin().during(|| "--under needs a build")?;
    }
    let Some((mut session, runner)) = args.session.open(app, &plan, base.as_ref())? else {
        return given.conclude(app, Exit::Passed);
    };
    let (header, mut events) = (session.record.so_far().header.clone(), Vec::new());
    let saved = given.saved.as_ref().map(|file| file.prepare(&runner.codebooks)).transpose()?;
    match &saved {
        Some(prepared) => {
            runner.replay_prepared(&session.subjects, prepared, &mut |event| events.push(event))?
        }
        None => runner.replay(&session.subjects, cases, &mut |event| events.push(event))?,
    }

    session.add_backtraces_to_replay(&runner, &mut events, saved.as_ref());

    let mut verdicts = Vec::new();
    for event in &events {
        session.record.add(event);
        match event {
            Event::Finding(finding) => app.print(finding_text(&header, finding).trim_end())?,
            Event::Graph { facts, listing, .. } => {
                app.print(listing.trim_end())?;
                for (device, bytes) in &facts.compute_bytes {
                    app.print(format_args!("compute buffer on {device}: {bytes} bytes"))?;
                }
            }
            Event::Judged(judged) => {
                let is_fixed = judged.verdict == Verdict::Fixed;
                verdicts.push(judged.sides.filter(|_| is_fixed).map_or(judged.verdict, |[_, own]| own));
                let detail = match judged.verdict {
                    verdict if verdict.is_finding() => continue,
                    verdict if verdict.is_skip() => line(&judged.message),
                    _ => format!("{:.0}% of the bound used", 100.0 * judged.bound_used),
                };
                let CaseVerdict { verdict, case, variant, .. } = judged;
                app.print(format_args!("{verdict}: {case} on {variant}: {detail}"))?;
            }
            _ => {}
        }
    }
    let finding = events.iter().find_map(|event| match event {
        Event::Finding(finding) => Some(&**finding),
        _ => None,
    });
    let first_to_run = events.iter().find_map(|event| match event {
        Event::Judged(judged) if !judged.verdict.is_skip() => Some(&judged.variant),
        _ => None,
    });
    let mut has_tool_failed = false;
    let variant = finding.map(|finding| &finding.variant).or(first_to_run);
    if let Some(variant) = variant.filter(|_| args.emit_c.is_some() || tool.is_some()) {
        // A fault may have shown only in one of the case's retests.
        let retest = finding.filter(|_| cases.len() == 1).and_then(|finding| finding.case.parse().ok());
        let prepare = |case: &Case| Prepared::new(case, &runner.codebooks).map_err(Failure::Usage);
        let prepared: Vec<Prepared> = match (saved, retest) {
            (Some(saved), _) => vec![saved],
            (None, Some(retest)) => vec![prepare(&retest)?],
            (None, None) => cases.iter().map(prepare).collect::<Result<_>>()?,
        };
        if let Some(path) = &args.emit_c {
            let command = session.write_standalone_program(&runner, variant, &prepared[0], finding, path)?;
            app.print(format_args!("Wrote {}. To compile and run it:\n  {command}", path.display()))?;
        }
        if let Some(tool) = &tool {
            app.progress.note(&format!("running on {variant} under {}", line(&tool[0])));
            let status = session.run_under(&runner, tool, variant, &Vec::from_iter(&prepared))?;
            has_tool_failed = !status.success();
            app.progress.note(&format!("{} ended with {status}", line(&tool[0])));
        }
    }
    let record = session.record.finish(app.context.cancel.is_requested()).record;
    if let Some(folder) = &args.out {
        write_reports(&record, folder)?;
    }
    let exit = match record.outcome() {
        Conclusion::BuildFailed => Exit::Toolchain,
        _ if has_tool_failed || verdicts.iter().copied().any(Verdict::is_finding) => Exit::Findings,
        _ if verdicts.iter().copied().all(Verdict::is_skip) => Exit::NothingRan,
        _ if record.lacks_only_a_pass() => Exit::Passed,
        outcome => outcome.into(),
    };
    given.conclude(app, exit)
}

fn words_of_tool(command: &str) -> Result<Vec<String>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| Failure::usage("--under needs a command, with its quotes closed"))?;
    ensure!(which::which(&words[0]).is_ok(), Usage, "in --under: `{}` was not found", line(&words[0]));
    Ok(words)
}
