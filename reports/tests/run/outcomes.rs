use ggml_harness_reports::run::{Conclusion, RunRecord, State, VariantRecord};
use ggml_harness_vocabulary::{CaseVerdict, Finding, Verdict};

use crate::samples::{cpu, header, judged, report, run, run_with, wrong};

/// Also checks that JUnit's readers come to the same conclusion.
#[track_caller]
fn assert_outcome(record: &RunRecord, expected: Conclusion) {
    assert_eq!(record.outcome(), expected, "{:?}", record.problems());
    let junit = report(record, "junit.xml");
    let red = junit.contains("<failure") || junit.contains("<error");
    assert_eq!(red, expected != Conclusion::Passed, "{junit}");
}

fn other(state: State, required: bool) -> VariantRecord {
    VariantRecord { state, required, ..VariantRecord::new("other", "cuda") }
}

fn refused() -> State {
    State::Refused { message: "no".into() }
}

#[test]
fn a_variant_that_did_not_execute_beside_one_that_did() {
    use Conclusion::{BuildFailed, NothingRan, Passed};
    let reason = || "why".to_owned();
    let table = [
        (State::Planned, NothingRan, NothingRan),
        (State::Built, Passed, NothingRan),
        (State::Loaded, Passed, NothingRan),
        (State::Executed, Passed, NothingRan),
        (refused(), Passed, Passed),
        (State::Skipped { reason: reason() }, Passed, NothingRan),
        (State::DeviceMissing { reason: reason() }, Passed, NothingRan),
        (State::BuildFailed { error: reason(), log: None }, BuildFailed, BuildFailed),
    ];
    for (state, if_optional, if_required) in table {
        for (required, expected) in [(false, if_optional), (true, if_required)] {
            let mut record = run_with(vec![]);
            record.variants.push(other(state.clone(), required));
            assert_outcome(&record, expected);
        }
    }
}

#[test]
fn only_a_run_of_guards_passes_without_executing() {
    let guard = other(refused(), true);
    assert_outcome(&run(header(), vec![guard.clone()], vec![], vec![]), Conclusion::Passed);
    assert_outcome(&run(header(), vec![], vec![], vec![]), Conclusion::NothingRan);
    let loaded = VariantRecord { state: State::Loaded, ..cpu() };
    let declined = vec![judged("cpu", 0, Verdict::Declined)];
    assert_outcome(&run(header(), vec![guard, loaded], declined, vec![]), Conclusion::NothingRan);
}

#[test]
fn a_run_in_which_no_case_passed_has_not_passed() {
    let known = CaseVerdict { known: true, ..judged("cpu", 0, Verdict::Wrong) };
    let cases = vec![known, judged("cpu", 1, Verdict::Inconclusive)];
    assert_outcome(&run(header(), vec![cpu()], cases, vec![]), Conclusion::NothingRan);
}

#[test]
fn only_new_findings_on_gating_variants_fail() {
    assert_outcome(&run_with(vec![Finding { known: true, ..wrong("cpu", 1) }]), Conclusion::Passed);
    let mut record = run_with(vec![wrong("cpu", 1)]);
    assert_outcome(&record, Conclusion::Findings);
    record.variants[0].gating = false;
    assert_outcome(&record, Conclusion::Passed);
}

#[test]
fn a_failed_case_fails_the_run_even_without_its_finding() {
    let record = run(header(), vec![cpu()], vec![judged("cpu", 0, Verdict::Crash)], vec![]);
    assert_outcome(&record, Conclusion::Findings);
}

#[test]
fn a_guard_that_let_its_build_through_is_a_finding() {
    let unguarded = Finding { verdict: Verdict::Unguarded, ..wrong("other", 1) };
    let record = run(header(), vec![other(State::Built, true)], vec![], vec![unguarded]);
    assert_outcome(&record, Conclusion::Findings);
}

#[test]
fn an_interrupted_run_is_never_green() {
    let record = RunRecord { interrupted: true, ..run_with(vec![]) };
    assert_outcome(&record, Conclusion::Interrupted);
}
