//! The files that commands write into `--out`, and how ours are told from a user's own.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use ggml_harness_vocabulary::{Failure, Result, ensure};

use crate::{bench, run};

const MARKDOWN_MARK: &str = "<!-- Written by ggml-harness, whose next run replaces it. -->\n";

pub struct ReportFile {
    pub name: &'static str,
    sign: Sign,
}

enum Sign {
    /// It is JSON with `format` and these keys.
    Keys(&'static [&'static str]),
    /// It has this text.
    Text(&'static str),
    /// It is Markdown with our mark. Release 0.1.0 left none, so its files are known by a heading and
    /// a text after it.
    Markdown(&'static [(&'static str, &'static str)]),
}

const fn file(name: &'static str, sign: Sign) -> ReportFile {
    ReportFile { name, sign }
}

pub const RUN_RECORD: ReportFile = file(run::RECORD_FILE, Sign::Keys(&["totals", "variants"]));
pub const JUNIT: ReportFile = file("junit.xml", Sign::Text("<testsuites name=\"ggml-harness\""));
pub const PAGE: ReportFile = file("index.html", Sign::Text("'unsafe-inline'\">\n<title>ggml-harness: "));
pub const SUMMARY: ReportFile = file(
    "summary.md",
    Sign::Markdown(&[
        ("## Passed: ", "\n| variant | state | pass |"),
        ("## Failed (", "\n| variant | state | pass |"),
        ("## Benchmarks ", "\n- candidate: `"),
        ("## History: ", "\n- series: `"),
        ("## No trend yet: ", "against the same base"),
    ]),
);
pub const BENCH_RECORD: ReportFile = file(bench::RECORD_FILE, Sign::Keys(&["base", "candidate"]));
pub const BENCH_TABLE: ReportFile = file("bench.csv", Sign::Text("variant,machine,benchmark,case,verdict,"));
pub const AUDIT_RECORD: ReportFile = file("audit.json", Sign::Keys(&["audits"]));

pub const RUN: [ReportFile; 4] = [RUN_RECORD, JUNIT, SUMMARY, PAGE];
pub const BENCH: [ReportFile; 4] = [BENCH_RECORD, BENCH_TABLE, SUMMARY, PAGE];
pub const COMPARE: [ReportFile; 2] = [
    file("compare.json", Sign::Keys(&["sources", "api"])),
    file("compare.md", Sign::Markdown(&[("## ", "\n- update: `")])),
];
pub const SYNC: [ReportFile; 2] = [
    file("sync.json", Sign::Keys(&["upstream", "marker_state"])),
    file("sync.md", Sign::Markdown(&[("## ", "\n- marker: `")])),
];

/// Markdown as it is saved.
pub fn marked(markdown: &str) -> String {
    format!("{markdown}\n{MARKDOWN_MARK}")
}

/// Removes what an earlier run left of `files`, so that a run which is killed or fails leaves no old result.
/// Fails if one of them is not ours, and leaves that one alone.
pub fn clear(folder: &Path, files: &[ReportFile]) -> Result<()> {
    let mut foreign = Vec::new();
    for file in files {
        let path = folder.join(file.name);
        let cannot = |cause| Failure::Usage(format!("cannot replace {}: {cause}", path.display()));
        match path.metadata() {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(cause) => return Err(cannot(cause)),
            Ok(found) if found.is_file() && file.sign.is_in(&fs::read(&path).map_err(cannot)?) => {
                fs::remove_file(&path).map_err(cannot)?;
            }
            Ok(_) => foreign.push(file.name),
        }
    }
    let (names, folder) = (foreign.join(" or "), folder.display());
    let refusal = "will not overwrite it: give another --out";
    ensure!(foreign.is_empty(), Usage, "ggml-harness did not write {names} in {folder}, and {refusal}");
    Ok(())
}

impl Sign {
    fn is_in(&self, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let text = text.trim_start_matches('\u{feff}');
        match self {
            // Nothing is lost with an empty file.
            _ if text.is_empty() => true,
            Self::Keys(keys) => serde_json::from_str::<serde_json::Value>(text)
                .is_ok_and(|record| keys.iter().chain(&["format"]).all(|key| record.get(key).is_some())),
            Self::Text(part) => text.contains(part),
            Self::Markdown(earlier) => {
                text.starts_with("## ") && text.ends_with(MARKDOWN_MARK)
                    || earlier.iter().any(|(start, part)| text.starts_with(start) && text.contains(part))
            }
        }
    }
}
