//! One worker for a GPU: what is shared, what is left out, and what is confirmed.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

/// Also gives how many processes the run had.
fn counting_starts(
    backend: Backend,
    runner: &Runner,
    suite: &Suite,
    script: impl Fn(&Turn) -> Reply + Send + Sync + 'static,
) -> (Seen, usize) {
    let starts = Arc::new(AtomicUsize::new(0));
    let counted = starts.clone();
    let subject = scripted_as(backend, "fake", move |turn| {
        counted.fetch_add(usize::from(turn.earlier.is_empty()), Ordering::Relaxed);
        script(turn)
    });
    (Seen::of(runner, &[subject], suite, None), starts.load(Ordering::Relaxed))
}

fn survived(message: &str) -> Reply {
    Reply::Outcome(Outcome::Abort(Death { fatal: false, ..death(message) }))
}

fn fatal() -> Reply {
    Reply::Outcome(Outcome::Abort(death("misaligned address")))
}

fn has_offset(case: &Case) -> bool {
    case.layouts().any(|(_, layout)| layout.offset > 0)
}

fn has_run(turn: &Turn, seed: i64) -> bool {
    turn.earlier.iter().any(|case| case.int("seed") == seed)
}

fn verdicts(seen: &Seen) -> BTreeSet<(String, Verdict)> {
    seen.cases.iter().map(|it| (it.case.clone(), it.verdict)).collect()
}

#[test]
fn all_lanes_share_a_gpus_worker_and_an_assert_does_not_restart_it() {
    let suite = Suite { jobs: 4, triages: false, ..suite("NEG,ABS,EXP") };
    let script = |turn: &Turn| if is_f32(turn.case) { RIGHT } else { survived("no such type") };
    let (seen, starts) = counting_starts(Backend::Metal, &runner(), &suite, script);
    assert!(seen.count(Verdict::Abort) > 3 && seen.count(Verdict::Pass) > 100);
    assert_eq!(starts, 1);
}

#[test]
fn a_layout_that_ends_the_worker_is_tried_for_one_type_unless_a_baseline_is_written() {
    let suite = Suite { cases: 0, triages: false, ..suite("NEG") };
    let run = |backend, excuses| {
        let mut runner = runner();
        runner.rules.excuses = excuses;
        counting_starts(backend, &runner, &suite, |turn| if has_offset(turn.case) { fatal() } else { RIGHT })
            .0
    };
    let (spared, whole) = (run(Backend::Metal, Excuses::Known), run(Backend::Metal, Excuses::NewBaseline));
    let left_out = whole.count(Verdict::Abort) - 1;
    assert!(left_out > 0 && spared.count(Verdict::Abort) == 1);
    assert_eq!(spared.count(Verdict::Pass), whole.count(Verdict::Pass));
    assert!(spared.remarks[0].contains(&format!("untested: {left_out} layouts")), "{:?}", spared.remarks);
    assert_eq!(run(Backend::Cpu, Excuses::None).count(Verdict::Abort), left_out + 1);
}

#[test]
fn new_deaths_stop_an_ops_random_cases_at_the_same_place_for_any_number_of_lanes() {
    let run = |jobs, script: fn(&Turn) -> Reply| {
        let suite = Suite { jobs, cases: 60_000, triages: false, ..suite("NEG") };
        Seen::of(&runner(), &[scripted("fake", script)], &suite, None)
    };
    let dies = |turn: &Turn| if row_length(turn.case).is_multiple_of(2) { fatal() } else { RIGHT };
    let (alone, all) = (run(1, dies), run(1, |_| RIGHT));
    assert_eq!(verdicts(&run(4, dies)), verdicts(&alone));
    let left_out = all.cases.len() - alone.cases.len();
    assert!(alone.remarks[0].starts_with(&format!("left out and untested: {left_out} random cases of NEG.")));
}

#[test]
fn a_deadly_defects_cases_are_left_out_only_while_its_witness_ends_the_worker() {
    let run = |script: fn(&Turn) -> Reply| {
        let runner = runner_expecting(&[
            "id: long, versions: '*', when: ['ne[0] > 8'], deadly: ['ne[0] > 50'], verdicts: [abort], \
             message: misaligned, reason: r, witness: 'NEG(ne=[99,1,1,1])'",
        ]);
        let seen =
            Seen::of(&runner, &[scripted("fake", script)], &Suite { cases: 60_000, ..suite("NEG") }, None);
        let lengths = Vec::from_iter(seen.cases.iter().map(|it| row_length(&it.case.parse().unwrap())));
        (lengths.iter().filter(|it| **it <= 50).count(), lengths.len(), seen)
    };
    let (short, all, _) = run(|_| RIGHT);
    let (still_short, fewer, seen) = run(|turn| if row_length(turn.case) > 50 { fatal() } else { RIGHT });
    assert!(seen.new_findings().is_empty() && still_short == short && fewer < all);
    assert!(seen.remarks[0].contains(&format!("untested: {} random", all - fewer)), "{:?}", seen.remarks);
    assert_eq!(run(|turn| if row_length(turn.case) > 50 { survived("misaligned") } else { RIGHT }).1, all);
}

#[test]
fn a_slow_defects_cases_are_left_out_only_on_a_slow_device_and_while_its_witness_fails() {
    let run = |slowdown: u32, script: fn(&Turn) -> Reply| {
        let runner = runner_expecting(&[
            "id: long, versions: '*', when: ['ne[0] > 50'], slow: true, verdicts: [wrong], reason: r, \
             witness: 'NEG(ne=[99,1,1,1])'",
        ]);
        let mut subject = scripted("fake", script);
        subject.subject.slowdown = slowdown;
        let suite = Suite { cases: 60_000, spares_slow_subjects: false, ..suite("NEG") };
        Seen::of(&runner, &[subject], &suite, None)
    };
    let faulty = |turn: &Turn| if row_length(turn.case) > 50 { WRONG } else { RIGHT };
    let (all, spared) = (run(1, faulty).cases.len(), run(20, faulty));
    assert_eq!(run(20, |_| RIGHT).cases.len(), all);
    assert!(spared.new_findings().is_empty());
    assert_eq!(spared.count(Verdict::Wrong), 1);
    assert!(spared.remarks[0].contains(&format!("untested: {} slow", all - spared.cases.len())));
}

#[test]
fn a_failure_that_needs_a_survived_assert_is_no_finding_and_hides_no_other() {
    let run = |is_really_wrong: fn(i64) -> bool| {
        run("NEG(seed=1),NEG(seed=2),NEG(seed=3)", move |turn| match turn.case.int("seed") {
            1 => survived("an assert"),
            seed if has_run(turn, 1) || is_really_wrong(seed) => WRONG,
            _ => RIGHT,
        })
    };
    let seen = run(|_| false);
    assert_eq!((seen.only_finding().verdict, seen.count(Verdict::Pass)), (Verdict::Abort, 2));
    assert!(seen.remarks[0].contains("seed=2) gave `wrong` only in a worker that had survived"));

    let seen = run(|seed| seed == 3);
    assert_eq!((seen.count(Verdict::Pass), seen.count(Verdict::Wrong)), (1, 1));
    assert!(seen.findings.iter().any(|it| it.verdict == Verdict::Wrong && it.case.ends_with("seed=3)")));
}

#[test]
fn a_run_that_shrinks_nothing_still_confirms_what_followed_an_assert() {
    let subject = scripted("fake", |turn| match turn.case.int("seed") {
        1 => survived("an assert"),
        _ if has_run(turn, 1) => WRONG,
        _ => RIGHT,
    });
    let suite = Suite { triages: false, ..suite("NEG(seed=1),NEG(seed=2)") };
    let seen = Seen::of(&runner(), &[subject], &suite, None);
    assert_eq!((seen.count(Verdict::Wrong), seen.count(Verdict::Pass)), (0, 1));
}

#[test]
fn a_hang_in_a_worker_that_has_survived_an_assert_is_tried_in_a_fresh_one() {
    let seen = run("NEG(seed=1),NEG(seed=2)", |turn| match turn.case.int("seed") {
        1 => survived("an assert"),
        _ if has_run(turn, 1) => Reply::Outcome(Outcome::Hang(death("no answer"))),
        _ => RIGHT,
    });
    assert_eq!((seen.count(Verdict::Hang), seen.count(Verdict::Pass)), (0, 1));
}

#[test]
fn a_failure_is_traced_to_a_case_that_another_lane_ran() {
    let (runner, (first, second)) =
        (runner(), ("NEG(seed=1)".parse().unwrap(), "NEG(seed=2)".parse().unwrap()));
    let subjects = [scripted("fake", |turn| if has_run(turn, 1) { WRONG } else { RIGHT })];
    let mut emit = |_| {};
    let run = super::super::Run::new(&runner, &subjects, None, &mut emit).unwrap();
    let attempt = |case| super::super::Lane::new(&run).attempt_case(case, 0).unwrap().unwrap();
    assert_eq!(attempt(&first).own, Verdict::Pass);
    assert_eq!(Vec::from_iter(attempt(&second).past.latest.iter().map(|it| &*it.case)), [&first]);
}

#[test]
fn triage_spends_its_restarts_on_what_models_reach_and_confirms_the_rest_together() {
    let corners =
        Vec::from_iter((1..=40).map(|seed| format!("ABS(type=f16,ne=[9,1,1,1],layout_a=off1,seed={seed})")));
    let suite = Suite { cases: 0, ..suite(&format!("{},SCALE(ne=[9,1,1,1],seed=99)", corners.join(","))) };
    let mut runner = runner();
    runner.rules.models = Models::built_in();
    let runs = Arc::new(Mutex::new(Vec::new()));
    let noted = runs.clone();
    let (seen, starts) = counting_starts(Backend::Metal, &runner, &suite, move |turn| {
        noted.lock().unwrap().push(turn.case.int("seed"));
        survived(&if turn.case.op.name == "ABS" { turn.case.int("seed").to_string() } else { String::new() })
    });
    assert_eq!((seen.findings.len(), seen.count(Verdict::Abort)), (41, 41));
    assert!(starts <= 15, "{starts}");
    let of_model = seen.findings.last().unwrap();
    assert!(of_model.case.starts_with("SCALE") && of_model.original.is_some(), "{of_model:?}");
    assert!((1..=40).all(|seed| runs.lock().unwrap().iter().filter(|it| **it == seed).count() >= 2));
    assert!(seen.remarks[0].contains("not shrunk"));
}
