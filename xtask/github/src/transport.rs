//! One request and its reply, through octocrab. Nothing is repeated here.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use ggml_harness_backends::cancel::Cancel;
use ggml_harness_vocabulary::{Failure, ensure};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, Method, Request, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};
use octocrab::{OctoBody, Octocrab};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::address::Api;
use super::{Error, Result};

pub(crate) const POLL: Duration = Duration::from_millis(50);
/// A page of 100 releases, each with its assets, is about a tenth of this.
const LARGEST_REPLY: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    None,
    /// None, and the reply is a file's own bytes.
    Download,
    Json(&'a Value),
    /// A file and its size.
    File(&'a Path, u64),
}

/// A file that is read only as fast as it is sent.
struct Streamed {
    file: File,
    left: Arc<AtomicU64>,
}

impl Body for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut task::Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut piece = vec![0; self.left.load(Ordering::Relaxed).min(1 << 17) as usize];
        if piece.is_empty() {
            return Poll::Ready(None);
        }
        self.left.fetch_sub(piece.len() as u64, Ordering::Relaxed);
        Poll::Ready(Some(self.file.read_exact(&mut piece).map(|()| Frame::data(piece.into()))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left.load(Ordering::Relaxed))
    }
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The body, without the token if the server echoed it.
    pub text: String,
}

pub(crate) struct Transport {
    client: Octocrab,
    runtime: Runtime,
    token: String,
    stall: Duration,
    cancel: Cancel,
}

impl Transport {
    pub fn new(api: &Api, token: String, stall: Duration, cancel: Cancel) -> Result<Self, Failure> {
        // octocrab panics on a token that is not a header value.
        let is_plain = token.chars().all(|c| c.is_ascii_graphic());
        ensure!(is_plain, Usage, "the token has a space or a character outside ASCII");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _inside = runtime.enter();
        // The base has no path, since octocrab would put it before an upload's path too.
        let builder = Octocrab::builder().base_uri(&api.origin).and_then(|it| it.upload_uri(&api.uploads));
        let client = builder.and_then(|it| it.personal_token(token.clone()).build());
        let client = client.map_err(|error| Failure::Machine(cause(&error)))?;
        Ok(Self { client, runtime, token, stall, cancel })
    }

    pub fn exchange(&self, method: &Method, url: &str, payload: Payload) -> Result<Reply> {
        let request = Request::builder().method(method).uri(url);
        let is_download = matches!(payload, Payload::Download);
        let wanted = if is_download { "application/octet-stream" } else { "application/vnd.github+json" };
        let request = request.header(ACCEPT, wanted);
        let left = Arc::new(AtomicU64::new(0));
        let request = match payload {
            Payload::File(path, size) => {
                left.store(size, Ordering::Relaxed);
                let file = File::open(path).map_err(Failure::machine)?;
                let body = OctoBody::new(Streamed { file, left: left.clone() });
                request.header(CONTENT_TYPE, "application/octet-stream").body(body)
            }
            Payload::None | Payload::Download => request.body(OctoBody::empty()),
            Payload::Json(it) => request.header(CONTENT_TYPE, "application/json").body(it.to_string().into()),
        };
        let request = request.map_err(Failure::machine)?;
        let (mut last_left, mut last_progress) = (0, Instant::now());
        self.runtime.block_on(async {
            let mut reply = pin!(self.reply(request));
            // octocrab's own read timeout keeps running while a body is sent, and would end a long upload.
            loop {
                if self.cancel.is_requested() {
                    return Err(Failure::Interrupted.into());
                }
                if let Ok(reply) = tokio::time::timeout(POLL, &mut reply).await {
                    return reply;
                }
                let now_left = left.load(Ordering::Relaxed);
                if now_left != last_left {
                    (last_left, last_progress) = (now_left, Instant::now());
                } else if last_progress.elapsed() > self.stall {
                    let time = humantime::format_duration(self.stall);
                    return Err(Error::Unclear(format!("no progress for {time}")));
                }
            }
        })
    }

    async fn reply(&self, request: Request<OctoBody>) -> Result<Reply> {
        let response = self.client.execute(request).await.map_err(|error| Error::Unclear(cause(&error)))?;
        let (parts, body) = response.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await;
        let bytes = body.map_err(|error| Error::Unclear(cause(&*error)))?.to_bytes();
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if !parts.status.is_success() {
            text = text.replace(&self.token, "***");
        }
        Ok(Reply { status: parts.status, headers: parts.headers, text })
    }
}

/// The innermost error. octocrab's own messages are its layers' names.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
