//! `audit`: checks finished archives, ours or anyone's.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use ggml_harness_backends::binary::{code_for, levels};
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::source::Origin;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::release::{Audit, Check, Claims, FORMAT, Manifest, Provider, to_json};
use ggml_harness_vocabulary::failure::Failure;
use ggml_harness_vocabulary::suggest;
use serde_json::json;

use crate::app::App;
use crate::exit::Exit;
use crate::release::checks::{Subject, check_floor, list};
use crate::release::contents::Contents;
use crate::release::execute::{self, Executor};
use crate::release::plan::provider;
use crate::release::{unpack, usage};
use crate::selection::load_matrix;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A .tar.gz, .tar or .zip archive, or a folder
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

pub fn floor(text: &str) -> Result<(String, String), String> {
    let (of, version) = text.split_once('=').ok_or("write it like glibc=2.28")?;
    check_floor(of, version).map(|()| (of.to_owned(), version.to_owned()))
}

fn level(text: &str) -> Result<String, String> {
    let names = || levels::all().map(|(name, ..)| name);
    let unknown = || format!("no ISA level `{text}`{}", suggest::hint(text, names()));
    names().find(|name| *name == text).map(str::to_owned).ok_or_else(unknown)
}

fn outside(text: &str) -> Result<(String, Provider), String> {
    let (library, who) = text.rsplit_once('=').ok_or("write it like libcublas.so.12=toolkit")?;
    Ok((library.to_owned(), provider(who)?))
}

/// What the archive says about itself, if it is one of ours.
pub fn claims_of(contents: &Contents) -> Result<Claims> {
    let Some(place) = contents.place(Claims::FILE) else { return Ok(Claims::default()) };
    if place.metadata()?.len() > 16 << 20 {
        return Err(Failure::Usage(format!("{} passes the limit of 16 MiB", Claims::FILE)).into());
    }
    let claims = Claims::parse(&std::fs::read(place)?);
    Ok(claims.with_context(|| format!("cannot read the archive's {}", Claims::FILE)).map_err(usage)?)
}

/// The files that the last release had for `variant`, if it had that archive.
pub fn files_before(previous: &Manifest, variant: &str) -> Option<Vec<String>> {
    let archive =
        previous.archives.iter().find(|one| one.variant == variant && one.companion_of.is_none())?;
    Some(archive.audit.facts.files.iter().cloned().collect())
}

/// The audit with its name and verdict, for a terminal.
pub fn report(name: &str, audit: &Audit) -> String {
    let verdict = match list(audit.failures().map(|failed| failed.check.to_string())) {
        failed if !failed.is_empty() => format!("FAILED ({failed})"),
        _ if !audit.passed() => "nothing was checked, since it has no library or program".to_owned(),
        _ if audit.has_passed(Check::Cases) => "passed, and ran".to_owned(),
        _ => "passed, and was not run".to_owned(),
    };
    format!("\n{0}\n{audit}{0}: {verdict}", line(name))
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let matrix = load_matrix(args.matrix.as_deref())?;
    let source =
        args.source.as_deref().map(|source| Origin::parse(source)?.open(&app.context)).transpose()?;
    let executor = Executor { app, matrix: &matrix, source: source.as_ref() };
    let companions = args.companions.iter().map(|path| unpack::open(&app.context, path));
    let companions: Vec<_> = companions.collect::<Result<_>>()?;
    let (mut records, mut exits) = (Vec::new(), Vec::new());
    for path in &args.archives {
        let name = path.display().to_string();
        app.progress.advance(&format!("reading {}", line(&name)), 0, 0);
        let contents = unpack::open(&app.context, path)?;
        let claims = args.claims(claims_of(&contents)?);
        let previous = args.previous.as_deref().map(|path| previous(app, path, &claims)).transpose()?;
        let subject = Subject::read(&app.context, contents, &companions, claims)?;
        let mut audit = subject.audit(previous.as_deref());
        audit.checks.extend(match args.execute {
            true => executor.run(&subject, &audit)?,
            false => execute::skipped("it takes --execute to run an archive's code"),
        });
        if !args.json {
            app.print(report(&name, &audit))?;
        }
        exits.push(match audit.failures().next() {
            Some(_) => Exit::Findings,
            None if !audit.passed() || args.execute && !audit.has_passed(Check::Cases) => Exit::NothingRan,
            None => Exit::Passed,
        });
        records.push(json!({ "archive": name, "passed": audit.passed(), "facts": audit.facts, "checks": audit.checks }));
    }
    let record = to_json(&json!({ "format": FORMAT, "audits": records }));
    if args.json {
        app.print(record.trim_end())?;
    }
    if let Some(folder) = &args.out {
        write_atomically(&folder.join("audit.json"), record).map_err(usage)?;
    }
    Ok(exits.into_iter().max_by_key(|exit| (*exit == Exit::Findings, *exit)).unwrap_or(Exit::NothingRan))
}

fn previous(app: &App, path: &Path, claims: &Claims) -> Result<Vec<String>> {
    if path.extension().is_none_or(|extension| extension != "json") {
        return Ok(unpack::open(&app.context, path)?.names().map(str::to_owned).collect());
    }
    let manifest = Manifest::load(path).map_err(usage)?;
    let files = claims.variant.as_ref().and_then(|variant| files_before(&manifest, variant));
    let lack = || {
        Failure::Usage(format!(
            "{} lists no forerunner of this archive; give the old archive",
            path.display()
        ))
    };
    Ok(files.ok_or_else(lack)?)
}

impl Args {
    /// The command line over the archive's own word.
    fn claims(&self, mut claims: Claims) -> Claims {
        claims.floor.extend(self.floor.clone());
        claims.isa = self.isa.clone().or(claims.isa);
        if !self.gpu_targets.is_empty() {
            claims.gpu_targets = self.gpu_targets.iter().flatten().cloned().collect();
        }
        claims.outside.extend(self.outside.clone());
        claims.required.extend(self.require.clone());
        claims
    }
}
