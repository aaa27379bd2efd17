//! The addresses that the token may be sent to.

use std::net::IpAddr;

use ggml_harness_reports::escape;
use ggml_harness_vocabulary::git::without_credentials;
use ggml_harness_vocabulary::{Failure, bail, ensure};
use http::{HeaderMap, Uri};

const GITHUB: &str = "https://api.github.com";

pub(crate) struct Api {
    /// The scheme and authority.
    pub origin: String,
    /// Where a release's `upload_url` may point, apart from `origin`.
    pub uploads: String,
    /// `/api/v3` on GitHub Enterprise Server.
    prefix: String,
}

impl Api {
    pub fn parse(text: Option<&str>) -> Result<Self, Failure> {
        let text = text.unwrap_or(GITHUB);
        let refuse = |why: &str| Failure::Usage(format!("the API address {} {why}", shown(text)));
        let malformed = || refuse("must look like https://HOST/api/v3");
        let uri: Uri = text.parse().map_err(|_| malformed())?;
        let (scheme, authority) = uri.scheme_str().zip(uri.authority()).ok_or_else(malformed)?;
        if authority.as_str().contains('@') || uri.query().is_some() {
            return Err(refuse("must have no user, password or query; the token goes in GH_TOKEN"));
        }
        let host = authority.host().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if scheme != "https" && !(scheme == "http" && is_local) {
            return Err(refuse("would get the token unencrypted; use https"));
        }
        let authority = authority.as_str().to_ascii_lowercase();
        let origin = format!("{scheme}://{authority}");
        let uploads = match is_local {
            true => origin.clone(),
            false => format!("{scheme}://uploads.{}", authority.trim_start_matches("api.")),
        };
        Ok(Self { origin, uploads, prefix: uri.path().trim_end_matches('/').to_owned() })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{}/{path}", self.origin, self.prefix)
    }

    /// Replies name the next page and the place for uploads.
    pub fn check_is_ours(&self, url: &str) -> Result<(), Failure> {
        let is_ours = [&self.origin, &self.uploads].iter().any(|it| url.starts_with(&format!("{it}/")));
        let (url, origin) = (escape::line(url), &self.origin);
        ensure!(is_ours, Usage, "{origin} points to {url}, another server; check --api-url");
        Ok(())
    }
}

fn shown(address: &str) -> String {
    escape::line(&without_credentials(address))
}

pub(crate) fn repository(text: &str) -> Result<String, Failure> {
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    match text.split_once('/') {
        Some((owner, name)) if is_name(owner) && is_name(name) => Ok(text.to_owned()),
        _ => bail!(Usage, "the repository `{}` must be written OWNER/NAME", shown(text)),
    }
}

pub(crate) fn next_page(headers: &HeaderMap) -> Option<String> {
    let links = headers.get(http::header::LINK)?.to_str().ok()?;
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_stays_with_the_api_and_its_upload_host() {
        let api = Api::parse(Some("https://api.corp.example/api/v3/")).unwrap();
        assert_eq!(api.url("repos"), "https://api.corp.example/api/v3/repos");
        for url in ["https://api.corp.example/api/uploads/x", "https://uploads.corp.example/x"] {
            api.check_is_ours(url).unwrap();
        }
        for url in ["http://api.corp.example/", "https://api.corp.example.test/", "https://corp.example/"] {
            api.check_is_ours(url).unwrap_err();
        }
    }

    #[test]
    fn an_unsafe_address_is_refused_without_its_password() {
        for text in ["http://corp.example", "https://me:secret@corp.example", "corp.example", "ftp://[::1]"] {
            assert!(!Api::parse(Some(text)).err().unwrap().to_string().contains("secret"));
        }
        assert!(Api::parse(Some("http://[::1]:80")).is_ok());
    }

    #[test]
    fn a_repository_cannot_change_the_route() {
        for text in ["a", "a/b/c", "a/..", "a/b?x", "/b", "https://host.example/a/b"] {
            repository(text).unwrap_err();
        }
    }
}
