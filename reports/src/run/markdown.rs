//! `summary.md`, for a CI job's summary page.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::Finding;
use minijinja::HtmlEscape;

use super::causes::{Cause, Standing};
use super::finding::{fixed_line, known_lines};
use super::overview::{COLUMNS, base_hint, headline, listed, remarks, row, settings, worst};
use super::{RunRecord, changes, layers};
use crate::escape::{clip, line, markdown_block, markdown_cell, markdown_span};
use crate::sheet::{self, markdown_header, markdown_row};

/// GitHub drops a step's summary that is over 1 MiB. Each of the nine lists gets this much, so
/// that none crowds out another.
const LIST_BYTES: usize = 100 * 1024;
/// Of one cause.
const SHOWN_FINDINGS: usize = 5;
const TEXT_LIMIT: usize = 600;

pub fn render(record: &RunRecord) -> String {
    let bullet = |text: &String| format!("- {}\n", span(text));
    let problems: Vec<String> = record.problems().iter().map(ToString::to_string).collect();
    let mut sections = vec![
        format!("## {}\n", headline(record)),
        worst(record).map_or(String::new(), |(_, words)| span(&format!("The {words}")) + "\n"),
        span(&settings(&record.header)) + "\n",
        capped(problems.iter().map(bullet)),
    ];

    let causes = Cause::all(record);
    for standing in [Standing::Failing, Standing::Dropped, Standing::LessAccurate, Standing::NotGating] {
        let own = Vec::from_iter(causes.iter().filter(|cause| cause.standing == standing));
        if let count @ 1.. = own.iter().map(|cause| cause.groups.len()).sum::<usize>() {
            sections.push(format!("### {} ({count})\n", standing.heading(record)));
            sections.push(capped(own.into_iter().map(folded)));
        }
    }
    if let Some(tally) = changes::tally(record) {
        let untested = changes::untested(record);
        sections.extend(["### Changed lines\n".to_owned(), span(&tally) + "\n"]);
        sections.push(capped(untested.iter().map(|it| bullet(&it.text()))));
    }
    sections.extend(base_hint(record).map(|hint| span(&format!("hint: {hint}")) + "\n"));
    sections.extend(fixed_line(record).map(|fixed| format!("### Fixed\n\n{}", bullet(&fixed))));

    let notes = Vec::from_iter(layers::summaries(record).chain(remarks(record)));
    sections.extend([
        "### Variants\n".to_owned(),
        table(&COLUMNS, record.variants.iter().map(|variant| row(record, variant))),
        capped(notes.iter().map(bullet)),
    ]);

    if record.findings.iter().any(|finding| finding.known) {
        sections.extend([
            "### Known findings\n".to_owned(),
            known_lines(record).iter().map(bullet).collect(),
            "<details><summary>By op</summary>\n".to_owned(),
            known_table(record),
            "</details>\n".to_owned(),
        ]);
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// For a pull request. The workflow's `conclusion` comes first, since a job that died has left no record.
pub fn comment(record: Option<&RunRecord>, commit: &str, conclusion: &str, run_url: Option<&str>) -> String {
    let run =
        run_url.map_or("run".to_owned(), |url| format!("[run](<{}>)", url.replace(['<', '>', '\n'], "")));
    let report = record.map_or("It left no report that can be read.".to_owned(), render);
    format!("The {run} of ggml-harness on {commit} ended in {}.\n\n{report}", span(conclusion))
}

/// One line, which opens into the cause's findings.
fn folded(cause: &Cause) -> String {
    let summary = match &cause.groups[..] {
        [only] => only.title(),
        [worst, ..] => format!("{}: {} ({})", worst.finding.verdict, cause.heading, cause.extent()),
        [] => String::new(),
    };
    let mut texts = Vec::from_iter(cause.groups.iter().take(SHOWN_FINDINGS).map(|group| group.text()));
    if let more @ 1.. = cause.groups.len() - texts.len() {
        texts.push(format!("... and {more} more, in index.html and run.json"));
    }
    // Markdown is not read in a summary, and GitHub finds no mention or link in `code`.
    let summary = HtmlEscape(&line(&clip(&summary, TEXT_LIMIT))).to_string();
    let block = markdown_block(&texts.join("\n"));
    format!("<details><summary><code>{summary}</code></summary>\n\n{block}\n</details>\n")
}

fn known_table(record: &RunRecord) -> String {
    let mut rows: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in record.findings.iter().filter(|finding| finding.known) {
        rows.entry((finding.op.name(), &finding.known_as, finding.verdict)).or_default().push(finding);
    }
    let rows = rows.into_iter().map(|((op, expectation, verdict), findings)| {
        let variants: BTreeSet<_> = findings.iter().map(|finding| &finding.variant).collect();
        [
            op.to_owned(),
            verdict.to_string(),
            expectation.as_ref().map_or_else(String::new, ToString::to_string),
            listed(&variants, 4),
            findings.iter().map(|finding| finding.count).sum::<u64>().to_string(),
            findings[0].reason.clone().unwrap_or_default(),
        ]
    });
    table(&["op", "verdict", "listed as", "variants", "cases", "reason"], rows)
}

fn span(text: &str) -> String {
    markdown_span(&clip(text.trim_end(), TEXT_LIMIT))
}

fn table<const N: usize>(columns: &[&str; N], rows: impl ExactSizeIterator<Item = [String; N]>) -> String {
    let cell = |text: String| {
        let plain = text.chars().all(|c| c.is_ascii_digit() || c == '%');
        let text = clip(&text, TEXT_LIMIT);
        if plain { text } else { markdown_cell(&text) }
    };
    markdown_header(columns) + &capped(rows.map(|row| markdown_row(row.map(cell))))
}

fn capped(items: impl ExactSizeIterator<Item = String>) -> String {
    sheet::capped(items, LIST_BYTES, "`index.html` and `run.json`")
}
