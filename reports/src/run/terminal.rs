//! The summary printed at the end of a run.

use comfy_table::CellAlignment;

use super::causes::Cause;
use super::finding::{fixed_line, known_lines};
use super::overview::{COLUMNS, base_hint, headline, remarks, row, settings, worst};
use super::{RunRecord, changes, layers};
use crate::escape::{clip, line};
use crate::sheet::unruled;

const SHOWN_FINDINGS: usize = 10;
const SHOWN_ALIKE: usize = 3;
const LINE_LIMIT: usize = 600;

/// Plain text that ends with the outcome and a line break.
pub fn terminal_summary(record: &RunRecord) -> String {
    let mut paragraphs = vec![one_line("", &settings(&record.header)), table(record)];
    paragraphs.push(remarks(record).iter().map(|remark| one_line("note: ", remark)).collect());

    paragraphs.push(layers::summaries(record).map(|summary| one_line("layers: ", &summary)).collect());

    let mut new = Cause::all(record);
    new.retain(|cause| cause.standing.is_new());
    paragraphs.extend(new.iter().take(SHOWN_FINDINGS).map(cause_text));
    if let more @ 1.. = new.iter().skip(SHOWN_FINDINGS).map(|cause| cause.groups.len()).sum::<usize>() {
        paragraphs.push(format!("... and {more} more, in index.html and run.json\n"));
    }

    let untested = changes::untested(record);
    let mut of_changes = Vec::from_iter(changes::tally(record).map(|tally| one_line("", &tally)));
    of_changes.extend(untested.iter().take(SHOWN_FINDINGS).map(|it| one_line("untested: ", &it.text())));
    if untested.len() > SHOWN_FINDINGS {
        of_changes.push(format!("... and {} more, in summary.md\n", untested.len() - SHOWN_FINDINGS));
    }
    paragraphs.push(of_changes.concat());

    let known: String = known_lines(record).iter().map(|known| one_line("known: ", known)).collect();
    paragraphs.push(known + &fixed_line(record).map_or(String::new(), |fixed| one_line("fixed: ", &fixed)));
    let problems: String =
        record.problems().iter().map(|problem| one_line("error: ", &problem.to_string())).collect();
    let hint = base_hint(record).map_or(String::new(), |hint| one_line("hint: ", hint));
    let worst = worst(record).map_or(String::new(), |(_, words)| format!("; the {words}"));
    paragraphs.push(problems + &hint + &one_line("", &(headline(record) + &worst)));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

/// Its worst finding in full, and the titles of the next.
fn cause_text(cause: &Cause) -> String {
    let others = &cause.groups[1..];
    let mut text = cause.groups[0].text();
    text.extend(others.iter().take(SHOWN_ALIKE).map(|group| one_line("  alike    ", &group.title())));
    if others.len() > SHOWN_ALIKE {
        text += &format!("  alike    and {} more, in index.html\n", others.len() - SHOWN_ALIKE);
    }
    text
}

fn one_line(prefix: &str, text: &str) -> String {
    format!("{prefix}{}\n", line(&clip(text.trim_end(), LINE_LIMIT)))
}

fn table(record: &RunRecord) -> String {
    let rows = record.variants.iter().map(|variant| row(record, variant).map(|cell| line(&cell)));
    let mut table = unruled([COLUMNS.map(String::from)].into_iter().chain(rows));
    table.column_iter_mut().skip(2).for_each(|figures| figures.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt() + "\n"
}
