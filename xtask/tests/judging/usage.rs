use crate::run::{command, run, run_with};

#[test]
fn a_mistake_is_named_with_the_nearest_valid_name() {
    run("conform -o SOFTMAX").gave(2, "did you mean `SOFT_MAX`?");
    run("conform --sead 1").gave(2, "--seed");
    run("conform --shard 3/2").gave(2, "I from 1 to N");
    run("replay ABS(tpye=f32)").gave(2, "did you mean `type`?").gave(2, "`ggml-harness ops ABS`");
}

#[test]
fn a_filter_that_selects_nothing_is_never_green() {
    run("conform -o ABS -p type=f99").gave(4, "selects no case");
    run("conform -b CUDA0").gave(4, "selects none");
    run("replay CPY(type_dst=iq1_s)").gave(4, "declined");
}

#[test]
fn a_case_past_the_limit_is_refused_with_its_size() {
    run("replay ABS(ne=[100000,100000,1,1])")
        .gave(2, "needs about 200083200000 bytes, and the limit is this machine's");
    run("replay ABS(ne=[2,2,2,2],layout_a=gap99999.99999.9)").gave(2, "bytes with its gaps");
}

#[test]
fn replays_a_line_of_test_backend_ops() {
    let (mut replay, _folder) = command("replay", &[]);
    let line =
        "  MUL_MAT(type_a=q4_K,type_b=f32,m=16,n=2,k=256,bs=[2,3],nr=[1,1],per=[0,2,1,3],k_v=0,o=1): OK";
    let output = replay.arg(line).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.contains("pass: MUL_MAT(type_a=q4_K"), "{text}");
}

#[test]
fn a_line_of_a_log_that_cannot_run_stops_no_other_and_is_never_green() {
    let log = "  ALIBI(type=f32): FAIL\n  COS(type=f32,ne=[3,1,1,1]): OK\n  SUM(type=f32,ne=[2,1,1,1],novel=1): FAIL\n";
    let replay = run_with("replay --log ci.log", &[("ci.log", log)])
        .gave(2, "1 of 2 lines cannot run:\n  ALIBI(type=f32): no op or chain has the graph of ALIBI")
        .gave(2, "the case leaves out novel=1")
        .gave(2, "pass: SUM(type=f32,ne=[2,1,1,1]");
    assert!(!replay.text.contains("COS"));
    run_with("replay --log ci.log", &[("ci.log", "make: Error 2")]).gave(2, "no line of test-backend-ops");
}

#[test]
fn the_support_table_tells_what_runs_from_what_is_claimed() {
    let table =
        run("support -o SCALE --output csv").gave(0, r#""backend_name","op_name","op_params","test_mode""#);
    let has =
        |start: &str, end: &str| table.text.lines().any(|row| row.starts_with(start) && row.ends_with(end));
    assert!(has(r#""CPU","SCALE","type=f32"#, r#""support","1","yes","CPU""#));
    assert!(has(r#""CPU","SCALE","type=f16"#, r#""support","0","aborts","CPU""#));
}

#[test]
fn shards_of_different_sizes_do_not_merge() {
    let shards =
        ["1/2 --cases 20", "2/2 --cases 30"].map(|rest| run(&format!("conform -o ABS --shard {rest}")));
    let folders = shards.each_ref().map(|shard| shard.folder.path().join("target/report"));
    let mut report = crate::common::harness();
    let output = report.arg("report").args(folders).args(["--out", "merged"]).current_dir(&shards[0].folder);
    assert!(String::from_utf8(output.output().unwrap().stderr).unwrap().contains("number of cases"));
}

#[test]
fn the_csv_is_alone_on_stdout_and_has_only_ggmls_own_ops() {
    let (mut support, _folder) = command("support -o TOP_K,ggml_argsort_top_k,SIGMOID --output csv", &[]);
    let csv = String::from_utf8(support.output().unwrap().stdout).unwrap();
    let mut ops: Vec<_> = csv.lines().map(|row| row.split('"').nth(3)).collect();
    ops.dedup();
    assert_eq!(ops, ["op_name", "SIGMOID", "TOP_K"].map(Some));
}

#[test]
fn progress_is_on_stderr() {
    let (mut replay, _folder) = command("replay ABS()", &[]);
    let output = replay.output().unwrap();
    assert!(output.stdout.starts_with(b"pass: ABS"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cpu: built for"));
}

#[test]
fn one_source_is_timed_with_no_base() {
    let ran = run("bench -o ^norm,SCALE(type=f16)").gave(0, "1 skipped, 1 timed");
    let table = ran.file("target/bench/bench.csv");
    assert!(table.lines().any(|row| row.contains(",norm,") && row.contains(",timed,")), "{table}");
    run("bench -o SCALE(type=f16) --no-expectations").gave(1, "1 failed");
    run("bench -o SCALE(type=f16)").gave(4, "1 skipped");
}
