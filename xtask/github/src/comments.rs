//! One comment on a pull request, rewritten in place.

use http::Method;
use serde::Deserialize;
use serde_json::json;

use crate::issues::LONGEST_BODY;
use crate::{GitHub, Result, fit};

const MARK: &str = "<!-- ggml-harness -->\n";

/// What a run tested, by GitHub's word. A fork can write anything into an artifact, so the number of the
/// pull request is never taken from one.
pub struct Proposal<'a> {
    /// `OWNER:BRANCH`.
    pub head: &'a str,
    pub commit: &'a str,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    sha: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    html_url: String,
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl GitHub {
    /// Makes `author`'s comment say `text` on each open pull request that is still at the proposal's commit.
    /// Returns a line about each.
    pub fn comment(&self, proposal: &Proposal, author: &str, text: &str) -> Result<Vec<String>> {
        let head = percent_encoding::utf8_percent_encode(proposal.head, percent_encoding::NON_ALPHANUMERIC);
        let pulls: Vec<PullRequest> =
            self.persist(|| self.list("pulls", &format!("head={head}&state=open&")))?;
        let body = MARK.to_owned() + &fit(text.trim_end(), LONGEST_BODY - MARK.len());
        let current = pulls.iter().filter(|pull| pull.head.sha == proposal.commit);
        current.map(|pull| self.persist(|| self.put_comment(pull.number, author, &body))).collect()
    }

    fn put_comment(&self, pull_request: u64, author: &str, body: &str) -> Result<String> {
        let path = format!("issues/{pull_request}/comments");
        // Anyone can copy the mark.
        let is_ours = |comment: &Comment| {
            comment.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(author))
                && comment.body.as_ref().is_some_and(|body| body.starts_with(MARK))
        };
        let fields = json!({ "body": body });
        let (done, comment) = match self.list(&path, "")?.into_iter().find(is_ours) {
            Some(ours) if ours.body.as_deref() == Some(body) => ("unchanged", ours),
            Some(ours) => {
                ("updated", self.write(Method::PATCH, &format!("issues/comments/{}", ours.id), &fields)?)
            }
            None => ("wrote", self.write(Method::POST, &path, &fields)?),
        };
        Ok(format!("{done} {}", comment.html_url))
    }
}
