use std::sync::atomic::{AtomicUsize, Ordering};

use ggml_harness_vocabulary::Slot;

use super::*;

type Script = fn(&Turn) -> Reply;

fn against(base: Script, candidate: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Seen {
    let loaded = Loaded { base: Some(Box::new(scripted("fake", base))), ..scripted("fake", candidate) };
    Seen::of(&runner(), &[loaded], &suite("EXP"), None)
}

fn on_long_rows(turn: &Turn, reply: Reply) -> Reply {
    if is_f32(turn.case) && row_length(turn.case) > 40 { reply } else { RIGHT }
}

fn wrong(turn: &Turn) -> Reply {
    on_long_rows(turn, WRONG)
}

fn aborting(turn: &Turn, message: &str) -> Reply {
    on_long_rows(turn, Reply::Outcome(Outcome::Abort(death(message))))
}

#[test]
fn an_inherited_failure_is_listed_and_known() {
    let seen = against(wrong, wrong);
    assert!(!seen.findings.is_empty() && seen.new_findings().is_empty());
    assert!(seen.findings.iter().all(|it| it.sides == Some([Verdict::Wrong; 2])));
}

#[test]
fn a_new_failure_is_shrunk_to_a_case_that_the_base_passes() {
    let seen =
        against(wrong, |turn| if is_f32(turn.case) && row_length(turn.case) > 20 { WRONG } else { RIGHT });
    let new = seen.new_findings();
    assert!(!new.is_empty());
    assert!(new.iter().all(|it| it.case.contains("ne=[21,1,1,1]")), "{new:#?}");
}

#[test]
fn a_failure_of_another_kind_or_far_worse_is_new() {
    let worse: [Script; 3] = [
        |turn| on_long_rows(turn, Reply::Scaled(9.0)),
        |turn| on_long_rows(turn, Reply::Scaled(f64::NAN)),
        |turn| aborting(turn, "a.c:1: no"),
    ];
    for candidate in worse {
        assert!(against(wrong, candidate).new_findings()[0].message.contains("The base fails too"));
    }
    assert!(against(wrong, |turn| on_long_rows(turn, Reply::Scaled(1.5))).new_findings().is_empty());
}

#[test]
fn an_assert_is_the_same_when_it_moves_and_new_when_it_says_something_else() {
    let base: Script = |turn| aborting(turn, "a.c:10: too long");
    assert!(against(base, |turn| aborting(turn, "b.c:12: too long")).new_findings().is_empty());
    assert!(!against(base, |turn| aborting(turn, "a.c:10: not aligned")).new_findings().is_empty());
}

#[test]
fn a_case_that_the_base_computes_is_dropped_when_it_is_declined_or_absent() {
    let absent: Script = |_| Reply::Outcome(Outcome::Absent { message: "no ggml_exp".into() });
    for candidate in [|turn: &Turn| on_long_rows(turn, declined()), absent] {
        let seen = against(|_| RIGHT, candidate);
        assert!(
            !seen.new_findings().is_empty() && seen.findings.iter().all(|it| it.verdict == Verdict::Dropped)
        );
        assert!(against(candidate, |_| RIGHT).findings.is_empty());
    }
}

#[test]
fn a_fix_is_told_and_does_not_fail() {
    let seen = against(wrong, |_| RIGHT);
    assert!(
        !seen.findings.is_empty() && seen.findings.iter().all(|it| it.known && it.verdict == Verdict::Fixed)
    );
}

#[test]
fn a_race_that_both_have_is_inherited_and_one_that_only_the_candidate_has_is_new() {
    fn racing(turn: &Turn) -> Reply {
        static TURNS: AtomicUsize = AtomicUsize::new(0);
        let chance = TURNS.fetch_add(1, Ordering::Relaxed).wrapping_mul(2_654_435_761) >> 13;
        if chance.is_multiple_of(5) && is_f32(turn.case) { WRONG } else { RIGHT }
    }
    assert!(against(racing, racing).new_findings().is_empty());
    assert!(!against(|_| RIGHT, racing).new_findings().is_empty());
}

#[test]
fn a_wrong_value_that_only_earlier_cases_make_worse_is_inherited() {
    let stale =
        |turn: &Turn| on_long_rows(turn, if turn.earlier.is_empty() { WRONG } else { Reply::Scaled(9.0) });
    let seen = against(wrong, stale);
    assert!(
        seen.findings.iter().any(|it| it.known) && seen.new_findings().is_empty(),
        "{:#?}",
        seen.findings
    );
}

#[test]
fn a_crash_that_only_earlier_cases_cause_is_new_though_the_base_is_wrong() {
    let crash = || Reply::Outcome(Outcome::Crash(death("SIGSEGV")));
    let seen =
        against(wrong, move |turn| on_long_rows(turn, if turn.earlier.is_empty() { WRONG } else { crash() }));
    assert!(seen.new_findings().iter().any(|it| it.verdict == Verdict::Crash), "{:#?}", seen.findings);
}

#[test]
fn an_error_inside_a_loose_bound_is_less_accurate_only_if_the_base_has_none_like_it() {
    let run = |base: f64, candidate: f64| {
        let [base, mut candidate] = [base, candidate].map(|factor| {
            let mut loaded =
                scripted("fake", move |turn| Reply::Scaled(if is_f32(turn.case) { factor } else { 1.0 }));
            loaded.subject.precision = "cuda".into();
            loaded
        });
        candidate.base = Some(Box::new(base));
        Seen::of(
            &runner(),
            &[candidate],
            &Suite { filter: CaseFilter::exactly(&["TANH"]), ..suite("TANH") },
            None,
        )
    };
    let seen = run(1.0, 1.0 + 5e-5);
    assert_eq!((seen.only_finding().verdict, seen.findings[0].known), (Verdict::LessAccurate, false));
    assert!(seen.findings[0].message.contains("error is 5.0e-5 and the base's is"), "{:?}", seen.findings);
    for (base, candidate) in [(1.0, 1.0 + 1e-7), (1.0 - 3e-5, 1.0 + 5e-5), (1.0 + 5e-5, 1.0)] {
        assert!(run(base, candidate).findings.is_empty(), "{base} {candidate}");
    }
}

fn crashing(turn: &Turn) -> Reply {
    on_long_rows(turn, Reply::Outcome(Outcome::Crash(death("SIGSEGV"))))
}

#[test]
fn a_steady_crash_or_nan_of_the_base_does_not_cover_zeros() {
    for base in [crashing, |turn: &Turn| on_long_rows(turn, Reply::Scaled(f64::NAN))] {
        assert!(against(base, base).new_findings().is_empty());
        assert!(!against(base, |turn| on_long_rows(turn, Reply::Scaled(0.0))).new_findings().is_empty());
    }
}

#[test]
fn a_cell_that_is_given_up_is_dropped_although_the_base_fails_its_probe() {
    fn failing_probes(turn: &Turn) -> Reply {
        if ggml_harness_oracle::generate::probes(turn.case.op).contains(turn.case) { WRONG } else { RIGHT }
    }
    let seen = against(failing_probes, |_| declined());
    assert!(seen.new_findings().iter().any(|it| it.verdict == Verdict::Dropped));
}

#[test]
fn an_inherited_hang_leaves_the_other_types_their_cases() {
    fn hanging(turn: &Turn) -> Reply {
        let hangs = is_f32(turn.case) && turn.case.size("threads") > 1;
        if hangs { Reply::Outcome(Outcome::Hang(death("no answer"))) } else { RIGHT }
    }
    let (seen, whole) = (against(hanging, hanging), against(|_| RIGHT, |_| RIGHT));
    let of_f16 = |seen: &Seen| seen.cases.iter().filter(|it| it.tensor_type == "f16").count();
    assert!(seen.new_findings().is_empty() && seen.remarks[0].starts_with("EXP of f32 hung twice"));
    assert_eq!(of_f16(&seen), of_f16(&whole));
}

#[test]
fn an_unwritten_element_is_new_in_an_output_that_has_the_wrong_shape_on_both() {
    fn misshapen(value: f32) -> Reply {
        let (slot, memory) = (Slot(1), value.to_le_bytes().repeat(9973));
        let (type_name, shape, strides) = ("f32".into(), [9973, 1, 1, 1], [4, 39892, 39892, 39892]);
        let output = Output { slot, root: None, type_name, shape, strides, offset: 0, memory };
        Reply::Outcome(Outcome::Computed { outputs: vec![output] })
    }
    let is_new = |candidate: f32| {
        let base = Some(Box::new(scripted("fake", |_| misshapen(0.0))));
        let loaded = Loaded { base, ..scripted("fake", move |_| misshapen(candidate)) };
        !Seen::of(&runner(), &[loaded], &suite("EXP(type=f32)"), None).only_finding().known
    };
    assert!(is_new(f32::NAN) && !is_new(0.0));
}
