//! Audits finished archives, ours or anyone's.

use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_matrices::Matrix;
use ggml_harness_reports::escape::line;
use ggml_harness_reports::release::{Audit, Claims, Manifest, parse};
use ggml_harness_vocabulary::{During, Result, bail, ensure};

use crate::checks::OpenArchive;
use crate::contents::Contents;
use crate::execute::{self, ArchiveRunner};
use crate::modes::Modes;
use crate::{unpack, wheel};

pub struct AuditOptions {
    /// Whether the archive's code is run.
    pub execute: bool,
    /// Archives that users unpack into the same folder.
    pub companions: Vec<PathBuf>,
    /// The user's promises, which go over the archive's own.
    pub claims: Claims,
    /// The last release's archive or manifest.
    pub previous: Option<PathBuf>,
    /// The ggml that has the headers, if the archive has none.
    pub source: Option<PathBuf>,
}

pub struct Auditor<'a> {
    context: &'a Context,
    matrix: &'a Matrix,
    options: AuditOptions,
    source: Option<Source>,
    companions: Vec<Contents>,
}

impl<'a> Auditor<'a> {
    pub fn new(context: &'a Context, matrix: &'a Matrix, options: AuditOptions) -> Result<Self> {
        let source =
            options.source.as_deref().map(|source| Origin::parse(source)?.open(context)).transpose()?;
        let companions = options.companions.iter().map(|path| unpack::open(context, path));
        let companions = companions.collect::<Result<_>>()?;
        Ok(Self { context, matrix, options, source, companions })
    }

    pub fn audit(&self, path: &Path) -> Result<Audit> {
        let Self { context, matrix, options, .. } = self;
        context.observer.advance(&format!("reading {}", line(&path.to_string_lossy())), 0, 0);
        let contents = wheel::installed(unpack::open(context, path)?)?;
        let claims = overlay(claims_of(&contents)?, options.claims.clone());
        let previous = options
            .previous
            .as_deref()
            .map(|path| previous(context, path, &claims, &contents))
            .transpose()?;
        let archive = OpenArchive::read(context, contents, Modes::of(path)?, &self.companions, claims)?;
        let mut audit = archive.audit(previous.as_deref());
        audit.checks.extend(match options.execute {
            true => ArchiveRunner { context, matrix, source: self.source.as_ref() }.run(&archive, &audit)?,
            false => execute::skipped("it takes --execute to run an archive's code"),
        });
        Ok(audit)
    }
}

fn overlay(mut claims: Claims, given: Claims) -> Claims {
    claims.floor.extend(given.floor);
    claims.isa = given.isa.or(claims.isa);
    if !given.gpu_targets.is_empty() {
        claims.gpu_targets = given.gpu_targets;
    }
    claims.outside.extend(given.outside);
    claims.required.extend(given.required);
    claims
}

fn previous(context: &Context, path: &Path, claims: &Claims, contents: &Contents) -> Result<Vec<String>> {
    if path.extension().is_none_or(|extension| extension != "json") {
        return Ok(wheel::installed(unpack::open(context, path)?)?.names().map(str::to_owned).collect());
    }
    let (manifest, shown) = (Manifest::load(path)?, path.display());
    match claims.variant.as_ref().and_then(|variant| files_before(&manifest, variant, contents)) {
        Some(files) => Ok(files),
        None => bail!(Usage, "{shown} lists no forerunner of this archive; give the old archive"),
    }
}

/// What the archive says about itself, if it is one of ours.
pub fn claims_of(contents: &Contents) -> Result<Claims> {
    let Some(place) = contents.place(Claims::FILE) else { return Ok(Claims::default()) };
    ensure!(place.metadata()?.len() <= 16 << 20, Usage, "{} passes the limit of 16 MiB", Claims::FILE);
    parse(&std::fs::read(place)?).during(|| format!("cannot read the archive's {}", Claims::FILE))
}

/// The files that the last release had for `variant`, if it had that archive. Legs for several platforms
/// share a variant, so the forerunner is the archive with the most names in common with `contents`.
pub fn files_before(previous: &Manifest, variant: &str, contents: &Contents) -> Option<Vec<String>> {
    let archives =
        previous.archives.iter().filter(|one| one.variant == variant && one.companion_of.is_none());
    let lists = archives.map(|archive| Vec::from_iter(archive.audit.facts.files.iter().cloned()));
    lists.max_by_key(|files| files.iter().filter(|path| contents.entries.contains_key(*path)).count())
}
