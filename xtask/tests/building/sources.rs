use std::fs::File;
use std::io::Write;
use std::process::Command;

use crate::fixture::{Fixture, Ran, TREE};

fn build(fixture: &Fixture, source: &str) -> Ran {
    Ran::of(&mut fixture.build_command(source, "cpu"))
}

/// Packs a folder of the fixture under each of `places`.
fn pack(fixture: &Fixture, archive: &str, folder: &str, places: &[&str]) {
    let file = File::create(fixture.path(archive)).unwrap();
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
    for place in places {
        tar.append_dir_all(place, fixture.path(folder)).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap();
}

fn git(fixture: &Fixture, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    git.current_dir(fixture.path("my project")).args(arguments);
    Ran::of(&mut git).gave(0, "").stdout.trim().to_owned()
}

#[test]
fn the_same_content_is_one_build_in_any_wrapping() {
    let fixture = Fixture::new();
    build(&fixture, "my project/ggml").compiled().gave(0, "ggml 0.9.4 from ");
    pack(&fixture, "an sdist.tar.gz", "my project", &["p-1/vendor/llama.cpp"]);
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
    git(&fixture, &["init", "--initial-branch=topic/x"]);
    git(&fixture, &["add", "."]);
    git(&fixture, &["commit", "-m", "first"]);
    git(&fixture, &["tag", "-a", "v1", "-m", "first"]);
    let first = git(&fixture, &["rev-parse", "HEAD"]);
    let url = format!("file://{}", fixture.path("my project").display());
    let at = |revision: &str| build(&fixture, &format!("{url}@{revision}"));
    at("topic/x").compiled().gave(0, &first[..12]);

    fixture.edit("src/cpu.c", "original-kernel", "a-newer-kernel");
    git(&fixture, &["commit", "-am", "second"]);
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
    pack(&fixture, "other.tgz", "other", &["other"]);
    pack(&fixture, "two.tgz", "my project/ggml", &["a", "b"]);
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
    header.set_size(5 << 30);
    header.set_cksum();
    fixture.write("large.tar", header.as_bytes());
    build(&fixture, "large.tar").gave(2, "more than 4 GiB");
}

#[test]
fn the_default_is_the_tree_around_the_current_folder_or_else_the_pinned_one() {
    let fixture = Fixture::new();
    fixture.write("my project/docs/page.md", "");
    for folder in ["my project/docs", "my project/ggml/src"] {
        let mut plan = fixture.command(&["plan"]);
        Ran::of(plan.current_dir(fixture.path(folder))).gave(0, "ggml\nprofile");
    }
    fixture.run(&["plan"]).gave(0, "the crate llama-cpp-sys-2");
}
