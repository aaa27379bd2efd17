use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

#[test]
fn right_answers_give_no_finding() {
    let seen = run("NEG", |_| RIGHT);
    assert!(
        seen.findings.is_empty() && seen.count(Verdict::Pass) == seen.cases.len() && seen.cases.len() > 50
    );
}

#[test]
fn failures_of_one_kind_are_one_finding_with_the_smallest_case() {
    let seen =
        run("NEG", |turn| if is_f32(turn.case) && turn.case.shape("ne")[1] >= 6 { WRONG } else { RIGHT });
    let finding = seen.only_finding();
    assert_eq!(finding.case, "NEG(type=f32,ne=[1,6,1,1],data=uniform,threads=1,seed=0)");
    assert!(finding.original.is_some() && !finding.known);
    assert_eq!(finding.count as usize, seen.count(Verdict::Wrong));
}

#[test]
fn a_case_that_passes_alone_names_the_one_earlier_case_that_it_needs() {
    let cases = "NEG(seed=1),NEG(seed=2),NEG(seed=3),NEG(seed=4)";
    let seen = run(cases, |turn| {
        let is_spoilt = turn.earlier.iter().any(|case| case.int("seed") == 2);
        if is_spoilt && turn.case.int("seed") == 4 { WRONG } else { RIGHT }
    });
    let finding = seen.only_finding();
    assert!(finding.case.ends_with("seed=4)") && finding.message.ends_with("fails after other cases)"));
    assert_eq!(finding.after, ["NEG(type=f32,ne=[1,1,1,1],data=uniform,threads=1,seed=2)"]);
}

#[test]
fn a_failure_that_never_comes_again_is_still_a_finding() {
    let executions = AtomicUsize::new(0);
    let seen =
        run(
            "NEG(seed=1)",
            move |_| if executions.fetch_add(1, Ordering::Relaxed) == 0 { WRONG } else { RIGHT },
        );
    assert!(seen.only_finding().message.ends_with("(it did not fail again in 8 tries)"));
}

#[test]
fn other_bits_in_a_second_run_are_nondeterministic_though_both_are_within_the_bound() {
    let script = |turn: &Turn| Reply::Scaled(1.0 + 1.2e-7 * turn.repeat as f64);
    let seen = run("EXP(ne=[64,1,1,1],runs=2),EXP(ne=[64,1,1,1])", script);
    assert_eq!((seen.count(Verdict::Nondeterministic), seen.count(Verdict::Pass)), (1, 1));
    assert!(seen.only_finding().case.contains("runs=2"));
    assert_eq!(run("EXP(ne=[64,1,1,1])", |_| Reply::Scaled(1.0 + 1.2e-7)).count(Verdict::Pass), 1);
}

#[test]
fn an_op_is_given_up_after_two_hangs_and_the_others_go_on() {
    let hangs = Arc::new(AtomicUsize::new(0));
    let counted = hangs.clone();
    let seen = run("NEG,ABS", move |turn| {
        if turn.case.op.name == "ABS" {
            return RIGHT;
        }
        counted.fetch_add(1, Ordering::Relaxed);
        Reply::Outcome(Outcome::Hang(death("no answer")))
    });
    assert_eq!((seen.only_finding().verdict, seen.count(Verdict::Hang)), (Verdict::Hang, 2));
    assert_eq!(seen.count(Verdict::Pass), run("ABS", |_| RIGHT).count(Verdict::Pass));
    assert_eq!(hangs.load(Ordering::Relaxed), 2);
}

#[test]
fn shrinking_never_moves_a_new_failure_into_an_expectation() {
    let runner = runner_expecting(&[
        "id: short, versions: '*', when: ['ne[0] < 4'], verdicts: [wrong], reason: r, witness: 'NEG()'",
    ]);
    let seen = Seen::of(&runner, &[scripted("fake", |_| WRONG)], &suite("NEG(ne=[50,1,1,1])"), None);
    assert!(seen.only_finding().case.contains("ne=[4,1,1,1]") && !seen.findings[0].known);
}

#[test]
fn a_modelled_defect_excuses_only_answers_that_its_model_allows() {
    let runner = runner_expecting(&[
        "id: cancels, versions: '*', modelled: cancels, verdicts: [wrong], reason: r, witness: 'EXPM1()'",
    ]);
    let is_known = |factor: f64| {
        let subject = scripted("fake", move |_| Reply::Scaled(factor));
        Seen::of(&runner, &[subject], &suite("EXPM1(ne=[8,1,1,1],data=small)"), None).only_finding().known
    };
    assert_eq!((is_known(1.0 + 1e-5), is_known(1.5)), (true, false));
}
