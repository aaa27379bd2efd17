//! The forms in which a command with a one-page result prints it and saves it.

use std::path::Path;

use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::folder::{ReportFile, marked};
use ggml_harness_reports::sheet::Sheet;
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;

#[derive(Debug, clap::Args)]
pub struct Form {
    /// Print the record as JSON
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, fit for the body of an issue or a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl Form {
    /// With a folder, also writes the JSON and the Markdown file into it.
    pub fn show(
        &self,
        app: &App,
        sheet: &Sheet,
        json: &str,
        out: Option<(&Path, &[ReportFile; 2])>,
    ) -> Result<()> {
        match (self.json, self.markdown) {
            (true, _) => app.print(json)?,
            (_, true) => app.print(sheet.markdown().trim_end())?,
            _ => app.print(sheet.terminal())?,
        }
        let Some((folder, [record, page])) = out else { return Ok(()) };
        write_atomically(&folder.join(record.name), format!("{json}\n"))
            .and_then(|()| write_atomically(&folder.join(page.name), marked(&sheet.markdown())))
            .map_err(Failure::into_usage)
    }
}
