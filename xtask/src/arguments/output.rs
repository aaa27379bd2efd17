//! Where a run's reports go, and the status that it ends with.

use std::path::{Path, PathBuf};

use ggml_harness_reports::run::{RunRecord, terminal_summary, write_reports};
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::exit::Exit;

const DEFAULT_FOLDER: &str = "target/report";

#[derive(Debug, clap::Args)]
pub struct Output {
    /// The folder for run.json, junit.xml, summary.md and index.html [default: target/report]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl Output {
    /// Makes the folder, so that a bad path is reported before the work and not after it.
    pub fn folder(&self) -> Result<&Path> {
        self.folder_or(DEFAULT_FOLDER)
    }

    pub fn folder_or(&self, default: &'static str) -> Result<&Path> {
        let folder = self.out.as_deref().unwrap_or(Path::new(default));
        let made = std::fs::create_dir_all(folder).and_then(|()| match self.out {
            Some(_) => Ok(()),
            // The current folder may be the user's checkout, whose git status must stay as it was.
            None => std::fs::write(folder.join(".gitignore"), "*\n"),
        });
        made.map_err(|error| {
            Failure::Usage(format!("cannot write reports to {}: {error}", folder.display()))
        })?;
        Ok(folder)
    }

    /// Shows the summary even if the files cannot be written.
    pub fn publish(&self, app: &App, record: &RunRecord) -> Result<Exit> {
        app.print(format_args!("\n{}", terminal_summary(record).trim_end()))?;
        let folder = self.folder()?;
        write_reports(record, folder)?;
        app.print(format_args!("Reports: {}", folder.join("index.html").display()))?;
        Ok(record.outcome().into())
    }
}
