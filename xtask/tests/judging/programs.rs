//! What `--emit-c` writes, compiled against nothing but ggml.

use std::path::Path;
use std::process::Command;

use crate::run::run;

/// The program's status, and what it printed.
fn outcome(case: &str) -> (Option<i32>, String) {
    let built = run("build").gave(0, ") in ").text;
    let ggml = Path::new(built.lines().find_map(|line| line.split_once(") in ")).unwrap().1);
    let emitted = run(&format!("replay {case} --emit-c case.c"));
    let (folder, lib) = (emitted.folder.path(), ggml.join("lib"));

    let mut compile = Command::new("cc");
    compile.current_dir(folder).args(["-Wall", "-Werror", "case.c", "-I"]).arg(ggml.join("include"));
    compile
        .arg("-L")
        .arg(&lib)
        .args(["-lggml", "-lggml-base", "-lm", "-Xlinker", "-rpath", "-Xlinker"])
        .arg(&lib);
    assert!(compile.status().unwrap().success(), "{}", emitted.text);
    // ggml looks for plug-ins in the current folder.
    let output =
        Command::new(folder.join("a.out")).current_dir(&lib).env("GGML_NO_BACKTRACE", "1").output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn gives(case: &str, status: Option<i32>, text: &str) {
    let (got, printed) = outcome(case);
    assert!(got == status && printed.contains(text), "{got:?}\n{printed}");
}

#[test]
fn shows_a_wrong_value_an_overwritten_gap_and_an_abort() {
    gives("GELU_QUICK(data=wide)", Some(1), "element 0: got inf, wanted 4587");
    gives("CLAMP(ne=[1,1,1,2],inplace=1,layout_a=gap001)", Some(1), "`a` was overwritten");
    gives("SCALE(type=f16)", None, "fatal error");
}

#[test]
fn passes_where_ggml_is_right() {
    gives("CPY(type_dst=q4_K,ne=[256,2,1,1],layout_a=gap100+off1)", Some(0), "right");
    gives("ROPE(mode=mrope,n_dims=8,sections=[2,1,1,0],n_offs=2,alias=a,threads=2)", Some(0), "right");
    gives("MUL_MAT(type_a=q4_0,m=8,n=3,acc=f32)", Some(0), "right");
    gives("MUL_MAT_ID(type_a=q4_0,m=40,n=9,experts=20,used=2,period=3)", Some(0), "right");
    gives("ggml_quantize_chunk(type=q4_K,ne=[256,2],before=1)", Some(0), "right");
}
