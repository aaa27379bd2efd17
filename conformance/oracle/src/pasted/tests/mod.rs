//! How a line is read, whatever its op.

mod logs;

use super::{Line, Pasted, log, ops, read};
use crate::case::Case;

/// Three rows for each test: a line, its case, and what that leaves out.
const LINES: &str = include_str!("lines.txt");

#[track_caller]
fn only(text: &str) -> Pasted {
    let [pasted] = read(text).try_into().unwrap();
    pasted
}

#[track_caller]
fn gives_without(line: &str, name: &str, left_out: &[&str]) {
    let wanted: Case = format!("{},threads=4)", name.strip_suffix(')').unwrap()).parse().unwrap();
    let pasted = only(line);
    assert_eq!(pasted.case.unwrap(), wanted);
    assert_eq!(pasted.left_out, left_out);
}

#[track_caller]
fn gives(line: &str, name: &str) {
    gives_without(line, name, &[]);
}

#[track_caller]
fn refusal(line: &str) -> String {
    only(line).case.unwrap_err()
}

#[test]
fn each_line_gives_its_case() {
    for rows in LINES.lines().collect::<Vec<_>>().chunks(3) {
        let left_out: Vec<&str> = rows.get(2).map_or(Vec::new(), |row| row.split_terminator("; ").collect());
        gives_without(rows[0], rows[1], &left_out);
    }
}

#[test]
fn a_key_that_no_translation_knows_is_named() {
    gives_without(
        "SQR(type=f16,ne=[3,2,1,1],novel=0,bare): OK",
        "SQR(type=f16,ne=[3,2,1,1])",
        &["novel=0", "bare"],
    );
}

#[test]
fn a_decimal_comma_is_a_point() {
    gives(
        "NORM(type=f32,ne=[8,2,1,1],v=0,eps=0,000001,noncontig_rows=0): FAIL",
        "NORM(ne=[8,2,1,1],eps=1e-6)",
    );
    gives(
        "CLAMP(type=f32,ne=[8,2,1,1],min=-0,500000,max=0,250000): OK",
        "CLAMP(ne=[8,2,1,1],min=-0.5,max=0.25)",
    );
}

#[test]
fn spaces_may_stand_for_commas() {
    gives(
        "TOP_K(type=f32  ne=[4099  1   3, 1]  k=17  ties=1): FAIL",
        "TOP_K(ne=[4099,1,3,1],k=17,data=ties)",
    );
}

#[test]
fn every_line_of_an_argument_is_read() {
    let text = "  SUM(type=f32,ne=[2,1,1,1]): FAIL\n  COS(type=f32,ne=[3,1,1,1]): OK SIN(type=f16,ne=[4,1,1,1]): OK\nabs()";
    let ops: Vec<_> = read(text).into_iter().map(|pasted| pasted.case.unwrap().op.name).collect();
    assert_eq!(ops, ["SUM", "COS", "SIN", "ABS"]);
}

#[test]
fn our_own_names_stay_our_own() {
    for op in crate::ops::all() {
        let case = crate::generate::probes(op).into_iter().find(|case| case.check().is_ok()).unwrap();
        for text in [format!("{case}"), format!("wrong: {case} on cpu"), format!("  {case}: FAIL")] {
            assert_eq!(only(&text).case.unwrap(), case, "{text}");
        }
    }
    assert_eq!(only("SUM(type=f32,ne=[12,3,2,2])").case.unwrap().int("threads"), 1);
    assert_eq!(only("SUM(type=f32,ne=[12,3,2,2]): FAIL").case.unwrap().int("threads"), 4);
    assert!(
        refusal("ABS(type=f32,ne=[2,1,1,1],dta=ties)")
            .ends_with("did you mean `data`?\n`ggml-harness ops ABS` lists its keys")
    );
    assert!(refusal("ABS(type=f32,ne=[2,1,1,1],v=1,seed=3)").contains("ABS has no key `v`"));
}

#[test]
fn a_line_that_cannot_be_read_has_a_reason() {
    for (line, reason) in [
        ("RMS_NORM(type=f32,v=0)", "it has no `ne`"),
        ("  RMS_NORM(type=f32,ne=[64,5", "it is cut off"),
        ("3],v=0,eps=0.000001): FAIL", "it is cut off"),
        ("ABS(type=f32,ne_a=[2,1,1,1],v=2): OK", "`v` cannot be `2`"),
        ("ABS(type=f32,ne_a=[2,1,1,1],v=0,v=1): OK", "`v` is given twice"),
        ("ALIBI(type=f32,ne=[2,1,1,1]): OK", "no op or chain has the graph of ALIBI"),
        ("DUP(type=q4_0_4_4,ne=[32,1,1,1]): OK", "ggml has no type `q4_0_4_4`, or no longer has"),
        (
            "SET_ROWS(type=f32,ne=[8,5,1,3],nr23=[1,1],r=1,v=1): OK",
            "`r=1` leaves a tensor empty, so there is nothing to judge",
        ),
    ] {
        assert_eq!(refusal(line), reason);
    }
}

#[test]
fn no_number_in_a_line_overflows_a_translation() {
    let numbers = regex::regex!(r"\b\d+\b");
    let translate = |op: &str, keys: &str| {
        let line = Line::new(op, keys);
        // The translation runs to its end, and no case is made of it.
        line.refuse("unwanted".to_owned());
        assert!(ops::translate(&line).is_err());
    };
    for entry in LINES.lines().step_by(3).flat_map(log::entries) {
        for extreme in ["0", "-1", "2147483647", "-2147483648"] {
            let keys = &entry.keys;
            translate(&entry.op, &numbers.replace_all(keys, extreme));
            for number in numbers.find_iter(keys) {
                translate(
                    &entry.op,
                    &format!("{}{extreme}{}", &keys[..number.start()], &keys[number.end()..]),
                );
            }
        }
    }
}
