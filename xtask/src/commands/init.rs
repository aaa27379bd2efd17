//! `init`: writes a project's file and its workflows.

use std::path::PathBuf;

use ggml_harness_reports::file::write_atomically;
use ggml_harness_session::ProjectFile;
use ggml_harness_session::init::{self, Home};
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::exit::Exit;

/// A released binary knows where it came from.
const HOME: Option<&str> = option_env!("GGML_HARNESS_HOME");
const UNKNOWN_HOME: &str = "OWNER/ggml-harness@REVISION";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The repository and revision of ggml-harness that the workflows call [default: a released binary's own]
    #[arg(long, value_name = "OWNER/NAME@REV", value_parser = Home::parse)]
    harness: Option<Home>,
    /// The project's ggml folder, if it is not found
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
    /// The profile that each pull request runs
    #[arg(long, value_name = "NAME", default_value = "platforms")]
    profile: String,
    /// Print the files and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    ProjectFile::find()?.load_matrix(None)?.profile(&args.profile)?;
    let default = || Home::parse(HOME.unwrap_or(UNKNOWN_HOME)).map_err(Failure::Internal);
    let home = args.harness.clone().map_or_else(default, Ok)?;
    for (path, text) in init::files(args.source.as_deref(), &home, &args.profile)? {
        let shown = path.display();
        if path.symlink_metadata().is_ok() {
            app.print(format_args!("kept {shown}, which exists"))?;
        } else if args.dry_run {
            app.print(format_args!("would write {shown}:\n{text}"))?;
        } else {
            write_atomically(&path, text).map_err(Failure::into_usage)?;
            app.print(format_args!("wrote {shown}"))?;
        }
    }
    if args.harness.is_none() && HOME.is_none() {
        app.print("In the workflows, replace OWNER and REVISION by those of ggml-harness's repository.")?;
    }
    Ok(Exit::Passed)
}
