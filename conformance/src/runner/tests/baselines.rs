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
    let found = [(&loaded.subject, &seen.support[0])];
    for (name, baseline) in Baseline::updated(folder, &found, |op| suite.filter.has_op(op)).unwrap() {
        std::fs::write(folder.join(name), baseline.to_string()).unwrap();
    }
    seen
}

fn against(folder: &std::path::Path, ops: &str, script: fn(&Turn) -> Reply) -> Seen {
    let mut runner = runner();
    runner.rules.baseline_folder = Some(folder.to_owned());
    Seen::of(&runner, &[scripted("fake", script)], &suite(ops), None)
}

#[test]
fn an_abort_is_new_until_the_baseline_has_it() {
    let folder = tempfile::tempdir().unwrap();
    assert!(!against(folder.path(), "NEG", aborting_on_f16).only_finding().known);
    update(folder.path(), "NEG", aborting_on_f16);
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
