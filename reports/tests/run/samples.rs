//! Made-up runs.

use std::path::{Path, PathBuf};

use ggml_harness_reports::run::{Header, RecordBuilder, RunRecord, Source, VariantRecord, load};
use ggml_harness_vocabulary::{CaseVerdict, Event, Finding, Mismatch, Topic, Verdict};

pub fn fixture_path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/run/fixtures/format-1.json")
}

pub fn fixture() -> RunRecord {
    load(&fixture_path()).unwrap()
}

pub fn header() -> Header {
    Header {
        program: "ggml-harness".into(),
        seed: 7,
        profile: "quick".into(),
        source: Source { version: "0.26.0".into(), content_hash: "abc".into(), ..Source::default() },
        expectations: true,
        ..Header::default()
    }
}

pub fn cpu() -> VariantRecord {
    VariantRecord::new("cpu", "cpu")
}

pub fn judged(variant: &str, seed: u32, verdict: Verdict) -> CaseVerdict {
    CaseVerdict {
        variant: variant.into(),
        op: "CLAMP",
        tensor_type: "f32",
        case: format!("CLAMP(type=f32,seed={seed})"),
        verdict,
        known: false,
        sides: None,
        message: String::new(),
        bound_used: 0.0,
    }
}

pub fn wrong(variant: &str, length: usize) -> Finding {
    Finding {
        variant: variant.into(),
        op: Topic::Op("CLAMP".into()),
        case: format!("CLAMP(type=f32,ne=[{length},1,1,1])"),
        short_case: None,
        verdict: Verdict::Wrong,
        known: false,
        sides: None,
        unsteady: false,
        original: None,
        count: 1,
        phase: None,
        message: format!("{length} wrong"),
        mismatch: Some(Mismatch {
            element: [0; 4],
            got: "NaN".into(),
            want: "1".into(),
            bound: "0".into(),
            shape: [length, 1, 1, 1],
            wrong_elements: length,
            map: Vec::new(),
        }),
        known_as: None,
        reason: None,
        backtrace: Vec::new(),
        after: Vec::new(),
        reach: None,
        node: None,
    }
}

pub fn run(
    header: Header,
    variants: Vec<VariantRecord>,
    cases: Vec<CaseVerdict>,
    findings: Vec<Finding>,
) -> RunRecord {
    let mut builder = RecordBuilder::new(header, variants);
    let findings = findings.into_iter().map(|finding| Event::Finding(finding.into()));
    for event in cases.into_iter().map(Event::Judged).chain(findings) {
        builder.add(&event);
    }
    builder.finish(false).record
}

/// One passing case on `cpu`, and these findings.
pub fn run_with(findings: Vec<Finding>) -> RunRecord {
    run(header(), vec![cpu()], vec![judged("cpu", 0, Verdict::Pass)], findings)
}

/// One of the files that `write_reports` makes.
pub fn report(record: &RunRecord, file: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    ggml_harness_reports::run::write_reports(record, folder.path()).unwrap();
    std::fs::read_to_string(folder.path().join(file)).unwrap()
}
