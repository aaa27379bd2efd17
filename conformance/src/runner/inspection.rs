//! Executes a case once more, outside any run, to show more of it than a verdict does.

use std::path::Path;
use std::process::ExitStatus;

use ggml_harness_backends::worker;
use ggml_harness_oracle::judge::Judges;
use ggml_harness_oracle::{Execute, Prepared};
use ggml_harness_vocabulary::{Outcome, Program, Result};

use super::Runner;
use super::rules::SubjectRules;
use crate::Loaded;
use crate::executor::Request;

impl Runner {
    /// The frames in which the last of the cases dies, after the others.
    pub fn backtrace(&self, loaded: &Loaded, cases: &[&Prepared]) -> Result<Vec<String>> {
        let timeout = self.rules.timeout.saturating_mul(loaded.subject.slowdown);
        let programs = self.programs(loaded, cases)?;
        worker::backtrace(loaded.launch()?, &loaded.subject.device.name, &programs, timeout, &self.cancel)
    }

    /// Gives the tool's status. Nothing is judged. `root` is that of ggml's source.
    pub fn run_under(
        &self,
        tool: &[String],
        loaded: &Loaded,
        cases: &[&Prepared],
        root: &Path,
    ) -> Result<ExitStatus> {
        let programs = self.programs(loaded, cases)?;
        worker::run_under(tool, loaded.launch()?, &loaded.subject.device.name, &programs, root, &self.cancel)
    }

    /// Lends the subject's judges, and an executor for the programs of one case.
    pub fn with_judges<T>(
        &self,
        loaded: &Loaded,
        prepared: &Prepared,
        work: impl FnOnce(&Judges, &mut Execute) -> T,
    ) -> Result<T> {
        let (rules, mut executor) =
            (SubjectRules::new(self, loaded)?, loaded.executor(self.rules.timeout, &self.cancel));
        let mut execute = |mode: &str, program: &Program| {
            executor.execute(&Request { program, case: prepared.case(), occurrence: 0, mode, repeat: 0 })
        };
        Ok(work(&rules.judges, &mut execute))
    }

    /// Each case's real program, in the form that the subject's ggml takes.
    fn programs(&self, loaded: &Loaded, cases: &[&Prepared]) -> Result<Vec<Program>> {
        let timeout = self.rules.timeout.saturating_mul(loaded.subject.slowdown);
        let mut worker =
            worker::Worker::new(loaded.launch()?, &loaded.subject.device.name, timeout, &self.cancel);
        let mut taken = |prepared: &Prepared| {
            let program = prepared.program().into_owned();
            Ok(match program.for_older_tree() {
                Some(older) if matches!(worker.run(&program)?.outcome, Outcome::Absent { .. }) => older,
                _ => program,
            })
        };
        cases.iter().map(|prepared| taken(prepared)).collect()
    }
}
