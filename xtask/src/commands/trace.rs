//! `trace`: runs a real program, and judges each node that it computes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use ggml_harness_conformance::runner::Runner;
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::folder;
use ggml_harness_reports::run::{self, Finished};
use ggml_harness_session::ProjectFile;
use ggml_harness_session::trace::{TraceJob, Traced};
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::arguments::judging::{DEFAULT_TIMEOUT, duration, rules};
use crate::arguments::output::Output;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Judge every device under this precision profile [default: that of its backend]
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Precision::named(name).map(|_| name.to_owned()))]
    precision: Option<String>,
    /// Write the different cases among the nodes to this file, which --test-file takes
    #[arg(long, value_name = "FILE")]
    save_cases: Option<PathBuf>,
    /// Write each node's device, verdict and case to this file
    #[arg(long, value_name = "FILE")]
    list_cases: Option<PathBuf>,
    /// How long a case may take when it is tried in place of a wrong node
    #[arg(long, value_name = "TIME", default_value = DEFAULT_TIMEOUT, value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
    /// The program and its arguments. It must link ggml as a shared library
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    // The program's own output stays as it is.
    let app = &app.printing_to_stderr();
    args.output.clear(&folder::RUN)?;
    let runner = Runner::new(&app.context, rules(&ProjectFile::find()?, &[], &[], args.timeout)?)?;
    // Reports get published, so the operands are beside their folder and not in it.
    let mut operands_folder = args.output.folder()?.canonicalize()?.into_os_string();
    operands_folder.push("-operands");
    args.save_cases.iter().try_for_each(|path| write_atomically(path, "").map_err(Failure::into_usage))?;
    let job = TraceJob {
        command: &args.command,
        precision: args.precision.as_deref(),
        operands_folder: operands_folder.into(),
        case_list: args.list_cases.as_deref(),
    };
    let Traced { record, cases, silence } = job.run(&app.context, &runner)?;
    let Finished { record, case_list } = record.finish(app.context.cancel.is_requested());
    if let Some(why) = silence {
        run::write_reports(&record, args.output.folder()?)?;
        return Err(Failure::NothingRan(format!("no node was judged: {why}")));
    }
    let exit = args.output.publish(app, &record, run::write_reports)?;
    case_list?;
    if let Some(path) = &args.save_cases {
        write_atomically(path, cases.iter().map(|case| format!("{case}\n")).collect::<String>())?;
        app.print(format_args!("Cases: {} ({})", path.display(), cases.len()))?;
    }
    Ok(exit)
}
