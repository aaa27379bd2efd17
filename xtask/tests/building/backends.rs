use std::fs;

use serde_json::Value;

use crate::fixture::{Fixture, Ran};

#[test]
fn each_backend_has_its_options() {
    let fixture = Fixture::new();
    let matrix = "format: 1
variants:
  my-cuda: {inherits: cuda-no-vmm, targets: [86, 120a-real]}
  my-hip: {inherits: hip-vmm, targets: ['gfx90a:xnack-', gfx1030]}";
    fixture.write("m.yaml", matrix);
    let names = ["my-cuda", "my-hip", "sycl-f16", "vulkan", "metal", "opencl", "rpc"];
    let plans = names.map(|name| {
        let ran = fixture.run(&["plan", "--json", "--matrix", "m.yaml", "--variant", name]).gave(0, name);
        let plan: Value = serde_json::from_str(&ran.stdout).unwrap();
        let options = plan["variants"][0]["options"].as_object().unwrap().iter();
        let options: Vec<_> =
            options.map(|(name, value)| format!("{name}={}", value.as_str().unwrap())).collect();
        format!("{name}: {}", options.join(" "))
    });
    insta::assert_snapshot!(plans.join("\n"));
}

/// Hides the GPUs of a machine that has some.
fn without_gpus(fixture: &Fixture, arguments: &[&str]) -> Ran {
    let mut command = fixture.command(arguments);
    for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "OCL_ICD_VENDORS"] {
        command.env(variable, fixture.path("none.json"));
    }
    Ran::of(command.env("CUDA_VISIBLE_DEVICES", "-1"))
}

#[test]
fn a_variant_with_no_device_gives_status_4_before_any_download() {
    let fixture = Fixture::new();
    without_gpus(&fixture, &["conform", "--variant", "cuda"]).gave(4, "no NVIDIA GPU");
    without_gpus(&fixture, &["ci", "--variant", "vulkan"]).gave(4, "`vulkan-lavapipe` runs without one");
    without_gpus(&fixture, &["conform", "--variant", "cuda*"]).gave(4, "cannot run `cuda-no-vmm`");
    if !cfg!(target_os = "macos") {
        fixture.run(&["build", "--variant", "metal"]).gave(4, "it needs macOS");
    }
    assert!(!fixture.path("the cache").exists());
}

#[test]
fn a_question_mark_or_a_star_lets_a_variant_be_skipped() {
    let arguments =
        ["conform", "--dry-run", "--variant", "cpu", "--variant", "cuda?", "--variant", "vulkan-no*"];
    without_gpus(&Fixture::new(), &arguments).gave(0, "skip: no NVIDIA GPU").gave(0, "vulkan-no-fusion");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_missing_toolchain_comes_with_the_command_that_installs_it() {
    let fixture = Fixture::new();
    let bare = |command: &str, variant: &str| {
        let mut command = fixture.command(&[command, "--source", "my project", "--variant", variant]);
        Ran::of(command.env("PATH", fixture.path("")).env_remove("VULKAN_SDK"))
    };
    bare("build", "cpu-aarch64").gave(3, "sudo apt-get install g++-aarch64-linux-gnu");
    bare("conform", "cpu-aarch64").gave(4, "sudo apt-get install qemu-user");
    bare("conform", "cpu-windows").gave(4, "sudo apt-get install wine");
    bare("build", "vulkan").gave(3, "set VULKAN_SDK").gave(3, "micromamba");
}

#[cfg(unix)]
#[test]
fn the_users_toolkit_is_found_and_held_against_the_targets() {
    use std::os::unix::fs::PermissionsExt;

    let fixture = Fixture::new();
    fixture.write("my cuda/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'\n");
    fs::set_permissions(fixture.path("my cuda/bin/nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
    fixture.write("m.yaml", "{format: 1, variants: {v: {inherits: cuda, targets: [86, 120a-real]}}}");
    let run = |mut command: std::process::Command| Ran::of(command.env("CUDA_PATH", fixture.path("my cuda")));
    run(fixture.command(&["doctor"])).gave(0, "the CUDA toolkit 12.4.131 at");
    run(fixture.build_command("my project", "v")).gave(3, "120a-real needs CUDA 12.8");
}

#[cfg(target_os = "linux")]
#[test]
fn a_rocm_with_a_numbered_clang_is_built_with_that_one() {
    use std::os::unix::fs::PermissionsExt;

    let fixture = Fixture::new();
    let bin = fixture.path("rocm/bin");
    let hipconfig = format!(
        "case $1 in --version) echo 6.4.1;; --hipclangpath) echo '{}';; *) echo clang version 17.0.6;; esac",
        bin.display()
    );
    for (name, script) in [("hipconfig", &*hipconfig), ("clang++", ""), ("clang++-17", "")] {
        fixture.write(&format!("rocm/bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let lists = fs::read_to_string(fixture.path("my project/ggml/CMakeLists.txt")).unwrap();
    fixture.write(
        "my project/ggml/CMakeLists.txt",
        format!("message(FATAL_ERROR ${{CMAKE_HIP_COMPILER}})\n{lists}"),
    );
    let mut command = fixture.build_command("my project", "hip");
    Ran::of(command.env("ROCM_PATH", fixture.path("rocm"))).gave(3, "bin/clang++-17");
}

#[test]
fn an_edit_changes_a_copy_and_is_named_in_the_record() {
    let fixture = Fixture::new();
    let matrix = "format: 1
variants:
  edited:
    inherits: cpu
    edits:
      - {file: src/cpu.c, find: \"\\\"vec.h\\\"\\nconst char *words(void) { return\", reason: it is a test,
         replace: \"\\\"vec.h\\\"\\nconst char *words(void) { return \\\"edited-kernel\\\"\"}
  wherever:
    inherits: cpu
    edits:
      - {file: 'src/*', find: 'words(void) { return', replace: 'words(void) { return \"by-star\"', reason: r}
      - {file: 'src/gone/*', find: a, replace: b, reason: r}
  stale: {inherits: cpu, edits: [{file: src/cpu.c, find: gone, replace: '', reason: r}]}
  lost: {inherits: cpu, edits: [{file: src/cpu.cpp, find: a, replace: b, reason: r}]}";
    fixture.write("m.yaml", matrix);
    fixture.edit("src/cpu.c", "\n", "\r\n");
    let mut command = fixture.build_command("my project", "edited");
    assert!(Ran::of(command.args(["--out", "report"])).compiled().plugin_has("edited-kernel"));
    assert!(!fixture.build("cpu").compiled().plugin_has("edited-kernel"));
    assert!(!fs::read_to_string(fixture.path("my project/ggml/src/cpu.c")).unwrap().contains("edited"));

    let record: Value = serde_json::from_slice(&fs::read(fixture.path("report/run.json")).unwrap()).unwrap();
    assert_eq!(record["variants"][0]["state"], "built");
    assert_eq!(record["variants"][0]["notes"][0], "src/cpu.c is edited, because it is a test");
    fixture
        .run(&["report", "--annotate", "report"])
        .gave(4, "::error title=did not run::no case was executed");

    assert!(fixture.build("wherever").compiled().plugin_has("by-star"));
    fixture.build("stale").gave(2, "which does not hold `gone`");
    fixture.build("lost").gave(2, "did you mean `src/cpu.c`?");
}

#[test]
fn the_manual_and_the_build_checks_name_real_variants() {
    let matrix = concat!(env!("CARGO_MANIFEST_DIR"), "/../matrices/build-checks.yaml");
    let matrix = ggml_harness_matrices::Matrix::load(matrix.as_ref()).unwrap();
    let manual = include_str!("../../../docs/backends.md");
    let rows =
        manual.split("## How far each variant has been taken").nth(1).unwrap().split("\n## ").next().unwrap();
    let cells = rows.lines().filter_map(|row| row.strip_prefix("| `")?.split('|').next());
    let listed: Vec<_> =
        cells.flat_map(|cell| cell.split('`').step_by(2)).filter(|name| !name.trim().is_empty()).collect();
    for pattern in &listed {
        assert!(matrix.matching(pattern).next().is_some(), "the manual lists `{pattern}`");
    }
    for variant in matrix.variants() {
        let is_listed =
            listed.iter().any(|pattern| matrix.matching(pattern).any(|name| name == variant.name));
        assert!(is_listed, "the manual does not say how far `{}` has been taken", variant.name);
    }
}

#[test]
fn a_declared_backend_needs_only_yaml() {
    let fixture = Fixture::new();
    let npu = "option(GGML_NPU \"\" OFF)\nif(GGML_NPU)\nadd_library(ggml-npu MODULE src/base.c)\nendif()\nadd_library(ggml-base";
    fixture.edit("CMakeLists.txt", "add_library(ggml-base", npu);
    let variant = "backend: {name: npu, switch: GGML_NPU, registry: NPU}, precision: cuda";
    fixture.write("m.yaml", format!("format: 1\nvariants: {{npu: {{{variant}}}, far: {{inherits: npu, requires: {{npu-sdk.h: npu-dev}}}}}}"));
    fixture.build("npu").compiled().gave(0, "npu: built for npu");
    fixture.build("far").gave(3, "npu-sdk.h was not found; run `sudo apt-get install npu-dev`");
}
