//! These use the real pinned ggml, and the tests' shared cache to build it.

use std::fs;

use crate::fixture::{Fixture, Ran};

#[test]
fn a_bundle_runs_elsewhere_with_no_tools_and_an_empty_cache() {
    let fixture = Fixture::new();
    let mut build = fixture.command(&["build", "--variant", "cpu", "--bundle", "made"]);
    build.env("GGML_HARNESS_CACHE", crate::common::CACHE);
    Ran::of(&mut build).gave(0, "conform --source .");
    Ran::of(&mut build).gave(2, "needs a new or empty folder");
    fs::rename(fixture.path("made"), fixture.path("a bundle")).unwrap();

    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(fixture.path("a bundle/ggml-harness"));
        command.args(arguments).args(["--source", "a bundle"]).current_dir(fixture.path(""));
        Ran::of(command.env("PATH", fixture.path("")).env("GGML_HARNESS_CACHE", fixture.path("the cache")))
    };
    run(&["conform", "-o", "SCALE(type=f32)"]).gave(0, "passed on 1 of 1 variant");
    fixture.write("m.yaml", "{format: 1, variants: {v: {inherits: cpu, env: {GGML_CPU_DISABLE_FUSION: 1}}}}");
    run(&["replay", "SCALE(type=f32)", "--matrix", "m.yaml", "--variant", "v"]).gave(0, "pass: SCALE");
    run(&["replay", "SCALE(type=f32)", "--variant", "cpu@CPU9"]).gave(4, "");
    run(&["conform", "--variant", "cpu-fast-math"]).gave(4, "the bundle has no build of it");
    run(&["build"]).gave(2, "has no source to build");
}

#[test]
fn format_1_is_read_and_a_later_one_is_named() {
    let fixture = Fixture::new();
    let manifest = include_str!("fixtures/bundle-1.json");
    fixture.write("old/bundle.json", format!("\u{feff}{}", manifest.replace('\n', "\r\n")));
    fixture.run(&["plan", "--source", "old"]).gave(0, "cpu-x64");
    fixture.write("new/bundle.json", manifest.replace("\"format\": 1", "\"format\": 2"));
    fixture.run(&["plan", "--source", "new"]).gave(2, "it has format 2");
    fixture.write("cut/bundle.json", &manifest[..100]);
    fixture.run(&["plan", "--source", "cut"]).gave(2, "bundle.json: EOF");
}
