use ggml_harness_reports::run::{
    Conclusion, Digest, Header, RunRecord, State, Terms, VariantRecord, merge, terminal_summary,
};
use ggml_harness_vocabulary::{CaseVerdict, Finding, Shard, Verdict};

use crate::samples::{cpu, fixture, header, judged, run, run_with, wrong};

fn shard(index: u32, count: u32) -> RunRecord {
    let case = |seed| CaseVerdict {
        bound_used: f64::from(seed) / 100.0,
        ..judged("cpu", seed, if seed % 7 == 0 { Verdict::Declined } else { Verdict::Pass })
    };
    let cases = (0..60).filter(|seed| seed % count == index - 1).map(case).collect();
    let header = Header { shard: Some(Shard { index, count }), ..header() };
    run(header, vec![cpu()], cases, vec![])
}

fn refusal(records: &[RunRecord]) -> String {
    let error = format!("{:#}", merge(records).unwrap_err());
    error.strip_prefix("cannot merge the variant \"cpu\": ").unwrap().to_owned()
}

#[test]
fn shards_add_up_to_the_whole_run() {
    let merged = merge(&[shard(3, 3), shard(1, 3), shard(2, 3)]).unwrap();
    assert_eq!(merged.variants, shard(1, 1).variants);
    assert_eq!(merged.header, header());
}

#[test]
fn a_record_merged_alone_is_unchanged() {
    let mut record = fixture();
    record.header.shard = None;
    let merged = merge(&[record.clone()]).unwrap();
    record.findings.sort_by_key(|finding| finding.variant.clone());
    assert_eq!(merged, record);
}

#[test]
fn an_incomplete_or_mixed_set_is_refused_by_name() {
    assert_eq!(refusal(&[shard(2, 3)]), "it has 1 of 3 shards, and lacks 1/3, 3/3");
    assert_eq!(refusal(&[shard(1, 2), shard(2, 2), shard(1, 2)]), "shard 1/2 is given twice");
    assert_eq!(refusal(&[shard(1, 2), shard(2, 3)]), "shards 1/2 and 2/3 are of different splits");
    for twice in [run_with(vec![]), shard(1, 1)] {
        assert_eq!(refusal(&[run_with(vec![]), twice]), "it is in 2 records that are not shards of one run");
    }
    assert!(merge(&[]).is_err());
}

#[test]
fn shards_of_different_runs_are_refused() {
    let with = |change: fn(&mut Header)| {
        let mut second = shard(2, 2);
        change(&mut second.header);
        refusal(&[shard(1, 2), second])
    };
    assert_eq!(with(|h| h.seed = 8), r#"its records differ in their seed: "7" and "8""#);
    assert!(with(|h| h.source.content_hash = "def".into()).contains("source"));
    assert!(with(|h| h.filters.ops = Some("ADD".into())).contains("-o ADD"));
    assert!(with(|h| h.expectations = false).contains("expectations"));
}

#[test]
fn shards_that_drew_or_judged_differently_are_refused_where_their_records_say() {
    let with = |index, change: fn(&mut Terms, &mut VariantRecord)| {
        let mut record = shard(index, 3);
        record.variants[0].device_class = Some("H100".into());
        change(record.header.terms.insert(Terms::default()), &mut record.variants[0]);
        record
    };
    // The first shard is as an earlier release wrote it.
    let all = |change| [shard(1, 3), with(2, |_, _| {}), with(3, change)];
    assert!(merge(&all(|_, _| {})).is_ok());
    assert!(refusal(&all(|terms, _| terms.cases = 5)).contains("number of cases"));
    assert!(refusal(&all(|terms, _| terms.budget_ms = Some(5))).contains("budget"));
    assert!(
        refusal(&all(|terms, _| terms.expectations = Digest::of_text("x"))).contains("expectations files")
    );
    assert!(refusal(&all(|_, variant| variant.precision = "cuda".into())).contains("precision profile"));
    assert!(refusal(&all(|_, variant| variant.device_class = Some("T4".into()))).contains("class of device"));
}

#[test]
fn one_shard_does_not_cover_for_another() {
    let outcome = |state, interrupted| {
        let second =
            RunRecord { variants: vec![VariantRecord { state, ..cpu() }], interrupted, ..shard(2, 2) };
        merge(&[shard(1, 2), second]).unwrap().outcome()
    };
    assert_eq!(outcome(State::Loaded, false), Conclusion::Passed);
    assert_eq!(outcome(State::Loaded, true), Conclusion::Interrupted);
    assert_eq!(outcome(State::DeviceMissing { reason: "gone".into() }, false), Conclusion::NothingRan);
    assert_eq!(outcome(State::BuildFailed { error: "no".into(), log: None }, false), Conclusion::BuildFailed);
}

#[test]
fn findings_of_one_signature_fold_into_the_smallest_and_others_stay() {
    let f16 = Finding { case: "CLAMP(type=f16,ne=[1,1,1,1])".into(), ..wrong("cpu", 1) };
    let abort = |message: &str| Finding {
        verdict: Verdict::Abort,
        mismatch: None,
        message: message.into(),
        ..wrong("cpu", 1)
    };
    let first = RunRecord { findings: vec![wrong("cpu", 9), abort("a")], ..shard(1, 2) };
    let findings = vec![f16.clone(), wrong("cpu", 2), wrong("cpu", 5), abort("b")];
    let merged = merge(&[first, RunRecord { findings, ..shard(2, 2) }]).unwrap();
    let folded = Finding { count: 2, ..wrong("cpu", 2) };
    assert_eq!(merged.findings, [folded, abort("a"), f16, wrong("cpu", 5), abort("b")]);
}

#[test]
fn variants_side_by_side_keep_their_own_seed_and_replay_arguments() {
    let own = Header { seed: 8, matrix_argument: Some("gpu.yaml".into()), ..header() };
    let cuda = run(
        own,
        vec![VariantRecord::new("cuda", "cuda")],
        vec![judged("cuda", 0, Verdict::Wrong)],
        vec![wrong("cuda", 1)],
    );
    let merged = merge(&[shard(1, 2), cuda, shard(2, 2)]).unwrap();
    assert_eq!((merged.header_of("cpu").seed, merged.header_of("cuda").seed), (7, 8));
    let summary = terminal_summary(&merged);
    assert!(
        summary.contains("--variant cuda --matrix gpu.yaml\n") && summary.contains("seed 8"),
        "{summary}"
    );
}
