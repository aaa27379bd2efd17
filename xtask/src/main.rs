//! The command line. Each command is one file.

// These macros panic when their stream is closed or full.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod app;
mod arguments;
mod commands;
mod exit;
mod progress;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use ggml_harness_session::Purpose;
use ggml_harness_vocabulary::Result;

use crate::app::App;
use crate::commands::{
    audit, bench, bisect, build, comment, compare, completions, conform, doctor, explore, faults, history,
    init, ops, package, plan, publish, replay, report, support, sync, tag, trace, track_issue,
};
use crate::exit::Exit;

const STATUSES: &str = "Exit status: 0 passed; 1 findings; 2 bad usage or configuration; \
    3 a build, a toolchain or the machine failed; 4 nothing ran, or a required device is missing; \
    101 a bug in ggml-harness; 130 interrupted.";

/// The system's allocator gives each large buffer back to the kernel, and a run would fault them all in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Debug, Parser)]
#[command(name = "ggml-harness", version, about, after_help = STATUSES)]
enum Command {
    /// Plan, build, judge and report all that this machine can
    Ci(conform::Args),
    /// Write ggml-harness.yaml and the workflows for the project in this folder
    Init(init::Args),
    /// Show the toolchains and devices found, and what each variant lacks
    Doctor(doctor::Args),
    /// Print the expanded matrix
    Plan(plan::Args),
    /// Build ggml and the worker for each variant
    Build(build::Args),
    /// Judge each variant's ops against the reference
    Conform(conform::Args),
    /// Run a case by its name
    Replay(replay::Args),
    /// Run a program that uses ggml, and name the first node that it computes wrongly
    Trace(trace::Args),
    /// Search for cases that execute lines of ggml which the default run misses
    Explore(explore::Args),
    /// List the ops, or the keys of one
    #[command(long_flag = "list-ops")]
    Ops(ops::Args),
    /// Show which ops, types and layouts each variant runs
    Support(support::Args),
    /// Plant faults in the pinned ggml, and check that the default run catches each
    Faults(faults::Args),
    /// Time a source, or two against each other
    Bench(bench::Args),
    /// Find the commit behind a failing case or a slowdown
    Bisect(bisect::Args),
    /// Keep past comparisons in a folder or on a data branch
    #[command(subcommand)]
    History(history::Command),
    /// Merge run records and render them, or write a bug report
    Report(report::Args),
    /// Check, lint or apply the sync between a project and the ggml that it takes in
    #[command(subcommand)]
    Sync(sync::Command),
    /// Build release archives, audit them, and write their manifest
    Package(package::Args),
    /// Check that an archive is whole and runs where it claims to
    Audit(audit::Args),
    /// Make a release's tag on GitHub, before its builds start
    Tag(tag::Args),
    /// Make the GitHub release of what `package` wrote
    Publish(publish::Args),
    /// Show what an update of ggml changes: its API, its support and its defects
    Compare(compare::Args),
    /// Keep one comment on a pull request up to date with a run's result
    Comment(comment::Args),
    /// Open, update or close one GitHub issue, found by its title
    TrackIssue(track_issue::Args),
    /// Print the completion script of a shell
    Completions(completions::Args),
}

fn run(command: Command) -> Result<Exit> {
    let app = App::start()?;
    let outcome = match command {
        Command::Ci(args) => conform::run(&app, &args, Purpose::Check),
        Command::Init(args) => init::run(&app, &args),
        Command::Doctor(args) => doctor::run(&app, &args),
        Command::Plan(args) => plan::run(&app, &args),
        Command::Build(args) => build::run(&app, &args),
        Command::Conform(args) => conform::run(&app, &args, Purpose::Judge),
        Command::Replay(args) => replay::run(&app, &args),
        Command::Trace(args) => trace::run(&app, &args),
        Command::Explore(args) => explore::run(&app, &args),
        Command::Ops(args) => ops::run(&app, &args),
        Command::Support(args) => support::run(&app, &args),
        Command::Faults(args) => faults::run(&app, &args),
        Command::Bench(args) => bench::run(&app, &args),
        Command::Bisect(args) => bisect::run(&app, &args),
        Command::History(command) => history::run(&app, &command),
        Command::Report(args) => report::run(&app, &args),
        Command::Sync(command) => sync::run(&app, &command),
        Command::Package(args) => package::run(&app, &args),
        Command::Audit(args) => audit::run(&app, args),
        Command::Tag(args) => tag::run(&app, &args),
        Command::Publish(args) => publish::run(&app, &args),
        Command::Compare(args) => compare::run(&app, &args),
        Command::Comment(args) => comment::run(&app, &args),
        Command::TrackIssue(args) => track_issue::run(&app, &args),
        Command::Completions(args) => completions::run(&app, &args, Command::command()),
    };
    // Whatever a stopped command returns, it neither passed nor failed.
    app.context.stop_if_cancelled()?;
    outcome
}

/// By default the allocator gives memory back after a second, and the next large case has it zeroed again.
#[allow(unsafe_code)]
fn keep_freed_memory() {
    // `mi_option_purge_delay` in mimalloc.h, which the crate does not name.
    const PURGE_DELAY_MILLISECONDS: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: options may be set while there is only one thread.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_MILLISECONDS, 30_000) }
}

fn main() -> ExitCode {
    keep_freed_memory();
    let exit = run(Command::parse()).unwrap_or_else(|error| {
        progress::line(&format!("error: {error}"));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}
