//! The cases that a command is given: names, lines of `test-backend-ops`, and whole logs of it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Observer;
use ggml_harness_conformance::runner::check_memory;
use ggml_harness_conformance::trace::operands::OperandsFile;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::pasted::{self, Pasted};
use ggml_harness_reports::escape::line;
use ggml_harness_reports::file::read_given;
use ggml_harness_vocabulary::{During, Failure, Result, ensure};

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct CaseArgs {
    /// A case, such as 'SCALE(type=f16,ne=[4,1,1,1])', or lines that test-backend-ops printed.
    /// Several run in order, in one worker. Or the one .json file of operands that `trace` saved
    #[arg(required_unless_present = "log", value_name = "CASE")]
    cases: Vec<String>,
    /// Run the lines that failed in this log of test-backend-ops, or all if none did. `-` is standard input
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

#[derive(Default)]
pub struct Given {
    pub cases: Vec<Case>,
    /// The operands of the one case, if it came from a trace.
    pub saved: Option<OperandsFile>,
    /// Why each of the other lines cannot run.
    refusals: Vec<String>,
}

impl CaseArgs {
    /// A mistake in a typed name stops the command. A line that cannot run stops no other.
    pub fn read(&self, app: &App) -> Result<Given> {
        let mut given = Given::default();
        if let ([path], None) = (&self.cases[..], &self.log)
            && path.ends_with(".json")
        {
            let file =
                OperandsFile::parse(&read_given(path.as_ref())?).during(|| format!("cannot load {path}"))?;
            return Ok(Given { cases: vec![runnable(Ok(file.case()?))?], saved: Some(file), ..given });
        }
        for pasted in self.cases.iter().flat_map(|text| pasted::read(text)) {
            if pasted.is_own {
                given.cases.push(runnable(pasted.case)?);
            } else {
                given.add(app, pasted);
            }
        }
        if let Some(path) = &self.log {
            let log = pasted::read_log(&read_log(path)?);
            ensure!(!log.lines.is_empty(), Usage, "the log has no line of test-backend-ops");
            let which = if log.has_failures { "that failed" } else { "in all, and no failure" };
            app.progress.note(&format!("note: distinct lines in the log: {} {which}", log.lines.len()));
            log.lines.into_iter().for_each(|pasted| given.add(app, pasted));
        }
        ensure!(!given.cases.is_empty(), Usage, "{}", given.refusals());
        Ok(given)
    }
}

impl Given {
    fn add(&mut self, app: &App, pasted: Pasted) {
        let text = line(&pasted.text);
        match runnable(pasted.case) {
            Ok(case) => {
                if !pasted.left_out.is_empty() {
                    let left_out = line(&pasted.left_out.join("; "));
                    app.progress.note(&format!("note: {text}: the case leaves out {left_out}"));
                }
                self.cases.push(case);
            }
            Err(reason) => self.refusals.push(format!("{text}: {}", line(&reason.to_string()))),
        }
    }

    fn refusals(&self) -> String {
        let (refused, all) = (self.refusals.len(), self.refusals.len() + self.cases.len());
        format!("{refused} of {all} lines cannot run:\n  {}", self.refusals.join("\n  "))
    }

    /// Names the lines that could not run. With any, the command does not pass.
    pub fn conclude(&self, app: &App, exit: Exit) -> Result<Exit> {
        if !self.refusals.is_empty() {
            ensure!(exit != Exit::Passed, Usage, "{}", self.refusals());
            app.progress.note(&format!("note: {}", self.refusals()));
        }
        Ok(exit)
    }
}

fn runnable(case: Result<Case, String>) -> Result<Case> {
    let case = case.map_err(Failure::Usage)?;
    check_memory(&case).map(|()| case)
}

fn read_log(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(Failure::usage).during(|| format!("cannot read {}", path.display()))?;
    // PowerShell saves UTF-16, and a crash may leave any bytes.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
