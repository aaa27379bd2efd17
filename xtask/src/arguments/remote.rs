//! The flags of a command that writes to GitHub.

use std::time::Duration;

use ggml_harness_github::Remote;

use crate::arguments::judging::duration;

/// Which repository, on which server. The token comes from `GH_TOKEN` or `GITHUB_TOKEN`.
#[derive(Debug, clap::Args)]
pub struct RemoteArgs {
    /// The repository [default: $GITHUB_REPOSITORY]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The API of GitHub Enterprise, or of a test server [default: $GITHUB_API_URL, else GitHub's]
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// The pause between writes. The waits after a failure are multiples of it
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    pace: Duration,
    /// Give up on a request that makes no progress for this long
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = duration)]
    stall: Duration,
}

impl RemoteArgs {
    pub fn remote(&self) -> Remote {
        Remote { repo: self.repo.clone(), api_url: self.api_url.clone(), pace: self.pace, stall: self.stall }
    }
}

pub fn commit(text: &str) -> Result<String, String> {
    let is_whole = matches!(text.len(), 40 | 64) && text.chars().all(|c| c.is_ascii_hexdigit());
    is_whole.then(|| text.to_ascii_lowercase()).ok_or_else(|| "give every digit of the commit".to_owned())
}
