//! The one client for GitHub's API.
//!
//! A request that a rate limit turned away had no effect, so it is sent again here. After any other
//! failure nobody knows what the server did, so [`GitHub::persist`] repeats a whole step, which must
//! begin by looking at what is there.

mod address;
pub mod issues;
mod limits;
mod pulls;
pub mod releases;
mod transport;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use ggml_harness_backends::context::Context;
use ggml_harness_reports::escape;
use ggml_harness_vocabulary::failure::Failure;
use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::address::Api;
use self::transport::{Payload, Reply, Transport};
use crate::judging::duration;

const ATTEMPTS: u32 = 6;
/// GitHub's allowances are hourly.
const LONGEST_WAIT: Duration = Duration::from_secs(65 * 60);

/// Which repository, on which server. The token comes from `GH_TOKEN` or `GITHUB_TOKEN`.
#[derive(Debug, clap::Args)]
pub struct Remote {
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

/// The request may or may not have had its effect.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unclear(pub String);

/// The server turned the request down, and would again.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refused {
    status: StatusCode,
    message: String,
}

pub struct GitHub {
    context: Context,
    api: Api,
    repository: String,
    transport: Transport,
    pace: Duration,
    last_write: Cell<Option<Instant>>,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Remote {
    /// `OWNER/NAME`, checked.
    pub fn repository(&self) -> Result<String, Failure> {
        let given = self.repo.clone().or_else(|| variable("GITHUB_REPOSITORY"));
        let missing = || Failure::Usage("name the repository with --repo OWNER/NAME".to_owned());
        address::repository(&given.ok_or_else(missing)?)
    }

    /// Checks the arguments and the token. Nothing is sent yet.
    pub fn connect(&self, context: &Context) -> Result<GitHub> {
        let repository = self.repository()?;
        let api = Api::parse(self.api_url.clone().or_else(|| variable("GITHUB_API_URL")).as_deref())?;
        let token = variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN"));
        let token = token.ok_or(Failure::Usage("set GH_TOKEN or GITHUB_TOKEN to a token".to_owned()))?;
        let transport = Transport::new(&api, token, self.stall, context.cancel.clone())?;
        let (context, pace) = (context.clone(), self.pace);
        Ok(GitHub { context, api, repository, transport, pace, last_write: Cell::new(None) })
    }
}

impl GitHub {
    /// Runs `step` until it has a clear outcome, with longer and longer pauses.
    pub fn persist<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        for attempt in 1..ATTEMPTS {
            match step() {
                Err(error) if error.is::<Unclear>() => self.wait(self.pace * (1 << attempt), &error)?,
                outcome => return outcome,
            }
        }
        step().map_err(|error| match error.is::<Unclear>() {
            // The count goes in a new error, so that a step around this one does not multiply it.
            true => anyhow::anyhow!("gave up after {ATTEMPTS} attempts: {error:#}"),
            false => error,
        })
    }

    /// `path` is relative to the repository, as in `issues/7`.
    fn url(&self, path: &str) -> String {
        self.api.url(&format!("repos/{}/{path}", self.repository))
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.send(&Method::GET, &self.url(path), Payload::None)?)
    }

    fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        parse(&self.send(&method, &self.url(path), Payload::Json(body))?)
    }

    /// Every item of every page. `query` is empty or ends with `&`.
    fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut next = Some(self.url(&format!("{path}?{query}per_page=100")));
        while let Some(url) = next {
            let reply = self.send(&Method::GET, &url, Payload::None)?;
            let page: Vec<T> = parse(&reply)?;
            next = address::next_page(&reply.headers).filter(|next| *next != url && !page.is_empty());
            items.extend(page);
        }
        Ok(items)
    }

    fn send(&self, method: &Method, url: &str, payload: Payload) -> Result<Reply> {
        self.api.check_is_ours(url)?;
        let request = format!("{method} {}", url.split('?').next().unwrap_or(url));
        let mut refusals = 0;
        loop {
            let reply = self.paced(method, || self.transport.exchange(method, url, payload));
            let reply = reply.with_context(|| request.clone())?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let message = format!("{request}: {}: {}", reply.status, explanation(&reply));
            match limits::wait(&reply, self.pace, refusals) {
                Some(wait) if wait <= LONGEST_WAIT && refusals < ATTEMPTS => self.wait(wait, &message)?,
                Some(_) => anyhow::bail!("the rate limit does not lift; run this again later: {message}"),
                None if reply.status.is_server_error() => return Err(Unclear(message).into()),
                None => return Err(self.refusal(reply.status, message)),
            }
            refusals += 1;
        }
    }

    fn refusal(&self, status: StatusCode, message: String) -> anyhow::Error {
        let repository = &self.repository;
        let advice = match status.as_u16() {
            401 => "the token is wrong or has expired".to_owned(),
            403 | 404 => format!("check that {repository} exists and that the token may write to it"),
            301 | 307 => format!("{repository} has moved; give its new name"),
            _ => return Refused { status, message }.into(),
        };
        anyhow::Error::from(Refused { status, message }).context(Failure::Usage(advice))
    }

    /// GitHub asks for writes one at a time, with a pause between them.
    fn paced<T>(&self, method: &Method, exchange: impl FnOnce() -> Result<T>) -> Result<T> {
        if method == Method::GET {
            return exchange();
        }
        if let Some(last) = self.last_write.get() {
            self.sleep(self.pace.saturating_sub(last.elapsed()))?;
        }
        let outcome = exchange();
        self.last_write.set(Some(Instant::now()));
        outcome
    }

    fn wait(&self, time: Duration, cause: &impl std::fmt::Display) -> Result<()> {
        let shown = humantime::format_duration(time);
        self.context.observer.note(&format!("{cause:#}; trying again in {shown}"));
        self.sleep(time)
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.context.stop_if_cancelled()?;
            std::thread::sleep(left.min(transport::POLL));
        }
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    let unreadable = |cause| Unclear(format!("the reply is not what GitHub's API gives: {cause}"));
    Ok(serde_json::from_str(&reply.text).map_err(unreadable)?)
}

/// The server's own words, safe to print.
fn explanation(reply: &Reply) -> String {
    let json: Value = serde_json::from_str(&reply.text).unwrap_or_default();
    let text = match (json["message"].as_str(), &json["errors"]) {
        (Some(message), Value::Null) => message.to_owned(),
        (Some(message), errors) => format!("{message} {errors}"),
        (None, _) => "no explanation".to_owned(),
    };
    escape::clip(&escape::line(&text), 400)
}
