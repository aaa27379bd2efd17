//! The user's own finished ggml as a source.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde_json::Value;

use crate::common::{CACHE, PATH};
use crate::fixture::{Fixture, Ran};

/// Each variant of the plan, with its precision or the reason why it is skipped.
fn planned(fixture: &Fixture, source: &str) -> String {
    let plan: Value =
        serde_json::from_str(&fixture.run(&["plan", "--json", "--source", source]).gave(0, "").stdout)
            .unwrap();
    let row = |row: &Value| {
        format!(
            "{}: {}",
            row["name"].as_str().unwrap(),
            row["skip"].as_str().or(row["precision"].as_str()).unwrap()
        )
    };
    plan["variants"].as_array().unwrap().iter().map(row).join("; ")
}

/// Plans need only the libraries' names.
fn add_libraries(fixture: &Fixture, folder: &str, files: &[&str]) {
    files.iter().for_each(|file| fixture.write(&format!("{folder}/{file}"), ""));
}

#[test]
fn a_prefix_and_its_library_folder_have_a_variant_for_each_backend() {
    let fixture = Fixture::new();
    let files =
        ["libggml.so", "libggml-base.so", "libggml-zdnn.so", "libggml-cuda.so.0", "libggml-vulkan.so"];
    add_libraries(&fixture, "env/lib", &files);
    fixture.write("env/include/ggml.h", "");
    for source in ["env", "env/lib"] {
        let zdnn = "zdnn: no variant of the matrix declares the zdnn backend";
        assert_eq!(planned(&fixture, source), format!("cuda: cuda; vulkan: vulkan; {zdnn}"));
    }
    let dry_run = |variant| fixture.run(&["conform", "--dry-run", "--source", "env", "--variant", variant]);
    dry_run("cuda-no-fusion").gave(0, "judge as cuda: GGML_CUDA_DISABLE_FUSION=1");
    dry_run("hip").gave(4, "the build has no hip backend, only cuda, vulkan, zdnn");
    dry_run("cuda-no-vmm").gave(4, "it needs a build of its own");

    let mut plan = fixture.command(&["plan", "--source", "env"]);
    Ran::of(plan.env("GGML_VK_VISIBLE_DEVICES", "1")).gave(0, "judge as vulkan: GGML_VK_VISIBLE_DEVICES=1\n");
}

#[test]
fn a_source_tree_stays_a_source_whatever_was_built_in_it() {
    let fixture = Fixture::new();
    fixture.add_tree("other/third_party/ggml");
    for (project, libraries) in [("my project", "my project"), ("other", "other/lib")] {
        add_libraries(&fixture, libraries, &["libggml.so", "libggml-base.so", "libggml-cpu.so"]);
        let ran = fixture.run(&["plan", "--source", project]).gave(0, "ggml\nprofile");
        assert!(!ran.stdout.contains("the build in"), "{ran:#?}");
    }
}

#[cfg(unix)]
#[test]
fn a_build_folder_is_read_through_cmakes_files() {
    let fixture = Fixture::new();
    let archives = "add_library(ggml src/base.c)\nadd_library(ggml-vulkan src/base.c)\nadd_library(ggml-cpu ";
    fixture.edit("CMakeLists.txt", "add_library(ggml-cpu MODULE ", archives);
    let cmake = |arguments: &[&str]| {
        Ran::of(Command::new("cmake").args(arguments).current_dir(fixture.path("")).env("PATH", &*PATH))
            .gave(0, "")
    };
    let flags = "-DCMAKE_C_FLAGS=-ffast-math -fno-finite-math-only -DGGML_MAX_NAME=128";
    cmake(&["-S", "my project/ggml", "-B", "out", "-G", "Ninja", flags, "-DGGML_VULKAN:BOOL=OFF"]);
    fixture.run(&["plan", "--source", "out"]).gave(2, "has no ggml-base library; build it first");
    cmake(&["--build", "out"]);
    assert_eq!(planned(&fixture, "out"), "cpu: cpu-relaxed");
    fixture.run(&["plan", "--source", "out"]).gave(0, "the project's own -DGGML_MAX_NAME=128: cpu");

    let after_a_change_to = |name: &str| {
        let path = format!("my project/ggml/{name}");
        fixture.write(&path, "");
        let file = fs::File::options().write(true).open(fixture.path(&path)).unwrap();
        file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
        fixture.run(&["build", "--source", "out"]).gave(2, "ggml 0.9.4 from the static build in")
    };
    assert!(!after_a_change_to("src/ggml-metal/kernel.c").stderr.contains("older"));
    after_a_change_to("src/vec.h").gave(2, "src/vec.h; build it again to test that change");
}

#[test]
fn a_release_without_headers_or_a_version_says_what_to_pass() {
    let fixture = Fixture::new();
    add_libraries(&fixture, "release", &["libggml.so", "libggml-base.so", "libggml-cpu.so"]);
    let mut build = fixture.command(&["build", "--source", "release"]);
    Ran::of(&mut build).gave(2, "Set GGML_HARNESS_HEADERS to the source that it was built from");
    Ran::of(build.env("GGML_HARNESS_HEADERS", "my project")).gave(2, "with the headers of");
}

/// The real pinned ggml, from the tests' shared cache.
#[cfg(unix)]
#[test]
fn a_release_is_judged_where_it_is_and_a_new_library_is_picked_up() {
    let fixture = Fixture::new();
    let run = |arguments: &[&str]| Ran::of(fixture.command(arguments).env("GGML_HARNESS_CACHE", CACHE));
    let built = run(&["build", "--no-worker", "--source", "pinned", "--variant", "cpu"]).gave(0, "");
    for library in fs::read_dir(built.dir().join("lib")).unwrap().map(|file| file.unwrap().path()) {
        let name = Path::new("release").join(library.file_name().unwrap());
        fixture.write(name.to_str().unwrap(), fs::read(library).unwrap());
    }
    let files = || fs::read_dir(fixture.path("release")).unwrap().count();
    let before = files();

    // The worker cannot split a graph without the source, and that is no loss of the build's.
    let conform = ["conform", "--source", "release", "-o", "SCALE,GRAPH", "--cases", "0"];
    run(&conform).gave(0, "ggml 0.26.0 from the build in").gave(0, "with the headers of the crate");
    run(&[&conform[..], &["--base", "pinned"]].concat()).gave(0, "passed on 1 of 1 variant");
    let replay = ["replay", "SCALE(type=f32)", "--source", "release", "--emit-c", "case.c"];
    run(&replay).gave(0, "Wrote case.c");
    assert_eq!(files(), before);

    fs::rename(fixture.path("release/libggml-cpu.so"), fixture.path("release/libggml-cpu-x64.so")).unwrap();
    run(&replay).gave(0, "pass: SCALE");
    fixture.write("release/libggml-cpu-x64.so", "damaged");
    run(&[&conform[..], &["--variant", "cpu"]].concat()).gave(4, "ggml finds no cpu device");
}
