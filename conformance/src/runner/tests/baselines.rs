use super::*;
use crate::known::Baseline;

fn aborting_on_f16(turn: &Turn) -> Reply {
    match turn.case.main_type().name() {
        "f16" => Reply::Outcome(Outcome::Abort(death("unary.c:1: no f16"))),
        _ => RIGHT,
    }
}

/// Runs `ops` as `--update-baseline` does, into `folder`.
fn update(folder: &std::path::Path, ops: &str, script: fn(&Turn) -> Reply) -> Seen {
    let (mut runner, loaded, suite) = (runner(), scripted("fake", script), suite(ops));
    (runner.rules.excuses, runner.rules.baseline_folder) = (Excuses::NewBaseline, Some(folder.to_owned()));
    let seen = Seen::of(&runner, std::slice::from_ref(&loaded), &suite, None);
    let found = [(&loaded.subject, &seen.surveys[0])];
    for (name, baseline) in Baseline::updated(folder, &found, |op| suite.filter.has_op(op)).unwrap() {
        std::fs::write(folder.join(name), baseline.to_string()).unwrap();
    }
    seen
}

fn against(folder: &std::path::Path, ops: &str, script: fn(&Turn) -> Reply) -> Seen {
    let mut runner = runner();
    runner.rules.baseline_folder = Some(folder.to_owned());
    Seen::of(&runner, &[scripted("fake", script)], &Suite { seed: 2, ..suite(ops) }, None)
}

fn wrong_on_long_rows(turn: &Turn) -> Reply {
    if is_f32(turn.case) && row_length(turn.case) > 40 { WRONG } else { RIGHT }
}

#[test]
fn wrong_values_in_a_baseline_are_known_under_a_fresh_seed() {
    let folder = tempfile::tempdir().unwrap();
    assert!(update(folder.path(), "NEG", wrong_on_long_rows).only_finding().known);
    assert!(against(folder.path(), "NEG", wrong_on_long_rows).only_finding().known);
}

#[test]
fn a_baseline_does_not_absorb_another_fault_of_the_same_op() {
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG", wrong_on_long_rows);
    let faults: [fn(&Turn) -> Reply; 4] = [
        |turn| if is_f32(turn.case) && row_length(turn.case) < 8 { WRONG } else { wrong_on_long_rows(turn) },
        |turn| if row_length(turn.case) > 40 { WRONG } else { RIGHT },
        |turn| if is_f32(turn.case) && row_length(turn.case) > 40 { Reply::Scaled(9.0) } else { RIGHT },
        |turn| match wrong_on_long_rows(turn) {
            Reply::Scaled(2.0) => Reply::Outcome(Outcome::Crash(death("SIGSEGV"))),
            reply => reply,
        },
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        assert!(!against(folder.path(), "NEG", fault).new_findings().is_empty(), "{number}");
    }
}

#[test]
fn a_newer_baseline_is_named_and_not_held_against_an_older_tree() {
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG", |_| RIGHT);
    std::fs::rename(folder.path().join("metal-0.26.0.txt"), folder.path().join("metal-1.0.0.txt")).unwrap();
    let seen = against(folder.path(), "NEG", |turn| if is_f32(turn.case) { RIGHT } else { declined() });
    assert!(seen.findings.is_empty() && seen.remarks[0].contains("1.0.0, which is newer"));
}

#[test]
fn a_variant_that_switches_features_off_is_held_to_the_plain_baseline() {
    let (folder, mut runner) = (tempfile::tempdir().unwrap(), runner());
    update(folder.path(), "NEG", |_| RIGHT);
    runner.rules.baseline_folder = Some(folder.path().to_owned());
    let mut loaded = scripted("plain", |turn| if is_f32(turn.case) { RIGHT } else { declined() });
    loaded.subject.switched_off = vec!["GGML_METAL_FUSION_DISABLE".into()];
    assert_eq!(Seen::of(&runner, &[loaded], &suite("NEG"), None).only_finding().verdict, Verdict::Dropped);
}

#[test]
fn an_abort_is_new_until_the_baseline_has_it() {
    let folder = tempfile::tempdir().unwrap();
    assert!(!against(folder.path(), "NEG", aborting_on_f16).only_finding().known);
    assert!(update(folder.path(), "NEG", aborting_on_f16).only_finding().known);
    assert!(against(folder.path(), "NEG", aborting_on_f16).only_finding().known);
    assert!(!against(folder.path(), "ABS", aborting_on_f16).only_finding().known);
}

#[test]
fn a_cell_that_worked_and_is_declined_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG", |_| RIGHT);
    let seen = against(folder.path(), "NEG", |turn| match is_f32(turn.case) {
        true => RIGHT,
        false => Reply::Outcome(Outcome::Declined { message: "no".into() }),
    });
    assert_eq!((seen.only_finding().verdict, seen.findings[0].known), (Verdict::Dropped, false));
}

#[test]
fn an_update_replaces_only_the_ops_that_it_ran() {
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG,ABS", aborting_on_f16);
    update(folder.path(), "NEG", |_| RIGHT);
    let text = std::fs::read_to_string(folder.path().join("metal-0.26.0.txt")).unwrap();
    assert!(text.contains("\nABS(type=f16) aborts\n") && text.contains("\nNEG(type=f16) works\n"), "{text}");
}

#[test]
fn a_listed_crash_does_not_absorb_wrong_values_or_declines_beside_it() {
    fn crashing(turn: &Turn, otherwise: Reply) -> Reply {
        match wrong_on_long_rows(turn) {
            Reply::Scaled(2.0) => Reply::Outcome(Outcome::Crash(death("SIGSEGV"))),
            _ if is_f32(turn.case) && turn.case.size("threads") > 1 => otherwise,
            _ => RIGHT,
        }
    }
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG", |turn| crashing(turn, RIGHT));
    assert!(against(folder.path(), "NEG", |turn| crashing(turn, RIGHT)).new_findings().is_empty());
    assert!(!against(folder.path(), "NEG", |turn| crashing(turn, WRONG)).new_findings().is_empty());
    assert!(!against(folder.path(), "NEG", |turn| crashing(turn, declined())).new_findings().is_empty());
}

#[test]
fn one_update_accepts_an_op_that_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let absent = |_: &Turn| Reply::Outcome(Outcome::Absent { message: "no ggml_neg".into() });
    assert_eq!(against(folder.path(), "NEG", absent).findings[0].verdict, Verdict::Dropped);
    update(folder.path(), "NEG", absent);
    assert!(against(folder.path(), "NEG", absent).findings.is_empty());
}

#[test]
fn the_failures_of_a_newer_baseline_excuse_nothing() {
    let folder = tempfile::tempdir().unwrap();
    update(folder.path(), "NEG", wrong_on_long_rows);
    std::fs::rename(folder.path().join("metal-0.26.0.txt"), folder.path().join("metal-1.0.0.txt")).unwrap();
    assert!(!against(folder.path(), "NEG", wrong_on_long_rows).only_finding().known);
}
