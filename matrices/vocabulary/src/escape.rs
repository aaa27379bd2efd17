//! Keeping a name or a message as text in a terminal or a log.

/// `text` on one line, with whatever could steer a terminal, reorder a page or break XML
/// spelt out, as in `\u{1b}`.
pub fn line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || steers || matches!(c, '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    // GitHub's runner obeys a log line that starts with `::`, or that has `##[` anywhere.
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen(':', r"\u{3a}", 1);
    }
    shown.replace("##[", r"##\u{5b}")
}
