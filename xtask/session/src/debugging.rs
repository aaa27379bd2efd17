//! What helps to find the cause of a failure: its backtrace, a run under a tool, and the case as a C program.

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitStatus;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::Source;
use ggml_harness_backends::worker::{self, Launch};
use ggml_harness_conformance::Loaded;
use ggml_harness_conformance::runner::Runner;
use ggml_harness_matrices::Isa;
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::standalone::{self, Setting};
use ggml_harness_reports::escape::shell_word;
use ggml_harness_reports::file::{read_given, write_atomically};
use ggml_harness_vocabulary::{Event, Failure, Finding, Result, Verdict, ensure};
use itertools::Itertools;

use crate::Session;
use crate::exports::header_of;

/// Each costs a new worker, and a device's first run may have hundreds of new aborts.
const MOST_BACKTRACES: usize = 10;
/// Their programs are all in memory at once.
const MOST_EARLIER: usize = 16;

/// The backtrace of the finding's case, if it dies again after the cases `earlier`. `saved` is that case, if it has
/// other operands.
fn backtrace(
    runner: &Runner,
    subjects: &[Loaded],
    finding: &Finding,
    earlier: &[String],
    saved: Option<&Prepared>,
) -> Vec<String> {
    let prepare = |name: &String| Prepared::new(&name.parse::<Case>().ok()?, &runner.codebooks).ok();
    let own = Some(&finding.case).filter(|_| saved.is_none());
    let prepared = Vec::from_iter(earlier.iter().chain(own).filter_map(prepare));
    let loaded = subjects.iter().find(|it| it.subject.variant == finding.variant);
    // A recording cannot say, nor can the worker of an old bundle, and the finding stands without it.
    let frames =
        loaded.and_then(|it| runner.backtrace(it, &Vec::from_iter(prepared.iter().chain(saved))).ok());
    frames.unwrap_or_default()
}

fn has_died(finding: &Finding) -> bool {
    matches!(finding.verdict, Verdict::Abort | Verdict::Crash)
}

impl Session {
    /// To the first new findings of the record.
    pub fn add_backtraces(&mut self, context: &Context, runner: &Runner) {
        let deaths = self.record.findings_mut().iter_mut().filter(|it| has_died(it) && !it.known);
        // An abort names its own place, so crashes come first.
        for finding in deaths.sorted_by_key(|it| it.verdict != Verdict::Crash).take(MOST_BACKTRACES) {
            if !context.cancel.is_requested() {
                finding.backtrace = backtrace(runner, &self.subjects, finding, &finding.after, None);
            }
        }
    }

    /// To the first findings of a replay, known or not. `saved` is its one case, if that has other operands.
    pub fn add_backtraces_to_replay(&self, runner: &Runner, events: &mut [Event], saved: Option<&Prepared>) {
        let (mut since_death, mut tries) = (HashMap::<String, Vec<String>>::new(), 0..MOST_BACKTRACES);
        for event in events {
            match event {
                Event::Judged(judged) => {
                    since_death.entry(judged.variant.clone()).or_default().push(judged.case.clone())
                }
                Event::Finding(finding) if has_died(finding) && tries.next().is_some() => {
                    let mut earlier = since_death.remove(&finding.variant).unwrap_or_default();
                    // The last is its own.
                    earlier.pop();
                    finding.backtrace = backtrace(runner, &self.subjects, finding, &[], saved);
                    if finding.backtrace.is_empty() && (1..=MOST_EARLIER).contains(&earlier.len()) {
                        finding.backtrace = backtrace(runner, &self.subjects, finding, &earlier, saved);
                    }
                }
                _ => {}
            }
        }
    }

    fn built_source(&self) -> Result<&Source> {
        self.source
            .as_ref()
            .ok_or_else(|| Failure::usage("a recording has only answers, and this needs a build"))
    }

    /// Runs the cases in one process of the variant's worker, and gives the tool's status.
    pub fn run_under(
        &self,
        runner: &Runner,
        tool: &[String],
        variant: &str,
        cases: &[&Prepared],
    ) -> Result<ExitStatus> {
        let source = self.built_source()?;
        runner.run_under(tool, self.subject(variant)?, cases, &source.root)
    }

    /// Writes the case as it runs on the variant, and gives the command that compiles and runs that.
    pub fn write_standalone_program(
        &self,
        runner: &Runner,
        variant: &str,
        prepared: &Prepared,
        finding: Option<&Finding>,
        path: &Path,
    ) -> Result<String> {
        let command = compile_and_run(self.subject(variant)?.launch()?, path)?;
        write_atomically(path, self.standalone_program(runner, variant, prepared, finding, &command)?)?;
        Ok(command)
    }

    /// `command` goes into its first lines.
    pub(crate) fn standalone_program(
        &self,
        runner: &Runner,
        variant: &str,
        prepared: &Prepared,
        finding: Option<&Finding>,
        command: &str,
    ) -> Result<String> {
        let (source, loaded) = (self.built_source()?, self.subject(variant)?);
        let (subject, header) = (&loaded.subject, &header_of(source)?);
        ensure!(
            subject.kernels.isa != Isa::Z15,
            Usage,
            "--emit-c writes little-endian data, which s390x cannot read"
        );
        let offloads_ops =
            read_given(&source.root.join("include/ggml-backend.h"))?.contains("bool op_offload");
        runner.with_judges(loaded, prepared, |judges, execute| {
            let setting = Setting {
                judges,
                device_description: &subject.device.description,
                version: subject.source.release(),
                header,
                offloads_ops,
                second_cpu: &worker::second_cpu(),
                command,
            };
            standalone::program(prepared, &setting, finding, execute).map_err(Failure::usage)
        })?
    }
}

/// For a POSIX shell, in the current folder.
fn compile_and_run(launch: &Launch, source: &Path) -> Result<String> {
    let linking =
        launch.linking.as_ref().ok_or_else(|| Failure::usage("--emit-c needs the source's ggml.h"))?;
    let text = |word: &dyn AsRef<std::ffi::OsStr>| word.as_ref().to_string_lossy().into_owned();
    let source = Path::new(".").join(source);
    // It differs from the source's name even if that has no extension.
    let program = source.with_added_extension(launch.program.extension().unwrap_or("out".as_ref()));
    let files = ["-x", "c", &text(&source), "-x", "none", "-o", &text(&program)].map(str::to_owned);
    let compile = linking.before.iter().chain(&files).chain(&linking.after).map(|word| shell_word(word));
    let variables = launch.env.iter().map(|(name, value)| format!("{name}={}", shell_word(&text(value))));
    let launcher = launch.under.iter().cloned().chain(launch.launcher.iter().map(|word| text(word)));
    let run = launcher.chain([&program].into_iter().chain(&launch.plugins).map(|path| text(path)));
    Ok(compile.chain(["&&".to_owned()]).chain(variables).chain(run.map(|word| shell_word(&word))).join(" "))
}
