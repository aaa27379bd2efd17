//! The references in a commit's subject: `(#12)` at home, `(llama/12)` once it has travelled.

use std::ops::Range;
use std::sync::LazyLock;

use ggml_harness_reports::sync::Commit;
use regex::{Regex, regex};

use super::scratch::Logged;

pub const HUB: &str = "ggml";
/// The projects that send commits to each other.
pub const PROJECTS: [&str; 3] = [HUB, "llama", "whisper"];

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\((?:#|({})/)([0-9]+)\)", PROJECTS.join("|"))).expect("the names are plain words")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Reference<'a> {
    /// Parentheses included.
    pub span: Range<usize>,
    /// `None` for `#`.
    pub project: Option<&'a str>,
    pub number: &'a str,
}

pub fn references(text: &str) -> Vec<Reference<'_>> {
    let parsed = REFERENCE.captures_iter(text).filter_map(|found| {
        let project = found.get(1).map(|project| project.as_str());
        Some(Reference { span: found.get(0)?.range(), project, number: found.get(2)?.as_str() })
    });
    parsed.collect()
}

/// The reference that ends the subject. One inside it, as in a revert, is another commit's.
pub fn tag(subject: &str) -> Option<Reference<'_>> {
    references(subject).pop().filter(|last| last.span.end == subject.trim_end().len())
}

/// The project where a commit began, if that is not the one that it is in.
pub fn origin(subject: &str) -> Option<&str> {
    tag(subject)?.project
}

/// `llama.cpp` for `llama`.
pub fn full_name(project: &str) -> String {
    if project == HUB { HUB.to_owned() } else { format!("{project}.cpp") }
}

pub fn listed(logged: &Logged) -> Commit {
    let subject = logged.subject.clone();
    let tag = tag(&subject).map(|tag| subject[tag.span.start + 1..tag.span.end - 1].to_owned());
    Commit { commit: logged.id.clone(), tag, subject, upstream_twin: None }
}

/// What is left of a subject whichever way it has travelled: `git am` drops leading brackets.
pub fn essence(subject: &str) -> String {
    let text = REFERENCE.replace_all(subject, " ");
    regex!(r"^(\s*\[[^\]]*\])+").replace(&text, "").chars().filter(char::is_ascii_alphanumeric).collect()
}

/// The message of a commit that leaves `sender`: the subject's number, and any that ends a later
/// line, now name that project. A commit that began elsewhere keeps its message, since its bare
/// numbers are not the sender's.
pub fn rewrite(message: &[u8], sender: &str) -> Vec<u8> {
    // One character a byte, so that a message in any encoding comes back unchanged.
    let text: String = message.iter().copied().map(char::from).collect();
    if origin(text.split("\n\n").next().unwrap_or_default()).is_some() {
        return message.to_vec();
    }
    let rewrite_line = |(index, line): (usize, &str)| {
        let reference = if index == 0 { references(line).pop() } else { tag(line) };
        match reference {
            Some(Reference { span, project: None, number }) => {
                let (before, after) = (&line[..span.start], &line[span.end..]);
                let space = if before.is_empty() || before.ends_with(' ') { "" } else { " " };
                format!("{before}{space}({sender}/{number}){after}")
            }
            _ => line.to_owned(),
        }
    };
    let text: String = text.split_inclusive('\n').enumerate().map(rewrite_line).collect();
    text.chars().map(|character| character as u8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_reference_is_the_tag() {
        assert_eq!(origin("Revert \"x (whisper/1)\" (llama/2)"), Some("llama"));
        assert_eq!(origin("Revert \"x (whisper/1)\" (#2)"), None);
        assert_eq!(tag("fix(#7)").unwrap().number, "7");
        for subject in ["x (#1) y", "x (#)", "x (part 1/2)", "x (1/2)", "x ("] {
            assert_eq!(tag(subject), None, "{subject}");
        }
    }

    #[test]
    fn numbers_are_rewritten_and_no_other_byte() {
        for (sent, received) in [
            (
                "a (#1)\n\n* b (#2)\nsee (#3) too\n---\nc\n",
                "a (llama/1)\n\n* b (llama/2)\nsee (#3) too\n---\nc\n",
            ),
            ("[SYCL] à – b… (#1)\r\n", "[SYCL] à – b… (llama/1)\r\n"),
            ("fix build(#1)", "fix build (llama/1)"),
            ("Revert \"a (#1)\" (#2)\n", "Revert \"a (#1)\" (llama/2)\n"),
            ("Revert \"a (#1)\" (whisper/2)\n\nb (#3)\n", "Revert \"a (#1)\" (whisper/2)\n\nb (#3)\n"),
        ] {
            assert_eq!(rewrite(sent.as_bytes(), "llama"), received.as_bytes(), "{sent}");
        }
        assert_eq!(rewrite(b"caf\xe9 (#1)\n", "ggml"), b"caf\xe9 (ggml/1)\n");
    }

    #[test]
    fn a_subject_keeps_its_essence_through_the_scripts() {
        assert_eq!(essence("[SYCL] Revert \"a (#1)\" (#2)"), essence("Revert \"a (ggml/1)\" (llama/2)"));
        assert_ne!(essence("a (#1)"), essence("b (#1)"));
    }
}
