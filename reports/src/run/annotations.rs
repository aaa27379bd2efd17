//! Workflow commands, which GitHub shows as errors on a run's page.

use super::RunRecord;
use super::finding::Group;

/// GitHub shows no more errors than this for one step.
const MOST: usize = 10;

/// One line for each new finding, with its replay command, and then for each other problem.
pub fn annotations(record: &RunRecord) -> Vec<String> {
    let groups = Group::all(record);
    let findings = groups.iter().filter(|group| group.fails).map(|group| (group.title(), group.text()));
    let problems =
        record.problems().into_iter().map(|problem| (problem.outcome.to_string(), problem.to_string()));
    let command = |(title, text): (String, String)| {
        let title = escaped(&title).replace(':', "%3A").replace(',', "%2C");
        format!("::error title={title}::{}", escaped(text.trim_end()))
    };
    findings.chain(problems).take(MOST).map(command).collect()
}

fn escaped(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
