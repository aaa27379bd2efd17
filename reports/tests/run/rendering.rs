use ggml_harness_reports::run::{RunRecord, State, VariantRecord, finding_text, terminal_summary};
use ggml_harness_vocabulary::{Finding, KnownAs, Topic, Verdict};

use crate::samples::{cpu, fixture, header, judged, report, run, run_with, wrong};

#[test]
fn terminal() {
    insta::assert_snapshot!(terminal_summary(&fixture()));
}

#[test]
fn markdown() {
    insta::assert_snapshot!(report(&fixture(), "summary.md"));
}

#[test]
fn junit() {
    let known = Finding { op: Topic::Op("SCALE".into()), known: true, mismatch: None, ..wrong("cpu", 1) };
    let mut record = run_with(vec![wrong("cpu", 2), known]);
    record.variants[0].ops.insert("ADD".into(), run_with(vec![]).variants[0].ops["CLAMP"].clone());
    record.variants.push(fixture().variant("vulkan").unwrap().clone());
    let record = RunRecord { started: fixture().started, duration_ms: 1500, ..record };
    insta::assert_snapshot!(report(&record, "junit.xml"));
}

#[test]
fn the_grid_names_each_verdict_and_the_page_needs_no_other_file() {
    let page = report(&fixture(), "index.html");
    for cell in [
        r#"mark new">3 wrong<"#,
        r#"mark known">3 known<"#,
        r#"mark pass">70 pass<"#,
        r#"mark skip">5 declined<"#,
    ] {
        assert!(page.contains(cell), "{cell}");
    }
    assert!(page.contains(r#""40 pass, 3 wrong""#));
    // A finding that two variants share is shown once, and each cell has its own command.
    assert_eq!(page.matches(r#""6 cases on cpu, cpu-fast-math""#).count(), 1);
    assert!(page.contains("--variant cpu-fast-math --source"));
    for reference in ["src=", "href=", "url(", "@import"] {
        assert!(!page.replace("href=\"#", "").contains(reference), "{reference}");
    }
}

#[test]
fn the_replay_command_splits_into_the_words_that_the_run_had() {
    let mut header = header();
    header.source.argument = Some("it's my $ggml".into());
    header.matrix_argument = Some("-m.yaml".into());
    let words = |finding: &Finding| {
        let text = finding_text(&header, finding);
        shlex::split(text.split_once("  replay ").unwrap().1).unwrap()
    };
    let finding = Finding { after: vec!["A(x=1)".into(), "B(y=[1,2])".into()], ..wrong("cpu", 1) };
    let flags = ["--variant", "cpu", "--source", "it's my $ggml", "--matrix=-m.yaml"];
    let replay = ["ggml-harness", "replay", "A(x=1)", "B(y=[1,2])", &finding.case];
    assert_eq!(words(&finding), [replay, flags].concat());
    let unguarded = Finding { op: Topic::Build, verdict: Verdict::Unguarded, ..finding };
    assert_eq!(words(&unguarded), [&["ggml-harness", "ci"][..], &flags].concat());
}

/// A record with `text` in every name and message.
fn filled_with(text: &str, copies: usize) -> RunRecord {
    let owned = || text.to_owned();
    let mut header = header();
    (header.profile, header.program, header.tool_version) = (owned(), owned(), owned());
    (header.source.description, header.source.argument) = (owned(), Some(owned()));
    let (mut variants, mut cases, mut findings) = (vec![], vec![], vec![]);
    for copy in 0..copies {
        let name = format!("{text}{copy}");
        variants.push(VariantRecord {
            state: State::BuildFailed { error: owned(), log: Some(owned()) },
            device: Some(owned()),
            notes: vec![name.clone()],
            uncovered_ops: [name.clone()].into(),
            ..VariantRecord::new(&name, text)
        });
        cases.push(judged(&name, 0, Verdict::Pass));
        findings.extend([false, true].map(|known| Finding {
            op: Topic::Op(owned()),
            case: name.clone(),
            message: owned(),
            known,
            known_as: Some(KnownAs::Expectation(name.clone())),
            reason: Some(name.clone()),
            ..wrong(&name, 1)
        }));
    }
    let mut record = run(header, variants, cases, findings);
    let counts = record.variants[0].counts();
    record.variants[0].ops.insert(owned(), [(owned(), counts)].into());
    record
}

#[test]
fn names_and_messages_stay_text() {
    let record = filled_with("x</script><img>]]>\"\n```\n::error::|\x1b[2J\0\u{202e}\u{ffff}", 1);
    let [html, xml, markdown] = ["index.html", "junit.xml", "summary.md"].map(|file| report(&record, file));
    for text in [&html, &xml, &markdown, &terminal_summary(&record)] {
        assert!(!text.contains(['\x1b', '\0', '\u{202e}', '\u{ffff}']), "{text}");
        assert!(text.contains(r"\u{1b}[2J"), "{text}");
    }
    assert!(!html.contains("<img") && !xml.contains("<img") && !xml.contains("]]>"));
    assert_eq!(html.matches("</script>").count(), 2);
    assert!(!terminal_summary(&record).lines().any(|line| line.trim_start().starts_with("::")));
    // Every span and block is fenced with four backticks, so the even pieces are outside them.
    assert!(!markdown.split("````").step_by(2).any(|outside| outside.contains("<img")), "{markdown}");
}

#[test]
fn the_markdown_of_a_huge_run_stays_under_a_mebibyte() {
    let markdown = report(&filled_with(&"é".repeat(600), 200), "summary.md");
    assert!(markdown.len() < 1 << 20, "{}", markdown.len());
    assert_eq!(markdown.matches("more, in `index.html`").count(), 5);
}

#[test]
fn the_terminal_stays_short_and_shows_what_fails_the_run_first() {
    let loose = VariantRecord { gating: false, ..VariantRecord::new("loose", "cpu") };
    let mut findings: Vec<_> = (1..=30)
        .map(|length| Finding { op: Topic::Op(format!("OP{length}")), ..wrong("loose", length) })
        .collect();
    for variant in ["cpu", "loose"] {
        let baseline =
            |length| Finding { known: true, known_as: Some(KnownAs::Baseline), ..wrong(variant, length) };
        findings.extend((1..=200).map(baseline));
    }
    findings.push(wrong("cpu", 99));
    let summary = terminal_summary(&run(header(), vec![loose, cpu()], vec![], findings));
    let titles: Vec<_> = summary.lines().filter(|line| line.starts_with("CLAMP")).collect();
    assert_eq!(titles, ["CLAMP wrong on cpu with type=f32 (1 case)"]);
    assert_eq!(summary.matches(" wrong on loose with type=f32 (1 case, not gating)\n").count(), 9);
    assert!(summary.contains("... and 21 more"));
    assert!(summary.contains("known: 200 baseline findings (400 cases) in CLAMP\n"));
}

#[test]
fn a_description_that_has_the_version_does_not_get_it_again() {
    let mut record = fixture();
    record.header.source.version = "0.26.0".into();
    record.header.source.description = "ggml 0.26.0 from a folder".into();
    assert!(terminal_summary(&record).starts_with("ggml 0.26.0 from a folder, profile"));
}
