//! Writes an archive whose bytes depend only on the names and contents of its files.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use flate2::{Compression, GzBuilder};
use ggml_harness_backends::context::Context;
use ggml_harness_reports::file::stream_atomically;
use ggml_harness_reports::release::Claims;
use ggml_harness_vocabulary::{Failure, Result, bail};
use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;

use super::contents::{Contents, Entry};

/// The start of 1980, which is the earliest date that a zip can hold.
const DATE: u64 = 315_532_800;

/// A `.zip` is flat, and anything else is a `.tar.gz` with all of it under `top`.
pub fn write(context: &Context, contents: &Contents, top: &str, path: &Path) -> Result<()> {
    stream_atomically(path, |file| match path.extension() {
        Some(extension) if extension == "zip" => zip(context, contents, file),
        _ => tar_gz(context, contents, top, file),
    })
}

fn mode(path: &str) -> u32 {
    if path.contains('/') || path == Claims::FILE { 0o644 } else { 0o755 }
}

fn tar_gz(context: &Context, contents: &Contents, top: &str, file: impl Write) -> Result<()> {
    let mut archive = tar::Builder::new(GzBuilder::new().write(file, Compression::default()));
    let entries = contents.entries.iter().map(|(path, entry)| (path.as_str(), entry));
    for (path, entry) in [("", &Entry::Folder)].into_iter().chain(entries) {
        context.stop_if_cancelled()?;
        let (name, mut header) = (format!("{top}/{path}"), Header::new_gnu());
        header.set_mtime(DATE);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        header.set_mode(0o755);
        match entry {
            Entry::Folder => {
                header.set_entry_type(EntryType::Directory);
                archive.append_data(&mut header, name.trim_end_matches('/').to_owned() + "/", io::empty())?;
            }
            Entry::Link(target) => {
                header.set_entry_type(EntryType::Symlink);
                archive.append_link(&mut header, name, target)?;
            }
            Entry::File(place) => {
                let file = File::open(place)?;
                header.set_entry_type(EntryType::Regular);
                header.set_size(file.metadata()?.len());
                header.set_mode(mode(path));
                archive.append_data(&mut header, name, file)?;
            }
        }
    }
    archive.into_inner()?.finish()?;
    Ok(())
}

fn zip(context: &Context, contents: &Contents, file: impl Write + Seek) -> Result<()> {
    let mut archive = zip::ZipWriter::new(file);
    for path in contents.names() {
        context.stop_if_cancelled()?;
        // A link becomes a copy.
        let Some(place) = contents.place(path) else { bail!(Toolchain, "{path} is a link to no file") };
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        archive.start_file(path, options.unix_permissions(mode(path))).map_err(Failure::machine)?;
        io::copy(&mut File::open(place)?, &mut archive)?;
    }
    archive.finish().map(drop).map_err(Failure::machine)
}
