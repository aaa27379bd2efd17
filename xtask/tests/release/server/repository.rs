//! What the server knows, and what each operation does to it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Request;

type Answer = Result<Value, (u16, &'static str)>;

const NOT_FOUND: (u16, &str) = (404, "Not Found");

#[derive(Default)]
pub struct Repository {
    pub origin: String,
    pub issues: Vec<Value>,
    /// Each has the `label` of its head, as `OWNER:BRANCH`.
    pub pulls: Vec<Value>,
    /// Each names its `issue`.
    pub comments: Vec<Value>,
    /// The bytes of each upload that is not huge, by the asset's name.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Oldest first.
    pub releases: Vec<Value>,
    /// Each names its `release`.
    pub assets: Vec<Value>,
    /// The commit of each tag. They are served as annotated tags.
    pub tags: BTreeMap<String, String>,
    /// As GitHub Enterprise Server, which gives no digests.
    pub no_digests: bool,
    last_id: u64,
}

fn find<'a>(items: &'a mut [Value], key: &str, id: &str) -> Result<&'a mut Value, (u16, &'static str)> {
    items.iter_mut().find(|item| item[key].as_u64() == id.parse().ok()).ok_or(NOT_FOUND)
}

fn merge(item: &mut Value, fields: &Value) -> Value {
    item.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    item.clone()
}

impl Repository {
    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_issue(&mut self, fields: &Value) -> Value {
        let number = self.new_id();
        let url = format!("{}/owner/name/issues/{number}", self.origin);
        let mut issue = json!({ "number": number, "state": "open", "labels": [], "html_url": url });
        self.issues.push(merge(&mut issue, fields));
        issue
    }

    pub fn add_release(&mut self, fields: &Value) -> Value {
        let (id, origin) = (self.new_id(), &self.origin);
        let mut release = json!({
            "id": id,
            "draft": false,
            "assets": [],
            "prerelease": false,
            "target_commitish": "main",
            "html_url": format!("{origin}/owner/name/releases/{id}"),
            "upload_url": format!("{origin}/api/uploads/repos/owner/name/releases/{id}/assets{{?name,label}}"),
        });
        self.releases.push(merge(&mut release, fields));
        release
    }

    pub fn add_asset(&mut self, release: u64, name: &str, fields: &Value) -> Answer {
        if self.assets.iter().any(|asset| asset["release"] == release && asset["name"] == name) {
            return Err((422, "Validation Failed: already_exists"));
        }
        let mut asset = json!({ "id": self.new_id(), "release": release, "name": name, "state": "uploaded" });
        self.assets.push(merge(&mut asset, fields));
        Ok(asset)
    }

    pub(super) fn leave_starter(&mut self, request: &Request) {
        let fields = json!({ "state": "starter", "size": 0 });
        let _ = self.add_asset(request.target.parse().unwrap(), &request.query["name"], &fields);
    }

    fn with_assets(&self, release: &Value) -> Value {
        let assets: Vec<_> = self.assets.iter().filter(|asset| asset["release"] == release["id"]).collect();
        merge(&mut release.clone(), &json!({ "assets": assets }))
    }

    /// A published release is immutable.
    fn draft(&mut self, id: &str) -> Result<&mut Value, (u16, &'static str)> {
        let release = find(&mut self.releases, "id", id)?;
        if release["draft"] == true { Ok(release) } else { Err((422, "The release is immutable")) }
    }

    pub(super) fn apply(&mut self, request: &Request) -> Answer {
        let Request { target, query, json, .. } = request;
        let is_long = |limit| json["body"].as_str().is_some_and(|body| body.chars().count() > limit);
        match request.operation {
            operation if operation.starts_with("issues/") && is_long(65_536) => {
                Err((422, "body is too long"))
            }
            _ if is_long(125_000) => Err((422, "body is too long")),
            "issues/list-for-repo" => {
                let state = query.get("state").map_or("open", String::as_str);
                let wanted = self.issues.iter().rev().filter(|issue| {
                    let has = |label: &String| issue["labels"].as_array().unwrap().contains(&json!(label));
                    query.get("labels").is_none_or(has) && (state == "all" || issue["state"] == state)
                });
                Ok(wanted.cloned().collect())
            }
            "issues/create" => Ok(self.add_issue(json)),
            "issues/update" => Ok(merge(find(&mut self.issues, "number", target)?, json)),
            "pulls/list" => {
                let head = query["head"].replace("%3A", ":").replace("%2D", "-");
                Ok(self.pulls.iter().filter(|pull| pull["head"]["label"] == head).cloned().collect())
            }
            "issues/list-comments" => {
                Ok(self.comments.iter().filter(|it| it["issue"] == *target).cloned().collect())
            }
            "issues/create-comment" => {
                let (id, user) = (self.new_id(), json!({ "login": "github-actions[bot]" }));
                let mut comment =
                    json!({ "id": id, "issue": target, "user": user, "html_url": format!("#{id}") });
                self.comments.push(merge(&mut comment, json));
                Ok(comment)
            }
            "issues/update-comment" => Ok(merge(find(&mut self.comments, "id", target)?, json)),
            "git/create-ref" => {
                let [name, commit] = ["ref", "sha"].map(|key| json[key].as_str().unwrap().to_owned());
                let earlier = self.tags.insert(name.replace("refs/tags/", ""), commit);
                earlier.map_or(Ok(json!({})), |_| Err((422, "Reference already exists")))
            }
            "git/get-ref" => {
                let tag = target.strip_prefix("tags/").filter(|tag| self.tags.contains_key(*tag));
                Ok(json!({ "object": { "type": "tag", "sha": tag.ok_or(NOT_FOUND)? } }))
            }
            "git/get-tag" => Ok(json!({ "object": { "type": "commit", "sha": self.tags[target] } })),
            "repos/list-releases" if query.get("page").is_some_and(|page| page.len() > 1) => {
                Err((422, "Only the first 1000 results are available"))
            }
            "repos/list-releases" => Ok(self.releases.iter().rev().map(|it| self.with_assets(it)).collect()),
            "repos/get-release-by-tag" => {
                let is_it = |release: &&Value| release["tag_name"] == *target && release["draft"] == false;
                self.releases.iter().find(is_it).cloned().ok_or(NOT_FOUND)
            }
            "repos/get-release-asset" => {
                let name = find(&mut self.assets, "id", target)?["name"].as_str().unwrap();
                Ok(serde_json::from_slice(&self.files[name]).unwrap())
            }
            "repos/get-release" => find(&mut self.releases, "id", target).cloned(),
            "repos/create-release" => Ok(self.add_release(json)),
            "repos/update-release" => {
                let release = merge(self.draft(target)?, json);
                if release["draft"] == false {
                    let [tag, commit] =
                        ["tag_name", "target_commitish"].map(|key| release[key].as_str().unwrap());
                    self.tags.entry(tag.to_owned()).or_insert(commit.to_owned());
                }
                Ok(release)
            }
            "repos/delete-release" => {
                let id = self.draft(target)?["id"].clone();
                self.releases.retain(|release| release["id"] != id);
                self.assets.retain(|asset| asset["release"] != id);
                Ok(Value::Null)
            }
            "repos/list-release-assets" => {
                let id = find(&mut self.releases, "id", target)?["id"].clone();
                Ok(self.assets.iter().filter(|asset| asset["release"] == id).cloned().collect())
            }
            "repos/upload-release-asset" => {
                let id = self.draft(target)?["id"].as_u64().unwrap();
                let digest = (!self.no_digests).then_some(&request.digest);
                let fields = json!({ "size": request.size, "digest": digest, "received": request.digest });
                self.add_asset(id, &query["name"], &fields)
            }
            "repos/delete-release-asset" => {
                let asset = find(&mut self.assets, "id", target)?.clone();
                self.draft(&asset["release"].to_string())?;
                self.assets.retain(|other| *other != asset);
                Ok(Value::Null)
            }
            other => panic!("the server has no {other}"),
        }
    }
}
