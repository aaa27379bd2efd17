//! What `audit` makes of an archive's names, links and sizes.

use std::io::{Cursor, Write};

use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;

use crate::binaries::pe;
use crate::user::{User, expect};

fn library() -> Vec<u8> {
    pe(&[], (".text", &[0xc3]))
}

fn header(kind: EntryType, name: &str, target: &str, size: u64) -> Header {
    let mut header = Header::new_gnu();
    // The setters would refuse some of these names.
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

/// A library, then `entries`, each with a name and a link's target.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append(&header(EntryType::Regular, "top/lib.dll", "", library().len() as u64), &library()[..])
        .unwrap();
    for (kind, name, target) in entries {
        archive.append(&header(*kind, name, target, 0), &[][..]).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(add: impl FnOnce(&mut zip::ZipWriter<Cursor<Vec<u8>>>, SimpleFileOptions)) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("libggml.so.0", SimpleFileOptions::default()).unwrap();
    archive.write_all(&library()).unwrap();
    add(&mut archive, SimpleFileOptions::default());
    archive.finish().unwrap().into_inner()
}

/// Also checks that nothing is left, or written beside the temporary folder.
#[track_caller]
fn audit(archive: &[u8], status: i32, text: &str) {
    let user = User::new();
    user.write("archive", archive);
    std::fs::create_dir(user.path("temporary")).unwrap();
    let mut command = user.command(&["audit", "archive"]);
    expect(command.envs(["TMPDIR", "TMP"].map(|name| (name, user.path("temporary")))), status, &[text]);
    assert_eq!(walkdir::WalkDir::new(user.path("")).into_iter().count(), 3);
}

#[test]
fn every_link_must_end_inside() {
    let link = |name, target| (EntryType::Symlink, name, target);
    audit(
        &tar(&[
            link("top/a", "lib.dll"),
            link("top/sub/b", "../a"),
            (EntryType::Link, "top/c", "top/lib.dll"),
        ]),
        0,
        "2 followed",
    );
    audit(
        &tar(&[link("top/a", "/build/lib.dll")]),
        1,
        "a: is a link to /build/lib.dll, outside the archive; make it relative",
    );
    audit(&tar(&[link("top/a", "../lib.dll")]), 1, "outside the archive");
    audit(&tar(&[link("top/here", "."), link("top/a", "here/..")]), 1, "a: is a link to here/.., outside");
    audit(&tar(&[link("top/a", "lib.so.0")]), 1, "which is missing; pack that file too");
    audit(&tar(&[link("top/a", "b"), link("top/b", "a")]), 1, "in a circle");
}

#[test]
fn a_zip_has_no_links_whole_or_flattened() {
    audit(
        &zip(|zip, options| zip.add_symlink("libggml.so", "libggml.so.0", options).unwrap()),
        1,
        "ship a .tar.gz",
    );
    let flattened = zip(|zip, options| {
        zip.start_file("libggml.so", options).unwrap();
        zip.write_all(b"libggml.so.0").unwrap();
    });
    audit(&flattened, 1, "libggml.so: is the text `libggml.so.0`, a link that was flattened");
}

#[test]
fn a_path_that_escapes_is_refused() {
    for name in ["../../escaped", "top/../../escaped", "/escaped", "..\\escaped", "C:/escaped"] {
        audit(&tar(&[(EntryType::Regular, name, "")]), 2, "leads out of the folder");
        audit(&zip(|zip, options| zip.start_file(name, options).unwrap()), 2, "leads out of the folder");
    }
    audit(
        &tar(&[(EntryType::Symlink, "top/a", "../.."), (EntryType::Regular, "top/a/escaped", "")]),
        2,
        "through the link top/a",
    );
    audit(&tar(&[(EntryType::Link, "top/a", "../archive")]), 2, "leads out of the folder");
    audit(&tar(&[(EntryType::Regular, "top/lib.dll", "")]), 2, "top/lib.dll twice");
    audit(&tar(&[(EntryType::Fifo, "top/a", "")]), 2, "a device or a pipe");
}

#[test]
fn an_archive_that_is_too_large_cut_short_or_none_is_refused() {
    audit(header(EntryType::Regular, "huge", "", 9 << 30).as_bytes(), 2, "passes the limit of 8 GiB");
    audit(&tar(&[])[..1000], 2, "top/lib.dll");
    audit(b"", 2, "not a .tar.gz, .tar or .zip archive");
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&tar(&[])).unwrap();
    let packed = packer.finish().unwrap();
    audit(&packed, 0, "passed");
    audit(&packed[..packed.len() - 4], 2, "cannot read archive");
}
