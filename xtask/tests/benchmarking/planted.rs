use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ggml_harness_backends::source;
use serde_json::Value;

use crate::common::context;
use crate::{git, harness};

const SWIGLU: &str = "void ggml_vec_swiglu_f32(const int n, float * y, const float * x, const float * g) {";

/// A project that vendors ggml. Its commits are tagged `c0` to `c7`: 2 makes SWIGLU several times
/// slower, 3 and 4 do not build, and 6 makes SWIGLU wrong.
static PROJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let pinned = source::pinned(&context()).unwrap().root;
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted project");
    if project.exists() {
        fs::remove_dir_all(&project).unwrap();
    }
    for file in
        walkdir::WalkDir::new(&pinned).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file())
    {
        let copy = project.join("ggml").join(file.path().strip_prefix(&pinned).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file.path(), copy).unwrap();
    }
    git(&project, &["init", "--quiet"]);
    let file = project.join("ggml/src/ggml-cpu/vec.cpp");
    let original = fs::read_to_string(&file).unwrap();
    for number in 0..8 {
        let fault = match number {
            0 | 1 => "",
            3 | 4 => "\n#include \"missing.h\"\n",
            2 | 5 => "for (volatile int spin = 0; spin < 16 * n; spin = spin + 1) {}",
            _ => "if (n > 0) return;",
        };
        fs::write(&file, original.replace(SWIGLU, &format!("{SWIGLU}{fault}"))).unwrap();
        git(&project, &["add", "."]);
        git(
            &project,
            &["commit", "--quiet", "--allow-empty", "--message", &format!("::error::change {number}")],
        );
        git(&project, &["tag", &format!("c{number}")]);
    }
    project
});

/// What `bench` prints, and each benchmark's verdict. Unaligned, it shares the build of `ci`.
fn bench([base, source]: [&str; 2], ops: &str, status: i32) -> (String, Vec<String>) {
    let out = tempfile::tempdir().unwrap();
    let folder = out.path().to_str().unwrap();
    let printed = harness(
        &PROJECT,
        &["bench", "--base", base, "--source", source, "-o", ops, "--out", folder, "--unaligned"],
        status,
    );
    let record: Value = serde_json::from_slice(&fs::read(out.path().join("bench.json")).unwrap()).unwrap();
    let benchmarks = record["variants"][0]["benchmarks"].as_array().unwrap().iter();
    (printed, benchmarks.map(|it| it["verdict"].as_str().unwrap_or("none").to_owned()).collect())
}

#[test]
#[ignore = "its verdict depends on the clock, so the nightly workflow runs it"]
fn a_slowdown_fails_the_run_and_its_repair_does_not() {
    let (printed, verdicts) = bench(["pinned", ".@c2"], "swiglu", 1);
    assert!(verdicts == ["slower"] && printed.contains("bench -o 'SWIGLU("), "{printed}");
    assert_eq!(bench([".@c2", ".@c0"], "swiglu,GRAPH(model=llama,tokens=8)", 0).1[0], "faster");
}

#[test]
fn a_fast_wrong_kernel_is_no_win_and_no_base() {
    let (printed, verdicts) = bench(["pinned", "."], "swiglu", 1);
    assert!(verdicts == ["wrong"] && printed.contains("replay 'SWIGLU("), "{printed}");
    assert!(bench([".", ".@c0"], "swiglu", 4).0.contains("wrong on the base"));
}

#[test]
fn bisect_finds_the_wrong_result_past_a_broken_build_and_leaves_the_checkout_alone() {
    let printed = harness(&PROJECT, &["bisect", "SWIGLU(ne=[8,1,1,1])", "--good", "c0"], 0);
    let line_of = |start: &str| {
        printed.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{printed}"))
    };
    assert!(
        line_of("skip: ").contains("build failed") && line_of("The first bad").ends_with("change 6"),
        "{printed}"
    );
    assert!(!printed.lines().any(|line| line.trim_start().starts_with("::")));
    assert_eq!(git(&PROJECT, &["status", "--porcelain", "--ignored"]), "");
    assert_eq!(git(&PROJECT, &["worktree", "list"]).lines().count(), 1);
}

#[test]
#[ignore = "its verdict depends on the clock, so the nightly workflow runs it"]
fn bisect_finds_the_slowdown() {
    let printed = harness(
        &PROJECT,
        &["bisect", "--slowdown", "swiglu", "--good", "c0", "--bad", "c2", "--unaligned"],
        0,
    );
    let is_answer = |line: &str| line.starts_with("The first bad") && line.ends_with("change 2");
    assert!(printed.lines().any(is_answer) && printed.contains("against its parent: slower"), "{printed}");
}

#[test]
fn plans_and_mistakes_are_named_and_blame_no_commit() {
    for (arguments, status, message) in [
        (
            &["bisect", "SWIGLU()", "--good", "c0", "--bad", "c1"][..],
            4,
            "`pass` at --good and `pass` at --bad",
        ),
        (&["bisect", "SWIGLU()", "--good", "c7", "--bad", "c0"], 2, "must be an ancestor"),
        (&["bisect", "SWIGLU()", "--good", "c9"], 2, "`c9` is not a commit"),
        (&["bisect", "--slowdown", "MUL_MAT", "--good", "c0"], 2, "takes one benchmark"),
        (&["bench", "--base", "pinned", "--dry-run"], 0, "variants: cpu -falign-functions=64\n"),
        (&["bench", "--base", "pinned", "-o", "SOFTMAXX"], 2, "did you mean"),
        (&["bench", "--base", "pinned", "-p", "type=none"], 4, "no benchmark is selected"),
        (&["bench", "--base", "pinned", "--variant", "cpu-finite-math"], 2, "is never run"),
    ] {
        assert!(harness(&PROJECT, arguments, status).contains(message), "{message}");
    }
}
