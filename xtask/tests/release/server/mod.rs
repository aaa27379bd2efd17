//! A stand-in for GitHub on a loopback port. It keeps state, and fails where a test tells it to.
//! It speaks HTTP itself, since it must drop connections and take bodies larger than memory.

mod contract;
mod repository;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::repository::Repository;

pub const TOKEN: &str = "ghs_not-a-real-token";
const MOST_KEPT: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// 502, with no effect, except that an upload leaves an asset in the state `starter`.
    BadGateway,
    /// The connection ends in the middle of the request.
    DropBefore,
    /// The request takes effect and its reply is lost.
    DropAfter,
    /// The hourly allowance is spent until the next whole second but one.
    PrimaryLimit,
    /// 403 with `retry-after`.
    SecondaryLimit,
    /// No reply comes, and the request has no effect.
    Hang,
}

pub struct Request {
    /// The operation's name in the OpenAPI description.
    pub operation: &'static str,
    /// The last parameter in the path.
    pub target: String,
    pub query: BTreeMap<String, String>,
    pub json: Value,
    pub size: u64,
    pub digest: String,
}

type Script = Box<dyn FnMut(&Request, &mut Repository) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub repository: Repository,
    /// The operation of each request so far.
    pub log: Vec<&'static str>,
    /// What the client did that GitHub forbids.
    pub offences: Vec<String>,
    script: Option<Script>,
    closed_until: Option<SystemTime>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct Response {
    status: u16,
    headers: String,
    body: Value,
}

impl Server {
    /// The paths are GitHub Enterprise Server's, where uploads are not under the API's prefix.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url: format!("{origin}/api/v3"), state: Arc::default() };
        server.state().repository.origin = origin;
        let state = server.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || {
                    let mut stream = BufReader::new(stream);
                    while serve(&mut stream, &state).is_ok() {}
                    let _ = stream.get_ref().shutdown(Shutdown::Both);
                });
            }
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// `script` sees each request before its body, and may change the repository or choose a fault.
    pub fn script(&self, script: impl FnMut(&Request, &mut Repository) -> Option<Fault> + Send + 'static) {
        self.state().script = Some(Box::new(script));
    }

    /// Gives each fault, in order, to the next request for its operation.
    pub fn fail(&self, faults: &[(&'static str, Fault)]) {
        let mut faults = faults.to_vec();
        self.script(move |request, _| {
            let index = faults.iter().position(|(operation, _)| *operation == request.operation)?;
            Some(faults.remove(index).1)
        });
    }

    /// Points a command at this server and no other.
    pub fn aim(&self, command: &mut Command) {
        command.args(["--api-url", &self.url, "--repo", "owner/name", "--pace", "1ms"]);
        command.env_remove("GH_TOKEN").env("GITHUB_TOKEN", TOKEN);
    }

    pub fn count(&self, operation: &str) -> usize {
        self.state().log.iter().filter(|seen| **seen == operation).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state().offences, [""; 0]);
        }
    }
}

fn failure(status: u16, message: &str) -> Response {
    Response { status, headers: String::new(), body: json!({ "message": message }) }
}

/// An error ends the connection.
fn serve(stream: &mut BufReader<TcpStream>, shared: &Mutex<State>) -> io::Result<()> {
    let hang_up = || io::Error::from(io::ErrorKind::ConnectionAborted);
    let head: Vec<String> = stream
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
        .collect::<Result<_, _>>()?;
    let [method, address, _] = head.first().ok_or_else(hang_up)?.split(' ').collect::<Vec<_>>()[..] else {
        return Err(hang_up());
    };
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let is_upload = method == "POST" && path.ends_with("/assets");
    let route = path.strip_prefix(if is_upload { "/api/uploads" } else { "/api/v3" });
    let Some((operation, target)) = route.and_then(|path| contract::route(method, path)) else {
        shared.lock().unwrap().offences.push(format!("no operation is {method} {path}"));
        return respond(stream, &failure(404, "Not Found"));
    };
    let query = query.split('&').filter_map(|pair| pair.split_once('='));
    let mut request = Request {
        operation: &operation.id,
        target,
        query: query.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        json: Value::Null,
        size: header("content-length").map_or(0, |size| size.parse().unwrap()),
        digest: String::new(),
    };

    let fault = shared.lock().unwrap().admit(&request);
    let wanted = if fault == Some(Fault::DropBefore) { request.size / 2 } else { request.size };
    let (mut hash, mut text) = (Sha256::new(), Vec::new());
    let sink: &mut dyn Write = if request.size > MOST_KEPT { &mut hash } else { &mut text };
    let received = io::copy(&mut stream.take(wanted), sink).unwrap_or(0);
    hash.update(&text);
    request.digest = format!("sha256:{:x}", hash.finalize());
    if !is_upload {
        request.json = serde_json::from_slice(&text).unwrap_or_default();
    }

    let mut state = shared.lock().unwrap();
    if is_upload {
        state.repository.files.insert(request.query["name"].clone(), text);
    }
    let is_cut = received < request.size || matches!(fault, Some(Fault::BadGateway | Fault::Hang));
    if is_upload && is_cut {
        state.repository.leave_starter(&request);
    }
    let token = header("authorization").unwrap_or_default();
    let response = match fault {
        _ if received < request.size => return Err(hang_up()),
        Some(Fault::DropBefore) => return Err(hang_up()),
        Some(Fault::Hang) => {
            drop(state);
            return io::copy(stream, &mut io::sink()).and(Err(hang_up()));
        }
        Some(Fault::BadGateway) => failure(502, "Server Error"),
        Some(limit @ (Fault::PrimaryLimit | Fault::SecondaryLimit)) => state.close(limit),
        // A careless proxy might echo the header.
        _ if token != format!("Bearer {TOKEN}") => failure(401, &format!("Bad credentials: {token}")),
        _ if !path.contains("/repos/owner/name/") => failure(404, "Not Found"),
        _ => state.answer(operation, &request, path),
    };
    drop(state);
    if fault == Some(Fault::DropAfter) { Err(hang_up()) } else { respond(stream, &response) }
}

impl State {
    fn admit(&mut self, request: &Request) -> Option<Fault> {
        self.log.push(request.operation);
        if self.closed_until.is_some_and(|time| SystemTime::now() < time) {
            self.offences.push(format!("{} came during a rate limit", request.operation));
        }
        self.script.as_mut().and_then(|script| script(request, &mut self.repository))
    }

    fn close(&mut self, limit: Fault) -> Response {
        let now = SystemTime::now();
        let reset = now.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() + 2;
        let (until, headers) = match limit {
            Fault::PrimaryLimit => (
                SystemTime::UNIX_EPOCH + Duration::from_secs(reset),
                format!("x-ratelimit-remaining: 0\r\nx-ratelimit-reset: {reset}\r\n"),
            ),
            _ => (now + Duration::from_secs(1), "retry-after: 1\r\n".to_owned()),
        };
        self.closed_until = Some(until);
        Response { headers, ..failure(403, "You have exceeded a rate limit") }
    }

    fn answer(&mut self, operation: &contract::Operation, request: &Request, path: &str) -> Response {
        self.offences.extend(operation.objection(request));
        let mut body = match self.repository.apply(request) {
            Ok(body) => body,
            Err((status, message)) => return failure(status, message),
        };
        let mut headers = String::new();
        if let Value::Array(items) = &mut body {
            let number = |name: &str| request.query.get(name).map(|text| text.parse::<usize>().unwrap());
            let (page, size) = (number("page").unwrap_or(1), number("per_page").unwrap_or(30).min(100));
            if items.len() > page * size {
                let rest = request.query.iter().filter(|(name, _)| *name != "page");
                let rest: String = rest.map(|(name, value)| format!("{name}={value}&")).collect();
                let url = format!("{}{path}?{rest}page=", self.repository.origin);
                headers = format!("link: <{url}1>; rel=\"first\", <{url}{}>; rel=\"next\"\r\n", page + 1);
            }
            *items = items.drain(..).skip((page - 1) * size).take(size).collect();
        }
        if operation.id != "repos/get-release-asset" {
            operation.complete(&mut body);
        }
        Response { status: operation.status, headers, body }
    }
}

fn respond(stream: &mut BufReader<TcpStream>, response: &Response) -> io::Result<()> {
    let Response { status, headers, body } = response;
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let text = format!("HTTP/1.1 {status} -\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(text.as_bytes())
}
