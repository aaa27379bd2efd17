//! The page in headless Chromium: `chromium` on PATH, or the program in `CHROMIUM`.

#[path = "../bench/samples.rs"]
mod comparisons;

use std::process::Command;

use ggml_harness_oracle::formats::{Codebooks, Type};
use ggml_harness_oracle::op::Draw;
use ggml_harness_reports::bench::{BenchRecord, Trends};
use ggml_harness_reports::run::{Header, Page, RecordBuilder, RunRecord, VariantRecord};
use ggml_harness_vocabulary::{CaseVerdict, Event, Finding, Mismatch, Verdict};
use serde_json::{Value, json};

use comparisons::{filled_with, fixture, night};

const MARKUP: &str = "</script></svg><img src=x>";

/// What probe.html saw, and the page's size in bytes.
fn open(run: &RunRecord, benchmarks: &[BenchRecord], history: &[BenchRecord]) -> (Value, u64) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    Page { run: Some(run), benchmarks, trends: Some(&Trends::of(history)) }.write(folder.path()).unwrap();
    std::fs::write(path("probe.html"), include_str!("probe.html")).unwrap();

    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--dump-dom"]);
    // Chromium's sandbox refuses root, as in a container.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder.path().metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", path("profile").display())).arg(path("probe.html"));
    let output = chromium.output().expect("this test needs `chromium` on PATH, or CHROMIUM set");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let seen: Value = serde_json::from_str(seen.unwrap_or_else(|| panic!("{output:?}")).0).unwrap();
    assert_eq!(seen["errors"], json!([]));
    (seen, path("index.html").metadata().unwrap().len())
}

/// Each variant has these cases, spread over `ops`, and so many findings, of which the first is new.
fn run(variants: usize, ops: &[&'static str], cases: usize, findings: usize, message: &str) -> RunRecord {
    let names: Vec<String> = (0..variants).map(|number| format!("variant-{number}")).collect();
    let header = Header { program: "ggml-harness".into(), profile: message.into(), ..Header::default() };
    let mut builder =
        RecordBuilder::new(header, names.iter().map(|name| VariantRecord::new(name, "cpu")).collect());
    for (position, variant) in names.iter().enumerate() {
        for number in 0..cases {
            let (op, ty) = (ops[number % ops.len()], Type::ALL[number / ops.len() % Type::ALL.len()]);
            let case = format!(
                "{op}(type={ty},ne=[3,2,1,1],layout_a=perm0213+gap010,data=uniform,threads=1,seed={})",
                number + position * cases
            );
            let (verdict, known) = (
                if number < findings { Verdict::Wrong } else { Verdict::Pass },
                (1..findings).contains(&number),
            );
            let (variant, message, bound_used) =
                (variant.clone(), format!("{message} {}", number % 200), (number % 97) as f64 / 100.0);
            if verdict == Verdict::Wrong {
                let (got, want, bound) = ("NaN".into(), number.to_string(), "0".into());
                let map = vec!["..#".into(), "..X".into()];
                let mismatch = Mismatch {
                    element: [2, 1, 0, 0],
                    got,
                    want,
                    bound,
                    shape: [3, 2, 1, 1],
                    wrong_elements: 2,
                    map,
                };
                let finding = json!({
                    "variant": variant, "op": op, "case": case, "verdict": verdict, "known": known,
                    "count": 1, "message": message, "mismatch": mismatch,
                });
                builder.add(&Event::Finding(serde_json::from_value::<Finding>(finding).unwrap().into()));
            }
            let judged = CaseVerdict {
                variant,
                op,
                tensor_type: ty.name(),
                case,
                verdict,
                known,
                sides: None,
                message,
                bound_used,
            };
            builder.add(&Event::Judged(judged));
        }
    }
    builder.finish(false).record
}

#[test]
fn the_page_filters_opens_a_cell_and_reads_in_both_themes_and_on_a_phone() {
    let comparison = filled_with(MARKUP);
    let history: Vec<_> =
        (0..10).map(|day| night(day, || if day < 6 { 1.0 } else { 1.1 }, comparison.clone())).collect();
    let (seen, _) = open(&run(2, &["CLAMP", "ROPE", "ADD"], 6, 2, MARKUP), &[comparison], &history);

    assert_eq!(seen["unfiltered"], "3 of 3 ops, 4 of 4 findings, 6 of 6 benchmarks, 4 of 4 trends");
    assert_eq!(seen["filtered"], "1 of 3 ops, 2 of 4 findings, 1 of 6 benchmarks, 1 of 4 trends");
    assert_eq!(seen["onlyFindings"], "2 of 3 ops, 4 of 4 findings, 3 of 6 benchmarks, 4 of 4 trends");

    assert_eq!(seen["listed"], json!(["wrong CLAMP on views 2 findings"]));
    assert_eq!((&seen["dialog"], &seen["types"]), (&json!("CLAMP on variant-1"), &json!(["f32", "f16"])));
    assert_eq!(seen["wrongCells"], json!(["M2 0", "M2 1"]));
    let copied = seen["copied"].as_str().unwrap();
    assert!(
        copied.starts_with("ggml-harness replay 'CLAMP(") && copied.ends_with("seed=6)' --variant variant-1"),
        "{copied}"
    );

    // 1.25 and 0.8 are equally far from the middle.
    let forest: Vec<f64> = serde_json::from_value(seen["forest"].clone()).unwrap();
    assert!(
        forest[0] > 70.0 && (forest[0] + forest[1] - 100.0).abs() < 0.2 && forest[2] == 50.0,
        "{forest:?}"
    );
    assert_eq!(seen["changePoints"], 4);
    let note = seen["trendNote"].as_str().unwrap();
    assert!(note.starts_with("+10.0% 2026-01-07") && note.ends_with("night 6"), "{note}");

    let mut symbols: Vec<String> = serde_json::from_value(seen["symbols"].clone()).unwrap();
    symbols.sort();
    symbols.dedup();
    assert_eq!(symbols.len(), 8, "each verdict has a symbol of its own: {symbols:?}");
    for (theme, is_dark) in [("light", false), ("dark", true)] {
        assert_eq!(seen[theme]["isDark"], is_dark);
        assert!(seen[theme]["leastContrast"].as_f64().unwrap() >= 4.5, "{theme}: {}", seen[theme]);
    }
    let [window, page, dialog]: [u32; 3] = serde_json::from_value(seen["phone"].clone()).unwrap();
    assert!(window == 360 && page <= window && dialog <= window, "{window} {page} {dialog}");
    assert_eq!(
        (&seen["foreignElements"], &seen["showsMarkupAsText"]),
        (&json!(0), &json!([true, true, true, true]))
    );
}

/// With `--nocapture` it also prints how long the page took to open.
#[test]
fn ten_variants_of_25000_cases_and_a_year_of_history_stay_under_5_mb() {
    let ops: Vec<&str> = ggml_harness_oracle::ops::all().iter().map(|op| op.name).collect();
    let mut comparison = fixture();
    let mut variant = comparison.variants.remove(0);
    let timed = variant.comparison.benchmarks[0].clone();
    variant.comparison.benchmarks = vec![timed; 30];
    variant.comparison.benchmarks.iter_mut().zip(0..).for_each(|(it, number)| it.case += &number.to_string());
    for number in 0..10 {
        variant.name = format!("variant-{number}");
        comparison.variants.push(variant.clone());
    }
    let codebooks = Codebooks::default();
    let mut draw = Draw::new(1, &codebooks);
    let level = |day| if day < 200 { 1.0 } else { 1.2 };
    let history: Vec<_> = (0..365)
        .map(|day| night(day, || level(day) * draw.between(0.98, 1.02), comparison.clone()))
        .collect();

    let run = run(10, &ops, 25_000, 600, "ops.cpp:1234: GGML_ASSERT(src0->nb[0] == sizeof(float)) failed");
    let (seen, bytes) = open(&run, &history[363..], &history);
    println!("{bytes} bytes, open after {} ms", seen["milliseconds"]);
    assert!(
        seen["unfiltered"]
            .as_str()
            .unwrap()
            .ends_with("6000 findings, 600 of 600 benchmarks, 30 of 30 trends")
    );
    assert!(bytes < 5_000_000, "{bytes}");
}
