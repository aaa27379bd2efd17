//! `package`, on a tiny stand-in for ggml that has its libraries, levels and plug-ins.

use std::process::Command;

use serde_json::json;

use crate::common::PATH;
use crate::user::{User, expect};

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.19)
project(ggml C CXX)
set(GGML_VERSION_MAJOR 0)
set(GGML_VERSION_MINOR 9)
set(GGML_VERSION_PATCH 4)
option(GGML_BACKEND_DL "" OFF)
add_library(ggml-base src/base.c)
add_library(ggml src/base.c)
target_link_libraries(ggml PUBLIC ggml-base)
set_target_properties(ggml ggml-base PROPERTIES VERSION 0.9.4 SOVERSION 0)
function(backend name)
    add_library(${name} MODULE src/backend.c)
    target_compile_options(${name} PRIVATE -O1 ${ARGN})
    target_link_libraries(${name} PRIVATE ggml-base)
    add_dependencies(ggml ${name})
    set(GGML_AVAILABLE_BACKENDS "${GGML_AVAILABLE_BACKENDS};${name}" CACHE INTERNAL "")
endfunction()
if(GGML_CPU_ALL_VARIANTS)
    backend(ggml-cpu-x64)
    backend(ggml-cpu-haswell -mavx2)
    backend(ggml-cpu-future -mnot-invented-yet)
endif()
if(GGML_RPC)
    backend(ggml-rpc)
endif()
"#;

const PROJECT: &str = "cmake_minimum_required(VERSION 3.19)
project(tool C CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/elsewhere)
add_subdirectory(${CMAKE_SOURCE_DIR}/ggml)
add_executable(tool main.c)
add_executable(broken-and-unwanted ggml/src/base.c)
target_link_libraries(tool ggml)
";

const CPU: &str = "ggml-v0.9.4-bin-linux-cpu-x64.tar.gz";

fn with_tree() -> User {
    let user = User::new();
    for (name, text) in [
        ("CMakeLists.txt", PROJECT),
        ("LICENSE", "The project's terms"),
        ("main.c", "#include <stdio.h>\nconst char *place(void);\nint main(void) { puts(place()); }"),
        ("ggml/CMakeLists.txt", LISTS),
        ("ggml/LICENSE", "ggml's terms"),
        ("ggml/include/ggml.h", ""),
        ("ggml/src/base.c", "const char *place(void) { return __FILE__; }"),
        ("ggml/src/backend.c", "float ggml_backend_init(float x) { return x * x; }"),
    ] {
        user.write(&format!("project/{name}"), text);
    }
    user
}

/// The stand-in has none of ggml's functions, so nothing can be run on it.
fn package(user: &User, matrix: &str, arguments: &[&str]) -> Command {
    user.write("m.yaml", format!("format: 1\n{matrix}"));
    let mut command = user.command(&["package", "--source", "project", "--matrix", "m.yaml", "--no-execute"]);
    command.args(arguments).env("GGML_HARNESS_CACHE", user.path("cache")).env("PATH", &*PATH);
    command
}

#[test]
fn the_cpu_is_built_once_with_each_supported_level_and_gives_the_same_bytes_anywhere() {
    let [first, second] = [with_tree(), with_tree()];
    let printed = expect(
        &mut package(&first, "", &["--variant=cpu", "--variant=rpc", "--out=out"]),
        0,
        &["levels haswell, x64"],
    );
    assert_eq!(printed.matches("\ncpu: built").count(), 1, "{printed}");
    insta::assert_snapshot!(
        first
            .run("tar", &["tvf", "out/ggml-v0.9.4-bin-linux-rpc-x64.tar.gz", "--utc"])
            .lines()
            .map(|line| {
                let words: Vec<_> = line.split_whitespace().collect();
                [&words[..2], &words[3..]].concat().join(" ") + "\n"
            })
            .collect::<String>()
    );
    let manifest = first.json("out/manifest.json");
    assert_eq!(manifest["archives"][0]["builds"][0]["unsupported_levels"], json!(["future"]));
    first.run("tar", &["xf", "out/ggml-v0.9.4-bin-linux-rpc-x64.tar.gz"]);
    let builds = &manifest["archives"][1]["builds"];
    assert_eq!(
        first.json("ggml-v0.9.4/ggml-archive.json")["compilers"],
        json!({ "cpu": builds[0]["toolchain"], "rpc": builds[1]["toolchain"] })
    );
    first.run("sh", &["-c", "cd out && sha256sum --check --strict SHA256SUMS"]);
    let bill = first.json(&format!("out/{CPU}.cdx.json"));
    assert_eq!(bill["metadata"]["component"]["hashes"][0]["content"], manifest["archives"][0]["sha256"]);

    // As two legs, into one folder.
    expect(&mut package(&second, "", &["--out=out"]), 0, &[]);
    let printed =
        expect(&mut package(&second, "", &["--variant=rpc", "--cpu-from=out", "--out=out"]), 0, &[]);
    assert!(!printed.contains("cpu: built"), "{printed}");
    assert_eq!(first.path("out").read_dir().unwrap().count(), 6);
    for name in first
        .path("out")
        .read_dir()
        .unwrap()
        .map(|file| format!("out/{}", file.unwrap().file_name().display()))
    {
        assert!(first.read(&name) == second.read(&name), "{name} differs");
    }

    second.write("project/ggml/src/base.c", "int changed;");
    expect(
        &mut package(&second, "", &["--variant=rpc", "--cpu-from=out"]),
        2,
        &["built from different sources"],
    );
    let clash = "archives: {cpu: {options: {GGML_RPC: ON}}}";
    expect(
        &mut package(&first, clash, &["--variant=rpc"]),
        2,
        &["`rpc` builds libggml-rpc.so, which clashes with `cpu`"],
    );

    let stricter = "archives: {cpu: {floor: {glibc: 2.10, macos: 14}}}";
    first.write("last.json", manifest.to_string().replace("include/ggml.h", "include/gone.h"));
    expect(
        &mut package(&first, stricter, &["--previous=last.json", "--floor=macos=13"]),
        1,
        &["include/gone.h: was in the last release"],
    );
    assert_eq!(
        first.json("target/dist/manifest.json")["archives"][0]["floor"],
        json!({ "glibc": "2.10", "macos": "13" })
    );
    expect(&mut first.command(&["publish", "--dry-run"]), 1, &["did not pass its audit (files)"]);
}

#[test]
fn a_project_packages_its_own_targets_under_its_commit_count() {
    let user = with_tree();
    let commit = user.commit("project", "First");
    let matrix = "archives: {cpu: {project: tool, cmake-targets: [tool], levels: [x64]}}";
    expect(&mut package(&user, matrix, &["--out=."]), 0, &["levels x64\n"]);
    user.run("tar", &["xf", "tool-b1-bin-linux-cpu-x64.tar.gz"]);
    std::fs::remove_dir_all(user.path("cache")).unwrap();
    assert_eq!(user.run(user.path("tool-b1/tool"), &[]), "ggml/src/base.c\n");
    assert_eq!(user.read("tool-b1/licenses/project/LICENSE"), b"The project's terms");
    assert_eq!(user.json("manifest.json")["source"]["commit"], commit);
    assert_eq!(user.run("git", &["-C", "project", "status", "--porcelain", "--ignored"]), "");

    std::fs::remove_file(user.path("tool-b1/tool")).unwrap();
    user.audit(&["tool-b1"], 1, &["tool: is required and is missing"]);
    user.run("git", &["-C", "project", "tag", "v2.0"]);
    expect(&mut package(&user, matrix, &["--dry-run"]), 0, &["tool-v2.0-bin-linux-cpu-x64.tar.gz"]);
}

#[test]
fn what_must_not_ship_is_refused_before_any_build() {
    let user = with_tree();
    let refused = |matrix: &str, variant, text| {
        expect(&mut package(&user, matrix, &["--variant", variant]), 2, &[text])
    };
    refused("", "cpu-asan", "with a sanitizer");
    refused("", "cpu-finite-math", "with finite math");
    refused("", "cpu-finite-math-unguarded", "with finite math");
    for (setting, text) in [
        ("isa: native", "this machine's processor"),
        ("flags: [-march=native]", "this machine's processor"),
        ("options: {GGML_NATIVE: yes}", "this machine's processor"),
        ("options: {CMAKE_C_FLAGS: -g -fsanitize=thread}", "with a sanitizer"),
        ("flags: [-fno-finite-math-only, -ffast-math]", "with finite math"),
        ("edits: [{file: a, find: b, replace: c, reason: d}]", "package-edits"),
    ] {
        refused(&format!("variants: {{mine: {{inherits: cpu, {setting}}}}}"), "mine", text);
    }
    refused("archives: {cpus: {}}", "cpu", "did you mean `cpu`");
    refused("archives: {cpu: {label: ../up}}", "cpu", "must be letters and digits");
    refused("archives: {cpu: {floor: {glibc: new}}}", "cpu", "not a version");
    refused("archives: {rpc: {base: cpu-windows}}", "rpc", "for the same platform");
    expect(&mut package(&user, "", &["--tag", "a b"]), 2, &["must be letters and digits"]);
    assert!(!user.path("cache/v1/builds").exists());

    let all = ["cpu-fast-math", "cpu-windows", "cpu-aarch64", "cpu-haswell", "cuda", "hip"]
        .map(|name| format!("--variant={name}"));
    insta::assert_snapshot!(
        expect(package(&user, "", &["--dry-run"]).args(all), 0, &[]).split_once('\n').unwrap().1
    );
}

#[test]
fn a_project_is_tagged_by_its_own_history_and_line_endings_make_no_other_source() {
    let user = with_tree();
    let hash = |out: &str| {
        expect(&mut package(&user, "", &["--out", out]), 0, &[]);
        user.json(&format!("{out}/manifest.json"))["source"]["content_hash"].clone()
    };
    let before = hash("lf");
    user.write("project/ggml/CMakeLists.txt", LISTS.replace('\n', "\r\n"));
    assert_eq!(hash("crlf"), before);

    user.commit("project/ggml", "ggml");
    user.commit("project", "Add ggml as a submodule");
    user.run("git", &["-C", "project", "tag", "v5.0.0"]);
    expect(&mut package(&user, "", &["--dry-run"]), 0, &["ggml-v5.0.0-bin"]);
}

#[test]
fn the_legs_of_a_project_name_their_archives_and_may_hold_several_plug_ins() {
    let user = with_tree();
    let release =
        "{archive: {name: 'tool-{arch}-{tag}', plugins: [rpc]}, legs: {here: {platform: linux-x64}}}";
    user.write("ggml-harness.yaml", format!("format: 1\nrelease: {release}"));
    expect(&mut package(&user, "", &["--out=."]), 0, &[]);
    let files = user.run("tar", &["tf", "tool-x64-v0.9.4.tar.gz"]);
    assert!(files.contains("libggml-rpc.so") && files.contains("libggml-cpu-x64.so"), "{files}");
    expect(&mut package(&user, "", &["--leg=hare"]), 2, &["did you mean `here`"]);
    user.write("ggml-harness.yaml", format!("format: 1\nrelease: {}", release.replace("{arch}", "{cpu}")));
    expect(&mut package(&user, "", &["--dry-run"]), 2, &["`tool-{cpu}-TAG.tar.gz` must be letters"]);
}

#[test]
fn of_the_legs_that_share_a_variant_each_is_compared_with_its_own_forerunner() {
    let user = with_tree();
    let leg =
        |level| format!("{level}: {{platform: linux-x64, archive: {{label: {level}, levels: [{level}]}}}}");
    user.write(
        "ggml-harness.yaml",
        format!("format: 1\nrelease: {{legs: {{{}, {}}}}}", leg("x64"), leg("haswell")),
    );
    expect(&mut package(&user, "", &["--out=old"]), 0, &[]);
    expect(&mut package(&user, "", &["--out=new", "--previous=old/manifest.json"]), 0, &[]);
}

#[test]
fn legs_may_share_out_the_targets_of_a_variant() {
    let user = with_tree();
    let planned = |leg: &str, status, text| {
        user.write("ggml-harness.yaml", format!("format: 1\nrelease: {{legs: {{one: {leg}}}}}"));
        expect(&mut package(&user, "", &["--dry-run"]), status, &[text])
    };
    planned("{platform: linux-x64, variant: hip, targets: [gfx942]}", 0, "the hip plug-in, gfx942\n");
    planned("{platform: linux-x64, targets: [gfx942]}", 2, "`cpu` has no `targets` to replace");

    let matrix = ggml_harness_matrices::Matrix::built_in();
    let shared = ggml_harness_matrices::Release::built_in().legs.into_values().flat_map(|leg| leg.targets);
    assert_eq!(Vec::from_iter(shared), matrix.variant("hip").unwrap().targets);
}

#[test]
fn llama_cpps_file_names_each_asset_of_its_release() {
    let user = with_tree();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/llama.cpp/.");
    user.run("cp", &["-R", folder, "project"]);
    let mut command = user.command(&["package", "--dry-run", "--tag=b1"]);
    let printed = expect(command.current_dir(user.path("project")), 0, &[]);
    let name = |line: &str| {
        line.split(' ').next().unwrap().to_owned() + if line.contains("CANNOT") { " no\n" } else { "\n" }
    };
    insta::assert_snapshot!(printed.lines().skip(2).map(name).collect::<String>());
}

#[test]
fn a_level_that_the_compiler_is_known_to_spoil_is_never_packed() {
    let user = with_tree();
    // The host's compiler stands in, under the banner of one with a defect.
    user.write("old", "#!/bin/sh\n[ \"$1\" = --version ] && exec echo 'g++ 12.2.0'\nexec c++ \"$@\"\n");
    user.run("chmod", &["+x", "old"]);
    let lists = LISTS.replace("cpu-x64", "cpu-armv8.0_1").replace("cpu-haswell -mavx2", "cpu-armv8.6_1");
    user.write("project/ggml/CMakeLists.txt", lists + "set(GGML_CPU_ARM_ARCH \"\" CACHE STRING \"\")\n");
    let options = format!("{{CMAKE_C_COMPILER: cc, CMAKE_CXX_COMPILER: '{}'}}", user.path("old").display());
    let matrix = |levels| format!("archives: {{cpu-aarch64: {{levels: {levels}, options: {options}}}}}");
    let arguments = ["--variant=cpu-aarch64", "--out=."];
    expect(&mut package(&user, &matrix("['*']"), &arguments), 0, &["the level armv8.6_1 is left out"]);
    let files = user.run("tar", &["tf", "ggml-v0.9.4-bin-linux-cpu-arm64.tar.gz"]);
    assert!(files.contains("armv8.0_1") && !files.contains("armv8.6_1"), "{files}");
    expect(
        &mut package(&user, &matrix("[armv8.6_1]"), &arguments),
        2,
        &["miscompiles libggml-cpu-armv8.6_1.so"],
    );
}
