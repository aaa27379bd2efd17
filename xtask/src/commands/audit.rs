//! `audit`: checks finished archives, ours or anyone's.

use std::path::PathBuf;

use ggml_harness_backends::binary::{code_for, levels};
use ggml_harness_release::{AuditOptions, Auditor};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::folder::AUDIT_RECORD;
use ggml_harness_reports::release::{Check, Claims, FORMAT, Provider, to_json};
use ggml_harness_session::ProjectFile;
use ggml_harness_vocabulary::{Failure, Result, suggest};
use serde_json::json;

use crate::app::App;
use crate::arguments::floor::floor;
use crate::arguments::output::clear_if_given;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A .tar.gz, .tar or .zip archive, a wheel, or a folder
    #[arg(required = true, value_name = "ARCHIVE")]
    archives: Vec<PathBuf>,
    /// Also load each plug-in and run cases on it. This runs the archive's code
    #[arg(long)]
    execute: bool,
    /// An archive that users unpack into the same folder (repeatable)
    #[arg(long = "companion", value_name = "ARCHIVE")]
    companions: Vec<PathBuf>,
    /// The oldest system that it must run on, such as glibc=2.28 or macos=13.3 (repeatable)
    #[arg(long, value_name = "NAME=VERSION", value_parser = floor)]
    floor: Vec<(String, String)>,
    /// The ISA level of binaries that have none in their name [default: the oldest]
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    isa: Option<String>,
    /// The GPU targets that it must hold, such as gfx1030,gfx90a or 86-real,90
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = code_for)]
    gpu_targets: Vec<Vec<String>>,
    /// A library that users get elsewhere, such as 'libmkl*=toolkit' (repeatable)
    #[arg(long, value_name = "LIBRARY=WHO", value_parser = outside)]
    outside: Vec<(String, Provider)>,
    /// A file that it must have (repeatable)
    #[arg(long, value_name = "FILE")]
    require: Vec<String>,
    /// The last release's archive or manifest.json. A file that has gone since is a failure
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// The ggml that it was built from, if the archive has no headers
    #[arg(long, requires = "execute")]
    source: Option<PathBuf>,
    /// The matrix that it was packaged with
    #[arg(long, value_name = "FILE", requires = "execute")]
    matrix: Option<PathBuf>,
    /// Print JSON instead
    #[arg(long)]
    json: bool,
    /// Write audit.json into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn level(text: &str) -> Result<String, String> {
    let names = || levels::all().map(|(name, ..)| name);
    let unknown = || format!("no ISA level `{text}`{}", suggest::hint(text, names()));
    names().find(|name| *name == text).map(str::to_owned).ok_or_else(unknown)
}

fn outside(text: &str) -> Result<(String, Provider), String> {
    let (library, who) = text.rsplit_once('=').ok_or("write it like libcublas.so.12=toolkit")?;
    Ok((library.to_owned(), Provider::parse(who)?))
}

pub fn run(app: &App, args: Args) -> Result<Exit> {
    clear_if_given(args.out.as_deref(), &[AUDIT_RECORD])?;
    let matrix = ProjectFile::find()?.load_matrix(args.matrix.as_deref())?;
    let claims = Claims {
        floor: args.floor.into_iter().collect(),
        isa: args.isa,
        gpu_targets: args.gpu_targets.into_iter().flatten().collect(),
        outside: args.outside.into_iter().collect(),
        required: args.require.into_iter().collect(),
        ..Claims::default()
    };
    let Args { execute, companions, previous, source, .. } = args;
    let options = AuditOptions { execute, companions, claims, previous, source };
    let auditor = Auditor::new(&app.context, &matrix, options)?;
    let (mut audits, mut exits) = (Vec::new(), Vec::new());
    for path in &args.archives {
        let (name, audit) = (path.display().to_string(), auditor.audit(path)?);
        if !args.json {
            app.print(audit.terminal(&name))?;
        }
        exits.push(match audit.failures().next() {
            Some(_) => Exit::Findings,
            None if !audit.passed() || execute && !audit.has_passed(Check::Cases) => Exit::NothingRan,
            None => Exit::Passed,
        });
        audits.push(json!({ "archive": name, "passed": audit.passed(), "facts": audit.facts, "checks": audit.checks }));
    }
    let record = to_json(&json!({ "format": FORMAT, "audits": audits }));
    if args.json {
        app.print(record.trim_end())?;
    }
    if let Some(folder) = &args.out {
        write_atomically(&folder.join(AUDIT_RECORD.name), record).map_err(Failure::into_usage)?;
    }
    Ok(exits.into_iter().max_by_key(|exit| (*exit == Exit::Findings, *exit)).unwrap_or(Exit::NothingRan))
}
