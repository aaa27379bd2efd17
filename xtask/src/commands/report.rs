//! `report`: merges run records and renders them, with any comparisons and history, or writes a bug report.

use std::path::PathBuf;

use ggml_harness_backends::context::Observer;
use ggml_harness_conformance::runner::Runner;
use ggml_harness_reports::bench::{BenchRecord, Trends, history};
use ggml_harness_reports::escape::line;
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::folder::{JUNIT, PAGE, RUN, SUMMARY};
use ggml_harness_reports::records::Records;
use ggml_harness_reports::run::{Page, annotations, finding_id, load, render_reports, write_reports};
use ggml_harness_session::issue::IssueJob;
use ggml_harness_session::{Choice, ProjectFile, SourceChoice};
use ggml_harness_vocabulary::{Failure, Finding, Result, Verdict, bail, suggest};

use crate::app::App;
use crate::arguments::judging::{DEFAULT_TIMEOUT, duration, rules};
use crate::arguments::output::Output;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders that runs or `bench` wrote, or their run.json or bench.json files
    #[arg(required_unless_present_any = ["history", "issue"], value_name = "DIR")]
    records: Vec<PathBuf>,
    /// Also show the trends of this history, a folder or URL@branch
    #[arg(long, value_name = "PLACE")]
    history: Option<PathBuf>,
    /// Also print what failed as GitHub Actions annotations
    #[arg(long)]
    annotate: bool,
    /// Only print a bug report for the finding or the known defect with this id. Nothing is sent
    #[arg(long, value_name = "ID", conflicts_with_all = ["history", "annotate"])]
    issue: Option<String>,
    /// The ggml or the recording on which the bug report's case runs again [default: as for conform]
    #[arg(long, requires = "issue")]
    source: Option<PathBuf>,
    /// The variant on which it runs [default: the finding's, or the one named after the defect's backend]
    #[arg(long, value_name = "NAME", requires = "issue")]
    variant: Option<String>,
    /// The YAML file that has that variant
    #[arg(long, value_name = "FILE", requires = "issue")]
    matrix: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    if let Some(id) = &args.issue {
        return write_issue(app, args, id);
    }
    let is_in_place = Records::include_run_in(&args.records, args.output.path());
    let Records { run: merged, comparisons, .. } = read_and_clear(args, is_in_place)?;
    let trends = args.history.as_deref().map(history::trends).transpose()?;
    for sheet in comparisons.iter().map(BenchRecord::sheet).chain(trends.iter().map(Trends::sheet)) {
        app.print(format_args!("{}\n", sheet.terminal()))?;
    }
    let mut exits: Vec<Exit> = comparisons.iter().map(|record| record.outcome().into()).collect();
    if let Some(merged) = &merged {
        if args.annotate {
            annotations(merged).iter().try_for_each(|line| app.print(line))?;
        }
        let write = if is_in_place { render_reports } else { write_reports };
        exits.push(args.output.publish(app, merged, write)?);
    }
    if !comparisons.is_empty() || trends.is_some() {
        let folder = args.output.folder()?;
        Page { run: merged.as_ref(), benchmarks: &comparisons, trends: trends.as_ref() }.write(folder)?;
        if merged.is_none() {
            app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
        }
    }
    Ok(exits.into_iter().max().unwrap_or(Exit::Passed))
}

fn write_issue(app: &App, args: &Args, id: &str) -> Result<Exit> {
    let project = ProjectFile::find()?;
    let rules = rules(&project, &[], &[], duration(DEFAULT_TIMEOUT).map_err(Failure::internal)?)?;
    let runner = Runner::new(&app.context, rules)?;
    let choice = Choice::of(SourceChoice::of(args.source.as_deref()), Vec::from_iter(args.variant.clone()));
    let choice = Choice { project, matrix: args.matrix.clone(), ..choice };
    let job = IssueJob { context: &app.context, runner: &runner, choice };

    let defects = &runner.rules.expectations;
    let defect = defects.iter().find(|defect| defect.id() == id);
    let record = match &args.records[..] {
        [] if defect.is_some() || !args.output.path().exists() => None,
        [] => Some(load(args.output.path())?),
        given => Records::read(given)?.run,
    };
    let is_named = |finding: &&Finding| finding_id(finding) == id || finding.expectation() == Some(id);
    let found = record.as_ref().and_then(|record| Some((record, record.findings.iter().find(is_named)?)));
    // The text is all that goes to stdout.
    app.progress.keep_off_stdout();
    let issue = match (found, defect) {
        (Some((_, finding)), _) if matches!(finding.verdict, Verdict::Fixed | Verdict::Uncovered) => {
            bail!(Usage, "there is no bug to report: the verdict of that finding is `{}`", finding.verdict)
        }
        (Some((record, finding)), _) => job.of_finding(record, finding)?,
        (None, Some(defect)) => job.of_defect(defect)?,
        (None, None) => {
            let place = args.records.first().map_or(args.output.path(), PathBuf::as_path).display();
            let hint = match suggest::hint(id, defects.iter().map(|defect| defect.id())) {
                hint if hint.is_empty() => "; give the folder of the run that shows it".to_owned(),
                hint => hint,
            };
            bail!(Usage, "`{}` is the id of no known defect, and of no finding in {place}{hint}", line(id))
        }
    };
    if let Some(program) = issue.attachment() {
        let path = args.output.folder()?.join(format!("repro-{}.c", finding_id(&issue.finding)));
        write_atomically(&path, program)?;
        app.progress.note(&format!("note: the program is too long to paste, so attach {}", path.display()));
    }
    if let Err(why) = &issue.reproducer {
        app.progress.note(&format!("note: the report has no C program: {}", line(why)));
    }
    app.tell(issue.text().trim_end())
}

/// Clears what this command would write, even if the records cannot be read, but never an input.
fn read_and_clear(args: &Args, is_in_place: bool) -> Result<Records> {
    let records = Records::read(&args.records);
    let cleared = match &records {
        Ok(Records { run_count: 2.., .. }) if is_in_place => {
            return Err(Failure::Usage(format!(
                "the merged record would overwrite the run.json in {}, which is one of its parts: \
                 give another --out",
                args.output.path().display()
            )));
        }
        Ok(Records { run: None, .. }) => args.output.clear(&[SUMMARY, PAGE]),
        _ if is_in_place => args.output.clear(&[JUNIT, SUMMARY, PAGE]),
        _ => args.output.clear(&RUN),
    };
    records.and_then(|records| cleared.map(|()| records))
}
