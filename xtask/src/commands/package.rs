//! `package`: builds release archives, audits them, and writes their manifest.

use std::path::PathBuf;

use ggml_harness_matrices::Release;
use ggml_harness_release::{DEFAULT_FOLDER, PackageOptions, Packager, Wanted};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::release::Manifest;
use ggml_harness_reports::sheet::table;
use ggml_harness_session::{ProjectFile, SourceChoice};
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::arguments::floor::floor;
use crate::arguments::selection::project_line;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A ggml folder, a project that holds one, an archive, URL@rev or `pinned`
    /// [default: that of ggml-harness.yaml, else the current project's ggml, else the pinned one]
    #[arg(long)]
    source: Option<PathBuf>,
    /// A YAML file of variants and archives, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Make this variant's archive (repeatable) [default: the project's release, else cpu]
    #[arg(long = "variant", value_name = "NAME")]
    variants: Vec<String>,
    /// Make the archive of this leg of the project's release (repeatable)
    #[arg(long = "leg", value_name = "NAME", conflicts_with = "variants")]
    legs: Vec<String>,
    /// The release's tag [default: a checkout's version tag or b<commit count>, else v<ggml's version>]
    #[arg(long)]
    tag: Option<String>,
    /// Merge GPU plug-ins with the CPU archive in this output folder of `package`, instead of building it
    #[arg(long, value_name = "DIR")]
    cpu_from: Option<PathBuf>,
    /// The oldest system that the archives must run on, such as glibc=2.28, over the matrix's (repeatable)
    #[arg(long, value_name = "NAME=VERSION", value_parser = floor)]
    floor: Vec<(String, String)>,
    /// The last release's manifest.json. A file that has gone since fails the audit
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Only read the archives in the audit, and run none of their code
    #[arg(long)]
    no_execute: bool,
    /// The folder for the archives, their SBOMs, manifest.json and SHA256SUMS [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the archives and build nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let project = ProjectFile::find()?;
    let matrix = project.load_matrix(args.matrix.as_deref())?;
    let wanted = match project.release.clone() {
        _ if !args.variants.is_empty() => Wanted::Variants(args.variants.clone()),
        own if !args.legs.is_empty() => {
            Wanted::Legs(own.unwrap_or_else(Release::built_in).into(), args.legs.clone())
        }
        Some(release) => Wanted::Whole(release.into()),
        None => Wanted::Variants(vec!["cpu".to_owned()]),
    };
    let options = PackageOptions {
        origin: SourceChoice::of(args.source.as_deref()).resolve(&project)?.origin()?.clone(),
        wanted,
        tag: args.tag.clone(),
        cpu_from: args.cpu_from.clone(),
        floor: args.floor.clone(),
        previous: args.previous.clone(),
        execute: !args.no_execute,
        out: args.out.clone().unwrap_or(DEFAULT_FOLDER.into()),
    };
    let packager = Packager::plan(&app.context, &matrix, &options)?;
    app.print(project_line(&project) + &packager.heading())?;
    if args.dry_run {
        return app.tell(table(packager.archives()));
    }
    if args.out.is_none() {
        write_atomically(&options.out.join(".gitignore"), "*\n").map_err(Failure::into_usage)?;
    }
    let passed = packager.run()?;
    app.print(format_args!("\nManifest: {}", options.out.join(Manifest::FILE).display()))?;
    Ok(if passed { Exit::Passed } else { Exit::Findings })
}
