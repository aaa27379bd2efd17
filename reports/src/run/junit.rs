//! `junit.xml`: a suite for each variant, and in it a test case for each op. It has a failure
//! or an error exactly when the run did not pass.

use std::collections::BTreeMap;
use std::time::Duration;

use ggml_harness_vocabulary::{Failure, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::finding::Group;
use super::overview::{settings, variant_facts};
use super::{Conclusion, Counts, Problem, RunRecord, State, VariantRecord};
use crate::escape::{line, lines};

const SHOWN_FINDINGS: usize = 20;

pub fn render(record: &RunRecord) -> Result<String> {
    let mut report = Report::new("ggml-harness");
    report.set_timestamp(record.started).set_time(Duration::from_millis(record.duration_ms));
    let mut problems = record.problems();
    // Findings are reported under their ops.
    problems.retain(|problem| problem.outcome != Conclusion::Findings);
    report.add_test_suites(record.variants.iter().map(|variant| suite(record, variant, &problems)));

    let mut whole_run = TestSuite::new("run");
    whole_run.add_test_cases(errors(&problems, None));
    if whole_run.tests > 0 {
        report.add_test_suite(whole_run);
    }
    report.to_string().map_err(Failure::internal)
}

fn suite(record: &RunRecord, variant: &VariantRecord, problems: &[Problem]) -> TestSuite {
    let mut suite = TestSuite::new(line(&variant.name));
    suite.add_property(("settings".to_owned(), line(&settings(record.header_of(&variant.name)))));
    suite.add_properties(variant_facts(variant).iter().map(|(label, value)| (line(label), line(value))));
    suite.add_test_cases(errors(problems, Some(&variant.name)));

    let mut ops: BTreeMap<&str, (Counts, Vec<Group>)> = BTreeMap::new();
    for (op, types) in &variant.ops {
        ops.entry(op).or_default().0 = types.values().sum();
    }
    for finding in record.findings.iter().filter(|finding| finding.variant == variant.name) {
        ops.entry(finding.op.name()).or_default().1.push(Group::of_one(record, finding));
    }
    for (op, (counts, findings)) in ops {
        suite.add_test_case(test_case(&variant.name, op, op_status(variant, &counts, findings)));
    }

    if suite.tests == 0 {
        let refused = matches!(variant.state, State::Refused { .. });
        let mut status = if refused { TestCaseStatus::success() } else { TestCaseStatus::skipped() };
        status.set_message(line(&variant.state.to_string()));
        suite.add_test_case(test_case(&variant.name, variant.state.label(), status));
    }
    suite
}

fn op_status(variant: &VariantRecord, counts: &Counts, mut findings: Vec<Group>) -> TestCaseStatus {
    findings.sort_by_key(|group| (group.finding.known, group.finding.remoteness()));
    let fails = findings.iter().any(|group| group.fails) || (variant.gating && counts.new_failures() > 0);
    let mut status = if fails {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    } else if findings.is_empty() && counts.new_failures() == 0 && counts.passed() > 0 {
        return TestCaseStatus::success();
    } else {
        TestCaseStatus::skipped()
    };
    let Some(first) = findings.first() else {
        status.set_message(counts.to_string());
        return status;
    };
    let mut description: Vec<String> = findings.iter().take(SHOWN_FINDINGS).map(Group::text).collect();
    if findings.len() > SHOWN_FINDINGS {
        description.push(format!("... and {} more", findings.len() - SHOWN_FINDINGS));
    }
    description.push(counts.to_string());
    status.set_type(first.finding.verdict.name()).set_message(line(&first.title()));
    status.set_description(description.join("\n"));
    status
}

fn errors<'a>(problems: &'a [Problem], variant: Option<&'a str>) -> impl Iterator<Item = TestCase> {
    let own = problems.iter().filter(move |problem| problem.variant.as_deref() == variant);
    own.map(move |problem| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(line(&problem.message)).set_description(lines(&problem.message));
        test_case(variant.unwrap_or("run"), &problem.outcome.to_string(), status)
    })
}

fn test_case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(line(name), status);
    case.set_classname(line(class));
    case
}
