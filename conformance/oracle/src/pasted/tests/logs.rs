//! Which lines of a log are run.

use crate::pasted::read_log;

/// The first extent of each line that is run, and whether they are failures.
fn selected(log: &str) -> (Vec<usize>, bool) {
    let log = read_log(&log.replace('<', "SUM(type=f32,ne=[").replace('>', ",1,1,1])"));
    (log.lines.into_iter().map(|line| line.case.unwrap().shape("ne")[0]).collect(), log.has_failures)
}

#[test]
fn each_failed_line_runs_once() {
    let log = "\u{feff}2026-01-05T10:00:00.1Z 7:   <1>: \u{1b}[1;32mOK\u{1b}[0m\r\n\
        2026-01-05T10:00:00.2Z 7: [SUM] NaN at index 0 (CUDA0=nan CPU=1.0)   <2>: \u{1b}[1;31mFAIL\u{1b}[0m\r\n\
        7:   <3>: not supported [CUDA0] \r\n7:   <4>: [1;31mFAIL[0m\r\n7:   <2>: FAIL\r\n\
        7: Failing tests:\r\n7:   <2>\r\n7:   <5>\r\n7:   Backend CUDA0: FAIL\r\n<6>\r\n";
    assert_eq!(selected(log), (vec![2, 4, 5], true));
}

#[test]
fn a_result_may_follow_other_output() {
    assert_eq!(selected("  <1>: a warning\nanother\nOK\n  <2>: a warning\nFAIL\n"), (vec![2], true));
}

#[test]
fn a_line_without_a_result_has_crashed() {
    assert_eq!(selected("  <1>: OK\n  <2>: "), (vec![2], true));
    let log = "  <1>: OK\n  <2>: CUDA error: operation not supported\n7/9 Test  #7: ***Exception\n8: OK\n";
    assert_eq!(selected(log), (vec![2], true));
}

#[test]
fn with_no_failure_every_line_runs() {
    let log =
        "  <1>: OK\n  <2>: NOT SUPPORTED\n  <1>: OK\n  <3>:     8190 runs -  1.50 us/run\n  Backend CPU: OK";
    assert_eq!(selected(log), (vec![1, 2, 3], false));
    let table = r#""backend_name","op_name","op_params","test_mode","supported","error_message"
        "CUDA0","SUM","type=f32,ne=[1,1,1,1]","support","1","yes"
        "CUDA0","SUM","type=f32,ne=[2,1,1,1]","support","0","no"
        CUDA0,SUM,"type=f32,ne=[3,1,1,1]",support,0,no"#;
    assert_eq!(selected(table), (vec![1, 2, 3], false));
}
