//! Finds the tests in a text, and which of them failed. The text may be a console's, a CI log or a table.

use regex::regex;

#[derive(derive_more::Display)]
#[display("{op}({keys}{}", if *is_cut { "" } else { ")" })]
pub(super) struct Entry {
    pub op: String,
    pub keys: String,
    pub is_cut: bool,
    /// Nothing else is on its line, as when a person types a name.
    pub is_alone: bool,
    pub has_failed: bool,
}

#[derive(Default)]
struct Reader {
    entries: Vec<Entry>,
    /// The last entry has begun, and other output has come before its result.
    awaits_result: bool,
    /// The lines are those of the list that ends a run.
    lists_failures: bool,
}

pub(super) fn entries(text: &str) -> Vec<Entry> {
    let mut reader = Reader::default();
    // Some viewers drop the escape character of a colour, or spell it out.
    let plain = regex!(r"\x1b\[[0-9;]*[A-Za-z]|(?:\^\[)?\[[0-9;]+m|\x{feff}").replace_all(text, "");
    plain.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).for_each(|line| reader.read(line));
    reader.entries
}

/// Whether the test failed, if the text after its name says.
fn result(text: &str) -> Option<bool> {
    // The message of a crash may hold the words "not supported" too.
    let is_fine =
        regex!(r"\bOK\b|not supported \[|^:\s*(?:not supported|(?:NOT )?SUPPORTED|skipping|\d+ runs)");
    if regex!(r"\bFAIL\b").is_match(text) { Some(true) } else { is_fine.is_match(text).then_some(false) }
}

impl Reader {
    fn read(&mut self, line: &str) {
        // On the console, or in the columns of a table.
        let start = regex!(r#"([A-Z][A-Z_0-9+]*|ggml_\w+)(?:(\()(?:\w+=[^=]|\):)|(["']?[,;] ?["'])\w+=)"#);
        let starts: Vec<_> = start.captures_iter(line).collect();
        if starts.is_empty() {
            return self.read_other(line);
        }
        for (place, found) in starts.iter().enumerate() {
            let opening = found.get(2).or(found.get(3)).expect("each form has one");
            let end = starts.get(place + 1).map_or(line.len(), |next| next.get_match().start());
            let rest = &line[opening.end()..end];
            let (keys, after) = rest.split_at(rest.find(['(', ')', '"', '\'']).unwrap_or(rest.len()));
            let closing = if opening.as_str() == "(" { &[')'][..] } else { &['"', '\''] };
            let (is_cut, after) = (!after.starts_with(closing), after.trim_start_matches(closing));
            let is_alone = line[..found.get_match().start()].trim().is_empty() && after.trim().is_empty();
            // A test that has begun has failed until a result says otherwise.
            let has_begun = after.starts_with(':') || is_cut && opening.as_str() == "(";
            self.awaits_result = has_begun && result(after).is_none();
            self.lists_failures &= !has_begun;
            self.entries.push(Entry {
                op: found[1].to_owned(),
                keys: keys.trim().to_owned(),
                is_cut,
                is_alone: is_alone && !self.lists_failures,
                has_failed: result(after).unwrap_or(has_begun || self.lists_failures),
            });
        }
    }

    /// A line on which no test starts.
    fn read_other(&mut self, line: &str) {
        self.lists_failures = line.contains("Failing tests:");
        let entry = |op: &str, keys: &str, is_cut: bool| Entry {
            op: op.to_owned(),
            keys: keys.to_owned(),
            is_cut,
            is_alone: true,
            has_failed: is_cut,
        };
        let is_op = |name: &str| crate::ops::all().iter().any(|op| op.name.eq_ignore_ascii_case(name));
        if let Some(name) =
            regex!(r"^\s*([\w+]+)\s*\((|.*=.*)\)\s*$").captures(line).filter(|it| is_op(&it[1]))
        {
            // Our own names may be typed more freely.
            self.entries.push(entry(&name[1], &name[2], false));
        } else if regex!(r"Backend |Testing \d+ |tests passed|Test +#\d+").is_match(line) {
            // What follows is about other tests.
            self.awaits_result = false;
        } else if let Some(last) = self.entries.last_mut().filter(|_| self.awaits_result) {
            if let Some(has_failed) = result(line) {
                (last.has_failed, self.awaits_result) = (has_failed, false);
            }
        } else if let Some(end) = regex!(r"(\S*=\S*\)):.*\bFAIL\b").captures(line) {
            self.entries.push(entry("?", &end[1], true));
        }
    }
}
