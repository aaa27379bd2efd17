//! Workflow commands, which GitHub shows as errors on a run's page.

use super::RunRecord;
use super::changes::{Untested, untested};
use super::finding::Group;

/// GitHub shows no more errors, or warnings, than this for one step.
const MOST: usize = 10;

/// One line for each new finding, with its replay command, for each other problem, and for each untested change.
pub fn annotations(record: &RunRecord) -> Vec<String> {
    let groups = Group::all(record);
    let findings = groups.iter().filter(|group| group.fails).map(|group| (group.title(), group.text()));
    let problems =
        record.problems().into_iter().map(|problem| (problem.outcome.to_string(), problem.to_string()));
    let error = |(title, text): (String, String)| {
        format!("::error title={}::{}", property(&title), escaped(text.trim_end()))
    };
    let warning = |it: Untested| {
        let (file, line) = (property(&it.first.file), it.first.line);
        format!(
            "::warning file={file},line={line},endLine={},title=Untested change::{}",
            it.last,
            it.reason()
        )
    };
    let errors = findings.chain(problems).take(MOST).map(error);
    errors.chain(untested(record).into_iter().take(MOST).map(warning)).collect()
}

fn property(text: &str) -> String {
    escaped(text).replace(':', "%3A").replace(',', "%2C")
}

fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
