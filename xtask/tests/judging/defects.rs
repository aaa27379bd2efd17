use crate::run::{run, run_with};

/// The generators alone must find it, and its smallest case must fail in the same way when replayed.
#[track_caller]
fn is_found(filter: &str, verdict: &str, keys: &[&str]) {
    let found = run(&format!("conform --no-expectations {filter}")).gave(1, "new finding");
    let is_it = |case: &str| keys.iter().all(|key| case.contains(key));
    let findings = found.findings();
    let finding = findings.iter().find(|f| f["verdict"] == verdict && is_it(f["case"].as_str().unwrap()));
    let finding = finding.unwrap_or_else(|| panic!("{}", found.text));
    assert_eq!(finding["known"], false);
    let shown = finding["mismatch"]["got"].as_str().or(finding["message"].as_str()).unwrap();
    run(&format!("replay {}", finding["case"].as_str().unwrap())).gave(1, shown);
}

#[test]
fn finds_clamp_of_a_view() {
    is_found("-o CLAMP", "wrong", &["CLAMP(type=f32,ne=[1,1,1,2]", "layout_a=gap001"]);
}

#[test]
fn finds_the_f16_sum_of_attention() {
    is_found("-o FLASH_ATTN_EXT -p type_k=f16,type_v=f16", "wrong", &["dv=1,", "prec=f32", "sinks=0"]);
}

#[test]
fn finds_the_overflow_of_gelu_quick() {
    is_found("-o GELU_QUICK", "wrong", &["GELU_QUICK(type=f32,ne=[1,1,1,1]"]);
}

#[test]
fn finds_that_scale_aborts_on_f16() {
    is_found("-o SCALE", "abort", &["SCALE(type=f16,ne=[1,1,1,1]"]);
}

#[test]
fn finds_the_cancellation_in_expm1() {
    is_found("-o EXPM1", "wrong", &["EXPM1(type=f32,ne=[1,1,1,"]);
}

#[test]
fn known_defects_are_listed_and_do_not_fail_the_run() {
    let known = run("conform -o CLAMP,SCALE").gave(0, "known").findings();
    let covers = |op: &str, id: &str| known.iter().any(|f| f["op"] == op && f["expectation"] == id);
    assert!(covers("CLAMP", "clamp-ignores-outer-strides") && covers("SCALE", "baseline"), "{known:?}");
}

#[test]
fn an_overrun_of_scratch_memory_is_blamed_on_its_own_case() {
    let (large, overruns) =
        ("SOFT_MAX(ne=[9000,4,1,1],threads=4)", "SET_ROWS(type_src=f16,ne=[256,2,1,1],threads=2)");
    run(&format!("replay {large} {overruns} ABS()"))
        .gave(1, "end of its scratch memory")
        .gave(1, "pass: ABS");
}

#[test]
fn an_expectation_whose_witness_passes_fails_the_run() {
    let file = "format: 1\nbackend: cpu\ndefects:\n- {id: mine, versions: '*', when: [type = f32], verdicts: [wrong], reason: r, witness: ABS()}";
    run_with("conform -o ABS --expectations e.yaml", &[("e.yaml", file)])
        .gave(1, "the witness of `mine` passes");
}

#[test]
fn a_cell_that_gets_worse_than_its_baseline_is_a_finding() {
    let header = "# ggml-harness baseline, format 1. `conform --update-baseline` writes it.";
    let baseline = format!("{header}\nSCALE(type=f16) works\nCPY(type=f32,type_dst=iq1_s) works\n");
    let line = "conform -o SCALE,CPY -p type=f16,ne|iq1_s --cases 0 --baseline .";
    let findings = run_with(line, &[("cpu-0.26.0.txt", &baseline)]).gave(1, "new finding").findings();
    for (op, verdict) in [("SCALE", "abort"), ("CPY", "dropped")] {
        assert!(findings.iter().any(|f| f["op"] == op && f["verdict"] == verdict && f["known"] == false));
    }
}

#[test]
fn the_definitions_cover_every_op_and_type_of_the_tree() {
    let variant = &run("conform -o ABS --cases 0").gave(0, "Passed").record()["variants"][0];
    let nothing = serde_json::json!([]);
    assert_eq!((&variant["uncovered_ops"], &variant["uncovered_types"]), (&nothing, &nothing));
}
