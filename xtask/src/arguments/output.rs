//! Where a run's reports go, and the status that it ends with.

use std::path::{Path, PathBuf};

use ggml_harness_reports::folder::{self, ReportFile};
use ggml_harness_reports::run::{RunRecord, terminal_summary, worst_issue_command};
use ggml_harness_vocabulary::{During, Failure, Result};

use crate::app::App;
use crate::exit::Exit;

const DEFAULT_FOLDER: &str = "target/report";

type Writer = fn(&RunRecord, &Path) -> Result<()>;

#[derive(Debug, clap::Args)]
pub struct Output {
    /// The folder for run.json, junit.xml, summary.md and index.html [default: target/report]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl Output {
    /// To be called before anything that can fail or take time, so that no earlier report outlives this run.
    pub fn clear(&self, files: &[ReportFile]) -> Result<()> {
        folder::clear(self.path(), files)
    }

    /// It may not exist yet.
    pub fn path(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER))
    }

    /// Makes the folder, so that a bad path is reported before the work and not after it.
    pub fn folder(&self) -> Result<&Path> {
        self.folder_or(DEFAULT_FOLDER)
    }

    pub fn folder_or(&self, default: &'static str) -> Result<&Path> {
        let folder = self.out.as_deref().unwrap_or(Path::new(default));
        let made = std::fs::create_dir_all(folder).and_then(|()| match self.out {
            Some(_) => Ok(()),
            None if folder.join(".gitignore").exists() => Ok(()),
            // The current folder may be the user's checkout, whose git status must stay as it was.
            None => std::fs::write(folder.join(".gitignore"), "*\n"),
        });
        made.map_err(Failure::usage).during(|| format!("cannot write reports to {}", folder.display()))?;
        Ok(folder)
    }

    /// Shows the summary even if the files cannot be written.
    pub fn publish(&self, app: &App, record: &RunRecord, write: Writer) -> Result<Exit> {
        app.print(format_args!("\n{}", terminal_summary(record).trim_end()))?;
        let folder = self.folder()?;
        write(record, folder)?;
        if let Some(command) = worst_issue_command(record, &folder.to_string_lossy()) {
            app.print(format_args!("For a bug report: {command}"))?;
        }
        app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
        Ok(record.outcome().into())
    }
}

/// As [`Output::clear`], for a command that writes files only if it is given `--out`.
pub fn clear_if_given(out: Option<&Path>, files: &[ReportFile]) -> Result<()> {
    out.map_or(Ok(()), |out| folder::clear(out, files))
}
