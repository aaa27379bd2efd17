//! The one client for GitHub's API.
//!
//! A request that a rate limit turned away had no effect, so it is sent again here. After any other
//! failure nobody knows what the server did, so [`GitHub::persist`] repeats a whole step, which must
//! begin by looking at what is there.

mod address;
mod comments;
mod error;
mod issues;
mod limits;
mod pulls;
mod releases;
mod transport;

use std::cell::Cell;
use std::time::{Duration, Instant};

use ggml_harness_backends::context::Context;
use ggml_harness_reports::escape;
use ggml_harness_vocabulary::{Failure, bail};
use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::address::Api;
pub use self::comments::Proposal;
pub use self::error::{Error, Result};
pub use self::issues::{Tracking, fit};
pub use self::releases::{Release, Uploaded};
use self::transport::{Payload, Reply, Transport};

const ATTEMPTS: u32 = 6;
/// GitHub's allowances are hourly.
const LONGEST_WAIT: Duration = Duration::from_secs(65 * 60);

/// Which repository, on which server. The token comes from `GH_TOKEN` or `GITHUB_TOKEN`.
pub struct Remote {
    /// `OWNER/NAME`, or else `$GITHUB_REPOSITORY`.
    pub repo: Option<String>,
    /// Or else `$GITHUB_API_URL`, or else GitHub's.
    pub api_url: Option<String>,
    /// The pause between writes. The waits after a failure are multiples of it.
    pub pace: Duration,
    /// How long a request may make no progress.
    pub stall: Duration,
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

fn token() -> Option<String> {
    variable("GH_TOKEN").or_else(|| variable("GITHUB_TOKEN"))
}

impl Remote {
    /// `OWNER/NAME`, checked.
    pub fn repository(&self) -> Result<String, Failure> {
        let given = self.repo.clone().or_else(|| variable("GITHUB_REPOSITORY"));
        address::repository(&given.ok_or(Failure::usage("name the repository with --repo OWNER/NAME"))?)
    }

    /// Checks the arguments and the token. Nothing is sent yet.
    pub fn connect(&self, context: &Context) -> Result<GitHub, Failure> {
        let repository = self.repository()?;
        let api = Api::parse(self.api_url.clone().or_else(|| variable("GITHUB_API_URL")).as_deref())?;
        let token = token().ok_or(Failure::usage("set GH_TOKEN or GITHUB_TOKEN to a token"))?;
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
                Err(Error::Unclear(why)) => self.wait(self.pace * (1 << attempt), &why)?,
                clear => return clear,
            }
        }
        match step() {
            // It is no longer unclear, so that a step around this one does not multiply the attempts.
            Err(Error::Unclear(why)) => bail!(Machine, "gave up after {ATTEMPTS} attempts: {why}"),
            clear => clear,
        }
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
        self.first_of(path, query, usize::MAX)
    }

    /// As [`Self::list`], up to the page that brings `enough` items.
    fn first_of<T: DeserializeOwned>(&self, path: &str, query: &str, enough: usize) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut next = Some(self.url(&format!("{path}?{query}per_page=100")));
        while let Some(url) = next.filter(|_| items.len() < enough) {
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
            let reply = reply.map_err(|error| error.of_request(&request))?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let message = format!("{request}: {}: {}", reply.status, explanation(&reply));
            match limits::wait(&reply, self.pace, refusals) {
                Some(wait) if wait <= LONGEST_WAIT && refusals < ATTEMPTS => self.wait(wait, &message)?,
                Some(_) => bail!(Machine, "the rate limit does not lift; run this again later: {message}"),
                None if reply.status.is_server_error() => return Err(Error::Unclear(message)),
                None => return Err(self.refusal(reply.status, message)),
            }
            refusals += 1;
        }
    }

    fn refusal(&self, status: StatusCode, message: String) -> Error {
        let repository = &self.repository;
        let advice = match status.as_u16() {
            401 => "the token is wrong or has expired".to_owned(),
            403 | 404 => format!("check that {repository} exists and that the token may write to it"),
            301 | 307 => format!("{repository} has moved; give its new name"),
            _ => return Error::Refused(status, Failure::Machine(message)),
        };
        Error::Refused(status, Failure::Usage(message).during(advice))
    }

    /// GitHub asks for writes one at a time, with a pause between them.
    fn paced<T>(&self, method: &Method, exchange: impl FnOnce() -> Result<T>) -> Result<T> {
        if method == Method::GET {
            return exchange();
        }
        if let Some(last) = self.last_write.get() {
            self.sleep(self.pace.saturating_sub(last.elapsed()))?;
        }
        let result = exchange();
        self.last_write.set(Some(Instant::now()));
        result
    }

    fn wait(&self, time: Duration, cause: &str) -> Result<()> {
        let shown = humantime::format_duration(time);
        self.context.observer.note(&format!("{cause}; trying again in {shown}"));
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
    let unreadable = |cause| Error::Unclear(format!("the reply is not what GitHub's API gives: {cause}"));
    serde_json::from_str(&reply.text).map_err(unreadable)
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
