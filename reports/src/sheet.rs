//! A short page of tables, shown alike in a terminal and in the body of an issue or pull request.

use std::fmt::Display;

use comfy_table::{Row, Table, presets};

use crate::escape::{clip, line, markdown_cell, markdown_span};

/// GitHub refuses a body of over 65,536 characters. The sections share this much.
const MARKDOWN_BYTES: usize = 50_000;
const CELL_LIMIT: usize = 300;
/// A longer table starts folded in Markdown.
const OPEN_ROWS: usize = 12;

pub struct Sheet {
    /// Like the sections' titles and columns, this is our own text and is not escaped.
    pub headline: String,
    pub facts: Vec<(&'static str, String)>,
    /// Those with no rows are not shown.
    pub sections: Vec<Section>,
}

pub struct Section {
    title: String,
    columns: &'static [&'static str],
    rows: Vec<Vec<String>>,
    terminal_rows: usize,
}

impl Section {
    pub fn new<const N: usize>(
        title: impl Into<String>,
        columns: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(Vec::from).collect();
        Self { title: title.into(), columns, rows, terminal_rows: usize::MAX }
    }

    /// For a list that needs no action, and should not push the rest off the screen.
    pub fn brief(self) -> Self {
        Self { terminal_rows: 2 * OPEN_ROWS, ..self }
    }

    fn heading(&self) -> String {
        format!("{} ({})", self.title, self.rows.len())
    }

    fn markdown(&self, budget: usize) -> String {
        let cell = |text: &String| markdown_cell(&clip(text, CELL_LIMIT));
        let header = markdown_header(self.columns);
        let rows = self.rows.iter().map(|row| markdown_row(row.iter().map(cell)));
        let body = capped(rows, budget.saturating_sub(header.len()), "the JSON record");
        let mut table = header + &body;
        if self.rows.len() > OPEN_ROWS {
            table = format!("<details><summary>Show</summary>\n\n{table}\n</details>\n");
        }
        format!("### {}\n\n{table}", self.heading())
    }
}

impl Sheet {
    fn filled(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| !section.rows.is_empty())
    }

    /// Ends with the headline, which is what stays on the screen.
    pub fn terminal(&self) -> String {
        let facts = self.facts.iter().map(|(name, value)| vec![format!("{name}:"), value.clone()]);
        let mut paragraphs = vec![aligned(facts)];
        for section in self.filled() {
            let columns = section.columns.iter().map(|name| (*name).to_owned()).collect();
            let header = (section.columns.len() > 1).then_some(columns);
            let shown = section.rows.iter().take(section.terminal_rows).cloned();
            let mut table = aligned(header.into_iter().chain(shown));
            if let more @ 1.. = section.rows.len().saturating_sub(section.terminal_rows) {
                table += &format!("\n... and {more} more, in the JSON record");
            }
            paragraphs.push(format!("{}\n  {}", section.heading(), table.replace('\n', "\n  ")));
        }
        paragraphs.push(self.headline.clone());
        paragraphs.join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let fact =
            |(name, value): &(_, String)| format!("- {name}: {}\n", markdown_span(&clip(value, CELL_LIMIT)));
        let mut paragraphs = vec![format!("## {}\n", self.headline), self.facts.iter().map(fact).collect()];
        let (mut bytes_left, count) = (MARKDOWN_BYTES, self.filled().count());
        for (done, section) in self.filled().enumerate() {
            let text = section.markdown(bytes_left / (count - done));
            bytes_left = bytes_left.saturating_sub(text.len());
            paragraphs.push(text);
        }
        paragraphs.join("\n")
    }
}

fn aligned(rows: impl Iterator<Item = Vec<String>>) -> String {
    table(rows.map(|row| row.iter().map(|cell| line(cell)).collect::<Vec<_>>()))
}

/// Aligned columns with no rules. The cells are not escaped.
pub fn table(rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    unruled(rows).trim_fmt()
}

pub(crate) fn unruled(rows: impl IntoIterator<Item = impl Into<Row>>) -> Table {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
}

pub fn markdown_header(columns: &[&str]) -> String {
    markdown_row(columns) + &markdown_row(columns.iter().map(|_| "---"))
}

/// The cells are not escaped.
pub fn markdown_row(cells: impl IntoIterator<Item = impl Display>) -> String {
    format!("| {} |\n", itertools::join(cells, " | "))
}

/// As many whole items as fit in `budget` bytes, and a count of the rest, which are `elsewhere`.
pub(crate) fn capped(items: impl ExactSizeIterator<Item = String>, budget: usize, elsewhere: &str) -> String {
    let (total, mut text) = (items.len(), String::new());
    for (shown, item) in items.enumerate() {
        if text.len() + item.len() > budget {
            return format!("{text}\n... and {} more, in {elsewhere}\n", total - shown);
        }
        text += &item;
    }
    text
}

/// `1 file`, `2 files`.
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_table_fits_an_issue_and_leaves_room_for_the_next() {
        let long = || Section::new("Long", &["text"], vec![["x".repeat(200)]; 1000]);
        let last = Section::new("Last", &["text"], [["@someone | #1".to_owned()]]);
        let sheet = Sheet { headline: "H".into(), facts: Vec::new(), sections: vec![long(), long(), last] };
        let markdown = sheet.markdown();
        assert!(markdown.len() < 65_536, "{}", markdown.len());
        assert_eq!(markdown.matches("more, in the JSON record").count(), 2);
        assert!(markdown.ends_with("| `@someone \\| #1` |\n"));
    }
}
