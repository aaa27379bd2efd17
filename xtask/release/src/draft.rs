//! Fills one draft, and makes it public only when it holds exactly the release's files.
//!
//! Nothing is remembered between runs. Each step starts from what the server has, so a run can be
//! killed anywhere and the next one finishes the job.

use std::collections::BTreeSet;

use ggml_harness_backends::context::Context;
use ggml_harness_github::{Error, GitHub, Release, Result, Uploaded, fit};
use ggml_harness_reports::escape::line;
use ggml_harness_vocabulary::{Failure, bail, ensure};
use serde_json::{Value, json};

use super::checks::list;
use super::notes::ReleaseNotes;
use super::shipment::{Parcel, Shipment};

/// Starts our part of a release's text. Whatever a person wrote above it stays.
const MARK: &str = "<!-- ggml-harness";
const LONGEST_BODY: usize = 125_000;

#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    pub context: &'a Context,
    pub github: &'a GitHub,
    pub shipment: &'a Shipment,
    pub notes: &'a ReleaseNotes,
    /// Where the tag is made, if it does not exist.
    pub commit: Option<&'a str>,
    pub prerelease: bool,
    pub stay_draft: bool,
}

fn body(release: &Release) -> &str {
    release.body.as_deref().unwrap_or_default()
}

/// `vouched` stands in for the digest where the server gives none.
fn is_copy(remote: &Uploaded, parcel: &Parcel, vouched: bool) -> bool {
    let has_digest = |digest: &String| digest.strip_prefix("sha256:") == Some(&parcel.asset.sha256);
    (&remote.name, remote.size, remote.state.as_str()) == (&parcel.asset.name, parcel.asset.size, "uploaded")
        && remote.digest.as_ref().map_or(vouched, has_digest)
}

/// GitHub ignores a release's commit when its tag exists, so a tag at another commit is an error.
fn has_tag(github: &GitHub, tag: &str, commit: &str) -> Result<bool> {
    let tagged = github.tagged_commit(tag)?;
    if let Some(other) = tagged.as_ref().filter(|other| *other != commit) {
        bail!(Usage, "the tag {tag} is at {}, not at {commit}; package with another --tag", line(other));
    }
    Ok(tagged.is_some())
}

/// A workflow's token can tag a commit only while the default branch has the same workflows, which may not
/// last until the builds are done.
pub fn make_tag(github: &GitHub, tag: &str, commit: &str) -> Result<()> {
    github.persist(|| if has_tag(github, tag, commit)? { Ok(()) } else { github.create_tag(tag, commit) })
}

impl Publisher<'_> {
    /// Returns a line about what was done.
    pub fn run(&self) -> Result<String, Failure> {
        // To name a commit may take a permission that a workflow's token lacks, even where the tag exists.
        let has_tag = |commit| self.github.persist(|| has_tag(self.github, self.tag(), commit));
        let is_tagged = self.commit.map(has_tag).transpose()? == Some(true);
        Self { commit: self.commit.filter(|_| !is_tagged), ..*self }.publish()
    }

    fn publish(&self) -> Result<String, Failure> {
        let release = self.github.persist(|| self.find_or_create())?;
        if !release.draft {
            self.check_published(&release)?;
            return Ok(format!("already published, with the same files: {}", line(&release.html_url)));
        }
        let mut sent = BTreeSet::new();
        let release = self.github.persist(|| {
            let current = self.github.release(release.id)?;
            if !current.draft {
                // The reply to our own last request may have been lost.
                return self.check_published(&current).map(|()| current);
            }
            self.fill(&current, &mut sent)?;
            self.finish(current.id, &sent)
        })?;
        let state = if release.draft { "left as a draft" } else { "published" };
        Ok(format!("{state}, with {} files: {}", self.shipment.parcels.len(), line(&release.html_url)))
    }

    fn tag(&self) -> &str {
        &self.shipment.manifest.tag
    }

    /// A change to a draft that leaves out the tag would drop it.
    fn fields(&self, body: &str, draft: bool) -> Value {
        let mut fields = json!({ "tag_name": self.tag(), "body": body, "draft": draft });
        if let Some(commit) = self.commit {
            fields["target_commitish"] = json!(commit);
        }
        if self.prerelease {
            fields["prerelease"] = json!(true);
        }
        fields
    }

    fn find_or_create(&self) -> Result<Release> {
        let mut releases = self.github.releases(self.tag())?;
        if releases.is_empty() {
            let mut fields = self.fields(&format!("{MARK} -->"), true);
            fields["name"] = json!(self.tag());
            return self.github.create_release(&fields);
        }
        // A person's draft goes before ours, which can be made again.
        releases.sort_by_key(|release| (release.draft, body(release).contains(MARK)));
        let chosen = releases.remove(0);
        for spare in releases.iter().filter(|release| release.draft && body(release).starts_with(MARK)) {
            self.github.delete_release(spare.id)?;
        }
        Ok(chosen)
    }

    fn check_published(&self, release: &Release) -> Result<()> {
        let vouched = body(release).contains(&self.stamp());
        let remote = self.github.persist(|| self.github.assets(release.id))?;
        let (tag, names) = (self.tag(), self.differences(&remote, |_| vouched));
        let advice = "a published release is never changed, so package with another --tag";
        ensure!(names.is_empty(), Usage, "{tag} is already published and differs in {names}; {advice}");
        Ok(())
    }

    /// Names the manifest, for a later run against a server without digests.
    fn stamp(&self) -> String {
        let manifest = self.shipment.assets().last().expect("the manifest is the last file");
        format!("{MARK} manifest {} -->", manifest.sha256)
    }

    /// The first few names in which `remote` is not the release.
    fn differences(&self, remote: &[Uploaded], vouched: impl Fn(u64) -> bool) -> String {
        let parcels = self.shipment.parcels.iter();
        let lacking =
            parcels.filter(|parcel| !remote.iter().any(|one| is_copy(one, parcel, vouched(one.id))));
        let strays = remote.iter().filter(|one| !self.shipment.has(&one.name)).map(|one| &one.name);
        list(lacking.map(|parcel| &parcel.asset.name).chain(strays).take(5).map(|name| line(name)))
    }

    /// Comes before every change, since someone may publish the draft while it is being filled.
    fn still_a_draft(&self, id: u64) -> Result<Release> {
        let release = self.github.release(id)?;
        let tag = self.tag();
        ensure!(release.draft, Usage, "someone published {tag} during this run; it is left as it is");
        Ok(release)
    }

    fn remove(&self, release: &Release, asset: &Uploaded) -> Result<()> {
        self.still_a_draft(release.id)?;
        self.github.delete_asset(asset.id)
    }

    /// `sent` gathers the assets whose upload this run saw to its end.
    fn fill(&self, release: &Release, sent: &mut BTreeSet<u64>) -> Result<()> {
        let mut remote = self.github.assets(release.id)?;
        for stray in remote.iter().filter(|one| !self.shipment.has(&one.name)) {
            if stray.state == "uploaded" && !stray.name.contains(&format!("-{}-bin-", self.tag())) {
                let (name, url) = (line(&stray.name), line(&release.html_url));
                bail!(Usage, "the draft {url} has {name}, which is not in the manifest; remove it there");
            }
            self.github.persist(|| self.remove(release, stray))?;
        }
        for (done, parcel) in self.shipment.parcels.iter().enumerate() {
            self.context.observer.advance("uploading", done as u64, self.shipment.parcels.len() as u64);
            let mut is_retry = false;
            self.github.persist(|| {
                if std::mem::replace(&mut is_retry, true) {
                    remote = self.github.assets(release.id)?;
                }
                match remote.iter().find(|one| one.name == parcel.asset.name) {
                    Some(one) if is_copy(one, parcel, sent.contains(&one.id)) => return Ok(()),
                    Some(one) => self.remove(release, one)?,
                    None => {}
                }
                let draft = self.still_a_draft(release.id)?;
                let uploaded =
                    self.github.upload(&draft, &parcel.asset.name, &parcel.path, parcel.asset.size)?;
                if !is_copy(&uploaded, parcel, true) {
                    return Err(Error::Unclear(format!("{} arrived with other bytes", parcel.asset.name)));
                }
                sent.insert(uploaded.id);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn finish(&self, id: u64, sent: &BTreeSet<u64>) -> Result<Release> {
        let release = self.still_a_draft(id)?;
        let names = self.differences(&self.github.assets(id)?, |id| sent.contains(&id));
        if !names.is_empty() {
            return Err(Error::Unclear(format!("the draft differs from the manifest in {names}")));
        }
        let theirs = body(&release).split(MARK).next().unwrap_or_default();
        let head = format!("{}\n\n{}\n\n", theirs.trim_end(), self.stamp());
        let page = release.html_url.rsplit_once("/releases/").map(|(repository, _)| repository);
        let notes = self.notes.markdown(&self.shipment.manifest, page);
        let body =
            head.trim_start().to_owned() + &fit(&notes, LONGEST_BODY.saturating_sub(head.chars().count()));
        self.github.update_release(id, &self.fields(&body, self.stay_draft))
    }
}
