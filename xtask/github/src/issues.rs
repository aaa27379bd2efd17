//! One issue that is rewritten in place, so that a nightly job does not open a new one each night.

use ggml_harness_vocabulary::{Failure, ensure};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{GitHub, Result};

/// Anyone can copy a title, but only those who triage the repository can set a label.
const LABEL: &str = "ggml-harness";
const LONGEST_TITLE: usize = 256;
pub(crate) const LONGEST_BODY: usize = 65_536;

/// What the issue is to say. Its title identifies it.
pub struct Tracking {
    title: String,
    body: String,
    open: bool,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    state: String,
    html_url: String,
    labels: Vec<Value>,
    pull_request: Option<Value>,
}

impl Tracking {
    /// With `open` false the matter is settled: the issue is closed, and none is made.
    pub fn new(title: &str, body: &str, open: bool) -> Result<Self, Failure> {
        let title = title.trim();
        let fits = (1..=LONGEST_TITLE).contains(&title.chars().count()) && !title.contains(char::is_control);
        ensure!(fits, Usage, "a title is one line of 1 to {LONGEST_TITLE} characters");
        let body = body.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { title: title.to_owned(), body: fit(body.trim_end(), LONGEST_BODY), open })
    }

    pub fn body(&self) -> &str {
        &self.body
    }
}

/// `text`, cut to `limit` characters. The notice goes first, where no unclosed block can hide it.
pub fn fit(text: &str, limit: usize) -> String {
    const NOTICE: &str = "*This text is longer than GitHub allows, and its end is cut off.*\n\n";
    match text.chars().count() <= limit {
        true => text.to_owned(),
        false => NOTICE.chars().chain(text.chars()).take(limit).collect::<String>().trim_end().to_owned(),
    }
}

impl GitHub {
    /// Makes the issue say what `wanted` says, and returns a line about what was done.
    pub fn track_issue(&self, wanted: &Tracking) -> Result<String> {
        let state = if wanted.open { "open" } else { "closed" };
        self.persist(|| {
            let mut issues: Vec<Issue> = self.list("issues", &format!("labels={LABEL}&state=all&"))?;
            issues.retain(|issue| issue.title == wanted.title && issue.pull_request.is_none());
            let found = issues.into_iter().min_by_key(|issue| (issue.state != "open", issue.number));
            let Some(issue) = found else {
                return if wanted.open { self.open_issue(wanted) } else { Ok("no issue to close".into()) };
            };
            let is_current = issue.body.as_deref().unwrap_or_default() == wanted.body;
            let done = match (issue.state == state, wanted.open) {
                (true, open) if is_current || !open => return Ok(format!("unchanged {}", issue.html_url)),
                (true, _) => "updated",
                (false, true) => "reopened",
                (false, false) => "closed",
            };
            let mut change = json!({ "state": state });
            if wanted.open || !wanted.body.is_empty() {
                change["body"] = json!(wanted.body);
            }
            let issue: Issue = self.write(Method::PATCH, &format!("issues/{}", issue.number), &change)?;
            Ok(format!("{done} {}", issue.html_url))
        })
    }

    fn open_issue(&self, wanted: &Tracking) -> Result<String> {
        let fields = json!({ "title": wanted.title, "body": wanted.body, "labels": [LABEL] });
        let Issue { labels, html_url, .. } = self.write(Method::POST, "issues", &fields)?;
        ensure!(
            !labels.is_empty(),
            Usage,
            "opened {html_url}, but the token may not set labels, so the next run would open another; \
             label it `{LABEL}` and use a token with write access to issues"
        );
        Ok(format!("opened {html_url}"))
    }
}
