//! Traces a program into a record, and looks for what shows each of its faults without it.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::{cpu, trace};
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::{CaseFilter, Runner, Suite};
use ggml_harness_conformance::trace::NodeFault;
use ggml_harness_conformance::trace::operands::{HOLDS, OperandsFile};
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::traced::variations;
use ggml_harness_reports::run::{Header, RecordBuilder};
use ggml_harness_vocabulary::{During, Event, Finding, Result, Verdict};

use crate::{Choice, Purpose, Session, SourceChoice};

/// Later faults are mostly the same one in other ops, and each search takes some seconds.
const MOST_SEARCHED_FAULTS: usize = 5;

pub struct TraceJob<'a> {
    pub command: &'a [OsString],
    /// Replaces the precision profile of every device.
    pub precision: Option<&'a str>,
    /// Where a node's operands are saved, if no case shows its fault.
    pub operands_folder: PathBuf,
    pub case_list: Option<&'a Path>,
}

pub struct Traced {
    pub record: RecordBuilder,
    /// The different cases among the program's nodes.
    pub cases: Vec<Case>,
    /// Why no node was seen, if none was.
    pub silence: Option<String>,
}

impl TraceJob<'_> {
    pub fn run(&self, context: &Context, runner: &Runner) -> Result<Traced> {
        // The arguments may hold a prompt, so only the program's name is kept.
        let program = Path::new(&self.command[0]).file_name().unwrap_or_default().display().to_string();
        let header =
            Header { traced: Some(program.clone()), profile: "trace".to_owned(), ..Session::new_header() };
        let mut record = RecordBuilder::new(header, Vec::new());
        self.case_list.iter().try_for_each(|path| record.list_cases(path).map_err(|it| it.into_usage()))?;
        let trace = runner.trace(context, self.command, self.precision, &mut |event| record.add(&event))?;

        let folder = trace.library.as_deref().and_then(Path::parent);
        let source = &mut record.header_mut().source;
        source.version = trace.version.as_ref().map_or("unknown".to_owned(), ToString::to_string);
        source.argument = folder.map(|folder| folder.display().to_string());
        source.description = source.argument.clone().unwrap_or("none was loaded".to_owned());
        if let Some(row) = record.so_far().variants.first().filter(|_| !trace.status.success()) {
            let text = format!("{program} ended with {}", trace.status);
            record.add(&Event::Remark { variant: row.name.clone(), text });
        }

        let mut searches = 0;
        for mut fault in trace.faults {
            if let Some(folder) = folder
                && !fault.finding.known
                && fault.case.is_some()
                && searches < MOST_SEARCHED_FAULTS
            {
                searches += 1;
                self.reproduce(context, runner, folder, &mut fault)?;
            }
            record.add_finding(fault.finding);
        }
        let silence = folder.is_none().then(|| match trace::holds_its_own_ggml(&self.command[0]) {
            true => format!("ggml is linked into {program} statically. Build it with -DBUILD_SHARED_LIBS=ON"),
            false => format!(
                "{program} ended with {} and computed no graph through a shared ggml. If it links ggml \
                 statically, build it with -DBUILD_SHARED_LIBS=ON",
                trace.status
            ),
        });
        Ok(Traced { record, cases: trace.cases, silence })
    }

    /// Gives the fault a case that shows it, or else a file of operands.
    fn reproduce(
        &self,
        context: &Context,
        runner: &Runner,
        folder: &Path,
        fault: &mut NodeFault,
    ) -> Result<()> {
        let subject = self.subject(context, folder, &fault.finding.variant);
        let like = fault.case.iter().flat_map(|case| variations(case, cpu::cores().max(2))).collect();
        let shown =
            subject.as_ref().ok().map(|it| smallest_failure(runner, it, like, &fault.finding)).transpose()?;
        let finding = &mut fault.finding;
        let replayed_by = match (shown.flatten(), &fault.operands) {
            (Some(shown), _) => {
                (finding.case, finding.mismatch) = (shown.case.clone(), shown.mismatch);
                finding.short_case = shown.short_case;
                Some(shown.case)
            }
            (None, Some((case, inputs))) => {
                let text = OperandsFile::text(case, inputs);
                let path = self.save(finding, &text)?;
                finding.message += &format!("\nNo case with made-up data shows it. {path} holds {HOLDS}");
                if let Ok(subject) = &subject
                    && passes_alone(runner, subject, &text)?
                {
                    finding.message +=
                        "\nEven with those it passes alone, so earlier work is part of the cause";
                }
                Some(path)
            }
            (None, None) => None,
        };
        if let Err(failure) = &subject {
            context.stop_if_cancelled()?;
            finding.message +=
                &format!("\nNo case was tried, since the program's ggml cannot run one: {failure}");
        }
        finding.node.iter_mut().for_each(|node| node.replayed_by.clone_from(&replayed_by));
        Ok(())
    }

    /// The device as a worker has it, with the program's own libraries.
    fn subject(&self, context: &Context, folder: &Path, variant: &str) -> Result<Loaded> {
        let choice = Choice::of(SourceChoice::Given(folder.to_owned()), vec![variant.to_owned()]);
        let session = Session::open(context, &choice.plan(Purpose::Inspect)?)?;
        let mut loaded = session.subject(variant)?.clone();
        self.precision.iter().for_each(|precision| loaded.subject.precision = (*precision).to_owned());
        Ok(loaded)
    }

    /// Gives the file's path. Only its owner can read it, and git ignores it.
    fn save(&self, finding: &Finding, text: &str) -> Result<String> {
        let folder = &self.operands_folder;
        let write = || -> std::io::Result<PathBuf> {
            if !folder.exists() {
                std::fs::create_dir_all(folder)?;
                std::fs::write(folder.join(".gitignore"), "*\n")?;
            }
            let prefix = format!("{}-", finding.op.name());
            let (mut file, path) =
                tempfile::Builder::new().prefix(&prefix).suffix(".json").tempfile_in(folder)?.keep()?;
            file.write_all(text.as_bytes()).map(|()| path)
        };
        Ok(write().during(|| format!("cannot save operands in {}", folder.display()))?.display().to_string())
    }
}

/// Whether the saved node is right in a worker of its own. One that no worker can build is not.
fn passes_alone(runner: &Runner, subject: &Loaded, text: &str) -> Result<bool> {
    let Ok(prepared) = OperandsFile::parse(text)?.prepare(&runner.codebooks) else { return Ok(false) };
    let mut passes = false;
    runner.replay_prepared(std::slice::from_ref(subject), &prepared, &mut |event| {
        passes |= matches!(event, Event::Judged(judged) if judged.verdict.is_right());
    })?;
    Ok(passes)
}

/// Runs the cases, and gives the shrunk finding of one that fails as the node did.
fn smallest_failure(
    runner: &Runner,
    subject: &Loaded,
    cases: Vec<Case>,
    node: &Finding,
) -> Result<Option<Finding>> {
    let filter = CaseFilter::exactly(&[]).with_cases(cases);
    let suite = Suite {
        seed: 0,
        cases: 0,
        spares_slow_subjects: false,
        budget: None,
        has_large_cases: false,
        triages: true,
        filter,
        jobs: 1,
    };
    let mut findings = Vec::new();
    runner.run(std::slice::from_ref(subject), &suite, None, &mut |event| {
        if let Event::Finding(finding) = event {
            findings.push(*finding);
        }
    })?;
    let is_death = |it: &Finding| matches!(it.verdict, Verdict::Abort | Verdict::Crash);
    let computed =
        |it: &Finding| !matches!(it.verdict, Verdict::Dropped | Verdict::Uncovered | Verdict::Fixed);
    Ok(findings
        .into_iter()
        .find(|it| computed(it) && is_death(it) == is_death(node) && it.expectation() == node.expectation()))
}
