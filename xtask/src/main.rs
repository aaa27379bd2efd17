//! The command line. Each command is one file.

mod app;
mod build;
mod doctor;
mod exit;
mod plan;
mod progress;
mod selection;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::app::App;
use crate::exit::Exit;

const STATUSES: &str = "Exit status: 0 passed; 1 findings; 2 bad usage or configuration; \
    3 a build or toolchain failed; 4 nothing ran, or a required device is missing.";

#[derive(Debug, Parser)]
#[command(name = "ggml-harness", version, about, after_help = STATUSES)]
enum Command {
    /// Show the toolchains and devices found, and what each variant lacks
    Doctor(doctor::Args),
    /// Print the expanded matrix
    Plan(plan::Args),
    /// Build ggml and the worker for each variant
    Build(build::Args),
}

fn run(command: &Command) -> Result<Exit> {
    let app = App::start()?;
    let outcome = match command {
        Command::Doctor(args) => doctor::run(&app, args),
        Command::Plan(args) => plan::run(&app, args),
        Command::Build(args) => build::run(&app, args),
    };
    // Whatever a stopped command returns, it neither passed nor failed.
    app.context.stop_if_cancelled()?;
    outcome
}

fn main() -> ExitCode {
    let exit = run(&Command::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::of(&error)
    });
    exit.into()
}
