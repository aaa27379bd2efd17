//! `completions`: a script that completes commands, flags and the names of ops and built-in variants.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;
use ggml_harness_matrices::Matrix;
use ggml_harness_oracle::ops;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(app: &App, args: &Args, command: Command) -> Result<Exit> {
    let variants: Vec<&str> = Matrix::built_in().variants().map(|it| &*it.name.clone().leak()).collect();
    // These names are only suggestions, so the parser that reads a real command line does not have them.
    let suggest = |arg: Arg| match (arg.get_id().as_str(), arg.get_long()) {
        ("ops" | "op", _) => arg.value_parser(PossibleValuesParser::new(ops::all().iter().map(|op| op.name))),
        (_, Some("variant")) => arg.value_parser(PossibleValuesParser::new(&variants)),
        _ => arg,
    };
    let (mut command, mut script) = (command.mut_subcommands(|inner| inner.mut_args(suggest)), Vec::new());
    clap_complete::generate(args.shell, &mut command, "ggml-harness", &mut script);
    app.tell(String::from_utf8_lossy(&script).trim_end())
}
