//! What in a title would confuse a sync, whether by this tool or by upstream's scripts.

use itertools::Itertools;

use super::numbering::{Reference, references, tag};

/// What is known about the number that belongs at the end.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Unknown,
    Known(u64),
    /// The title is this pull request's, and GitHub adds the number when it merges.
    ToBeAdded(u64),
    /// An earlier commit ends with the same one.
    Repeated,
}

#[derive(serde::Serialize)]
pub struct Review {
    pub problems: Vec<String>,
    pub corrected: String,
}

pub fn review(title: &str, number: Number) -> Review {
    let title = title.trim();
    let mut problems = Vec::new();
    let mut all = references(title);
    // Only in a revert is the last reference quoted, and then it is another commit's.
    let is_quoted = |reference: &Reference| title[..reference.span.start].matches('"').count() % 2 == 1;
    let is_own = |reference: &mut Reference| match number {
        Number::ToBeAdded(number) => reference.project.is_some() || reference.number == number.to_string(),
        _ => true,
    };
    let own = all
        .pop_if(|last| (tag(title).is_some() || !is_quoted(last) && last.project.is_none()) && is_own(last));

    let mut text = title.to_owned();
    if let Some(own) = &own {
        let (before, after) = (&title[..own.span.start], &title[own.span.end..]);
        if !after.is_empty() {
            problems.push(format!("{} does not end it", &title[own.span.clone()]));
        } else if !before.ends_with(' ') {
            problems.push(format!("no space before {}", &title[own.span.clone()]));
        }
        text = format!("{}{}", before.trim_end(), after.trim_end_matches('.'));
    }
    for other in all.iter().rev() {
        let written = &title[other.span.clone()];
        problems.push(format!("{written} is ambiguous: it could be taken for this commit's number"));
        let project = other.project.map_or(String::new(), |project| format!("{project} "));
        text.replace_range(other.span.clone(), &format!("({project}PR {})", other.number));
    }
    // A commit that has travelled has been through the scripts, and the harm is done or not.
    if own.as_ref().is_none_or(|own| own.project.is_none()) {
        text = for_the_scripts(text, &mut problems);
    }

    let ending = match (own.map(|own| (own.project, own.number)), number) {
        (Some((Some(project), number)), _) => format!(" ({project}/{number})"),
        (Some((None, written)), Number::ToBeAdded(_)) => {
            problems.push(format!("GitHub adds (#{written}) when it merges, so it would be there twice"));
            String::new()
        }
        (None, Number::ToBeAdded(_)) => String::new(),
        (Some((None, written)), Number::Known(number)) if written != number.to_string() => {
            problems.push(format!("(#{written}) is not its pull request"));
            format!(" (#{number})")
        }
        (Some((None, written)), Number::Repeated) => {
            problems.push(format!("(#{written}) is ambiguous: an earlier commit has it too"));
            " (#0)".to_owned()
        }
        (Some((None, written)), _) => format!(" (#{written})"),
        (None, number) => {
            problems.push("no trailing (#N)".to_owned());
            format!(" (#{})", if let Number::Known(number) = number { number } else { 0 })
        }
    };
    Review { problems, corrected: text + &ending }
}

fn for_the_scripts(mut text: String, problems: &mut Vec<String>) -> String {
    if !text.is_ascii() {
        problems.push("it is not ASCII, so the scripts would not rewrite its number".to_owned());
        text = text.chars().map(in_ascii).join("").split_whitespace().join(" ");
    }
    let (mut labels, mut rest) = (Vec::new(), text.as_str());
    while let Some((label, after)) = rest.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
        labels.push(label);
        rest = after.trim_start_matches([' ', ':']);
    }
    if labels.is_empty() {
        return text;
    }
    problems.push(format!("the scripts would drop [{}]", labels.join("][")));
    format!("{} : {rest}", labels.join(", "))
}

fn in_ascii(character: char) -> String {
    let spelt = match character {
        '‐'..='―' | '−' => "-",
        '‘' | '’' => "'",
        '“' | '”' => "\"",
        '…' => "...",
        '→' => "->",
        '×' => "x",
        '≥' => ">=",
        '≤' => "<=",
        '：' => ":",
        _ if character.is_ascii() => return character.to_string(),
        _ if character.is_alphanumeric() => "?",
        _ => " ",
    };
    spelt.to_owned()
}

#[cfg(test)]
mod tests {
    use super::Number::*;
    use super::*;

    #[test]
    fn each_fault_is_named_and_its_correction_is_clean() {
        for (title, number, problem, corrected) in [
            ("fixed indent", Unknown, "no trailing", "fixed indent (#0)"),
            ("fixed indent", Known(7), "no trailing", "fixed indent (#7)"),
            ("metal : fix build(#17799)", Unknown, "no space", "metal : fix build (#17799)"),
            ("a (#5) on arm.", Unknown, "does not end", "a on arm (#5)"),
            ("a (#5) (#6)", Unknown, "(#5) is ambiguous", "a (PR 5) (#6)"),
            ("Revert \"a (ggml/5)\" (#6)", Unknown, "(ggml/5) is ambiguous", "Revert \"a (ggml PR 5)\" (#6)"),
            ("Revert \"a (#5)\"", Known(6), "no trailing", "Revert \"a (PR 5)\" (#6)"),
            ("a (#5)", Known(6), "not its pull request", "a (#6)"),
            ("a (#5)", ToBeAdded(5), "twice", "a"),
            ("a (#5)", ToBeAdded(6), "ambiguous", "a (PR 5)"),
            ("Q4_0–Q8_0… (#5)", Unknown, "not ASCII", "Q4_0-Q8_0... (#5)"),
            ("[SYCL] fix (#5)", Unknown, "drop [SYCL]", "SYCL : fix (#5)"),
        ] {
            let reviewed = review(title, number);
            assert!(
                reviewed.problems.iter().any(|found| found.contains(problem)),
                "{title}: {:?}",
                reviewed.problems
            );
            assert_eq!(reviewed.corrected, corrected);
            assert_eq!(review(corrected, number).problems, [""; 0], "{corrected}");
        }
    }

    #[test]
    fn a_good_title_is_left_alone() {
        for (title, number) in [("a (#0)", Unknown), ("a – b (llama/5)", Known(9)), ("a (1/2)", ToBeAdded(3))]
        {
            let reviewed = review(title, number);
            assert_eq!((reviewed.problems.len(), reviewed.corrected.as_str()), (0, title));
        }
    }
}
