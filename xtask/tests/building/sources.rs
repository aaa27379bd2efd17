use std::fs::File;
use std::io::Write;

use crate::fixture::{Fixture, Ran, TREE};

fn build(fixture: &Fixture, source: &str) -> Ran {
    Ran::of(&mut fixture.build_command(source, "cpu"))
}

#[test]
fn the_same_content_is_one_build_in_any_wrapping() {
    let fixture = Fixture::new();
    build(&fixture, "my project/ggml").compiled().gave(0, "ggml 0.9.4 from ");
    fixture.pack("an sdist.tar.gz", "my project", &["p-1/vendor/llama.cpp"]);
    build(&fixture, "an sdist.tar.gz").cached();

    let mut zip = zip::ZipWriter::new(File::create(fixture.path("G.ZIP")).unwrap());
    for (name, text) in TREE {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    build(&fixture, "G.ZIP").cached();

    fixture.edit("CMakeLists.txt", "set(GGML_VERSION_", "set(OTHER_");
    build(&fixture, "my project").gave(0, "ggml from ");
}

#[test]
fn a_branch_is_fetched_each_time_but_a_tag_or_commit_only_once() {
    let fixture = Fixture::new();
    fixture.git("my project", &["init", "--initial-branch=topic/x"]);
    fixture.git("my project", &["add", "."]);
    fixture.git("my project", &["commit", "-m", "first"]);
    fixture.git("my project", &["tag", "-a", "v1", "-m", "first"]);
    let first = fixture.git("my project", &["rev-parse", "HEAD"]);
    let url = format!("file://{}", fixture.path("my project").display());
    let at = |revision: &str| build(&fixture, &format!("{url}@{revision}"));
    at("topic/x").compiled().gave(0, &first[..12]);

    fixture.edit("src/cpu.c", "original-kernel", "a-newer-kernel");
    fixture.git("my project", &["commit", "-am", "second"]);
    assert!(at("topic/x").compiled().plugin_has("a-newer-kernel"));
    at("v2").gave(2, "couldn't find remote ref v2");
    let settled = ["v1", &first[..9], &first];
    for revision in settled {
        assert!(at(revision).cached().plugin_has("original-kernel"));
    }

    std::fs::rename(fixture.path("my project"), fixture.path("gone")).unwrap();
    for revision in settled {
        at(revision).cached();
    }
    at("topic/x").gave(2, "cannot fetch");
}

#[test]
fn what_is_not_ggml_is_refused_with_the_cause() {
    let fixture = Fixture::new();
    fixture.write("other/CMakeLists.txt", "");
    fixture.write("g.tar.xz", "");
    fixture.pack("other.tgz", "other", &["other"]);
    fixture.pack("two.tgz", "my project/ggml", &["a", "b"]);
    let whole = std::fs::read(fixture.path("two.tgz")).unwrap();
    fixture.write("cut.tgz", &whole[..whole.len() - 4]);
    for (source, cause) in [
        ("other", "other is not ggml: it has no include/ggml.h, no src"),
        ("nowhere", "nowhere does not exist"),
        ("file:///a/b", "needs a revision"),
        ("g.tar.xz", "unpack it and give the folder"),
        ("other.tgz", "other.tgz is not ggml"),
        ("two.tgz", "has ggml at both a and b"),
        ("cut.tgz", "cannot unpack"),
    ] {
        build(&fixture, source).gave(2, cause);
    }
}

#[test]
fn an_archive_past_the_limit_is_refused_from_its_header() {
    let fixture = Fixture::new();
    let mut header = tar::Header::new_gnu();
    header.set_path("large").unwrap();
    header.set_size(9 << 30);
    header.set_cksum();
    fixture.write("large.tar", header.as_bytes());
    build(&fixture, "large.tar").gave(2, "the limit of 8 GiB");
}

#[test]
fn a_tree_from_before_plug_ins_is_refused_before_any_build() {
    let fixture = Fixture::new();
    fixture.write("my project/ggml/include/ggml-backend.h", "void ggml_backend_free(void);");
    fixture.write("older/include/ggml/ggml.h", "");
    fixture.write("older/src/ggml.c", "");
    fixture.pack("older.tgz", "older", &["older"]);
    for source in ["my project", "older", "older.tgz"] {
        build(&fixture, source).gave(2, "supports ggml from December 2024 on");
    }
    assert!(!fixture.path("the cache/v1/builds").exists());
}

/// The fixture's tree in `ggml`, with further entries. One with a target is a link.
fn build_tar(fixture: &Fixture, entries: &[(&str, &str)]) -> Ran {
    let mut tar = tar::Builder::new(File::create(fixture.path("g.tar")).unwrap());
    tar.append_dir_all("ggml", fixture.path("my project/ggml")).unwrap();
    for (name, target) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(if target.is_empty() {
            tar::EntryType::Regular
        } else {
            tar::EntryType::Symlink
        });
        match *target {
            "" => tar.append_data(&mut header, name, &[][..]).unwrap(),
            _ => tar.append_link(&mut header, name, target).unwrap(),
        }
    }
    tar.finish().unwrap();
    build(fixture, "g.tar")
}

#[test]
fn a_path_that_is_too_deep_or_too_long_is_refused() {
    let fixture = Fixture::new();
    build_tar(&fixture, &[(&"a/".repeat(100_000), "")]).gave(2, "longer than the limit of 1024 bytes");
    build_tar(&fixture, &[(&"a/".repeat(400), "")]).gave(2, "deeper than the limit of 64 folders");
    build_tar(&fixture, &[(&"a".repeat(5_000_000), "")]).gave(2, "cannot unpack");
}

#[test]
#[cfg(unix)]
fn a_link_is_followed_only_inside_its_archive() {
    let fixture = Fixture::new();
    fixture.write("private/key.h", "a secret");
    let (folder, file) = (fixture.path("private"), fixture.path("private/key.h"));
    let climbing = format!("{}{}", "../".repeat(20), file.display());
    for link in [
        ("ggml/src/a.h", file.to_str().unwrap()),
        ("ggml/cmake", folder.to_str().unwrap()),
        ("ggml/src/a.h", &climbing),
    ] {
        build_tar(&fixture, &[link]).gave(2, &format!("{} is a link that leads outside the archive", link.0));
    }
    build_tar(&fixture, &[("ggml/src/up", "..")]).gave(2, "loop");
    let inside = [("shared/b.h", ""), ("ggml/include/more", "../../shared"), ("docs", "/usr/share/doc")];
    assert!(build_tar(&fixture, &inside).compiled().dir().join("include/more/b.h").is_file());
    let cached = walkdir::WalkDir::new(fixture.path("the cache")).into_iter().flatten();
    assert!(cached.filter_map(|file| std::fs::read(file.path()).ok()).all(|bytes| bytes != b"a secret"));
}
