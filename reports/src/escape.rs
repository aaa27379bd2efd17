//! Keeping names and messages as text, wherever they are written.

pub use ggml_harness_vocabulary::escape::line;
use serde::Serialize;

/// Like [`line`], but line breaks stay.
pub fn lines(text: &str) -> String {
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// The first `limit` characters of `text`, with a mark if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A Markdown code span for a table cell. Unlike escaped prose, GitHub finds no link,
/// mention or emoji in it.
pub fn markdown_cell(text: &str) -> String {
    // A backslash before the escaped bar would undo the escape in some parsers.
    markdown_span(&text.replace("\\|", "\\ |").replace('|', "\\|"))
}

/// A Markdown code span, outside a table.
pub fn markdown_span(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let fence = backticks_beyond(text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{}{pad}{fence}", line(text))
}

/// A fenced Markdown block that `text` cannot close.
pub(crate) fn markdown_block(text: &str) -> String {
    fenced("text", text)
}

pub(crate) fn fenced(language: &str, text: &str) -> String {
    let fence = backticks_beyond(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n", lines(text))
}

fn backticks_beyond(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// JSON that cannot close the `<script>` element around it.
pub(crate) fn script_json(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&line(text)).expect("only NUL cannot be quoted, and `line` spells it out").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(line("é\x1b[2J\0\n\u{202e}\u{ffff}"), r"é\u{1b}[2J\u{0}\n\u{202e}\u{ffff}");
        assert_eq!(lines("a\r\nb\rc\n"), "a\nb\\rc");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("ééé", 2), "éé...");
        assert_eq!(clip("ééé", 3), "ééé");
    }

    #[test]
    fn markdown_text_cannot_leave_its_span_cell_or_block() {
        assert_eq!(markdown_span("`a``\nb"), r"``` `a``\nb ```");
        assert_eq!(markdown_cell(r"a|b\|c"), r"`a\|b\ \|c`");
        assert_eq!(markdown_block("```\n# x"), "````text\n```\n# x\n````\n");
    }

    #[test]
    fn script_json_reads_back_the_same() {
        let json = script_json(&"</script><!--").unwrap();
        assert!(!json.contains('<'));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), "</script><!--");
    }

    #[test]
    fn a_shell_word_splits_back_into_itself() {
        for word in ["", "my ggml", "it's $(x) `y`", r"C:\a b", "ADD(ne=[1,2])"] {
            assert_eq!(shlex::split(&shell_word(word)).unwrap(), [word]);
        }
    }
}
