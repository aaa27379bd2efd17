//! `publish`: makes the GitHub release of what `package` wrote.

use std::path::PathBuf;

use ggml_harness_backends::context::Observer;
use ggml_harness_release::{DEFAULT_FOLDER, Publisher, ReleaseNotes, Shipment, last_manifest};
use ggml_harness_reports::escape;
use ggml_harness_reports::release::Manifest;
use ggml_harness_reports::sheet::table;
use ggml_harness_vocabulary::{Failure, Result};

use crate::app::App;
use crate::arguments::remote::{RemoteArgs, commit};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Folders that `package` wrote, such as one from each leg of a workflow
    #[arg(value_name = "DIR", default_value = DEFAULT_FOLDER)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    remote: RemoteArgs,
    /// Refuse unless this variant has an archive (repeatable)
    #[arg(long = "variant", value_name = "NAME")]
    variants: Vec<String>,
    /// The last release's manifest. Refuse if one of its archives or files has gone
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// As --previous, with the newest published release that has a manifest. Needs the token even in a dry run
    #[arg(long, conflicts_with = "previous")]
    previous_release: bool,
    /// The git checkout whose commits make the notes
    #[arg(long, value_name = "DIR", default_value = ".")]
    source: PathBuf,
    /// Where the notes start [default: the nearest earlier release tag]
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// The commit to tag, in full [default: the one that was packaged, else the default branch]
    #[arg(long, value_name = "SHA", value_parser = commit)]
    commit: Option<String>,
    /// Also write the merged manifest.json and SHA256SUMS into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Mark the release as a pre-release
    #[arg(long)]
    prerelease: bool,
    /// Fill the draft and leave it a draft
    #[arg(long)]
    draft: bool,
    /// Check the files, print them and the notes, and send nothing. Needs no token
    #[arg(long)]
    dry_run: bool,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let shipment = Shipment::gather(&args.folders)?;
    let connect = || args.remote.remote().connect(&app.context);
    let github = (!args.dry_run).then(connect).transpose()?;
    let manifest = &shipment.manifest;
    let previous = match args.previous_release {
        true => last_manifest(&connect()?, &manifest.tag)?,
        false => args.previous.as_deref().map(Manifest::load).transpose()?,
    };
    let objections = shipment.objections(&app.context, &args.variants, previous.as_ref())?;
    if !objections.is_empty() {
        objections.iter().for_each(|why| app.progress.note(&format!("error: {}", escape::line(why))));
        app.print(format_args!("{} is refused, and nothing was sent", manifest.tag))?;
        return Ok(Exit::Findings);
    }
    let packaged = manifest.source.commit.as_deref();
    let commit = args.commit.as_deref().or(packaged);
    let notes =
        ReleaseNotes::read(&app.context, &args.source, args.since.as_deref(), previous.as_ref(), packaged)?;
    if let Some(folder) = &args.out {
        manifest.write(folder).map_err(Failure::into_usage)?;
    }
    let Some(github) = &github else {
        let rows =
            shipment.assets().map(|asset| [asset.name.clone(), asset.size.to_string(), asset.sha256.clone()]);
        let place =
            args.remote.remote().repository().map_or(String::new(), |repository| format!(" in {repository}"));
        let (tag, files, notes) = (&manifest.tag, table(rows), notes.markdown(manifest, None));
        return app.tell(format_args!("would publish {tag}{place}:\n{files}\n\n{}", notes.trim_end()));
    };
    let (context, prerelease, stay_draft) = (&app.context, args.prerelease, args.draft);
    let publisher =
        Publisher { context, github, shipment: &shipment, notes: &notes, commit, prerelease, stay_draft };
    app.tell(publisher.run()?)
}
