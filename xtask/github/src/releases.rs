//! The requests that make a release. None is repeated here.

use std::path::Path;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::transport::Payload;
use super::{Error, GitHub, Result, parse};

/// Drafts are listed among the newest releases, and GitHub refuses to list very many.
const RECENT: usize = 300;

#[derive(Deserialize)]
pub struct Release {
    pub id: u64,
    pub tag_name: String,
    pub draft: bool,
    pub body: Option<String>,
    pub html_url: String,
    pub assets: Vec<Uploaded>,
    upload_url: String,
}

#[derive(Deserialize)]
pub struct Uploaded {
    pub id: u64,
    pub name: String,
    pub size: u64,
    /// `uploaded`, unless its upload broke off.
    pub state: String,
    /// `sha256:HEX`. Some servers give none.
    pub digest: Option<String>,
}

fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused(StatusCode::NOT_FOUND, _)) => Ok(None),
        result => result.map(Some),
    }
}

impl GitHub {
    /// Newest first.
    pub fn recent_releases(&self) -> Result<Vec<Release>> {
        self.first_of("releases", "", RECENT)
    }

    /// Oldest first. A look-up by tag misses the drafts.
    pub fn releases(&self, tag: &str) -> Result<Vec<Release>> {
        let mut releases = self.recent_releases()?;
        releases.extend(if_found(self.get(&format!("releases/tags/{tag}")))?);
        releases.retain(|release| release.tag_name == tag);
        releases.sort_by_key(|release| release.id);
        releases.dedup_by_key(|release| release.id);
        Ok(releases)
    }

    pub fn release(&self, id: u64) -> Result<Release> {
        self.get(&format!("releases/{id}"))
    }

    pub fn create_release(&self, fields: &Value) -> Result<Release> {
        self.write(Method::POST, "releases", fields)
    }

    pub fn update_release(&self, id: u64, fields: &Value) -> Result<Release> {
        self.write(Method::PATCH, &format!("releases/{id}"), fields)
    }

    pub fn delete_release(&self, id: u64) -> Result<()> {
        self.delete(&format!("releases/{id}"))
    }

    pub fn assets(&self, release: u64) -> Result<Vec<Uploaded>> {
        self.list(&format!("releases/{release}/assets"), "")
    }

    /// An asset that is text. GitHub redirects to another host, and the token does not follow.
    pub fn download(&self, asset: &Uploaded) -> Result<String> {
        let url = self.url(&format!("releases/assets/{}", asset.id));
        Ok(self.send(&Method::GET, &url, Payload::Download)?.text)
    }

    pub fn delete_asset(&self, id: u64) -> Result<()> {
        self.delete(&format!("releases/assets/{id}"))
    }

    /// `name` needs no escaping.
    pub fn upload(&self, release: &Release, name: &str, file: &Path, size: u64) -> Result<Uploaded> {
        let url = format!("{}?name={name}", release.upload_url.split('{').next().unwrap_or_default());
        match self.send(&Method::POST, &url, Payload::File(file, size)) {
            // The name is taken, perhaps by an earlier attempt that ended late.
            Err(Error::Refused(StatusCode::UNPROCESSABLE_ENTITY, why)) => {
                Err(Error::Unclear(why.to_string()))
            }
            reply => parse(&reply?),
        }
    }

    /// The commit that `tag` names, if the tag exists.
    pub fn tagged_commit(&self, tag: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Pointer {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            r#type: String,
            sha: String,
        }
        match if_found(self.get(&format!("git/ref/tags/{tag}")))? {
            Some(Pointer { object }) if object.r#type == "tag" => {
                Ok(Some(self.get::<Pointer>(&format!("git/tags/{}", object.sha))?.object.sha))
            }
            found => Ok(found.map(|pointer| pointer.object.sha)),
        }
    }

    pub fn create_tag(&self, tag: &str, commit: &str) -> Result<()> {
        let fields = json!({ "ref": format!("refs/tags/{tag}"), "sha": commit });
        self.write::<Value>(Method::POST, "git/refs", &fields).map(drop)
    }

    fn delete(&self, path: &str) -> Result<()> {
        if_found(self.send(&Method::DELETE, &self.url(path), Payload::None)).map(drop)
    }
}
