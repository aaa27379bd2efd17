//! What the reports lead with, and how they order and group findings.

use ggml_harness_reports::run::{
    ChangedLine, Issue, LineState, Reproducer, RunRecord, finding_id, terminal_summary,
};
use ggml_harness_vocabulary::{Finding, LayerErrors, NodeError, Reach, Topic, Verdict};

use crate::samples::{cpu, header, report, run_with, wrong};

fn finding(case: &str, verdict: Verdict, reach: Reach) -> Finding {
    Finding {
        op: Topic::Op(case.split('(').next().unwrap().into()),
        case: case.replace(')', ",threads=1)"),
        short_case: Some(case.into()),
        verdict,
        reach: Some(reach),
        ..wrong("cpu", 1)
    }
}

fn corner(case: &str) -> Finding {
    finding(case, Verdict::Wrong, Reach::Corner)
}

fn summaries(record: &RunRecord) -> Vec<String> {
    let markdown = report(record, "summary.md");
    let summary = |line: &str| Some(line.split_once("<code>")?.1.split_once("</code>")?.0.to_owned());
    markdown.lines().filter_map(summary).collect()
}

#[test]
fn the_last_line_counts_the_findings_and_names_the_one_that_a_model_meets() {
    let in_model = finding("ROPE(type=f16)", Verdict::Abort, Reach::Fails("Llama".into()));
    let known = Finding { known: true, ..corner("ADD(type=f32)") };
    let summary = terminal_summary(&run_with(vec![corner("ABS(type=f32)"), known, in_model]));
    let last = "Failed: 2 new findings; the worst is ROPE abort on cpu with type=f16 (1 case), in Llama\n";
    assert!(summary.ends_with(last), "{summary}");
    assert!(summary.contains("replay 'ROPE(type=f16)' --variant cpu") && !summary.contains("threads"));
}

#[test]
fn findings_are_grouped_by_a_shared_assert_type_or_op() {
    let abort =
        |case| Finding { message: "a.c:1: no".into(), ..finding(case, Verdict::Abort, Reach::Corner) };
    let record = run_with(vec![
        abort("SUB(type=i8)"),
        abort("DIV(type=i8)"),
        corner("MUL_MAT(type_a=q4_0)"),
        corner("FLASH_ATTN_EXT(type_k=q4_0,type_v=f16)"),
        corner("PAD(type=f32,layout_a=gap100)"),
        corner("PAD(type=f16,layout_a=perm1023)"),
        corner("PAD(type=f32,ne=[2,1,1,1],seed=3)"),
    ]);
    let wanted = [
        "wrong: The type q4_0 (2 findings in FLASH_ATTN_EXT, MUL_MAT)",
        "wrong: PAD on views (2 findings in PAD)",
        "PAD wrong on cpu with type=f32, ne=[2,1,1,1] (1 case)",
        "abort: a.c:1: no (2 findings in DIV, SUB)",
    ];
    assert_eq!(summaries(&record), wanted);
}

#[test]
fn titles_gain_the_key_that_tells_them_apart() {
    let same = "ROPE(type=f32,mode=neox,inplace=1,layout_a=gap100";
    let record = run_with([4, 8].map(|n| corner(&format!("{same},factors=1,n_dims={n},seed={n})"))).into());
    let summary = terminal_summary(&record);
    for n in [4, 8] {
        assert!(summary.contains(&format!("layout_a=gap100, n_dims={n} (1 case)")), "{summary}");
    }
    assert_ne!(finding_id(&record.findings[0]), finding_id(&record.findings[1]));
}

#[test]
fn against_a_base_the_page_counts_each_fate_and_lists_the_lines_that_nothing_reached() {
    let fate = |case, verdict, known| Finding { known, ..finding(case, verdict, Reach::Corner) };
    let mut record = run_with(vec![
        fate("ABS(type=f32)", Verdict::Wrong, false),
        fate("EXP(type=f32)", Verdict::LessAccurate, false),
        fate("NEG(type=f32)", Verdict::Fixed, true),
        fate("SGN(type=f32)", Verdict::Wrong, true),
    ]);
    record.header.base = Some(header().source);
    let line =
        |line| ChangedLine { file: "<a>.c".into(), line, function: None, state: LineState::NotExecuted };
    record.changed_lines = vec![line(7), line(8)];
    let page = report(&record, "index.html");
    let counts = ["1 new failure", "0 dropped", "1 less accurate", "1 fixed", "1 inherited"];
    for text in counts.into_iter().chain(["2 changed lines not executed", "&lt;a&gt;.c:7-8"]) {
        assert!(page.contains(&format!(">{text}<")), "{text}");
    }
}

#[test]
fn a_traces_layers_are_bars_on_a_logarithmic_scale() {
    let error = |op: &str, error| Some(NodeError { op: op.into(), error });
    let layer = |number, failed: Option<NodeError>| LayerErrors {
        layer: Some(number),
        nodes: 9,
        failed_nodes: failed.iter().count() as u64,
        failed,
        others: error("ROPE", 1e-6),
    };
    let mut record = run_with(Vec::new());
    record.variants[0].layers = vec![layer(0, None), layer(1, error("MUL_MAT", 0.01))];
    let page = report(&record, "index.html");
    assert_eq!(page.matches(r#"class="others" style="height: 25%"#).count(), 2);
    assert_eq!(page.matches(r#"class="failed" style="height: 75%"#).count(), 1);
    assert!(
        terminal_summary(&record)
            .contains("nodes failed in layer 1. The largest error that was accepted is 1.0e-6")
    );
}

#[test]
fn a_bug_report_keeps_text_as_text_and_fits_an_issue() {
    let finding = Finding { message: "```\n@everyone".into(), ..corner("PAD(type=f16,layout_a=gap100)") };
    let issue = |program: String| Issue {
        header: header(),
        variant: cpu(),
        finding: finding.clone(),
        cause: None,
        places: Vec::new(),
        reproducer: Ok(Reproducer { program, commands: Vec::new() }),
    };
    let small = issue("int main;".into());
    let text = small.text();
    assert!(text.starts_with("cpu: PAD gives wrong results when `a` is a view (type=f16)\n\n"), "{text}");
    assert!(
        text.contains("````text\n```\n@everyone\n````") && text.contains("```c\nint main;\n```"),
        "{text}"
    );
    let large = issue("0,".repeat(40_000));
    assert!(small.attachment().is_none() && large.attachment().is_some() && large.text().len() < 2000);
}
