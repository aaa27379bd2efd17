//! `--changed`: which variants a difference between two trees can affect.

use ggml_harness_backends::source::{Change, Origin};
use ggml_harness_matrices::Matrix;

use crate::fixture::{Fixture, Ran};

const FILES: [(&str, &str); 8] = [
    ("src/quants.c", "#include \"ggml-cpu/impl.h\"\n// as in ggml-vulkan/a.comp\n"),
    ("src/ggml-cpu/impl.h", ""),
    ("src/ggml-cpu/ops.cpp", ""),
    ("src/ggml-cpu/arch/s390/quants.c", ""),
    ("src/ggml-cuda/add.cu", ""),
    ("src/ggml-hip/CMakeLists.txt", "file(GLOB sources \"../ggml-cuda/*.cu\")"),
    ("src/ggml-vulkan/a.comp", ""),
    ("src/ggml-cann/a.cpp", ""),
];

/// Two trees, `old` and `new`, that differ in these files.
fn changing(files: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    for tree in ["old", "new"] {
        fixture.add_tree(tree);
        FILES.iter().for_each(|(name, text)| fixture.write(&format!("{tree}/{name}"), text));
    }
    files.iter().for_each(|name| fixture.write(&format!("new/{name}"), "changed"));
    fixture
}

fn plan(fixture: &Fixture, more: &str) -> Ran {
    fixture.run_in("", format!("ci --source new --base old --changed --dry-run {more}").trim_end())
}

#[test]
fn a_file_affects_the_variants_that_are_built_from_it() {
    let all = "cpu-x64 cpu-s390x rpc cuda hip vulkan blas";
    for (file, expected) in [
        ("src/base.c", all),
        ("include/new.h", all),
        ("src/ggml-cpu/impl.h", all),
        ("src/ggml-cpu/ops.cpp", "cpu-x64 cpu-s390x rpc"),
        ("src/ggml-cpu/arch/s390/quants.c", "cpu-s390x"),
        ("src/ggml-cuda/add.cu", "cuda hip"),
        ("src/ggml-hip/CMakeLists.txt", "hip"),
        ("src/ggml-vulkan/a.comp", "vulkan"),
        ("src/ggml-blas/new.cpp", "blas"),
        ("src/README.md", ""),
    ] {
        let (fixture, matrix) = (changing(&[file]), Matrix::built_in());
        let [old, new] = ["old", "new"]
            .map(|it| Origin::Folder(fixture.path(it)).open(&crate::common::context()).unwrap());
        let change = Change::between(&old, &new);
        let is_affected = |name: &&str| !change.effect(matrix.variant(name).unwrap()).files.is_empty();
        assert_eq!(all.split(' ').filter(is_affected).collect::<Vec<_>>().join(" "), expected, "{file}");
    }
}

#[test]
fn the_plan_says_what_it_takes_adds_and_leaves_out() {
    plan(&changing(&["src/ggml-cpu/ops.cpp"]), "")
        .gave(0, "taken: cpu, since it is built from src/ggml-cpu/ops.cpp");
    plan(&changing(&["src/ggml-rpc/a.cpp"]), "")
        .gave(0, "left out: cpu, since it is built from no changed file")
        .gave(0, "added: rpc, since it is built from src/ggml-rpc/a.cpp");
    plan(&changing(&[]), "").gave(0, "nothing was run");
}

#[test]
fn a_change_that_nothing_here_can_test_is_not_green() {
    let fixture = changing(&["src/ggml-cann/a.cpp"]);
    plan(&fixture, "").gave(4, "not tested: src/ggml-cann/a.cpp");
    plan(&fixture, "--variant cpu").gave(0, "not tested: src/ggml-cann/a.cpp");
}
