//! The shapes of real models.

use crate::run::{run, run_with};

#[test]
fn replays_a_prompt_an_output_head_and_a_layer_of_experts_at_their_real_sizes() {
    for case in [
        "MUL_MAT(type_a=q4_K,k=4096,m=4096,n=512)",
        "MUL_MAT(type_a=q6_K,k=4096,m=128256,n=1)",
        "MUL_MAT_ID(type_a=q4_K,k=2048,m=768,n=8,experts=128,used=8)",
    ] {
        run(&format!("replay {case}")).gave(0, "pass: ");
    }
}

#[test]
fn a_model_of_the_project_is_in_the_run() {
    let models = "format: 1\nmodels:\n  Mine:\n    cases: ['SQR(ne=[{width},{tokens},1,1])']\n    values: {width: 777}\n";
    let files = [("ggml-harness.yaml", "format: 1\nmodels: mine.yaml\n"), ("mine.yaml", models)];
    let ran = run_with("conform -o SQR --cases 1 --list-cases cases.tsv", &files).gave(0, "Passed");
    assert!(ran.file("cases.tsv").contains("pass\tSQR(type=f32,ne=[777,512,1,1]"));
}

#[test]
fn a_known_defect_that_a_model_meets_says_so() {
    let findings =
        run("conform -o FLASH_ATTN_EXT -p keys=256,queries=1, --cases 1").gave(0, "Passed").findings();
    let defect = findings.iter().find(|it| it["expectation"] == "attention-ignores-f32-hint").unwrap();
    assert!(defect["reach"]["fails"].is_string(), "{defect}");
}
