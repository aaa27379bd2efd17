//! Which lines of ggml a run executes. These tests share one build with line tables.

use std::path::Path;

use crate::run::run;

/// The count of the first line that holds `text` after `function`, in the CPU's ops.cpp.
fn count(lcov: &str, function: &str, text: &str) -> String {
    let record = lcov.split("SF:").find(|it| it.lines().next().is_some_and(|it| it.ends_with("cpu/ops.cpp")));
    let record = record.unwrap();
    let source = std::fs::read_to_string(record.lines().next().unwrap()).unwrap();
    let mut rest = source.lines().zip(1..).skip_while(|(line, _)| !line.contains(function));
    let (_, number) = rest.find(|(line, _)| line.contains(text)).unwrap();
    record.lines().find_map(|it| it.strip_prefix(&format!("DA:{number},"))).unwrap().to_owned()
}

#[test]
fn coverage_has_the_kernel_that_ran_and_no_other() {
    let lcov = run("conform -o SCALE --coverage c.info").gave(0, "Coverage: c.info").file("c.info");
    assert_eq!(count(&lcov, "void ggml_compute_forward_scale_f32(", "ggml_vec_scale_f32("), "1");
    assert_eq!(count(&lcov, "void ggml_compute_forward_acc_f32(", "ggml_vec_add_f32("), "0");
}

#[test]
fn an_edit_that_no_case_reaches_is_named() {
    let lcov = run("conform -o ABS --coverage c.info").gave(0, "Passed").file("c.info");
    let header = lcov.lines().find(|it| it.ends_with("/src/ggml-backend.cpp")).unwrap();
    let (root, folder) = (Path::new(&header[3..]).ancestors().nth(2).unwrap(), tempfile::tempdir().unwrap());
    let copy = folder.path().join("ggml");
    assert!(std::process::Command::new("cp").arg("-RL").args([root, &copy]).status().unwrap().success());
    let file = copy.join("src/ggml-cpu/ggml-cpu.cpp");
    let text = std::fs::read_to_string(&file).unwrap();
    let edited = text
        .replace("ctx->use_ref = use_ref;", "ctx->use_ref = !use_ref;")
        .replace("ctx->n_threads = n_threads;", "ctx->n_threads = n_threads + 0;");
    std::fs::remove_file(&file).unwrap();
    std::fs::write(&file, edited).unwrap();
    run(&format!("conform -o ABS --source {} --base pinned", copy.display()))
        .gave(0, "1 executed, 1 not executed")
        .gave(0, "in ggml_backend_cpu_set_use_ref: no case executed it");
}

#[test]
fn the_search_reaches_lines_that_the_default_run_misses_and_its_cases_run_again() {
    let found = run("explore ggml.c -o COS --cases 500").gave(0, "in ggml_").gave(0, "new instance ggml_");
    assert!(found.file("explored-cases.txt").contains("gradient_of=a"));
    let saved = found.folder.path().join("explored-cases.txt");
    run(&format!("conform --test-file {}", saved.display())).gave(0, "Passed");
    run("explore no-such.c").gave(2, "this ggml has no file no-such.c");
}
