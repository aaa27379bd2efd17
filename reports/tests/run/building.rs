use ggml_harness_reports::run::{Digest, RecordBuilder, State};
use ggml_harness_vocabulary::{CaseVerdict, Event, Verdict};

use crate::samples::{cpu, header, judged, run};

#[test]
fn known_cases_are_counted_apart_and_failures_do_not_count_as_bound_use() {
    let case = |verdict, known, bound_used| CaseVerdict { known, bound_used, ..judged("cpu", 0, verdict) };
    let cases = vec![
        case(Verdict::Pass, false, 0.5),
        case(Verdict::Pass, false, 0.25),
        case(Verdict::Inconclusive, false, f64::INFINITY),
        case(Verdict::Wrong, false, 80.0),
        case(Verdict::Wrong, true, f64::NAN),
    ];
    let record = run(header(), vec![cpu()], cases, vec![]);
    let counts = &record.variants[0].ops["CLAMP"]["f32"];
    assert_eq!(counts.to_string(), "2 pass, 1 inconclusive, 1 wrong, 1 known wrong");
    assert_eq!(counts.bound_used, 0.5);
    assert_eq!(record.totals()[&Verdict::Wrong], 2);
    assert_eq!(record.variants[0].state, State::Executed);
}

#[test]
fn the_digest_follows_cases_and_verdicts_but_not_their_order() {
    let digest = |cases: [(u32, Verdict); 2]| {
        let cases = cases.map(|(seed, verdict)| judged("cpu", seed, verdict));
        run(header(), vec![cpu()], cases.into(), vec![]).variants[0].digest
    };
    let first = digest([(1, Verdict::Pass), (2, Verdict::Wrong)]);
    assert_eq!(first, digest([(2, Verdict::Wrong), (1, Verdict::Pass)]));
    assert_ne!(first, digest([(1, Verdict::Wrong), (2, Verdict::Pass)]));
    assert_ne!(first, digest([(3, Verdict::Pass), (2, Verdict::Wrong)]));
    // printf 'ADD()\npass' | sha256sum
    assert_eq!(Digest::of("ADD()", Verdict::Pass).to_string(), "54b583215597762d");
}

#[test]
fn the_record_does_not_grow_with_the_cases() {
    let lines = |cases| {
        let cases = (0..cases).map(|seed| judged("cpu", seed, Verdict::Pass)).collect();
        run(header(), vec![cpu()], cases, vec![]).to_json().unwrap().lines().count()
    };
    assert_eq!(lines(1), lines(1000));
}

#[test]
fn cases_are_listed_and_uncovered_names_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my cases.tsv");
    let mut builder = RecordBuilder::new(header(), vec![cpu()]);
    builder.list_cases(&path).unwrap();
    builder.variant_mut("cpu").state = State::Loaded;
    builder.add(&Event::Judged(judged("cpu", 1, Verdict::Declined)));
    builder.add(&Event::Uncovered {
        variant: "cpu".into(),
        ops: vec!["NEW".into()],
        types: vec!["q1".into()],
    });
    let finished = builder.finish(false);
    finished.case_list.unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "cpu\tdeclined\tCLAMP(type=f32,seed=1)\n");
    let variant = &finished.record.variants[0];
    assert_eq!(variant.state, State::Loaded);
    assert!(variant.uncovered_ops.contains("NEW") && variant.uncovered_types.contains("q1"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_under_the_list_is_reported_and_costs_no_result() {
    let mut builder = RecordBuilder::new(header(), vec![cpu()]);
    builder.list_cases("/dev/full".as_ref()).unwrap();
    for seed in 0..1000 {
        builder.add(&Event::Judged(judged("cpu", seed, Verdict::Pass)));
    }
    let finished = builder.finish(false);
    assert!(finished.case_list.unwrap_err().to_string().contains("/dev/full"));
    assert_eq!(finished.record.totals()[&Verdict::Pass], 1000);
}

#[test]
fn a_token_in_the_source_address_is_not_recorded() {
    let mut header = header();
    header.source.description = "https://me:secret@git.example/ggml@v1".into();
    header.source.argument = Some(header.source.description.clone());
    let json = run(header, vec![], vec![], vec![]).to_json().unwrap();
    assert!(!json.contains("secret") && json.contains("https://git.example/ggml@v1"));
}
