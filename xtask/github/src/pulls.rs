//! Which pull request a commit came from.

use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;

use crate::{Error, GitHub, Remote, Result, token, variable};

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    state: String,
    merged_at: Option<String>,
}

impl Remote {
    /// For a command that can do without GitHub: the repository that was named, or else the
    /// workflow's own if there is a token.
    pub fn if_available(repo: Option<String>, api_url: Option<String>) -> Option<Self> {
        let repo = repo.or_else(|| token().and(variable("GITHUB_REPOSITORY")))?;
        Some(Self { repo: Some(repo), api_url, pace: Duration::from_secs(1), stall: Duration::from_secs(60) })
    }
}

impl GitHub {
    /// The pull request that merged the commit, or else the only open one that has it.
    pub fn pull_request_of(&self, commit: &str) -> Result<Option<u64>> {
        let path = format!("commits/{commit}/pulls");
        let pulls: Vec<PullRequest> = match self.persist(|| self.list(&path, "")) {
            // GitHub's answer for a commit that has not been pushed.
            Err(Error::Refused(StatusCode::UNPROCESSABLE_ENTITY, _)) => return Ok(None),
            pulls => pulls?,
        };
        let merged = pulls.iter().filter(|pull| pull.merged_at.is_some()).min_by_key(|pull| &pull.merged_at);
        let mut open = pulls.iter().filter(|pull| pull.state == "open");
        Ok(merged.or(open.next().filter(|_| open.next().is_none())).map(|pull| pull.number))
    }
}
